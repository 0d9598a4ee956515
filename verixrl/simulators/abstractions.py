"""How a simulator is made finite: bins for its observations, and a set of actions."""

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from verixrl.core.errors import InputError
from verixrl.core.lists import top_level_parts
from verixrl.core.rationals import rational
from verixrl.formats.schemas import Name, Schema
from verixrl.simulators.gym_making import settings_of

MAX_BINS = 1_000_000
MAX_ACTIONS = 1_000

Bins = str | int | Mapping[str, Sequence[float]]
"""`x=0:-1:1:20,v=1:10`, the same as {"x": (0, -1, 1, 20), "v": (1, 10)}, or one count for all."""
Actions = str | int | Mapping[str, Any]
"""Values by name, or how many evenly spaced values each dimension of a Box takes."""
Abstraction = Callable[[Any, Mapping[str, Any]], Mapping[str, int]]
"""From an observation and its info to integer variables by name."""

_BIN_FORMS = "NAME=INDEX:LOW:HIGH:COUNT, or NAME=INDEX:COUNT to use the space's own bounds"


class Bin(Schema):
    """A variable: which of `count` equal parts of low..high holds entry `index` of the observation.

    A value beyond either end falls in the outermost part.
    """

    name: Name
    index: int
    low: float
    high: float
    count: int


def flat(observation: Any) -> list[float]:
    """The numbers of an observation: a Dict's in the order of its sorted keys, arrays by rows."""
    if isinstance(observation, np.ndarray):
        numbers: list[float] = observation.ravel().tolist()
        return numbers
    if isinstance(observation, Mapping):
        observation = [observation[key] for key in sorted(observation)]
    if isinstance(observation, list | tuple):
        return [number for part in observation for number in flat(part)]
    return [float(observation)]


def bins_of(bins: Bins | None, space: Any) -> list[Bin]:
    """Without `bins`, each value of a discrete observation has its own."""
    bounds = _bounds(space)
    names = ["state"] if len(bounds) == 1 else [f"x{index}" for index in range(len(bounds))]
    entries: Mapping[str, Sequence[Any]]
    if bins is None:
        if not all(count for *_, count in bounds):
            raise InputError(f"the observations are continuous. Pass `bins` {_BIN_FORMS}.")
        entries = {names[index]: (index, count) for index, (*_, count) in enumerate(bounds)}
    elif isinstance(bins, Mapping):
        entries = bins
    elif "=" not in str(bins):
        counts = top_level_parts(str(bins))
        if len(counts) not in (1, len(bounds)):
            raise InputError(f"`bins` needs one count, {len(bounds)} counts, or {_BIN_FORMS}.")
        entries = dict(zip(names, enumerate(itertools.cycle(counts)), strict=False))
    else:
        pairs = [part.partition("=") for part in top_level_parts(str(bins))]
        entries = {name.strip(): numbers.split(":") for name, _, numbers in pairs}
        if len(entries) < len(pairs):
            raise InputError("`bins` names a variable twice. Give each a name of its own.")
    return [_bin(name, numbers, bounds) for name, numbers in entries.items()]


def binning(bins: Sequence[Bin], space: Any) -> Abstraction:
    size = len(_bounds(space))
    for each in bins:
        if not (0 <= each.index < size and each.low < each.high and 0 < each.count <= MAX_BINS):
            raise InputError(
                f"the bins of {each.name} need an index from 0 to {size - 1}, LOW below HIGH, "
                f"and a count from 1 to {MAX_BINS:,}."
            )
    rules = [
        (each.name, each.index, each.low, each.count / (each.high - each.low), each.count - 1)
        for each in bins
    ]

    def abstraction(observation: Any, info: Mapping[str, Any]) -> dict[str, int]:
        numbers = flat(observation)
        try:
            return {
                name: int(min(max((numbers[index] - low) * scale, 0), last))
                for name, index, low, scale, last in rules
            }
        except ValueError:
            raise InputError(f"the simulator observed {numbers}, which has no bin.") from None

    return abstraction


def actions_of(actions: Actions | None, space: Any) -> dict[str, Any]:
    """Each action's name and value, as plain numbers or lists of them."""
    if isinstance(actions, str):
        counted = re.fullmatch(r"\s*\d{1,9}\s*", actions)
        actions = int(actions) if counted else settings_of(actions, "`actions`")
    if isinstance(actions, Mapping):
        named = {str(name): action_value(value, space).tolist() for name, value in actions.items()}
    elif space.shape == () and hasattr(space, "n") and actions is None:
        values = range(space.start, space.start + min(space.n, MAX_ACTIONS + 1))
        named = {str(value): value for value in values}
    elif actions is None or not hasattr(space, "low") or not space.is_bounded():
        raise InputError(
            f"the actions are {space}. Pass `actions` NAME=VALUE,NAME=VALUE or, for a bounded Box, "
            "how many values each dimension takes, as in `actions` 3."
        )
    else:
        count = min(max(actions, 0), MAX_ACTIONS + 1)
        levels = np.linspace(space.low.ravel(), space.high.ravel(), count).T.tolist()
        grid = itertools.islice(itertools.product(*levels), MAX_ACTIONS + 1)
        named = {f"a{number}": list(value) for number, value in enumerate(grid)}
    if not 2 <= len(named) <= MAX_ACTIONS:
        raise InputError(f"a sampled model needs 2 to {MAX_ACTIONS:,} actions. Change `actions`.")
    return named


def action_value(value: Any, space: Any) -> Any:
    """The value as the simulator takes it."""
    try:
        with np.errstate(all="raise"):
            array = np.asarray(value, space.dtype).reshape(space.shape)
        valid = space.contains(array) and np.allclose(array.ravel(), np.ravel(value))
    except (TypeError, ValueError, ArithmeticError):
        valid = False
    if not valid:
        raise InputError(f"the action {str(value)[:40]} is not in {space}. Correct `actions`.")
    return array if array.shape else array[()]


def _bounds(space: Any) -> list[tuple[float, float, int]]:
    """For each number of an observation: its range, and its count of values if it is discrete."""
    from gymnasium import spaces

    match space:
        case spaces.Dict():
            return [each for key in sorted(space.spaces) for each in _bounds(space[key])]
        case spaces.Tuple():
            return [each for part in space.spaces for each in _bounds(part)]
        case spaces.Box():
            return list(zip(flat(space.low), flat(space.high), itertools.repeat(0)))
        case spaces.Discrete():
            first, counts = flat(space.start), flat(space.n)
        case spaces.MultiDiscrete():
            first, counts = flat(space.start), flat(space.nvec)
        case spaces.MultiBinary():
            first, counts = ([value] * math.prod(space.shape) for value in (0.0, 2.0))
        case _:
            raise InputError(f"{space} cannot be binned. In Python, pass an abstraction function.")
    return [(low - 0.5, low + n - 0.5, int(n)) for low, n in zip(first, counts, strict=True)]


def _bin(name: str, numbers: Sequence[Any], bounds: list[tuple[float, float, int]]) -> Bin:
    if not name.isidentifier() or np.ndim(numbers) != 1 or len(numbers) not in (2, 4):
        raise InputError(f"`bins` needs {_BIN_FORMS}; {name[:40]!r} is neither.")
    index, *ends, count = (
        rational(number, f"each number of the bins of {name}") for number in numbers
    )
    if index not in range(len(bounds)) or count.denominator != 1:
        raise InputError(
            f"the bins of {name} need an index from 0 to {len(bounds) - 1} and a whole count."
        )
    low, high = ends or bounds[int(index)][:2]
    if not (-1e30 < low < 1e30 and -1e30 < high < 1e30):
        raise InputError(
            f"entry {index} has no bounds of its own. Write {name}={index}:LOW:HIGH:{count}."
        )
    return Bin(name=name, index=int(index), low=float(low), high=float(high), count=int(count))
