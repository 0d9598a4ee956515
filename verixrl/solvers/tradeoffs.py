"""A proven bound on the chance of success of any policy that keeps some discounted value.

For every weight w >= 0, such a policy has success <= max(success + w * value) - w * least value,
where the maximum is over all policies, with memory and chance too. After t steps the value's weight
is w * discount^t, so the maximum is a backward induction. It starts from the sum of the two
separate maxima, which is no less. Its rounding is bounded as in `step_bounds`.
"""

import math
from fractions import Fraction

import numpy as np
from scipy.sparse import csr_array

from verixrl.core.arrays import Floats, Mask
from verixrl.solvers.problem import Problem
from verixrl.solvers.values import Values

_WORK = 40_000_000
"""The transitions that one induction may follow."""
_WEIGHTS_TRIED = 14
_SMALLEST = 1e-100
"""No weight or value below this is trusted, so that underflow loses less than it."""


def success_bound(
    problem: Problem,
    succeeding: Mask,
    best_success: Values,
    best_values: Values,
    start: int,
    least_value: Fraction,
    steps: int,
) -> Fraction:
    """`succeeding` marks exits. The bound is closest if most runs are over within the steps."""
    most_success, most_value = best_success.ends()[1], best_values.ends()[1]
    payoffs, rewards = problem.payoffs.ends()[1], problem.rewards.floats()
    discount, n = float(problem.discount), len(problem)
    scale = max(abs(float(least_value)), abs(most_value[start]))
    if not _SMALLEST < scale < 1 / _SMALLEST or discount < _SMALLEST:
        return Fraction(most_success[start])
    steps = min(steps, _WORK // (len(problem.targets) + 4000))
    steps = min(steps, int(math.log(_SMALLEST) / min(math.log(discount), -1e-9)))
    layout = problem.probabilities.floats(), problem.targets, problem.transition_start
    moves = csr_array(layout, (len(problem.choices), n + len(payoffs)), copy=True)
    parts: tuple[Floats, ...] = rewards, payoffs, most_value
    signed = any((each < 0).any() for each in parts)
    largest = sum(np.abs(each).max(initial=0) for each in parts) / (1 - discount)
    error = 4 * (steps + 2) * (int(np.diff(problem.transition_start).max()) + 6) * 2.0**-53

    def bound(logarithm: float) -> Fraction:
        weight = math.exp(logarithm) / scale
        weights = np.cumprod([weight, *[discount] * steps])
        values = most_success + weights[-1] * most_value
        for step in reversed(range(steps)):
            ahead = np.concatenate([values, succeeding + weights[step + 1] * payoffs])
            worth = weights[step] * rewards + moves @ ahead
            values = np.maximum.reduceat(worth, problem.choice_start[:-1])
        margin = error * (1 + weight * largest if signed else values[start]) + _SMALLEST
        return Fraction(values[start]) + Fraction(margin) - Fraction(weight) * least_value

    from scipy.optimize import minimize_scalar  # It takes a tenth of a second to load.

    found = minimize_scalar(
        lambda logarithm: float(bound(logarithm)),
        bounds=(-12, 6),
        options={"maxiter": _WEIGHTS_TRIED},
    )
    return min(Fraction(most_success[start]), bound(found.x))
