"""A bound that a policy must meet: estimated for the search, and proven for the result."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from verixrl.checks.answers import Answers
from verixrl.checks.outcomes import Quantity
from verixrl.checks.unbounded import EXACT_STATES
from verixrl.core.arrays import Floats
from verixrl.core.errors import UndecidedError
from verixrl.core.policy import Policy
from verixrl.logic.arithmetic import COMPARISONS, compare
from verixrl.repairs.objectives import Objective
from verixrl.solvers import NotProvenError
from verixrl.solvers.proposals import FloatProblem

_DOUBT = 1e-10
"""Floats give a policy the benefit of the doubt within this share of the bound."""
_NEGLIGIBLE = 1e-13
"""The share of the bound that an estimate may leave out in each state."""


@dataclass(frozen=True, eq=False)
class Bound:
    objective: Objective
    comparison: str
    threshold: Fraction
    in_every_start: bool = False
    """Otherwise it is about the mean."""
    of_starts: Mapping[int, Fraction] | None = None
    """A threshold for each start, in the place of the one for all."""

    @cached_property
    def floats(self) -> FloatProblem:
        return self.objective.floats()

    @cached_property
    def _limits(self) -> Floats:
        assert self.of_starts is not None
        return np.array([float(self.of_starts[each]) for each in self.objective.model.initial])

    def quantity(self, answers: Answers) -> Quantity:
        """At the worst start, if it must hold in each."""
        objective = self.objective
        if not self.in_every_start:
            return objective.quantity(answers)
        worst = answers.extreme(objective.model.is_initial, not objective.maximize)
        return -worst + 1 if objective.complemented else worst

    def decided(self, policy: Policy | None) -> tuple[bool, Quantity]:
        """Whether a policy, or the best one, meets the bound, and its quantity."""
        objective = self.objective
        try:
            found = self.quantity(answers := objective.answers(policy))
            if self.of_starts:
                pairs = ((answers[start], each) for start, each in self.of_starts.items())
                return all(compare(self.comparison, *pair) for pair in pairs), found
            if isinstance(found, float):
                return bool(COMPARISONS[self.comparison](found, 0)), found
            return bool(compare(self.comparison, found, self.threshold)), found
        except (UndecidedError, NotProvenError):
            if objective.exact or objective.model.n_states > EXACT_STATES:
                raise
        return replace(self, objective=replace(objective, exact=True)).decided(policy)

    def shortfall(self, weights: Floats, known: dict[object, Floats]) -> float:
        """An estimate of how far a policy is from the bound: 0 if it seems to meet it."""
        objective, size = self.objective, abs(float(self.threshold))
        limit = float(1 - self.threshold if objective.complemented else self.threshold)
        scale = min(size, abs(limit)) or max(size, abs(limit))
        values = self.floats.start_values(weights, scale * _NEGLIGIBLE, known)
        doubt = scale * max(_DOUBT, _NEGLIGIBLE * objective.model.n_states)
        starts = list(objective.model.initial)
        missing = objective.sign * ((self._limits if self.of_starts else limit) - values)
        if self.in_every_start:
            missing = np.maximum(missing - doubt, 0)
        else:
            missing -= doubt
        return max(float(missing @ self.floats.initial[starts]), 0.0)
