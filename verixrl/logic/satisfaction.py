"""How often a formula is fulfilled: exact or enclosed."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Mask
from verixrl.core.enclosure import Enclosure
from verixrl.logic.product import FormulaProduct
from verixrl.solvers import Solution, graph, reach_probability
from verixrl.solvers.structure import end_components, owning


@dataclass(frozen=True, eq=False)
class Satisfaction:
    """The best probability of fulfilling a formula. On a policy's chain it is the policy's."""

    product: FormulaProduct
    certain: Mask
    """The states that count as success: fulfilled, or able to go on fulfilling it for ever."""
    solution: Solution
    """The probability of reaching them, on the other states that can."""
    value: Enclosure


def accepting_states(product: FormulaProduct, complement: bool = False) -> Mask:
    """The end components that a policy can roam for ever with an odd greatest priority.

    For the formula's `complement`, with an even one.
    """
    if not complement and product.automaton.accepting == [product.automaton.undecided]:
        return product.won
    mdp, priorities = product.model, product.priorities + complement
    accepting = np.zeros(mdp.n_states, bool)
    for priority in np.unique(priorities[priorities % 2 == 1]):
        inside, components = end_components(mdp, priorities <= priority)
        roaming = owning(mdp, inside)
        accepting |= roaming & np.isin(components, components[roaming & (priorities == priority)])
    return accepting


def chance(product: FormulaProduct, exact: bool | None = None) -> Satisfaction:
    mdp = product.model
    certain = accepting_states(product)
    live = np.flatnonzero(graph.reachable(mdp) & ~mdp.absorbing & ~certain)
    solution = reach_probability(mdp, live, certain, exact=exact, needed=mdp.is_initial)
    undecided = mdp.mask(live)
    at_once = sum((p for state, p in mdp.initial.items() if certain[state]), Fraction(0))
    later = {solution.at(state): p for state, p in mdp.initial.items() if undecided[state]}
    return Satisfaction(
        product, certain, solution, (solution.values.mean(later) + at_once).clamped(0, 1)
    )
