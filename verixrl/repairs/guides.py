"""Whole policies that a repair can move towards. They only guide the search."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from verixrl.checks.answers import Answers
from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.repairs.blame import preferred
from verixrl.repairs.objectives import Objective, finished
from verixrl.solvers import NotProvenError, Problem, Values, graph, solve
from verixrl.solvers.proposals import FloatProblem

_TRADES = ((20, 1), (300, 1), (100, 10), (3_000, 100), (100_000, 10_000))
"""Each guide's patience, in lengths of the shortest way to an end, and how many goals it would give
for one unit of the requirement. The first hurry; the last put the requirement above all."""


@dataclass(frozen=True, eq=False)
class Guide:
    choices: Ints
    losses: Floats
    """What each choice loses against the guide's own."""
    discount: float
    """On visits, so that a closed loop has a finite weight."""
    finishes: bool = True
    """Whether it counts never finishing as failing."""


def trading_guides(objective: Objective, scale: Fraction) -> Iterator[Guide]:
    """The best policies for the requirement plus the goal, where never finishing counts as failing.

    `scale` is the size of the requirement's quantity.
    """
    model, live = objective.model, objective.live
    over, goal = finished(model), model.labelled("goal")
    hopeful = goal | (~over & goal.any())
    distance = max(
        int(graph.steps_to(model, goal if goal.any() else over)[model.is_initial].max()), 5
    )
    rewards = model.rewards.times(objective.sign / scale)
    for patience, price in _TRADES:
        leak, worth = Fraction(1, patience * distance), Fraction(1, price)
        stays = Rationals.where(goal, leak * worth) + Rationals.where(~over & over.any(), -leak)
        payoffs = Rationals.where(objective.paying, objective.sign) + Rationals.where(
            hopeful, worth
        )
        paid = replace(model, rewards=rewards + stays.take(model.choice_states))
        with suppress(NotProvenError):
            yield _best_of(paid, live, payoffs, objective.discount * (1 - leak))


def optimal_guide(objective: Objective, best: Answers) -> Guide:
    """The best policy for the requirement alone, without the clock."""
    model, values = objective.model, np.clip(best.estimates(), -1e200, 1e200)
    losses = objective.sign * (values[model.choice_states] - objective.floats().worth(values))
    return Guide(preferred(objective, losses, best), losses, 1 - 1e-6, finishes=False)


def _best_of(paid: Mdp, live: Mask, payoffs: Rationals, discount: Fraction) -> Guide:
    # The solver is quickest with no negative number, and a constant changes no choice.
    shift = -min(paid.rewards.used()[0] / (1 - discount), payoffs.used()[0], Fraction(0))
    paid = replace(paid, rewards=paid.rewards.map(lambda reward: reward + shift * (1 - discount)))
    ends = Values.of(payoffs.map(lambda payoff: payoff + shift))
    problem = Problem.on(paid, np.flatnonzero(live), ends.take, discount=discount)
    solution = solve(problem, exact=False)
    values, choices = ends.estimates(), paid.choice_start[:-1].copy()
    values[live], choices[live] = solution.values.estimates(), solution.choices
    worth = FloatProblem(paid, live, values, float(discount), None).worth(values)
    return Guide(choices, worth[choices][paid.choice_states] - worth, float(discount))
