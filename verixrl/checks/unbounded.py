"""Operators with no step bound, in every state."""

from contextlib import suppress
from functools import partial

import numpy as np

from verixrl.checks.answers import Answers
from verixrl.checks.paths import Until
from verixrl.core.arrays import Mask
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers import Values, reach_probability
from verixrl.solvers.rewards import expected_rewards
from verixrl.storm.isolation import OverBudgetError, isolated

_WIDE = 1e-6
EXACT_STATES = 5_000
"""Up to this many states, fractions take over by themselves where floats cannot decide."""


def allowance(transitions: int) -> float:
    """The processor seconds in which the solvers settle any problem that suits them."""
    return 5 + transitions * 1e-6


def until(
    mdp: Mdp,
    hold: Mask,
    target: Mask,
    maximize: bool,
    needed: Mask,
    exact: bool | None,
    negligible: float = 0,
) -> Answers:
    """States other than the needed ones may get a wide enclosure."""
    live = hold & ~target & ~mdp.absorbing
    reach = partial(reach_probability, mdp, np.flatnonzero(live), target, maximize=maximize)
    solution = reach(exact=exact, needed=needed, negligible=negligible)
    is_small = np.count_nonzero(solution.values.lower != solution.values.upper) <= EXACT_STATES
    if is_small and _is_wide(solution.values.take(needed[live]), negligible):
        with suppress(OverBudgetError):
            solution = isolated(partial(reach, exact=True), budget=allowance(len(mdp.successors)))
    values, choices = solution.values, mdp.choice_start[:-1].copy()
    choices[live] = solution.choices
    del solution, reach  # Spreading needs the memory.
    values = values.spread(live, target)
    return Answers(values, choices, event=Until(mdp, hold, target, values.upper == 0, choices))


def _is_wide(values: Values, negligible: float) -> bool:
    return bool(np.any((values.relative_widths() > _WIDE) & (values.ends()[1] >= negligible)))


def reward(
    mdp: Mdp, rewards: Rationals, target: Mask | None, maximize: bool, exact: bool | None
) -> Answers:
    return Answers(*expected_rewards(mdp, rewards, target, maximize, exact))
