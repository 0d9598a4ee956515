"""Storm's sound floating-point engine on a model's arrays, for models too large for text."""

from fractions import Fraction
from typing import Any

import numpy as np
import stormpy
from scipy.sparse import csr_array

from verixrl.core.arrays import Floats, Ints, members, owners
from verixrl.core.mdp import Mdp
from verixrl.solvers import Values

TOLERANCE = 1e-6
_BAND_BITS = 400
_CHUNK_STATES = 50_000


def first_mismatch(
    mdp: Mdp, claimed: Values, live: Ints, choices: Ints, *, discounted: bool
) -> tuple[int, str] | None:
    """Let Storm maximise over the choices, and find a live state whose claimed value is off.

    `claimed` covers the whole model; outside the live states it gives the payoffs. Without
    `discounted` there is no discount and no reward. Returns the state and Storm's value.
    The claims on the live states only set the order of states and their unit of measurement.
    """
    rewards = mdp.rewards.floats()[choices] * discounted
    discount = mdp.gamma if discounted else Fraction(1)
    # Storm mishandles negative rewards, so raise them all by the same amount.
    least = min(mdp.rewards.used()[0] * discounted, Fraction(0))
    lift = float(-least / (1 - mdp.gamma))
    units = np.zeros(mdp.n_states, np.int64) if lift else _units(claimed)
    expected = claimed.estimates(units) + lift
    # Storm sweeps from the last state to the first, so the most valuable go last.
    order = np.lexsort((expected[live], units[live]))
    groups = np.append(np.searchsorted(choices, mdp.choice_start[live]), len(choices))
    picked, groups = members(groups, order)
    live, choices = live[order], choices[picked]
    column = np.full(mdp.n_states, len(live), np.int32)
    column[live] = np.arange(len(live))
    payoffs = np.where(column == len(live), expected, 0)

    gains = np.ldexp(rewards[picked] - float(least), -units[mdp.choice_states[choices]])
    grouped = len(choices) > len(live)
    builder = stormpy.datastructures.SparseMatrixBuilder[float](has_custom_row_grouping=grouped)
    for first in range(0, len(live), _CHUNK_STATES):  # stormpy takes lists, which are bulky.
        starts = groups[first : first + _CHUNK_STATES + 1]
        rows = slice(starts[0], starts[-1])
        block, paid = _rows(mdp, choices[rows], discount, column, len(live), units, payoffs)
        gains[rows] += paid
        builder.add_next_values(
            (owners(block.indptr) + rows.start).tolist(),
            block.indices.tolist(),
            block.data.tolist(),
            starts[:-1].tolist() if grouped else [],
        )
    if grouped:
        builder.new_row_group(len(choices))
    builder.add_next_value(len(choices), len(live), 1.0)
    found = _total_reward(builder.build(), gains, discounted, 1e-10 if lift else 1e-8)[:-1]

    allowed = TOLERANCE * np.maximum(np.abs(expected[live] - lift), lift / 1000)
    for place in np.flatnonzero(~(np.abs(found - expected[live]) <= allowed))[:1]:
        scale = f" * 2**{units[live[place]]}" if units[live[place]] else ""
        return int(live[place]), f"{found[place] - lift:.10g}{scale}"
    return None


def _rows(
    mdp: Mdp,
    choices: Ints,
    discount: Fraction,
    column: Ints,
    sink: int,
    units: Ints,
    payoffs: Floats,
) -> tuple[csr_array, Floats]:
    """Matrix rows in which exits and the discount lead to a sink, and what the exits pay."""
    transitions, starts = members(mdp.transition_start, choices)
    successors, count = mdp.successors[transitions], len(choices)
    plain = mdp.probabilities.take(transitions).map(lambda value: value * discount).floats()
    shifts = units[successors] - units[mdp.choice_states[choices]][owners(starts)]
    scaled = np.ldexp(plain, np.minimum(shifts, 1000))
    weights = np.where(column[successors] == sink, plain, scaled)
    stopping = np.full(count, float(1 - discount)), np.full(count, sink), np.arange(count + 1)
    block = csr_array((weights, column[successors], starts), (count, sink + 1))
    block += csr_array(stopping, block.shape)
    block.sum_duplicates()
    return block, np.add.reduceat(scaled * payoffs[successors], starts[:-1])


def _units(values: Values) -> Ints:
    """Exponents that bring values of any size into float range: 0 for all ordinary ones."""
    sizes = values.exponents + np.frexp(values.upper)[1]
    positive = values.upper > 0
    units = np.where(positive, np.minimum(-(-sizes // _BAND_BITS), 0) * _BAND_BITS, 0)
    return np.where(positive, units, units.min())


def _total_reward(matrix: Any, gains: Floats, surely_ends: bool, precision: float) -> Floats:
    labels = stormpy.models.StateLabeling(matrix.nr_columns)
    for label, state in (("init", 0), ("end", matrix.nr_columns - 1)):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    rewards = stormpy.models.SparseRewardModel[float](None, [*gains.tolist(), 0.0])
    parts = stormpy.models.SparseModelComponents[float](matrix, labels, {"gain": rewards})
    is_chain = matrix.nr_rows == matrix.nr_columns
    model = (stormpy.models.SparseDtmc if is_chain else stormpy.models.SparseMdp)[float](parts)
    environment = stormpy.environments.sound()
    for solver in (environment.solver().native(), environment.solver().min_max()):
        solver.precision = stormpy.Rational(Fraction(precision))
    path = 'F "end"' if surely_ends else "C"
    query = stormpy.parse_property(f"R{'' if is_chain else 'max'}=? [{path}]")
    return np.array(
        stormpy.model_checking(model, query, environment=environment).get_value_vector()
    )
