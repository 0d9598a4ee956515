"""Proven enclosures of a problem's values.

Let T be the Bellman operator. If L < TL then L <= V, and if TU <= U then V <= U. With discount 1
the first needs its strictness, which rules out a policy that loops among the live states for
free, and the second needs U >= 0. Iteration proposes L and U; one more backup checks them.

That backup is rigorous. A choice with k transitions is a sum of k + 1 terms, each from correctly
rounded inputs, so its float value is off by less than (k + 3) * 2**-53 times the sum of the
terms' absolute values (Higham, Accuracy and Stability of Numerical Algorithms, section 3.1).
The check moves each choice by twice that in the unfavourable direction, and by more than
underflow can lose.
"""

import contextlib
import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Floats, Ints, first_true, owners
from verixrl.core.errors import InputError
from verixrl.core.rationals import split
from verixrl.solvers import graph, iteration
from verixrl.solvers.components import Quotient, can_loop
from verixrl.solvers.iteration import System
from verixrl.solvers.problem import Problem
from verixrl.solvers.values import Values

RELATIVE_WIDTH = 1e-9

_RESCALE_BITS = 400
_UNDERFLOW_FLOOR = 2.0**-700
_CANCELLATION_FLOOR = 2.0**-200
_LARGEST_VALUE = 2.0**200
_MAX_ROUNDS = 100
_LONG_CHAIN = 1000
"""Fewer states are not worth a second search for their order."""
_PATIENCE = 60_000_000


class NotProvenError(InputError):
    """Floats are too coarse for this problem. `picks` is the best policy that they found."""

    def __init__(self, picks: Ints) -> None:
        super().__init__(
            "this model's runs are too long for floating-point enclosures. "
            "Lower gamma, or pass `exact`."
        )
        self.picks = picks


def enclose(problem: Problem) -> tuple[Values, Ints]:
    """Enclose the values, and pick for each state one of its choices, counted from 0."""
    if not problem.signed and np.any((problem.payoffs.lower == 0) & (problem.payoffs.upper > 0)):
        return _end_by_end(problem)
    search = _Search.of(problem)
    # Each step of a run adds twice the nudge to the width; allow for runs with many detours.
    nudge = max(RELATIVE_WIDTH / (20 * max(len(search.layers), 20)), 4 * search.rounding)
    values, picks = _both_bounds(search, nudge)
    wide = np.any(values.upper - values.lower > RELATIVE_WIDTH / 4 * np.abs(values.upper))
    if wide and nudge > 4 * search.rounding:
        with contextlib.suppress(NotProvenError):
            return _both_bounds(search, 4 * search.rounding)
    return values, picks


def _end_by_end(problem: Problem) -> tuple[Values, Ints]:
    """Where a payoff may be 0, so may a value, and each end has its own states that are."""
    payoffs = problem.payoffs
    (low, low_picks), (high, high_picks) = (
        enclose(replace(problem, payoffs=Values(end, end, payoffs.exponents)))
        for end in (payoffs.lower, payoffs.upper)
    )
    lows = np.ldexp(low.lower, low.exponents - high.exponents)
    lows[lows < _UNDERFLOW_FLOOR] = 0  # Scaling is exact above that.
    return Values(lows, high.upper, high.exponents), low_picks if problem.maximize else high_picks


def _both_bounds(search: "_Search", nudge: float) -> tuple[Values, Ints]:
    problem = search.problem
    lower, picks = search.bound(-nudge)
    if problem.discount == 1 and problem.maximize and not problem.is_chain and can_loop(problem):
        # An upward nudge never settles where a policy can loop for ever.
        quotient = Quotient.of(problem)
        try:
            upper = _Search.of(quotient.problem).bound(nudge)[0].take(quotient.merged)
        except NotProvenError:
            raise NotProvenError(picks) from None
    else:
        upper, upper_picks = search.bound(nudge)
        picks = picks if problem.maximize else upper_picks
    with np.errstate(over="ignore"):
        highs = np.ldexp(upper.upper, upper.exponents - lower.exponents)
    if not np.isfinite(highs).all():
        raise NotProvenError(picks)
    return Values(lower.lower, highs, lower.exponents), picks


def rounding_bound(problem: Problem) -> float:
    """More than a backup in floats can be off by, relative to its terms' absolute values."""
    return (int(np.diff(problem.transition_start).max()) + 4) * 2.0**-52


def proves_bound(system: System, values: Floats, rounding: float) -> tuple[bool, Ints]:
    """Whether the values are a lower bound (`rounding` < 0) or an upper one, and the picks."""
    backed_up, picks = iteration.backups(system, values, rounding)
    swept = values[: len(picks)]
    beyond = swept < backed_up if rounding < 0 else swept > backed_up
    in_range = np.all(np.abs(values) < _LARGEST_VALUE) and np.all(np.isfinite(backed_up))
    return bool(in_range and beyond.all()), picks


def _gainless_picks(problem: Problem, values: Floats) -> Ints:
    """For each state that is worth 0, a choice that keeps it so."""
    gaining = (np.concatenate([values, problem.payoffs.upper]) > 0)[problem.targets]
    gains = np.logical_or.reduceat(gaining, problem.transition_start[:-1]) & bool(problem.discount)
    gains |= problem.rewards.test(lambda reward: reward > 0)
    harmless = ~gains | (values != 0)[owners(problem.choice_start)]
    return first_true(harmless, problem.choice_start) - problem.choice_start[:-1]


@dataclass
class _Search:
    """The state of the iteration. The second bound starts from the first."""

    problem: Problem
    order: Ints
    layers: Ints
    exponents: Ints
    values: Floats
    rounding: float
    system: System | None = None

    @classmethod
    def of(cls, problem: Problem) -> "_Search":
        n, payoffs = len(problem), problem.payoffs
        paying = (payoffs.lower != 0) | (payoffs.upper != 0)
        rewarding = problem.rewards.test(lambda reward: reward > 0)
        if problem.signed:
            steps = graph.steps_to_exits(problem, payoffs.upper >= 0, rewarding)
            steps[steps == 0] = steps.max() + 1
        else:  # A state that cannot reach any gain is worth exactly 0, and is never swept.
            steps = graph.steps_to_exits(problem, paying, rewarding, surely=not problem.maximize)
            if problem.discount == 0:
                gains = np.logical_or if problem.maximize else np.logical_and
                steps = gains.reduceat(rewarding, problem.choice_start[:-1]).astype(np.int64)
        if problem.is_chain and len(problem) > _LONG_CHAIN:
            # Values spread against the flow of runs, which need not head for the nearest gain.
            flow = graph.steps_to_likely_exits(problem)
            steps = np.where(flow > 0, flow, flow.max() + steps) * (steps > 0)
        swept = np.flatnonzero(steps)
        swept = swept[
            np.argsort(steps[swept].astype(np.min_scalar_type(steps.max())), kind="stable")
        ]
        order = np.concatenate([swept, np.flatnonzero(steps == 0), n + np.arange(len(payoffs))])

        rewards = problem.rewards.used()
        sizes = [split(value.numerator, value.denominator)[1] for value in rewards if value]
        payoff_sizes = payoffs.exponents + np.frexp(np.maximum(-payoffs.lower, payoffs.upper))[1]
        unit = max([*sizes, *np.sort(payoff_sizes[paying])[-1:].tolist()], default=0)
        exponents = np.full(len(order), unit, np.int64)
        exponents[n:][paying] = payoff_sizes[paying]
        exponents[len(swept) : n] = exponents[n:][~paying] = -(2**40)  # Zeros get weight 0.
        values = np.zeros(len(order))
        if problem.signed:  # Iteration is quick from below, where unvisited states look bad.
            worst = min(rewards[0], Fraction(0)) / (1 - problem.discount)
            mantissa, exponent = split(worst.numerator, worst.denominator)
            values[:n] = min(math.ldexp(mantissa, min(exponent - unit, 100)), -1.0)
        layers = iteration.layers_of(steps[swept])
        return cls(problem, order, layers, exponents, values, rounding_bound(problem))

    def bound(self, nudge: float) -> tuple[Values, Ints]:
        """A proven lower bound if `nudge` is negative, else an upper one, for the live states."""
        problem, n, swept = self.problem, len(self.problem), int(self.layers[-1])
        ends = problem.payoffs.lower if nudge < 0 else problem.payoffs.upper
        self.values[n:] = np.ldexp(ends, problem.payoffs.exponents - self.exponents[n:])
        picks = np.zeros(n, np.int64)
        proven, picks[self.order[:swept]] = self._iterate(nudge)
        if not proven:
            raise NotProvenError(picks)
        values, exponents = np.empty(n), np.empty(n, np.int64)
        values[self.order[:n]] = self.values[:n]
        exponents[self.order[:n]] = self.exponents[:n]
        exponents[values == 0] = 0
        if not problem.maximize and not problem.signed:
            picks = np.where(values == 0, _gainless_picks(problem, values), picks)
        return Values(values, values, exponents), picks

    def _iterate(self, nudge: float) -> tuple[bool, Ints]:
        problem, values, swept = self.problem, self.values, int(self.layers[-1])
        floor = _CANCELLATION_FLOOR if problem.signed else _UNDERFLOW_FLOOR
        tolerance = abs(nudge) / 3
        # About what a sparse factorisation costs, in updates for each state.
        budget = swept * (200 + math.isqrt(swept))
        rounds, most = 0, _MAX_ROUNDS
        if problem.discount == 1 and not problem.is_chain:
            # The safest policy may wait longer than floats can follow. Find that out soon.
            budget = swept * 200
        if problem.discount == 1:
            most = min(most, max(_PATIENCE // (budget + 1), 4))
        while True:
            if self.system is None:
                self.system = iteration.system_of(problem, self.order, swept, self.exponents, floor)
            settled = iteration.sweep(self.system, values, self.layers, nudge, tolerance, budget)
            if settled and not problem.signed and self._rescale(swept):
                continue
            rounding = math.copysign(self.rounding, nudge)
            proven, picks = proves_bound(self.system, values, rounding)
            rounds += 1
            if proven or rounds == most or not np.all(np.isfinite(values)):
                return proven and (problem.signed or bool(np.all(values >= 0))), picks
            if not settled:
                iteration.newton_step(self.system, values, nudge, hastily=rounds == 1)
                if not problem.signed:
                    np.maximum(values, 0, out=values)

    def _rescale(self, swept: int) -> bool:
        """Give a smaller unit to values that near the end of float range. All are positive."""
        tiny = np.flatnonzero(self.values[:swept] < 2.0**-_RESCALE_BITS)
        if len(tiny):
            self.values[tiny] = np.ldexp(np.maximum(self.values[tiny], 0), _RESCALE_BITS)
            self.exponents[tiny] -= _RESCALE_BITS
            self.system = None
        return bool(len(tiny))
