"""Values, visits and regrets under a step limit, where each depends on the step.

The same sums run in integers while that is quick, and otherwise in floats, whose error is bounded
as in `step_bounds`.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verixrl.core.arrays import Mask, owners
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers.proposals import matrix_of
from verixrl.solvers.regrets import Regrets
from verixrl.solvers.values import Values

Numbers = NDArray[Any]
"""Floats, or the numerators over a denominator that grows by `scale` with each step."""

_EXACT_WORK = 3_000_000
"""Steps times transitions times the integers' length: about a second."""
_MAX_WORK = 2 * 10**10
_TINY = 2.0**-900


@dataclass(frozen=True, eq=False)
class _Step:
    """One step of a model or a chain."""

    mdp: Mdp
    weights: Numbers
    rewards: Numbers
    matrix: Any

    def backwards(self, values: Numbers, unit: int) -> Numbers:
        """Each choice's worth. `unit` is the denominator of the values."""
        if self.matrix is not None:
            return np.asarray(self.matrix @ values + self.rewards)
        terms = self.weights * values[self.mdp.successors]
        ahead = np.add.reduceat(terms, self.mdp.transition_start[:-1])
        return np.asarray(ahead + self.rewards * unit)

    def forwards(self, mass: Numbers) -> Numbers:
        if self.matrix is not None:
            return np.asarray(mass @ self.matrix)
        moved, sources = np.zeros_like(mass), owners(self.mdp.transition_start)
        np.add.at(moved, self.mdp.successors, self.weights * mass[sources])
        return moved


class Stages:
    """A run stops in a state that is not live, or after the steps, and then gets its payoff."""

    def __init__(
        self,
        models: list[Mdp],
        live: Mask,
        payoffs: Rationals,
        discount: Fraction,
        steps: int,
        exact: bool | None,
    ) -> None:
        """`models` share their states: a model and chains of it. Methods take their places."""
        weights = [each.probabilities.times(discount) for each in models]
        parts = (*weights, *(each.rewards for each in models))
        self.scale = math.lcm(*(each.denominator for each in parts))
        work = steps * sum(len(each.successors) + 1000 for each in models)
        exact_work = work * (1 + steps * self.scale.bit_length() // 1000)
        self.exact = exact_work <= _EXACT_WORK if exact is None else exact
        if (100 * exact_work if self.exact else work) > _MAX_WORK:
            remedy = "Leave out `exact`, or lower" if self.exact else "Lower"
            raise InputError(f"{steps:,} steps are too many for this model. {remedy} the limit.")
        self.scale, self.unit = (self.scale, payoffs.denominator) if self.exact else (1, 1)
        self.live, self.steps, self.payoffs = live, steps, self._numbers(payoffs, self.unit)
        self.discount, self._starts = discount, Rationals.of(models[0].initial.values())
        self._models = [self._step(*pair) for pair in zip(models, weights, strict=True)]
        paid = max(float(np.abs(each.rewards.floats()).max()) for each in models)
        self._largest = paid * steps + float(np.abs(payoffs.floats()).max())
        self._signed = any(each.used()[0] < 0 for each in (payoffs, *parts[len(models) :]))
        widest = max(
            max(np.diff(each.transition_start).max(), np.bincount(each.successors).max())
            for each in models
        )
        self._error = 2 * (steps + 2) * (int(widest) + 4) * 2.0**-53

    def values(self, place: int, maximize: bool) -> Values:
        (last,) = deque(self._onwards(place, maximize, self.payoffs, 0, self.steps), 1)
        if self.exact:
            return Values.exact(last, self._unit(self.steps))
        if self._signed:
            return self._around(last, self._error * self._largest)
        return self._positive(last, self._can_gain(place, maximize))

    def visits(self, place: int) -> Values:
        """The expected discounted visits of a chain to each live state."""
        total = np.zeros_like(self.payoffs)
        for mass in self._masses(place):
            total = (total + mass) * self.scale
        if self.exact:
            return Values.exact(total, self._starts.denominator * self.scale**self.steps)
        return self._positive(total, self.live)

    def regrets(self, place: int, reference: int, maximize: bool) -> Regrets:
        """Of a chain, against the first model's best values or another chain's."""
        model, chain = self._models[0].mdp, self._models[place]
        moves = matrix_of(model, model.probabilities.floats() * float(self.discount))
        paid = model.rewards.floats()
        costs, losses = np.zeros_like(self.payoffs), np.zeros(model.n_choices)
        weights, stages = np.zeros(model.n_states), self._backwards(reference, maximize)
        now = next(stages)
        for step, (mass, then) in enumerate(zip(self._masses(place), stages, strict=True)):
            unit = self._unit(self.steps - step - 1)
            costs += mass * (now - chain.backwards(then, unit))
            # The trace of weight ranks the choices of states that the chain never visits.
            weight = _floats(mass, self._starts.denominator * self.scale**step, self.exact) + 1e-200
            worth = moves @ _floats(then, unit, self.exact) + paid
            here = _floats(now, unit * self.scale, self.exact)
            losses += weight[model.choice_states] * (here[model.choice_states] - worth)
            weights, now = weights + weight, then
        counts = self.visits(place)
        losses /= np.maximum(weights, 1e-200)[model.choice_states]
        if self.exact:
            denominator = self._starts.denominator * self._unit(self.steps)
            return Regrets(counts, Values.exact(costs, denominator), losses)
        margin = 8 * self._error * self._largest * counts.upper
        return Regrets(counts, self._around(costs, margin), losses)

    def _masses(self, place: int) -> Iterator[Numbers]:
        chain, mass = self._models[place], np.zeros_like(self.payoffs)
        mass[list(chain.mdp.initial)] = self._numbers(self._starts, self._starts.denominator)
        for _ in range(self.steps):
            mass[~self.live] = 0
            yield mass
            mass = chain.forwards(mass)

    def _onwards(
        self, place: int, maximize: bool, values: Numbers, done: int, last: int
    ) -> Iterator[Numbers]:
        """The values with `done` steps to go, and so on up to `last`."""
        model, best = self._models[place], np.maximum if maximize else np.minimum
        yield values
        for step in range(done, last):
            worth = model.backwards(values, self._unit(step))
            if len(worth) > len(values):
                worth = best.reduceat(worth, model.mdp.choice_start[:-1])
            yield (values := np.where(self.live, worth, values * self.scale))

    def _backwards(self, place: int, maximize: bool) -> Iterator[Numbers]:
        """The values with all steps to go, down to none. Only about 2 sqrt(steps) are kept."""
        stride = math.isqrt(self.steps) + 1
        every = enumerate(self._onwards(place, maximize, self.payoffs, 0, self.steps))
        for done, values in [pair for pair in every if pair[0] % stride == 0][::-1]:
            last = min(done + stride - 1, self.steps)
            yield from list(self._onwards(place, maximize, values, done, last))[::-1]

    def _can_gain(self, place: int, maximize: bool) -> Mask:
        """The states whose value may be positive: a float 0 elsewhere is a true 0."""
        step, best = self._models[place], np.logical_or if maximize else np.logical_and
        gaining = self.payoffs > 0
        for _ in range(self.steps):
            worth = step.matrix @ gaining.astype(float) + step.rewards
            ahead = best.reduceat(worth > 0, step.mdp.choice_start[:-1])
            gaining, before = np.where(self.live, ahead, gaining), gaining
            if np.array_equal(gaining, before):
                break
        return np.asarray(gaining)

    def _unit(self, steps: int) -> int:
        return int(self.unit * self.scale**steps)

    def _numbers(self, values: Rationals, denominator: int) -> Numbers:
        if not self.exact:
            return values.floats()
        return np.asarray(values.numerators() * (denominator // values.denominator))

    def _step(self, mdp: Mdp, weights: Rationals) -> _Step:
        numbers, rewards = (self._numbers(each, self.scale) for each in (weights, mdp.rewards))
        return _Step(mdp, numbers, rewards, None if self.exact else matrix_of(mdp, numbers))

    def _positive(self, values: Numbers, possible: Mask) -> Values:
        margin = (self._error * values + _TINY) * possible
        return Values.between(np.maximum(values - margin, 0), values + margin)

    def _around(self, values: Numbers, margin: Numbers | float) -> Values:
        return Values.between(values - margin, values + margin)


def _floats(numbers: Numbers, denominator: int, exact: bool) -> Numbers:
    return np.asarray(numbers / denominator, float) if exact else numbers
