"""Operators with no step bound, in every state."""

from contextlib import suppress
from functools import partial

import numpy as np

from verixrl.checks.answers import Answers
from verixrl.checks.paths import Event
from verixrl.core.arrays import Mask
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers import reach_probability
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
    widths = solution.values.relative_widths()
    is_wide = (widths > _WIDE) & (solution.values.ends()[1] >= negligible)
    if is_wide[needed[live]].any() and np.count_nonzero(widths) <= EXACT_STATES:
        with suppress(OverBudgetError):
            solution = isolated(partial(reach, exact=True), budget=allowance(len(mdp.successors)))
    values, choices = solution.values.spread(live, target), mdp.choice_start[:-1].copy()
    choices[live] = solution.choices
    return Answers(values, choices, event=Event(mdp, hold, target, values.upper == 0, choices))


def reward(
    mdp: Mdp, rewards: Rationals, target: Mask | None, maximize: bool, exact: bool | None
) -> Answers:
    return Answers(*expected_rewards(mdp, rewards, target, maximize, exact))
