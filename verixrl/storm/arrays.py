"""Storm's sound floating-point engine on a model's arrays, for models too large for text."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import stormpy
from scipy.sparse import csr_array

from verixrl.core.arrays import Floats, Ints, members, owners
from verixrl.core.mdp import Mdp
from verixrl.solvers import Values

TOLERANCE = 1e-6
_PRECISION = Fraction(1, 10**11)
_MAX_ITERATIONS = 5000
_BAND_BITS = 400
_CHUNK_STATES = 50_000


def first_mismatch(
    mdp: Mdp, claimed: Values, live: Ints, choices: Ints, *, discounted: bool, optimal: bool
) -> tuple[int, str] | None:
    """Let Storm evaluate a policy, and find a live state whose claimed value is off.

    `claimed` covers the whole model; outside the live states it gives the payoffs. On the live
    states it only sets their order and their unit of measurement. Without `discounted` there is
    no discount and no reward. If `optimal`, no other choice may gain on Storm's values either.
    Returns the state, and Storm's value for it.
    """
    discount = mdp.gamma if discounted else Fraction(1)
    # Storm mishandles negative rewards, so raise them all by the same amount.
    least = min(mdp.rewards.used()[0] * discounted, Fraction(0))
    lift = float(-least / (1 - mdp.gamma))
    units = np.zeros(mdp.n_states, np.int64) if lift else _units(claimed)
    rewards = mdp.rewards.map(lambda reward: (reward - least) * discounted).floats()
    steps = _Steps(mdp, discount, rewards, units)
    expected = claimed.estimates(units) + lift
    # Storm sweeps from the last state to the first, so the most valuable go last.
    order = np.lexsort((expected[live], units[live]))
    live, choices = live[order], choices[order]
    found = np.where(mdp.mask(live), 0, expected)
    matrix, gains = steps.chain(live, choices, found)
    if discounted:
        query = 'R=? [F "end"]'
    else:  # As a probability, Storm's graph analysis settles the states where runs last longest.
        plain = not units.any() and np.isin(found.round(12), (0, 1)).all()
        query = 'P=? [F "paid"]' if plain else "R=? [C]"
    allowed = TOLERANCE * np.maximum(np.abs(expected[live] - lift), lift / 1000)
    for values in _solutions(matrix, gains, query, discounted):
        wrong = ~(np.abs(values - expected[live]) <= allowed)
        if not wrong.any():
            break
    if optimal and not wrong.any():
        found[live] = values
        if discounted:  # Gains at each step add up over a run, so each must be far smaller.
            allowed = allowed * float(1 - discount) + 100 * float(_PRECISION) * values
        values = np.concatenate([steps.best(part, found) for part in _chunks(live)])
        wrong = ~(values - found[live] <= allowed)
    for place in np.flatnonzero(wrong)[:1]:
        scale = f" * 2**{units[live[place]]}" if units[live[place]] else ""
        return int(live[place]), f"{values[place] - lift:.12g}{scale}"
    return None


@dataclass(frozen=True)
class _Steps:
    """One step of the model, with each state's value in units of 2 ** units[state]."""

    mdp: Mdp
    discount: Fraction
    rewards: Floats
    units: Ints

    def best(self, states: Ints, values: Floats) -> Floats:
        choices, starts = members(self.mdp.choice_start, states)
        return np.asarray(np.maximum.reduceat(self._worth(choices, values)[0], starts[:-1]))

    def chain(self, live: Ints, choices: Ints, payoffs: Floats) -> tuple[Any, Floats]:
        """Storm's matrix, with one sink for exits that pay and one for the rest, and the gains."""
        sink = len(live)
        column = np.where(payoffs > 0, sink + 1, sink)
        column[live] = np.arange(sink)
        builder, gains = stormpy.datastructures.SparseMatrixBuilder[float](), []
        for number, part in enumerate(_chunks(choices)):
            gain, step = self._worth(part, payoffs)
            count, columns = len(part), column[step.indices]
            # What an exit pays is in the gain, so only the edge matters, in whatever unit.
            weights = np.where(columns >= sink, np.clip(step.data, 1e-300, 1), step.data)
            stop = (
                np.full(count, float(1 - self.discount)),
                np.full(count, sink),
                np.arange(count + 1),
            )
            block = csr_array((weights, columns, step.indptr), (count, sink + 2))
            block += csr_array(stop, block.shape)
            block.sum_duplicates()
            rows = owners(block.indptr) + number * _CHUNK_STATES
            builder.add_next_values(rows.tolist(), block.indices.tolist(), block.data.tolist())
            gains.append(gain)
        builder.add_next_values([sink, sink + 1], [sink, sink + 1], [1.0, 1.0])
        return builder.build(), np.concatenate(gains)

    def _worth(self, choices: Ints, values: Floats) -> tuple[Floats, csr_array]:
        mdp = self.mdp
        transitions, starts = members(mdp.transition_start, choices)
        successors, own = mdp.successors[transitions], self.units[mdp.choice_states[choices]]
        weights = mdp.probabilities.take(transitions).map(lambda p: p * self.discount).floats()
        weights = np.ldexp(weights, np.minimum(self.units[successors] - own[owners(starts)], 1000))
        step = csr_array((weights, successors, starts), (len(choices), mdp.n_states))
        return np.ldexp(self.rewards[choices], -own) + step @ values, step


def _chunks(items: Ints) -> list[Ints]:
    """stormpy takes lists, which are bulky."""
    return [items[first : first + _CHUNK_STATES] for first in range(0, len(items), _CHUNK_STATES)]


def _units(values: Values) -> Ints:
    """Exponents that bring values of any size into float range: 0 for all ordinary ones."""
    sizes = values.exponents + np.frexp(values.upper)[1]
    positive = values.upper > 0
    units = np.where(positive, np.minimum(-(-sizes // _BAND_BITS), 0) * _BAND_BITS, 0)
    return np.where(positive, units, units.min())


def _solutions(matrix: Any, gains: Floats, query: str, discounted: bool) -> Iterator[Floats]:
    """The sound method's values and then, without a discount, a linear solver's."""
    size = matrix.nr_columns
    labels = stormpy.models.StateLabeling(size)
    for label, states in (("init", [0]), ("end", [size - 2, size - 1]), ("paid", [size - 1])):
        labels.add_label(label)
        labels.set_states(label, stormpy.datastructures.BitVector(size, states))
    rewards = stormpy.models.SparseRewardModel[float]([*gains.tolist(), 0.0, 0.0])
    parts = stormpy.models.SparseModelComponents[float](matrix, labels, {"gain": rewards})
    model, formula = stormpy.models.SparseDtmc[float](parts), stormpy.parse_property(query)
    sound = stormpy.environments.sound()
    sound.solver().native().precision = stormpy.Rational(_PRECISION)
    environments = [sound]
    if not discounted:  # The sound method can take hours on a chain that waits long.
        sound.solver().native().maximal_number_of_iterations = _MAX_ITERATIONS
        environments.append(stormpy.environments.Environment())
        kind = stormpy.environments.EquationSolverType.EIGEN
        environments[1].solver().set_linear_equation_solver_type(kind)
    for environment in environments:
        result = stormpy.model_checking(model, formula, environment=environment)
        yield np.array(result.get_value_vector())[:-2]
