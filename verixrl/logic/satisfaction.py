"""How often a formula is fulfilled: exact or enclosed."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Mask
from verixrl.core.enclosure import Enclosure
from verixrl.logic.product import FormulaProduct
from verixrl.solvers import Solution, graph, reach_probability


@dataclass(frozen=True, eq=False)
class Chance:
    """The best probability of fulfilling a formula. On a policy's chain it is the policy's."""

    product: FormulaProduct
    certain: Mask
    """The states that count as success: fulfilled or, with no task, able to stay safe for ever."""
    solution: Solution
    """The probability of reaching them, on the other states that can."""
    value: Enclosure


def chance(product: FormulaProduct, exact: bool | None = None) -> Chance:
    mdp = product.model
    certain = product.won if product.automaton.has_task else graph.can_avoid(mdp, product.lost)
    live = np.flatnonzero(graph.reachable(mdp) & ~mdp.absorbing & ~certain)
    solution = reach_probability(mdp, live, certain, exact=exact, needed=mdp.is_initial)
    undecided = mdp.mask(live)
    at_once = sum((p for state, p in mdp.initial.items() if certain[state]), Fraction(0))
    later = {solution.at(state): p for state, p in mdp.initial.items() if undecided[state]}
    return Chance(product, certain, solution, (solution.values.mean(later) + at_once).clamped(0, 1))
