"""The long-run average reward.

A run ends up in a maximal end component, whose states share one best average, the gain. Policy
iteration finds it (Puterman, Markov Decision Processes, section 9.5). For any vector h, the gain
lies between the least and the greatest entry of Th - h, which proves the enclosures. What
remains is to choose the component to stay in.
"""

from dataclasses import replace
from fractions import Fraction
from typing import Any

import flint
import numpy as np
from numpy.typing import NDArray

from verixrl.core.arrays import Floats, Ints, Mask, first_largest, members, owners
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers.components import Quotient
from verixrl.solvers.enclosures import NotProvenError, rounding_bound
from verixrl.solvers.problem import Problem
from verixrl.solvers.solve import EXACT_LIMIT, solve, solve_undiscounted
from verixrl.solvers.structure import end_components, head_for, owning, problem_on
from verixrl.solvers.values import Values

_FLOAT_ROUNDS = 200
_TIE = 2.0**-44
"""Floats cannot tell choices apart that are this near, relative to the largest term."""


def long_run_averages(mdp: Mdp, rewards: Rationals, maximize: bool, exact: bool | None) -> Values:
    """The greatest or least reward per step, from each state."""
    if (least := rewards.used()[0]) < 0:
        raised = long_run_averages(mdp, rewards.map(lambda value: value - least), maximize, exact)
        if raised.numerators is None:
            return raised - Values.constant(-least, mdp.n_states)
        lowered = raised.numerators * least.denominator + least.numerator * raised.denominator
        return Values.exact(lowered, raised.denominator * least.denominator)
    quotient = Quotient.of(problem_on(mdp, np.ones(mdp.n_states, bool), None, None))
    signed = rewards if maximize else rewards.map(lambda value: -value)
    gains = _EndComponents(mdp, quotient, signed).gains(exact)
    gains = gains if maximize else -gains
    if len(gains) == 1:
        return gains.take(np.zeros(mdp.n_states, int))

    def best(payoffs: Values) -> Values:
        problem = replace(quotient.with_stops(payoffs), maximize=maximize)
        return solve_undiscounted(problem, exact).values.take(quotient.merged)

    if gains.is_exact:
        return best(gains)
    # The solvers need to know which payoffs are 0, and an enclosure from 0 leaves that open.
    lower, upper = (best(Values.between(end, end)).ends() for end in gains.ends())
    return Values.between(lower[0], upper[1])


def long_run_shares(mdp: Mdp, states: Mask, maximize: bool, exact: bool | None) -> Values:
    """The share of the time spent in some states, with each 1 found exactly."""
    there = states[mdp.choice_states]
    found = long_run_averages(mdp, Rationals.where(there, 1), maximize, exact)
    lower, upper = found.ends()
    if found.is_exact or not (upper >= 1).any():
        return found
    sure = long_run_averages(mdp, Rationals.where(~there, 1), not maximize, False).upper == 0
    return Values.between(np.where(sure, 1, lower), np.minimum(upper, 1))


class _EndComponents:
    """All of them at once. A policy has one recurrent class in each, with an anchor state."""

    def __init__(self, mdp: Mdp, quotient: Quotient, rewards: Rationals) -> None:
        self.mdp, self.inside, self.live = mdp, quotient.inside, owning(mdp, quotient.inside)
        self.problem = problem_on(mdp, self.live, self.inside, rewards)
        self.component = np.unique(quotient.merged[self.live], return_inverse=True)[1]
        self.owner = owners(self.problem.choice_start)
        self._follow(self.problem.choice_start[:-1], np.zeros(len(self.problem), bool))

    def gains(self, exact: bool | None) -> Values:
        problem = self.problem
        for _ in range(_FLOAT_ROUNDS):
            advantages, sizes = self._float_advantages()
            if not self._improve(advantages, _TIE * sizes.max()):
                break
        if exact or (exact is None and len(problem) <= EXACT_LIMIT):
            while self._improve(exactly := self._exact_advantages(), 0):
                pass
            gains = exactly[self.picks[self.anchors]]
            return Values.of(Rationals.of(Fraction(int(x.p), int(x.q)) for x in gains))
        error = 2 * rounding_bound(problem) * sizes + 2.0**-1000
        if not np.isfinite(error).all():
            raise NotProvenError(self.picks)
        # Nor does a gain lie beyond its component's rewards, which keeps a 0 a point.
        paid, of_choices = Values.of(problem.rewards).ends(), self.component[self.owner]
        best = (
            np.maximum.reduceat(advantages + x, problem.choice_start[:-1]) for x in (-error, error)
        )
        lower = np.maximum(
            -_greatest(-next(best), self.component), -_greatest(-paid[0], of_choices)
        )
        upper = np.minimum(_greatest(next(best), self.component), _greatest(paid[1], of_choices))
        return Values.between(lower, upper)

    def _improve(self, advantages: NDArray[Any], margin: float) -> bool:
        best = first_largest(advantages, self.problem.choice_start)
        changed = advantages[best] > advantages[self.picks] + margin
        if changed.any():
            self._follow(np.where(changed, best, self.picks), changed)
        return bool(changed.any())

    def _follow(self, picks: Ints, changed: Mask) -> None:
        """A recurrent class with a changed state gains more than before, so head for one."""
        mdp, problem = self.mdp, self.problem
        choices, taken = mdp.choice_start[:-1].copy(), np.zeros(mdp.n_choices, bool)
        choices[self.live], taken[problem.choices[picks]] = problem.choices[picks], True
        recurrent = owning(mdp, end_components(mdp, self.live, taken)[0])[self.live]
        order = np.lexsort((~changed, ~recurrent, self.component))
        self.anchors = order[np.flatnonzero(np.diff(self.component[order], prepend=-1))]
        arriving = mdp.mask(problem.states[self.anchors])
        arriving |= head_for(mdp, self.live, arriving, taken, choices)
        head_for(mdp, self.live, arriving, self.inside, choices)
        self.picks = np.searchsorted(problem.choices, choices[self.live])

    def _advantages(self, rewards: NDArray[Any], weights: NDArray[Any], bias: NDArray[Any]) -> Any:
        ahead = np.add.reduceat(
            weights * bias[self.problem.targets], self.problem.transition_start[:-1]
        )
        return rewards + ahead - bias[self.owner]

    def _float_advantages(self) -> tuple[Floats, Floats]:
        """And their terms' absolute values. An anchor's bias is 0, so its column is the gain's."""
        from scipy.sparse import csr_array, diags_array, eye_array
        from scipy.sparse.linalg import splu

        problem, n = self.problem, len(self.problem)
        rewards, weights = problem.rewards.floats(), problem.probabilities.floats()
        entries, starts = members(problem.transition_start, self.picks)
        step = csr_array((weights[entries], problem.targets[entries], starts), shape=(n, n))
        gain = csr_array((np.ones(n), self.anchors[self.component], np.arange(n + 1)), shape=(n, n))
        free = np.ones(n)
        free[self.anchors] = 0
        try:
            factors = splu(((eye_array(n) - step) @ diags_array(free) + gain).tocsc())
            bias = np.nan_to_num(factors.solve(rewards[self.picks])) * free
        except RuntimeError:  # Singular in floats. Any bias gives true bounds.
            bias = np.zeros(n)
        sizes = self._advantages(abs(rewards), weights, abs(bias)) + 2 * abs(bias)[self.owner]
        return self._advantages(rewards, weights, bias), sizes

    def _exact_advantages(self) -> NDArray[Any]:
        """From the reward and the time that it takes to get to an anchor."""
        problem, away = self.problem, np.ones(len(self.problem), bool)
        away[self.anchors] = False
        picks, sums = self.picks[away], []
        weights = _fractions(problem.probabilities.numerators(), problem.probabilities.denominator)
        for paid in (problem.rewards, Rationals.constant(1, len(problem.choices))):
            chain = Problem.on(
                self.mdp,
                problem.states[away],
                Values.zeros_for,
                choices=problem.choices[picks],
                rewards=paid.take(picks),
                discount=1,
            )
            found = solve(chain, True).values.spread(away, np.zeros(len(away), bool))
            total = _fractions(found.numerators, found.denominator)
            each = _fractions(paid.numerators(), paid.denominator)
            sums.append(self._advantages(each, weights, total))
        reward, time = sums
        cycles = self.picks[self.anchors]
        gains = (reward[cycles] / time[cycles])[self.component[self.owner]]
        return np.asarray(reward - gains * (time - 1))


def _greatest(values: Floats, groups: Ints) -> Floats:
    found = np.full(groups.max() + 1, -np.inf)
    np.maximum.at(found, groups, values)
    return found


def _fractions(numerators: Any, denominator: int) -> NDArray[Any]:
    return np.array([flint.fmpq(each, denominator) for each in numerators], object)
