"""Matching what a network takes with what an environment shows, or a model's states."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from verixrl.agents.adapter import Setting
from verixrl.agents.answers import Array
from verixrl.core.arrays import Ints
from verixrl.core.errors import InputError, NeedsModelError
from verixrl.core.mdp import Mdp


@dataclass(frozen=True, eq=False)
class Input:
    """What is known about one observation."""

    shape: tuple[int, ...] | None
    sizes: tuple[int, ...] | None = None
    """How many values each entry has, if it is Discrete or MultiDiscrete."""
    bounds: tuple[Array, Array] | None = None
    parts: Mapping[str, "Input"] | None = None
    """If it is a dictionary."""

    @classmethod
    def of(cls, space: Any) -> "Input":
        from gymnasium import spaces

        match space:
            case spaces.Discrete():
                return cls.counting(np.asarray(space.start), np.asarray(space.n))
            case spaces.MultiDiscrete():
                return cls.counting(space.start, space.nvec)
            case spaces.Tuple() if all(isinstance(each, spaces.Discrete) for each in space):
                return cls.counting(*np.array([(each.start, each.n) for each in space]).T)
            case spaces.Box():
                return cls(space.shape, bounds=(space.low, space.high))
            case spaces.Dict():
                return cls(None, parts={key: cls.of(each) for key, each in space.items()})
        return cls(space.shape)

    @classmethod
    def counting(cls, lows: Array, sizes: Array) -> "Input":
        return cls(sizes.shape, tuple(sizes.ravel().tolist()), (lows, lows + sizes - 1))

    def takes(self, given: "Input") -> bool:
        if self.shape is None or given.shape is None:
            return False
        if [n for n in self.shape if n != 1] != [n for n in given.shape if n != 1]:
            return False
        if self.sizes not in (None, given.sizes):
            return False
        if self.bounds is None or given.bounds is None:
            return True
        low, high, least, most = (np.ravel(x).astype(float) for x in (*self.bounds, *given.bounds))
        inside = ((low <= least) | np.isclose(low, least)) & (
            (most <= high) | np.isclose(most, high)
        )
        return bool(inside.all())

    def __str__(self) -> str:
        if self.parts is not None:
            return f"dictionaries of {', '.join(self.parts)}"
        if self.sizes is not None:
            many = f"variables with {self.sizes} values"
            return many if self.shape else f"{self.sizes[0]:,} states"
        within = self.bounds and f" from {self.bounds[0].min():g} to {self.bounds[1].max():g}"
        return f"observations of shape {self.shape}{within or ''}"


@dataclass(frozen=True)
class Encoding:
    """One way to show a batch of situations to a network."""

    gives: Input
    wording: str
    """Empty for an environment's observations as they are."""
    encode: Callable[[Any], Any]


def state_numbers(mdp: Mdp, count: int | None = None) -> tuple[Ints, int]:
    """The number by which an agent knows each state (-1 if it does not), and how many there are.

    A map's tiles are numbered row by row, walls included unless `count` says that they are not.
    """
    if mdp.observations is not None:
        return mdp.observations, mdp.observation_count
    if mdp.grid is None or count == mdp.n_states:
        return np.arange(mdp.n_states), mdp.n_states
    return np.flatnonzero(~mdp.grid.walls), mdp.grid.walls.size


def encodings(seen: Any, count: int | None, *, transposing: bool = True) -> list[Encoding]:
    """`count` is the number of states that the network may have been trained on."""
    if isinstance(seen, Mdp):
        return _of_model(seen, count)
    from gymnasium import spaces

    own = Input.of(seen)
    found = [Encoding(own, "", stacked)]
    if transposing and seen.dtype == np.uint8 and len(own.shape or ()) == 3:
        moved = Input.of(
            spaces.Box(*(np.moveaxis(x, 2, 0) for x in (seen.low, seen.high)), dtype=np.uint8)
        )
        wording = "images with their channels first"
        found.append(Encoding(moved, wording, lambda batch: np.moveaxis(stacked(batch), 3, 1)))
    try:
        flat = Input.of(spaces.flatten_space(seen))
    except NotImplementedError:  # Such as MiniGrid's mission.
        return found
    wording = "flattened observations"
    return [
        *found,
        Encoding(flat, wording, lambda batch: stacked([spaces.flatten(seen, x) for x in batch])),
    ]


def fitted(takes: Input, setting: Setting) -> Encoding:
    """The way to show situations to a network that declares its input."""
    seen = setting.seen
    if takes.parts is not None and takes.parts.keys() <= set(getattr(seen, "keys", tuple)()):
        parts = {
            key: fitted(part, replace(setting, seen=seen[key])).encode
            for key, part in takes.parts.items()
        }
        return Encoding(
            takes, "", lambda batch: {key: parts[key]([x[key] for x in batch]) for key in parts}
        )
    shape = takes.shape or ()
    known = encodings(seen, takes.sizes[0] if takes.sizes else math.prod(shape))
    chosen = only([each for each in known if takes.takes(each.gives)], known, str(takes), setting)
    return replace(chosen, encode=lambda batch: chosen.encode(batch).reshape(-1, *shape))


def only(fitting: list[Encoding], known: list[Encoding], takes: str, setting: Setting) -> Encoding:
    """An environment's own observation comes first. A model's states must fit in one way."""
    seen, name = setting.seen, setting.name
    remedy = "You can pass a function that prepares its input, as `policy` py:FILE.py:NAME."
    if not isinstance(seen, Mdp):
        if fitting:
            return fitting[0]
        raise NeedsModelError.at(
            name,
            None,
            f"it was trained on {takes}, and the environment shows {known[0].gives}. Add the "
            f"wrappers that it was trained with, as `wrapper`. {remedy}",
        )
    if seen.estimate is not None and seen.observations is None:
        raise InputError.at(
            name,
            None,
            "this model's states are bins, which a network does not take. Pass the network to "
            "sample as `policy`, which records how it acts in each bin, or check it on gym:ID.",
        )
    if len(fitting) == 1:
        return fitting[0]
    ways = " or ".join(f"{each.wording} ({each.gives})" for each in fitting or known)
    cause = "which could be" if fitting else f"and {seen.name} can only give"
    raise InputError.at(name, None, f"it was trained on {takes}, {cause} {ways}. {remedy}")


def stacked(batch: Any) -> Any:
    """A list of observations as one array, or one dictionary of arrays."""
    if isinstance(batch[0], Mapping):
        return {key: stacked([each[key] for each in batch]) for key in batch[0]}
    try:
        return np.array(batch)
    except ValueError:  # A tuple whose parts have different shapes.
        return np.fromiter(batch, object)


def _of_model(model: Mdp, count: int | None) -> list[Encoding]:
    numbers, count = state_numbers(model, count)
    lows, highs = np.array([(each.low, each.high) for each in model.variables]).T
    sizes, values = highs - lows + 1, model.valuations.astype(np.int64)
    number = Input.counting(np.array(0), np.array(count))
    one_hot = Input((count,), bounds=(np.array(0), np.array(1)))
    own = Input(lows.shape, bounds=(lows, highs))
    found = [
        Encoding(number, "the state's number", lambda states: numbers[states]),
        Encoding(
            one_hot,
            f"the state's one-hot vector of {count:,}",
            lambda states: numbers[states, None] == np.arange(count),
        ),
    ]
    if lows.any():
        found.append(Encoding(own, "the variables' values", lambda states: values[states]))
    wording = "the variables, each counted from its lowest value" if lows.any() else "the variables"
    counted = Encoding(Input.counting(0 * lows, sizes), wording, lambda s: values[s] - lows)
    is_number = sizes.tolist() == [count] and np.array_equal(values[:, 0] - lows, numbers)
    return found if is_number else [*found, counted]
