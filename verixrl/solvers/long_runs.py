"""Enclosures of a probability where runs last too long for those of `enclosures`.

There, each step of a run adds a rounding error of the value's own size. Here a value is a sum of
two floats, and a choice is judged by its *gain*: the sum of probability * (successor's value - own
value). Probabilities sum to exactly 1, so values with no positive gain satisfy TU <= U, and values
with no negative gain L <= TL. Either is a bound, since there is no end component.

A gain over k transitions is off by less than (k + 3) * 2**-53 times its magnitude, the same sum of
the differences' absolute values. So a run pays only for how far its value moves, and nothing for
waiting. Policy iteration on nudged gains proposes each bound, and one more pass proves it.
"""

from dataclasses import replace

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, bare_kernel, owners
from verixrl.solvers.components import Quotient, can_loop
from verixrl.solvers.elimination import Factors
from verixrl.solvers.enclosures import rounding_bound
from verixrl.solvers.iteration import System, plain_system
from verixrl.solvers.problem import Problem, Solution
from verixrl.solvers.values import Values

_NUDGE = 16
"""A gain is nudged by so many times what rounding can hide, and by a share of the value."""
_POLICY_SHARE, _BOUND_SHARE = 2.0**-66, 2.0**-92
"""That share. The first keeps a policy from waiting for nothing. The second is as small as two
floats allow, since the bound on all policies collects it for as long as any can wait."""
_LEVEL = 2.0**-53
"""Neighbours whose values are relatively this close get one bound, so that no wait there counts."""
_LEAST_MAGNITUDE = 2.0**-950
"""Added for each difference but 0. Its rounding error is more than underflow can lose."""
_SWEEPS, _REFINEMENTS = 6, 2
"""In each round of policy iteration."""
_ROUNDS, _WORK = 200, 10**10
"""The most rounds and multiplications for one bound."""

Nudge = tuple[float, float, float]
"""What is added to a gain: shares of its magnitude and of the state's value, and a constant."""


def narrowed(problem: Problem, known: Solution, negligible: float = 0) -> Solution:
    """A solution of `interval_iteration`, with no effort spent on values below `negligible`."""
    n, sense, firsts = len(problem), 1 if problem.maximize else -1, problem.choice_start[:-1]
    bounds = {
        side: np.outer(end, [1, 0]) for side, end in zip((-1, 1), known.values.ends(), strict=True)
    }
    payoffs = dict(zip((-1, 1), problem.payoffs.ends(), strict=True))
    system, rounding = plain_system(problem, np.arange(n)), rounding_bound(problem)

    def proven(choices: Ints, side: int) -> Floats | None:
        """The values, if they are above the true ones where `side` is 1, or else below."""
        gains, states = np.empty(len(choices)), owners(problem.choice_start)[choices]
        _gains(system, values, states.astype(np.int64), choices, (side * rounding, 0.0, 0.0), gains)
        holds = (side * gains <= 0).all() and (np.abs(values) < 2).all()
        return _nearer(values[:n], np.array([side > 0, 0.0]), side) if holds else None

    # First the bound that one policy attains, and then the one that no policy passes.
    values = np.vstack([bounds[-sense], np.outer(payoffs[-sense], [1, 0])])
    picks, floor = problem.places(known.choices) - firsts, negligible * _POLICY_SHARE
    choices = firsts + _iterate(problem, values, picks, -sense, floor)
    if (attained := proven(choices, -sense)) is None:
        return known
    bounds[-sense], values[n:, 0] = attained, payoffs[sense]
    smaller, merged = _levelled(problem, values)
    fewer = values[np.append(np.unique(merged, return_index=True)[1], np.arange(n, len(values)))]
    _iterate(smaller, fewer, np.zeros(len(smaller), np.int64), sense, floor)
    values[:n] = fewer[merged]
    if (unpassed := proven(np.arange(len(problem.choices)), sense)) is not None:
        bounds[sense] = _nearer(bounds[sense], unpassed, sense)
    lower, upper = (
        np.where(side * ends[:, 1] > 0, np.nextafter(ends[:, 0], side * np.inf), ends[:, 0])
        for side, ends in bounds.items()
    )
    found = replace(Values.between(lower, upper), unrounded=np.stack([*bounds.values()], axis=1))
    return Solution(problem.states, found, problem.choices[choices])


def _nearer(one: Floats, other: Floats, side: int) -> Floats:
    """In each state, the closer of two bounds. A second float is less than the first's last bit."""
    high, low = (side * (one - other)).T
    return np.where(((high < 0) | ((high == 0) & (low <= 0)))[:, None], one, other)


def _levelled(problem: Problem, values: Floats) -> tuple[Problem, Ints]:
    """The problem with level neighbours merged, and each state's number in it."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, targets, (high, low) = len(problem), problem.targets, values.T
    sources = owners(problem.transition_start[problem.choice_start])
    steps = high[targets] - high[sources] + (low[targets] - low[sources])
    level = (targets < n) & (np.abs(steps) <= _LEVEL * high[sources])
    edges = coo_array((level[level], (sources[level], targets[level])), (len(values),) * 2)
    groups = connected_components(edges, directed=False)[1]
    stays = groups[sources] == groups[targets]
    inside = np.logical_and.reduceat(stays, problem.transition_start[:-1])
    first = Quotient.merging(problem, inside, groups[:n])
    if not can_loop(first.problem):
        return first.problem, first.merged
    second = Quotient.of(first.problem)
    return second.problem, second.merged[first.merged]


def _iterate(problem: Problem, values: Floats, picks: Ints, side: int, floor: float) -> Ints:
    """Bring the values to a fixed point of the gains, nudged up if `side` is 1, or else down.

    Takes and returns a choice for each state, counted from 0.
    """
    n, sense = len(problem), 1 if problem.maximize else -1
    share = _BOUND_SHARE if side == sense else _POLICY_SHARE
    nudge = side * _NUDGE * rounding_bound(problem), side * share, side * floor
    order = np.argsort(-sense * values[:n, 0], kind="stable")
    system, ordered = plain_system(problem, order), np.vstack([values[order], values[n:]])
    factors, choices, gains = Factors(system), system.choice_start[:-1] + picks[order], np.empty(n)
    for done in range(_ROUNDS):
        if _sweep(system, ordered, choices, nudge, np.ones(n, bool)) and done:
            break
        if factors.work > _WORK or not factors.update(choices):
            break
        for _ in range(_REFINEMENTS):
            _gains(system, ordered, np.arange(n), choices, nudge, gains)
            _move(ordered, factors.totals(gains))
    values[order], picks[order] = ordered[:n], choices - system.choice_start[:-1]
    return picks


@bare_kernel
def _gain(
    system: System, values: Floats, state: int, choice: int, nudge: Nudge
) -> tuple[float, float, float]:
    """The gain, its nudge, and the chance of going to another state."""
    gain = magnitude = leaving = 0.0
    for entry in range(system.transition_start[choice], system.transition_start[choice + 1]):
        target, chance = system.targets[entry], system.weights[entry]
        high, low = values[target, 0] - values[state, 0], values[target, 1] - values[state, 1]
        size = abs(high) + abs(low)
        gain += chance * (high + low)
        magnitude += chance * size + _LEAST_MAGNITUDE * (size != 0)
        leaving += chance * (target != state)
    return gain, nudge[0] * magnitude + nudge[1] * abs(values[state, 0]) + nudge[2], leaving


@bare_kernel
def _gains(
    system: System, values: Floats, states: Ints, choices: Ints, nudge: Nudge, gains: Floats
) -> None:
    for place in range(len(choices)):
        gain, slack, _ = _gain(system, values, states[place], choices[place], nudge)
        gains[place] = gain + slack


@bare_kernel
def _add(values: Floats, state: int, change: float) -> None:
    """Knuth's two-sum: the second float is what rounding takes from the first."""
    high, low = values[state, 0], values[state, 1] + change
    total = high + low
    part = total - high
    values[state, 0], values[state, 1] = total, (high - (total - part)) + (low - part)


@bare_kernel
def _move(values: Floats, changes: Floats) -> None:
    for state in range(len(changes)):
        _add(values, state, changes[state])


@bare_kernel
def _sweep(system: System, values: Floats, choices: Ints, nudge: Nudge, stale: Mask) -> bool:
    """Gauss-Seidel, which carries an improvement far in one round. True if nothing had to move."""
    settled = True
    for _ in range(_SWEEPS):
        for state in range(len(choices)):
            if not stale[state]:
                continue
            best, change, before, stale[state] = -np.inf, 0.0, choices[state], False
            for choice in range(system.choice_start[state], system.choice_start[state + 1]):
                gain, slack, leaving = _gain(system, values, state, choice, nudge)
                gain += slack
                merit = system.sense * gain - abs(slack) / 4 * (choice != before)
                if merit > best:
                    best, choices[state] = merit, choice
                    change = gain / leaving if abs(gain) > abs(slack) / 2 else 0.0
            if change:
                settled = False
                _add(values, state, change)
                for entry in range(system.source_start[state], system.source_start[state + 1]):
                    stale[system.sources[entry]] = True
    return settled
