"""Checking the probability of a PRISM path formula. Storm makes its own automaton and product."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import stormpy
from scipy.sparse import csr_array

from verixrl.core.arrays import Mask, owners
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import StormError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.storm.exact import EXACT_STATES, RETRY_SECONDS, RETRY_STATES
from verixrl.storm.floats import PRECISION, factorising, seconds_for
from verixrl.storm.isolation import OverBudgetError, isolated
from verixrl.storm.outcomes import TOLERANCE, Agreement, MismatchError, UnsettledError
from verixrl.storm.text import to_fraction
from verixrl.storm.values import induced_chain

_EXACT_BITS = 4000
"""Longer fractions, which a softmax agent gives, take Storm's exact engine minutes."""
_WIDE = Fraction(1, 1000)
"""An enclosure stays wider only if runs last too long for floats, and Storm's fare no better."""
_POLICIES = 40
"""Rounds of policy iteration. In floats it can go on switching between tied choices for ever."""
_SMALLEST_FLOAT = 1e-280


@dataclass(frozen=True, eq=False, kw_only=True)
class PropertyCheck:
    """That a run from the start meets a path formula with this probability."""

    what: str
    path: str
    labels: Mapping[str, Mask]
    value: Enclosure
    table: Rationals | None = None
    """An agent's probability for each choice. Without one, the value is the best of any policy."""

    def run(self, mdp: Mdp) -> Agreement:
        if self.value.upper - self.value.lower > _WIDE * self.value.upper:
            raise UnsettledError
        model = mdp if self.table is None else induced_chain(mdp, self.table)
        size, budget = (~model.absorbing).sum(), seconds_for(len(model.successors))
        short = self.value.is_exact and self.value.lower.denominator.bit_length() <= _EXACT_BITS
        if tried := short and size <= EXACT_STATES:
            with suppress(OverBudgetError):
                return self._exactly(model, budget)
        floats, allowed = self._storms_model(model, float), Fraction(TOLERANCE) * self.value.upper
        for environment, share, conclusive in _methods(self.value.upper):
            # A method may run out of time, or refuse a model that another takes.
            with suppress(StormError):
                work = partial(self._solved, model, floats, environment)
                found = isolated(work, budget=budget * share)
                if self.value.lower - allowed <= found <= self.value.upper + allowed:
                    return Agreement.CLOSE
                if conclusive and max(found, self.value.upper) > _SMALLEST_FLOAT:
                    raise self._mismatch(found)
        if size <= RETRY_STATES and not tried:
            with suppress(OverBudgetError):
                return self._exactly(model, RETRY_SECONDS)
        raise UnsettledError

    def _exactly(self, model: Mdp, budget: float) -> Agreement:
        built = self._storms_model(model, stormpy.Rational)
        found = isolated(partial(self._solved, model, built, None), budget=budget)
        if found not in self.value:
            raise self._mismatch(found)
        return Agreement.EXACT if self.value.is_exact else Agreement.CLOSE

    def _mismatch(self, found: Fraction) -> MismatchError:
        storms, ours = Enclosure.of(found).text(12), self.value.text(12)
        return MismatchError(f"{self.what}: it finds {storms}, and verixrl {ours}.")

    def _solved(self, model: Mdp, built: Any, environment: Any) -> Fraction:
        operator = "Pmax" if built.is_nondeterministic_model else "P"
        result = stormpy.model_checking(
            built,
            stormpy.parse_property(f"{operator}=? [{self.path}]"),
            only_initial_states=True,
            environment=environment,
        )
        values = {state: result.get_value(state) for state in model.initial}
        if not built.is_exact and not np.isfinite(list(values.values())).all():
            raise UnsettledError
        return sum((to_fraction(values[s]) * p for s, p in model.initial.items()), Fraction(0))

    def _storms_model(self, model: Mdp, kind: Any) -> Any:
        chances = model.probabilities
        rows, is_chain = owners(model.transition_start), model.n_choices == model.n_states
        if kind is float:
            # An edge that rounds to 0 would change the graph.
            weights = np.maximum(chances.floats(), np.finfo(float).tiny)
            shape = model.n_choices, model.n_states
            matrix = csr_array((weights, (rows, model.successors)), shape).tocoo()
            entries = matrix.row.tolist(), matrix.col.tolist(), matrix.data.tolist()
        else:
            sums: dict[tuple[int, int], Fraction] = {}
            for step, key in enumerate(zip(rows.tolist(), model.successors.tolist(), strict=True)):
                sums[key] = sums.get(key, 0) + chances[step]
            keys = sorted(sums)
            entries = [k[0] for k in keys], [k[1] for k in keys], [kind(sums[k]) for k in keys]
        builder = stormpy.datastructures.SparseMatrixBuilder[kind](
            columns=model.n_states, has_custom_row_grouping=not is_chain
        )
        builder.add_next_values(*entries, [] if is_chain else model.choice_start[:-1].tolist())
        labels = stormpy.models.StateLabeling(model.n_states)
        for name, mask in {**self.labels, "init": model.is_initial}.items():
            states = np.flatnonzero(mask).tolist()
            labels.add_label(name)
            labels.set_states(name, stormpy.datastructures.BitVector(len(mask), states))
        parts = stormpy.models.SparseModelComponents[kind](builder.build(), labels)
        return (stormpy.models.SparseDtmc if is_chain else stormpy.models.SparseMdp)[kind](parts)


def _methods(size: Fraction) -> Iterator[tuple[Any, float, bool]]:
    """Storm's float methods, each with its share of the time, and whether it can refute a value.

    Only interval iteration can: it ends only if runs are short enough for rounding not to matter.
    It often ends at once where policy iteration is slow, so it gets a brief turn before that.
    """
    kinds, size = stormpy.environments, max(Fraction(float(size)), Fraction(_SMALLEST_FLOAT))
    quick, direct, bounds = kinds.Environment(), factorising(), kinds.sound()
    direct.solver().min_max().method = kinds.MinMaxMethod.POLICY_ITERATION
    direct.solver().min_max().maximal_number_of_iterations = _POLICIES
    bounds.solver().min_max().method = kinds.MinMaxMethod.INTERVAL_ITERATION
    bounds.solver().set_linear_equation_solver_type(kinds.EquationSolverType.NATIVE)
    bounds.solver().native().method = kinds.NativeLinearEquationSolverMethod.INTERVAL_ITERATION
    for environment, share in ((quick, 0.2), (bounds, 0.1), (direct, 2), (bounds, 1)):
        for solver in (environment.solver().min_max(), environment.solver().native()):
            # In the start's units: elsewhere, values near 0 may never settle relatively.
            solver.relative_termination_criterion = environment is not quick
            solver.precision = stormpy.Rational(PRECISION * (size if environment is quick else 1))
        yield environment, share, environment is bounds
