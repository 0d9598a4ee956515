"""Storm's sound floating-point engine on a model's arrays, for those too large for fractions."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import stormpy
from scipy.sparse import csr_array

from verixrl.core.arrays import Floats, Ints, members, owners
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals, split
from verixrl.solvers import Values
from verixrl.storm.isolation import OverBudgetError, isolated
from verixrl.storm.outcomes import TOLERANCE, UnsettledError

PRECISION = Fraction(1, 10**11)
_ITERATIONS = 5000
_SECONDS = 5
_ELIMINATION_LIMIT = 3000
_SPARSE_ROW = 8
_BAND_BITS = 400
_CHUNK_STATES = 50_000


def first_mismatch(
    mdp: Mdp,
    claimed: Values,
    live: Ints,
    choices: Ints,
    *,
    discounted: bool,
    optimal: bool,
    order: Values | None,
) -> tuple[int, str] | None:
    """Let Storm evaluate a policy, and find a live state whose claimed value is off.

    `claimed` covers the whole model; outside the live states it gives the payoffs. On the live
    states it only sets their unit of measurement and, without `order`, the order of Storm's sweeps.
    Without `discounted` there is no discount and no reward. If `optimal`, no other choice may gain
    on Storm's values either.
    Returns the state, and Storm's value for it.
    """
    discount = mdp.gamma if discounted else Fraction(1)
    # Storm mishandles negative rewards, so raise them all by the same amount.
    least = min(mdp.rewards.used()[0] * discounted, Fraction(0))
    lift = float(-least / (1 - mdp.gamma))
    units = np.zeros(mdp.n_states, np.int64) if lift else _units(claimed)
    steps = _Steps(mdp, discount, mdp.rewards.map(lambda each: (each - least) * discounted), units)
    expected = claimed.estimates(units) + lift
    allowed = TOLERANCE * np.maximum(np.abs(expected - lift), lift / 1000)
    radius = np.ldexp(claimed.upper - claimed.lower, claimed.exponents - units) / 2
    # Storm gives 0 as 1e-16, which would swamp tiny values. A set of states is worth 0 if no step
    # from it gains anything, so those are left to the backup below.
    solved = np.flatnonzero((expected[live] != 0) | bool(lift))
    # Storm sweeps from the last state to the first, so the most valuable go last.
    keys = (expected, units) if order is None else (order.estimates(), order.logarithms())
    solved = solved[np.lexsort([key[live[solved]] for key in keys])]
    states = live[solved]
    found = np.where(mdp.mask(states), 0, expected)
    if discounted:
        query = 'R=? [F "end"]'
    else:  # As a probability, Storm's graph analysis settles the states where runs last longest.
        plain = not units.any() and np.isin(found.round(12), (0, 1)).all()
        query = 'P=? [F "paid"]' if plain else "R=? [C]"
    wrong = np.zeros(0, bool)
    if len(states):
        for values in _solutions(*steps.chain(states, choices[solved], found), query, discount):
            found[states] = values
            wrong = ~(np.abs(values - expected[states]) <= (allowed + radius)[states])
            if not wrong.any():
                break
    if not wrong.any():
        if discounted:  # Gains at each step add up over a run, so each must be far smaller.
            allowed = allowed * float(1 - discount) + 100 * float(PRECISION) * np.abs(found)
        backup = steps.best if optimal else steps.worth
        values = np.concatenate(
            [backup(part, found) for part in _chunks(live if optimal else choices)]
        )
        # The policy is only known to be optimal within the enclosure's width.
        states, wrong = live, ~(values - found[live] <= (allowed + 2 * radius)[live])
    for place in np.flatnonzero(wrong)[:1]:
        scale = f" * 2**{units[states[place]]}" if units[states[place]] else ""
        return int(states[place]), f"{values[place] - lift:.12g}{scale}"
    return None


@dataclass(frozen=True)
class _Steps:
    """One step of the model, with each state's value in units of 2 ** units[state]."""

    model: Mdp
    discount: Fraction
    rewards: Rationals
    units: Ints

    def best(self, states: Ints, values: Floats) -> Floats:
        choices, starts = members(self.model.choice_start, states)
        return np.asarray(np.maximum.reduceat(self.worth(choices, values), starts[:-1]))

    def chain(self, live: Ints, choices: Ints, payoffs: Floats) -> tuple[Any, Floats]:
        """Storm's matrix, with one sink for exits that pay and one for the rest, and the gains."""
        sink = len(live)
        column = np.where(payoffs > 0, sink + 1, sink)
        column[live] = np.arange(sink)
        builder, gains = stormpy.datastructures.SparseMatrixBuilder[float](), []
        for number, part in enumerate(_chunks(choices)):
            gain, step, stopping = self._without_loops(part, payoffs)
            count, columns = len(part), column[step.indices]
            # What an exit pays is in the gain, so only the edge matters, in whatever unit.
            weights = np.where(columns >= sink, np.clip(step.data, 1e-300, 1), step.data)
            stop = stopping, np.full(count, sink), np.arange(count + 1)
            block = csr_array((weights, columns, step.indptr), (count, sink + 2))
            block += csr_array(stop, block.shape)
            block.sum_duplicates()
            rows = owners(block.indptr) + number * _CHUNK_STATES
            builder.add_next_values(rows.tolist(), block.indices.tolist(), block.data.tolist())
            gains.append(gain)
        builder.add_next_values([sink, sink + 1], [sink, sink + 1], [1.0, 1.0])
        return builder.build(), np.concatenate(gains)

    def worth(self, choices: Ints, values: Floats) -> Floats:
        transitions, starts = members(self.model.transition_start, choices)
        weights = self.model.probabilities.take(transitions).times(self.discount)
        step = self._matrix(choices, weights, self.model.successors[transitions], starts)
        return np.asarray(self._in_own_units(self.rewards.take(choices), choices) + step @ values)

    def _without_loops(self, choices: Ints, values: Floats) -> tuple[Floats, csr_array, Floats]:
        """Each choice's gain, transitions and chance of stopping, given that it does not loop.

        In floats, 1 minus a self-loop can cancel to nothing; here it is taken in fractions.
        """
        mdp = self.model
        transitions, starts = members(mdp.transition_start, choices)
        successors, rows = mdp.successors[transitions], owners(starts)
        weights = mdp.probabilities.take(transitions).times(self.discount)
        loops = successors == mdp.choice_states[choices][rows]
        looping = Rationals.over(*weights.only(loops).sums(starts))
        repeats = looping.map(lambda weight: 1 / (1 - weight) if weight < 1 else Fraction(0))
        step = self._matrix(choices, weights.only(~loops) * repeats.take(rows), successors, starts)
        step.eliminate_zeros()
        gains = self._in_own_units(self.rewards.take(choices) * repeats, choices) + step @ values
        stopping = repeats.map(lambda count: count * (1 - self.discount) if count else Fraction(1))
        return gains, step, stopping.floats()

    def _matrix(
        self, choices: Ints, weights: Rationals, successors: Ints, starts: Ints
    ) -> csr_array:
        own = self.units[self.model.choice_states[choices]]
        scaled = _in_units(weights, own[owners(starts)] - self.units[successors])
        return csr_array((scaled, successors, starts), (len(choices), self.model.n_states))

    def _in_own_units(self, amounts: Rationals, choices: Ints) -> Floats:
        return _in_units(amounts, self.units[self.model.choice_states[choices]])


def _in_units(values: Rationals, units: Ints) -> Floats:
    """Scaled before it is rounded, since either factor may be outside float range."""
    parts = np.array([split(value.numerator, value.denominator) for value in values.table])
    exponents = parts[:, 1].astype(int)[values.index] - units
    return np.asarray(np.ldexp(parts[:, 0][values.index], np.minimum(exponents, 1000)))


def _chunks(items: Ints) -> list[Ints]:
    """stormpy takes lists, which are bulky."""
    return [items[first : first + _CHUNK_STATES] for first in range(0, len(items), _CHUNK_STATES)]


def _units(values: Values) -> Ints:
    """Exponents that bring values of any size into float range: 0 for all ordinary ones."""
    sizes = values.exponents + np.frexp(values.upper)[1]
    positive = values.upper > 0
    units = np.where(positive, np.minimum(-(-sizes // _BAND_BITS), 0) * _BAND_BITS, 0)
    return np.where(positive, units, units.min())


def seconds_for(transitions: int) -> float:
    """The processor time that one method gets for a problem without a discount."""
    return _SECONDS + transitions * 1e-5


def factorising() -> Any:
    """The settings with which Storm solves equations by Eigen's sparse LU."""
    environment = stormpy.environments.Environment()
    environment.solver().set_linear_equation_solver_type(
        stormpy.environments.EquationSolverType.EIGEN
    )
    environment.solver().force_exact = True
    return environment


def _solutions(matrix: Any, gains: Floats, query: str, discount: Fraction) -> Iterator[Floats]:
    """The sound method's values, and those of linear solvers for a chain that defeats it."""
    size = matrix.nr_columns
    labels = stormpy.models.StateLabeling(size)
    for label, states in (("init", [0]), ("end", [size - 2, size - 1]), ("paid", [size - 1])):
        labels.add_label(label)
        labels.set_states(label, stormpy.datastructures.BitVector(size, states))
    rewards = stormpy.models.SparseRewardModel[float]([*gains.tolist(), 0.0, 0.0])
    parts = stormpy.models.SparseModelComponents[float](matrix, labels, {"gain": rewards})
    model, formula = stormpy.models.SparseDtmc[float](parts), stormpy.parse_property(query)
    sound = stormpy.environments.sound()
    sound.solver().native().precision = stormpy.Rational(PRECISION)
    # It can take hours, or stall short of its precision, where runs are very long.
    horizon = 0 if discount == 1 else int(1 / (1 - discount))
    sound.solver().native().maximal_number_of_iterations = _ITERATIONS + min(100 * horizon, 10**6)
    gmres, elimination = (stormpy.environments.Environment() for _ in range(2))
    kinds = stormpy.environments.EquationSolverType
    gmres.solver().set_linear_equation_solver_type(kinds.EIGEN)
    elimination.solver().set_linear_equation_solver_type(kinds.ELIMINATION)
    if size <= _ELIMINATION_LIMIT:
        methods = [sound, factorising(), elimination]
    elif matrix.nr_entries <= _SPARSE_ROW * size:
        methods = [sound, factorising()]
    else:  # The factors would fill in.
        methods = [sound, gmres, factorising()]

    def solved_by(environment: Any) -> Floats:
        result = stormpy.model_checking(model, formula, environment=environment)
        return np.array(result.get_value_vector())[:-2]

    # Without a discount, even the cap on iterations does not always stop it.
    budget, gave_up = seconds_for(matrix.nr_entries), False
    for environment in methods:
        work = partial(solved_by, environment)
        try:
            yield work() if discount < 1 else isolated(work, budget=budget)
        except OverBudgetError:
            gave_up = True
    if gave_up:
        raise UnsettledError
