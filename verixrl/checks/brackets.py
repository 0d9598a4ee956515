"""Reachability with bounded effort, for large models whose best runs are astronomically long.

On a lake, the safest policy waits for lucky slips, and no iteration in doubles settles. Iterating
up from 0 and down from 1, with each backup rounded outwards, gives true bounds at every moment.
"""

import contextlib
from functools import partial

import numpy as np

from verixrl.checks.answers import enclosed
from verixrl.core.arrays import Floats, Ints, Mask, kernel
from verixrl.core.errors import InputError
from verixrl.solvers import Problem, Solution, graph, iteration, solve
from verixrl.solvers.enclosures import rounding_bound
from verixrl.storm.isolation import OverBudgetError, isolated

EXACT_STATES = 5_000
WORK = 2_000_000_000
"""The transitions that the bracketing follows."""

_LARGE, _FIRST_SWEEPS = 20_000, 300


def allowance(transitions: int) -> float:
    """The processor seconds in which the solvers settle any problem that suits them."""
    return 5 + transitions * 1e-6


def reach_within_reason(problem: Problem, needed: Mask) -> Solution:
    """The problem pays 1 at some exits and nothing else, and has no end component."""
    if len(problem) > _LARGE:  # A few sweeps often settle the needed states, if not all.
        found = bracket(problem, needed, _FIRST_SWEEPS)
        if np.all(found.values.lower[needed] >= found.values.upper[needed] * (1 - 1e-9)):
            return found
    for exact in (False, True) if len(problem) <= EXACT_STATES else (False,):
        with contextlib.suppress(OverBudgetError, InputError):
            return isolated(partial(solve, problem, exact), budget=allowance(len(problem.targets)))
    return bracket(problem, needed, max(WORK // len(problem.targets), 2 * _FIRST_SWEEPS))


def bracket(problem: Problem, needed: Mask, sweeps: int) -> Solution:
    """It stops early once the needed states are narrow."""
    n, paying = len(problem), problem.payoffs.lower > 0
    nearest = np.argsort(graph.steps_to_exits(problem, paying), kind="stable")
    order = np.append(nearest, n + np.arange(len(paying)))
    system = iteration.system_of(problem, order, n, np.zeros(len(order), np.int64), 0.0)
    rounding = rounding_bound(problem)
    bounds = np.column_stack([np.append(np.full(n, start), paying) for start in (0.0, 1.0)])
    arrays = system.choice_start, system.transition_start, system.targets, system.weights
    picks = _squeeze(*arrays, bounds, needed[nearest], system.sense, rounding, sweeps)
    place = np.argsort(nearest)
    choices = problem.choices[problem.choice_start[:-1] + picks[place]]
    return Solution(problem.states, enclosed(bounds[place, 0], bounds[place, 1]), choices)


@kernel
def _squeeze(
    choice_start: Ints,
    transition_start: Ints,
    targets: Ints,
    weights: Floats,
    bounds: Floats,
    needed: Mask,
    sense: float,
    rounding: float,
    sweeps: int,
) -> Ints:
    """Returns picks whose own values lie within the bounds."""
    picks, underflow = np.zeros(len(choice_start) - 1, np.int64), 2.0**-900
    for _ in range(sweeps):
        widest = 0.0
        for state in range(len(picks)):
            best_low = best_high = -np.inf
            for choice in range(choice_start[state], choice_start[state + 1]):
                low = high = 0.0
                for entry in range(transition_start[choice], transition_start[choice + 1]):
                    low += weights[entry] * bounds[targets[entry], 0]
                    high += weights[entry] * bounds[targets[entry], 1]
                if (low > best_low) if sense > 0 else (-high > best_high):
                    picks[state] = choice - choice_start[state]
                best_low, best_high = max(best_low, sense * low), max(best_high, sense * high)
            low = sense * best_low * (1 - rounding) - underflow
            high = sense * best_high * (1 + rounding) + underflow
            bounds[state, 0] = max(bounds[state, 0], low)
            bounds[state, 1] = min(bounds[state, 1], high)
            if needed[state]:
                widest = max(widest, 1 - bounds[state, 0] / bounds[state, 1])
        if widest < 1e-10:
            break
    return picks
