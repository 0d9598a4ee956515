"""An agent that is an array, with an action or a row for each state or observation."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.agents.adapter import Setting
from verixrl.agents.answers import Array
from verixrl.agents.inputs import Encoding, Input, state_numbers
from verixrl.agents.networks import Network, NetworkAdapter
from verixrl.core.arrays import Floats
from verixrl.core.errors import InputError, NeedsModelError
from verixrl.core.mdp import Mdp
from verixrl.formats.files import read_bytes


def q_table(mdp: Mdp, q_values: Floats) -> Floats:
    """A row for each state number, as an agent's array has; NaN where there is no such choice."""
    numbers, count = state_numbers(mdp)
    rows, table = numbers[mdp.choice_states], np.full((count, len(mdp.actions)), np.nan)
    table[rows[rows >= 0], mdp.choice_actions[rows >= 0]] = q_values[rows >= 0]
    return table


def read_array(path: Path) -> Array:
    data = io.BytesIO(read_bytes(path))
    try:
        return np.lib.format.read_array(data, allow_pickle=False)
    except Exception:  # A damaged header can raise nearly anything.
        raise InputError.at(
            path,
            None,
            "this is not a whole NumPy array of numbers (pickled objects are never "
            "loaded). Save it with np.save(path, np.asarray(table, float)).",
        ) from None


def array_adapter(array: Array, setting: Setting) -> NetworkAdapter:
    seen, actions = setting.seen, len(setting.actions)
    if isinstance(seen, Mdp):
        numbers, count = state_numbers(seen, len(array) if array.ndim else None)
        extents = tuple(variable.high - variable.low + 1 for variable in seen.variables)
        lows = [variable.low for variable in seen.variables]
        layouts: dict[tuple[int, ...], Any] = {
            extents: lambda states: seen.valuations[states] - lows,
            (count,): lambda states: numbers[states, None],
        }
    elif (own := Input.of(seen)).sizes and own.bounds:
        first = own.bounds[0].ravel()
        layouts = {own.sizes: lambda batch: np.reshape(batch, (len(batch), -1)) - first}
    else:
        raise NeedsModelError.at(setting.name, None, f"an array has no rows for {seen}.")
    for shape, index in reversed(layouts.items()):
        if array.shape in (shape, (*shape, actions)):
            network = Network(forward=lambda rows: array[tuple(rows.T)], is_table=True)
            adapter = NetworkAdapter(network, Encoding(Input(()), "", index), setting)
            if not isinstance(seen, Mdp) and array.shape != shape:
                adapter.reader.settle(array.reshape(-1, actions))
            return adapter
    shapes = " or ".join(str((*shape, actions)) for shape in reversed(layouts) if len(shape) < 5)
    raise NeedsModelError.at(
        setting.name,
        None,
        f"a Q-table for {seen.name if isinstance(seen, Mdp) else seen} has shape {shapes}, not "
        f"{array.shape}. Give a row for each state and a column for each action.",
    )
