"""What an expert would write with stormpy alone. Nothing here imports verixrl."""

from fractions import Fraction
from pathlib import Path

import numpy as np
import stormpy
from scipy.sparse import coo_array

stormpy.developer.set_log_level(stormpy.developer.LogLevel.OFF)

STEPS = ((-1, 0), (1, 0), (0, 1), (0, -1))
REACH = stormpy.parse_property('Pmax=? [F "win"]')


def read_map(path):
    return np.array([np.frombuffer(row, "S1") for row in Path(path).read_bytes().split()])


def lake_mdp(tiles, gamma, slip, kind, live=None, payoffs=None):
    """Discounting is a step to a sink. Returns the model, and each live tile's state.

    Live tiles are states. Any other tile wins with its payoff: by default, 1 at a goal.
    """
    live = np.isin(tiles, [b"S", b"F"]) if live is None else live
    n = int(live.sum())
    lose, win = n, n + 1
    rows, cols = np.nonzero(live)
    number = np.where(tiles == b"G", win, lose)
    number[live] = np.arange(n)
    paid = [tile for tile, payoff in (payoffs or {}).items() if payoff]
    for place, tile in enumerate(paid):
        number[tile] = win + 1 + place
    # Whole numbers over one denominator, so that SciPy can merge duplicates exactly.
    scale = 2 * gamma.denominator * slip.denominator
    entries = [(np.arange(4 * n), np.full(4 * n, lose), 1 - gamma)]
    for action, (down, right) in enumerate(STEPS):
        for dr, dc, chance in (
            (down, right, 1 - slip),
            (right, down, slip / 2),
            (-right, -down, slip / 2),
        ):
            to = np.clip(rows + dr, 0, len(tiles) - 1), np.clip(cols + dc, 0, tiles.shape[1] - 1)
            entries.append((4 * np.arange(n) + action, number[to], gamma * chance))
    weights = np.concatenate([np.full(len(row), int(p * scale)) for row, _, p in entries])
    places = [np.concatenate([entry[axis] for entry in entries]) for axis in (0, 1)]
    matrix = coo_array((weights, places)).tocsr().tocoo()
    if kind is float:
        values = (matrix.data / scale).tolist()
    else:
        table = {weight: kind(Fraction(weight, scale)) for weight in set(matrix.data.tolist())}
        values = [table[weight] for weight in matrix.data.tolist()]
    builder = stormpy.datastructures.SparseMatrixBuilder[kind](
        columns=win + 1 + len(paid), has_custom_row_grouping=True
    )
    builder.add_next_values(matrix.row.tolist(), matrix.col.tolist(), values, range(0, 4 * n, 4))
    ends = [{lose: 1}, {win: 1}, *({lose: 1 - payoffs[t], win: payoffs[t]} for t in paid)]
    for row, outcomes in enumerate(ends, 4 * n):
        builder.new_row_group(row)
        for target, chance in outcomes.items():
            if chance:
                builder.add_next_value(row, target, kind(Fraction(chance)))
    labels = stormpy.models.StateLabeling(n + len(ends))
    for label, state in (("init", 0), ("win", win)):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    parts = stormpy.models.SparseModelComponents[kind](builder.build(), labels)
    return stormpy.models.SparseMdp[kind](parts), number


def exact_start_value(tiles, gamma, slip, live=None, payoffs=None):
    model, _ = lake_mdp(tiles, gamma, slip, stormpy.Rational, live, payoffs)
    return Fraction(str(stormpy.model_checking(model, REACH).get_value(0)))


def sound_environments():
    """Storm's two quick sound methods, at verixrl's precision."""
    methods = stormpy.environments.MinMaxMethod
    for method in (methods.TOPOLOGICAL, methods.OPTIMISTIC_VALUE_ITERATION):
        environment = stormpy.environments.sound()
        environment.solver().min_max().method = method
        environment.solver().min_max().precision = stormpy.Rational("1/1000000000")
        yield environment


def sound_start_value(model, environment):
    return stormpy.model_checking(model, REACH, environment=environment).get_value(0)
