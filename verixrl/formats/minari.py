"""Episodes from a Minari dataset.

Only its arrays are read. Minari's own loader may make the environment that the file names.
"""

from collections.abc import Hashable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.formats.episodes import Episodes, LogReader

SUFFIXES = (".hdf5", ".h5")
_PLACES = ("", "main_data.hdf5", "data/main_data.hdf5")


def read_minari(mdp: Mdp, path: Path) -> Episodes:
    """`path` is the dataset's folder, or its main_data.hdf5."""
    file = next((path / place for place in _PLACES if (path / place).is_file()), None)
    if file is None:
        raise InputError.at(
            path, None, f'there is no {_PLACES[-1]}. Save the dataset with data_format="hdf5".'
        )
    try:
        import h5py
    except ImportError:
        raise InputError("a Minari dataset needs h5py. Install it with: pip install h5py") from None
    if mdp.estimate:
        raise InputError.at(
            path, None, "a sampled model's states are bins. Log those as CSV, by their names."
        )
    reader, logged = LogReader(mdp, _shown(mdp)), []
    try:
        with h5py.File(file, "r") as data:
            for name in sorted(data, key=lambda name: (len(name), name)):
                error, actions = partial(_error, file, name), np.asarray(data[name]["actions"])
                columns = [x.reshape(len(x), -1) for x in _arrays(data[name]["observations"])]
                seen = list(map(tuple, np.hstack(columns).tolist()))
                if actions.dtype.kind not in "iu" or actions.shape != (len(seen) - 1,):
                    raise error(0, "expected one whole action number between two observations.")
                logged.append(reader.episode(seen, actions.tolist(), error))
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, IndexError) as cause:
        raise InputError.at(file, None, f"this is not a Minari dataset ({cause}).") from None
    return Episodes(mdp, file, tuple(logged))


def _shown(mdp: Mdp) -> list[Hashable]:
    """The numbers that each state shows; None where the model does not record them."""
    if mdp.interface is not None:
        distinct = [
            tuple(number for array in _arrays(each) for number in array.ravel().tolist())
            for each in mdp.interface.observations
        ]
        return [distinct[place] if place >= 0 else None for place in mdp.interface.shown.tolist()]
    if mdp.observations is not None:
        return [(number,) if number >= 0 else None for number in mdp.observations.tolist()]
    return list(map(tuple, mdp.valuations.tolist()))


def _arrays(observation: Any) -> Iterator[Any]:
    """Its arrays of numbers, in the same order whether it is live or stored."""
    if isinstance(observation, tuple):
        observation = {f"_index_{place}": part for place, part in enumerate(observation)}
    if isinstance(observation, Mapping):
        for key in sorted(observation):
            yield from _arrays(observation[key])
    elif (array := np.asarray(observation)).dtype.kind in "biuf":
        yield array


def _error(file: Path, episode: str, step: int, message: str) -> InputError:
    return InputError.at(file, None, f"{episode}, step {step}: {message}")
