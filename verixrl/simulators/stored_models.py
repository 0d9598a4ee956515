"""A traced model as a file: compressed JSON, with its observations and spaces as plain data."""

import base64
import gzip
import io
import json
import zlib
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from gymnasium import Space, spaces
from pydantic import Field, JsonValue, StringConstraints

from verixrl.core.errors import InputError
from verixrl.core.interface import Interface, Spaces
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals, fraction_text
from verixrl.core.states import Variable
from verixrl.core.terms import constant
from verixrl.formats.files import MAX_FILE_BYTES, read_bytes
from verixrl.formats.schemas import Name, Schema, validated

FORMAT = 1

_Ratio = Annotated[str, StringConstraints(pattern=r"^-?\d+(/\d+)?$")]
_ARRAYS = ("choice_start", "transition_start", "successors", "choice_actions", "valuations")
_SPACES: dict[type, tuple[str, ...]] = {
    spaces.Discrete: ("n", "start"),
    spaces.Box: ("low", "high", "shape", "dtype"),
    spaces.MultiDiscrete: ("nvec", "dtype", "start"),
    spaces.MultiBinary: ("n",),
    spaces.Tuple: ("spaces",),
    spaces.Dict: ("spaces",),
    spaces.Text: ("max_length", "min_length"),
}
"""The attributes that are also the arguments of each constructor."""
_LONGEST_MISSION = 10_000
_FLAGS = ("reset_seed", "max_states", "start", "goal")
"""Those that comparing an environment with the model needs. None of them names code."""


class _Numbers(Schema):
    table: list[_Ratio]
    index: list[int]


class _Variable(Schema):
    name: Name
    low: int
    high: int
    boolean: bool


class _Interface(Schema):
    observation_space: JsonValue
    action_space: JsonValue
    observations: list[JsonValue]
    shown: list[int]
    masks: list[list[bool]] | None
    time_limit: int | None
    limit_was_given: bool
    has_clock: bool
    notes: list[str]
    reward_notes: list[str]
    flags: dict[str, str] = Field(default_factory=dict)


class _Stored(Schema):
    format: int
    name: str
    actions: list[str]
    variables: list[_Variable]
    constants: dict[str, bool | int]
    coordinates: list[str]
    valuations: list[list[int]]
    labels: dict[str, list[int]]
    wordings: dict[str, Annotated[list[str], Field(min_length=2, max_length=3)]] = Field(
        default_factory=dict
    )
    starts: list[int]
    start_probabilities: list[_Ratio]
    gamma: _Ratio
    choice_start: list[int]
    choice_actions: list[int]
    transition_start: list[int]
    successors: list[int]
    probabilities: _Numbers
    rewards: _Numbers
    rewards_goal_only: bool
    observations: list[int] | None
    observation_count: int
    interface: _Interface


def stored(mdp: Mdp) -> bytes:
    face = mdp.interface
    assert face is not None
    simple = ("true", "false", "number")
    content = {
        "format": FORMAT,
        "name": mdp.name,
        "actions": mdp.actions,
        "variables": list(map(vars, mdp.variables)),
        "constants": {
            name: int(term.number) if term.symbol == "number" else term.symbol == "true"
            for name, term in mdp.definitions.items()
            if term.symbol in simple and term.number.denominator == 1
        },
        "coordinates": mdp.coordinates,
        "labels": {name: np.flatnonzero(mask).tolist() for name, mask in mdp.labels.items()},
        "wordings": dict(mdp.wordings),
        "starts": list(mdp.initial),
        "start_probabilities": list(map(fraction_text, mdp.initial.values())),
        "gamma": fraction_text(mdp.gamma),
        **{name: getattr(mdp, name).tolist() for name in _ARRAYS},
        **{
            name: {"table": list(map(fraction_text, each.table)), "index": each.index.tolist()}
            for name, each in (("probabilities", mdp.probabilities), ("rewards", mdp.rewards))
        },
        "rewards_goal_only": mdp.rewards_goal_only,
        "observations": None if mdp.observations is None else mdp.observations.tolist(),
        "observation_count": mdp.observation_count,
        "interface": {
            "observation_space": _written(face.spaces.observation),
            "action_space": _written(face.spaces.action),
            "observations": list(map(_written, face.observations)),
            "shown": face.shown.tolist(),
            "masks": None if face.masks is None else face.masks.tolist(),
            "time_limit": face.time_limit,
            "limit_was_given": face.limit_was_given,
            "has_clock": face.has_clock,
            "notes": face.notes,
            "reward_notes": face.reward_notes,
            "flags": {name: str(face.flags[name]) for name in _FLAGS if name in face.flags},
        },
    }
    text = json.dumps(content, separators=(",", ":")).encode()
    if len(text) > MAX_FILE_BYTES:
        raise InputError.at(mdp.name, None, f"it needs over {MAX_FILE_BYTES >> 20} MiB to save.")
    return gzip.compress(text, compresslevel=6, mtime=0)


def stored_model(path: Path) -> Mdp:
    data = io.BytesIO(read_bytes(path))
    try:
        content = json.loads(gzip.GzipFile(fileobj=data).read(MAX_FILE_BYTES + 1))
        return _model(validated(_Stored, content, FORMAT, path), path)
    except InputError:
        raise
    except (
        *(OSError, EOFError, zlib.error, RecursionError, AssertionError),
        *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError),
    ) as error:
        cause = f"this is not a whole file from `verixrl trace` ({str(error)[:100]}). Trace again."
        raise InputError.at(path, None, cause) from None


def _model(file: _Stored, path: Path) -> Mdp:
    face, n = file.interface, len(file.valuations)
    shown = np.array(face.shown, int)
    masks = None if face.masks is None else np.array(face.masks, bool).reshape(n, len(file.actions))
    if shown.shape != (n,) or shown.min() < -1 or shown.max() >= len(face.observations):
        raise ValueError("shown must give each state an observation")
    if face.time_limit is not None and face.time_limit < 1:
        raise ValueError("time_limit must be positive")
    both = _read(face.observation_space), _read(face.action_space)
    if not isinstance(both[0], Space) or both[1].n != len(file.actions):
        raise ValueError("the spaces do not fit")

    def numbers(part: _Numbers) -> Rationals:
        return Rationals(tuple(map(Fraction, part.table)), np.array(part.index, np.int32))

    return Mdp(
        name=file.name,
        actions=tuple(file.actions),
        variables=tuple(Variable(**vars(each)) for each in file.variables),
        definitions={name: constant(value) for name, value in file.constants.items()},
        coordinates=tuple(file.coordinates),
        labels={name: np.isin(np.arange(n), states) for name, states in file.labels.items()},
        wordings={name: tuple(clauses) for name, clauses in file.wordings.items()},
        initial=dict(zip(file.starts, map(Fraction, file.start_probabilities), strict=True)),
        gamma=Fraction(file.gamma),
        probabilities=numbers(file.probabilities),
        rewards=numbers(file.rewards),
        rewards_goal_only=file.rewards_goal_only,
        observations=None if file.observations is None else np.array(file.observations, int),
        observation_count=file.observation_count,
        source=path,
        interface=Interface(
            spaces=Spaces(*both),
            observations=list(map(_read, face.observations)),
            shown=shown,
            masks=masks,
            time_limit=face.time_limit,
            limit_was_given=face.limit_was_given,
            has_clock=face.has_clock,
            notes=tuple(face.notes),
            reward_notes=tuple(face.reward_notes),
            flags={name: face.flags[name] for name in _FLAGS if name in face.flags},
        ),
        **dict[str, Any]({name: np.array(getattr(file, name), np.int64) for name in _ARRAYS}),
    )


def _written(value: Any) -> Any:
    """JSON's own values stand for themselves, and the rest are `{kind: parts}`."""
    if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
        data = base64.b64encode(value.tobytes()).decode()
        return {
            "array" if isinstance(value, np.ndarray) else "scalar": [
                value.dtype.str,
                value.shape,
                data,
            ]
        }
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.dtype):
        return value.str
    if isinstance(value, dict):
        return {"dict": [[_written(key), _written(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {"list" if isinstance(value, list) else "tuple": list(map(_written, value))}
    if type(value).__name__ == "MissionSpace":  # It holds a function, and describes text.
        value = spaces.Text(_LONGEST_MISSION)
    if type(value) not in _SPACES:
        raise InputError(
            f"an observation or a space that is a {type(value).__name__} cannot be saved."
        )
    return {type(value).__name__: [_written(getattr(value, name)) for name in _SPACES[type(value)]]}


def _read(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    ((kind, parts),) = written.items()
    if kind in ("array", "scalar"):  # NumPy never makes objects from a buffer.
        array = np.frombuffer(base64.b64decode(parts[2]), str(parts[0])).reshape(parts[1]).copy()
        return array if kind == "array" else array[()]
    if kind == "dict":
        return {_read(key): _read(item) for key, item in parts}
    items = list(map(_read, parts))
    if kind in ("list", "tuple"):
        return items if kind == "list" else tuple(items)
    space = {each.__name__: each for each in _SPACES}[kind]
    if space is spaces.Dict:  # Pairs keep their order, and a dictionary would be sorted.
        return spaces.Dict(list(items[0].items()))
    return space(**dict(zip(_SPACES[space], items, strict=True)))
