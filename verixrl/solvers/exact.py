"""Exact values, by policy iteration in integers from a policy that floats proposed.

The result satisfies the Bellman equation exactly and is the value of a policy, so it is optimal.
With discount 1, a policy is changed only where that strictly gains, so the iteration never
takes up a policy that loops for ever in place of one that leaves.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from verixrl.core.arrays import BigInts, Ints, Mask, first_true, members, offsets, owners
from verixrl.solvers import graph
from verixrl.solvers.linear import Effort, Equations
from verixrl.solvers.problem import Problem
from verixrl.solvers.values import Values

# Grids are full of actions whose values differ in the 20th digit or the 100th. Settling those
# at these precisions usually leaves one exact solve to do.
_TRIAL_BITS = 600
_TRIAL_ROUNDS = 20


def solve_exactly(
    problem: Problem, picks: Ints, effort: Effort | None = None
) -> tuple[Values, Ints]:
    """The exact values and an optimal pick for each state; of equal picks, the first."""
    bellman = _Bellman(problem, effort)
    choices: Ints = problem.choice_start[:-1] + picks
    if problem.is_chain:
        return bellman.values(*bellman.evaluate(choices)), picks
    if problem.discount == 1:
        choices = bellman.leaving(choices)
    for _ in range(_TRIAL_ROUNDS if problem.discount < 1 else 0):
        if (trial := bellman.evaluate_roughly(choices)) is None:
            break
        best = bellman.best_choices(*trial, margin=bellman.scale * bellman.payoff_scale << 64)
        if best[choices].all():
            break
        choices = np.where(best[choices], choices, first_true(best, problem.choice_start))
    while True:
        numerators, denominator = bellman.evaluate(choices)
        best = bellman.best_choices(numerators, denominator)
        first = first_true(best, problem.choice_start)
        if best[choices].all():
            chosen = first if problem.discount < 1 else choices
            return bellman.values(numerators, denominator), chosen - problem.choice_start[:-1]
        choices = np.where(best[choices], choices, first)


def attaining(problem: Problem, values: Values) -> Mask:
    """Which choices attain the problem's exact values."""
    bellman = _Bellman(problem)
    assert values.numerators is not None
    return bellman.best_choices(values.numerators * bellman.payoff_scale, values.denominator)


class _Bellman:
    """The equations in integers. Their unknowns are the values times the payoffs' denominator."""

    def __init__(self, problem: Problem, effort: Effort | None = None) -> None:
        payoffs = problem.payoffs
        if payoffs.numerators is None:
            raise ValueError("exact values need exact payoffs")
        self.problem, self.effort = problem, effort
        common = math.gcd(payoffs.denominator, *payoffs.numerators)
        self.payoff_scale = payoffs.denominator // common
        weights = problem.probabilities.times(problem.discount)
        self.scale = math.lcm(weights.denominator, problem.rewards.denominator)
        weighted = weights.numerators() * (self.scale // weights.denominator)
        inside = problem.targets < len(problem)
        self.weights = weighted * inside
        self.targets = np.where(inside, problem.targets, 0)
        known = np.concatenate([np.zeros(len(problem), object), payoffs.numerators // common])
        self.constants = np.add.reduceat(
            weighted * known[problem.targets], problem.transition_start[:-1]
        ) + problem.rewards.numerators() * (
            self.scale // problem.rewards.denominator * self.payoff_scale
        )

    def values(self, numerators: BigInts, denominator: int) -> Values:
        return Values.exact(numerators, denominator * self.payoff_scale)

    def best_choices(self, numerators: BigInts, denominator: int, margin: int = 0) -> Mask:
        problem = self.problem
        worth = self.constants * denominator + np.add.reduceat(
            self.weights * numerators[self.targets], problem.transition_start[:-1]
        )
        if not problem.maximize:
            worth = -worth
        best = np.maximum.reduceat(worth, problem.choice_start[:-1]) - margin
        return np.asarray(worth >= best[owners(problem.choice_start)])

    def evaluate(self, choices: Ints) -> tuple[BigInts, int]:
        equations, unknown = self._equations(choices)
        numerators, denominator = np.zeros(len(choices), object), 1
        if len(unknown):
            numerators[unknown], denominator = equations.solve(self.effort)
        return numerators, denominator

    def evaluate_roughly(self, choices: Ints) -> tuple[BigInts, int] | None:
        equations, unknown = self._equations(choices)
        if (found := equations.approximate(_TRIAL_BITS)) is None:
            return None
        numerators = np.zeros(len(choices), object)
        numerators[unknown] = found[0]
        return numerators, found[1]

    @cached_property
    def _can_avoid_gain(self) -> Mask:
        """For a minimiser without discount: the states worth 0, where any fixed point would do."""
        problem = self.problem
        if problem.maximize or problem.discount < 1:
            return np.zeros(len(problem), bool)
        nowhere = np.zeros(len(problem.exits), bool)
        return graph.steps_to_exits(problem, nowhere, self.constants != 0, surely=True) < 1

    def leaving(self, choices: Ints) -> Ints:
        """Floats may propose to collect for ever, which has no value. Head for an exit instead."""
        problem, anywhere = self.problem, np.ones(len(self.problem.exits), bool)
        followed, collects, _ = self._followed(choices)
        endless = collects & (graph.steps_to_exits(followed, anywhere) == 0)
        if not endless.any():
            return choices
        steps = graph.steps_to_exits(problem, anywhere)
        return np.where(endless & (steps > 0), graph.approaching(problem, steps, anywhere), choices)

    def _followed(self, choices: Ints) -> tuple[Problem, Mask, Ints]:
        """A policy's chain, the states from which it can collect anything, and its transitions."""
        problem = self.problem
        transitions, starts = members(problem.transition_start, choices)
        followed = replace(
            problem,
            choices=choices,
            choice_start=np.arange(len(choices) + 1),
            transition_start=starts,
            targets=problem.targets[transitions],
        )
        nowhere = np.zeros(len(problem.exits), bool)
        collects = graph.steps_to_exits(followed, nowhere, self.constants[choices] != 0) > 0
        return followed, collects & ~self._can_avoid_gain, transitions

    def _equations(self, choices: Ints) -> tuple[Equations, Ints]:
        """A policy's equations, for the states from which it can collect anything."""
        problem, (followed, collects, transitions) = self.problem, self._followed(choices)
        unknown = np.flatnonzero(collects)
        number = np.cumsum(collects) - 1
        sources = owners(followed.transition_start)
        kept = collects[sources] & collects[self.targets[transitions]]
        kept &= problem.targets[transitions] < len(problem)
        rows = np.concatenate([number[unknown], number[sources[kept]]])
        columns = np.concatenate([number[unknown], number[self.targets[transitions[kept]]]])
        entries = np.concatenate(
            [np.full(len(unknown), self.scale, object), -self.weights[transitions[kept]]]
        )
        order = np.argsort(rows, kind="stable")
        row_starts = offsets(np.bincount(rows, minlength=len(unknown)))
        entries, constants = entries[order], self.constants[choices[unknown]]
        if len(unknown):
            common = np.gcd(np.gcd.reduceat(entries, row_starts[:-1]), constants)
            entries, constants = entries // common[rows[order]], constants // common
        return Equations(row_starts, columns[order], entries, constants), unknown
