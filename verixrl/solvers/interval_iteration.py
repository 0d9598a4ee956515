"""Bounds on a probability that hold at every moment, however slowly the iteration settles.

It runs up from 0 and down from 1, with each backup rounded outwards.
"""

from collections.abc import Iterator

import numpy as np

from verixrl.core.arrays import Floats, Ints, kernel
from verixrl.solvers import graph, iteration
from verixrl.solvers.enclosures import RELATIVE_WIDTH, rounding_bound
from verixrl.solvers.problem import Problem, Solution
from verixrl.solvers.values import Values

_FIRST_SWEEPS = 50
_LEAST_SWEEPS, _MOST_SWEEPS = 1600, 12_800
_WORK = 1_000_000_000
"""The transitions to follow, as far as those two limits allow."""


def interval_iteration(problem: Problem) -> Iterator[Solution]:
    """Ever narrower solutions, each after twice as many sweeps in all as the one before.

    The problem pays a probability at each exit and nothing else, and has no end component.
    """
    n, paying = len(problem), problem.payoffs.lower > 0
    # Sweeps carry news from the exits that the policy heads for.
    nearest = np.argsort(graph.steps_to_exits(problem, paying == problem.maximize), kind="stable")
    system, place = iteration.plain_system(problem, nearest), np.argsort(nearest)
    arrays = system.choice_start, system.transition_start, system.targets, system.weights
    bounds = np.vstack([np.tile([0.0, 1.0], (n, 1)), np.column_stack(problem.payoffs.ends())])
    most = min(max(_WORK // len(problem.targets), _LEAST_SWEEPS), _MOST_SWEEPS)
    done, rounding = 0, rounding_bound(problem)
    while done < most:
        sweeps = min(done or _FIRST_SWEEPS, most - done)
        picks = _squeeze(*arrays, bounds, system.sense, rounding, sweeps, RELATIVE_WIDTH / 10)
        choices = problem.choices[problem.choice_start[:-1] + picks[place]]
        yield Solution(problem.states, Values.between(bounds[place, 0], bounds[place, 1]), choices)
        done += sweeps


@kernel
def _squeeze(
    choice_start: Ints,
    transition_start: Ints,
    targets: Ints,
    weights: Floats,
    bounds: Floats,
    sense: float,
    rounding: float,
    sweeps: int,
    narrow: float,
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
            widest = max(widest, 1 - bounds[state, 0] / bounds[state, 1])
        if widest < narrow:
            break
    return picks
