"""Values after a fixed number of steps: in integers while that is quick, else enclosed.

One step sums m + 1 terms from correctly rounded inputs, so k steps in floats are off by less than
2k(m + 3) * 2**-53 of the largest sum of absolute terms; with no negative term, of the value
itself. A positive value is never let down to 0, so a float 0 is a true 0.
"""

import math

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, kernel
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers.problem import Problem
from verixrl.solvers.structure import problem_on
from verixrl.solvers.values import Values

EXACT_WORK = 30_000_000
"""Steps times transitions, times the length of the integers, up to which results are exact."""

_FORCED_EXACT_WORK = 10**10
_FLOOR, _RANGE = 2.0**-700, 2**200
_LEAST_WEIGHT = 2.0**-320
"""A smaller probability is raised to this, so that its product with a value cannot underflow."""


def chances_after(
    mdp: Mdp, start: Values, live: Mask, steps: int, maximize: bool, exact: bool | None
) -> Values:
    """`values_after` for probabilities, with each 1 found exactly."""
    found = values_after(mdp, start, live, None, steps, maximize, exact)
    if found.is_exact or not (found.upper[live] >= 1).any():
        return found
    sure = values_after(mdp, start.complement(), live, None, steps, not maximize, False).upper == 0
    return Values.between(np.where(sure, 1, found.lower), np.minimum(found.upper, 1))


def values_after(
    mdp: Mdp,
    start: Values,
    live: Mask,
    rewards: Rationals | None,
    steps: int,
    maximize: bool,
    exact: bool | None,
) -> Values:
    """The rewards of the steps, plus the `start` value of the state in which they end.

    A run stays in the first state that is not live.
    """
    if not live.any():
        return start
    problem = problem_on(mdp, live, None, rewards)
    bits = steps * problem.probabilities.denominator.bit_length()
    work = steps * len(problem.targets) * (1 + bits // 2000)
    numbers = problem.rewards.table
    too_wide = any(number and not 1 < abs(number) * _RANGE < _RANGE**2 for number in numbers)
    if exact is None:
        exact = work <= EXACT_WORK and start.is_exact
    if not (exact or too_wide):
        return _enclosed(problem, start, steps, maximize)
    if work > _FORCED_EXACT_WORK or not start.is_exact:
        raise InputError(
            f"{steps:,} steps over {len(problem.targets):,} transitions are too many for exact "
            "fractions. Leave out `exact`, or lower the step bound."
        )
    return _exact(problem, start, steps, maximize)


def _exact(problem: Problem, start: Values, steps: int, maximize: bool) -> Values:
    assert start.numerators is not None
    scale, weights = problem.probabilities.denominator, problem.probabilities.numerators()
    denominator = math.lcm(start.denominator, problem.rewards.denominator)
    values = start.numerators * (denominator // start.denominator)
    # Choices share most of their terms, so each distinct product is taken once a step.
    successors = np.append(problem.states, problem.exits)[problem.targets]
    keys = successors * len(problem.probabilities.table) + problem.probabilities.index
    _, examples, term_of = np.unique(keys, return_index=True, return_inverse=True)
    sources, factors = successors[examples], weights[examples]
    paying = np.flatnonzero(problem.rewards.test(bool))
    paid = problem.rewards.take(paying).numerators()
    fixed = np.ones(len(values), bool)
    fixed[problem.states] = False
    best = np.maximum if maximize else np.minimum
    for step in range(steps):
        denominator *= scale
        worth = np.add.reduceat((factors * values[sources])[term_of], problem.transition_start[:-1])
        worth[paying] += paid * (denominator // problem.rewards.denominator)
        updated = best.reduceat(worth, problem.choice_start[:-1])
        settled = step % 16 == 0 and np.array_equal(updated, values[problem.states] * scale)
        values[fixed] *= scale
        values[problem.states] = updated
        if settled:
            break
    return Values.exact(values, denominator)


def _enclosed(problem: Problem, start: Values, steps: int, maximize: bool) -> Values:
    lower, upper = start.ends()
    order, n = np.append(problem.states, problem.exits), len(problem)
    weights, rewards = problem.probabilities.floats(), problem.rewards.floats()
    signed = (rewards < 0).any() or (lower < 0).any()
    largest = steps * np.abs(rewards).max() + max(-lower.min(), upper.max())
    raised = int((weights < _LEAST_WEIGHT).sum())
    weights = np.maximum(weights, _LEAST_WEIGHT)
    arrays = problem.choice_start, problem.transition_start, problem.targets, weights, rewards
    high = _iterate(*arrays, upper[order], steps, maximize)[:n]
    low = high if start.is_exact else _iterate(*arrays, lower[order], steps, maximize)[:n]
    # Two more steps' worth covers the rounding of the start values and of the widening itself.
    error = 2 * (steps + 2) * (int(np.diff(problem.transition_start).max()) + 3) * 2.0**-53
    lifted = 4 * (steps + 1) * (_FLOOR + raised * _LEAST_WEIGHT * largest)
    if signed:
        margin = error * largest + lifted
        lower[problem.states], upper[problem.states] = low - margin, high + margin
    else:
        lower[problem.states] = np.maximum(low * (1 - error) - lifted, 0)
        upper[problem.states] = high * (1 + error) + lifted * (high > 0)
    return Values.between(lower, upper)


@kernel
def _iterate(
    choice_start: Ints,
    transition_start: Ints,
    targets: Ints,
    weights: Floats,
    rewards: Floats,
    values: Floats,
    steps: int,
    maximize: bool,
) -> Floats:
    for state in range(len(values)):
        if 0 < values[state] < _FLOOR:
            values[state] = _FLOOR
    updated = values.copy()
    for _ in range(steps):
        moved = False
        for state in range(len(choice_start) - 1):
            best = -np.inf if maximize else np.inf
            for choice in range(choice_start[state], choice_start[state + 1]):
                worth = rewards[choice]
                for entry in range(transition_start[choice], transition_start[choice + 1]):
                    worth += weights[entry] * values[targets[entry]]
                best = max(best, worth) if maximize else min(best, worth)
            updated[state] = _FLOOR if 0 < best < _FLOOR else best
            moved |= updated[state] != values[state]
        values, updated = updated, values
        if not moved:
            break
    return values
