"""What a check found."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from verixrl.core.arrays import Floats, Ints
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.states import State

Quantity = Enclosure | float
"""A float is always infinite."""


class Range(NamedTuple):
    """The answer to `filter(range, ...)`."""

    least: Quantity
    greatest: Quantity


@dataclass(frozen=True)
class PathStep:
    number: int
    state: State
    labels: tuple[str, ...]
    action: str | None
    """None in the last state."""


@dataclass(frozen=True)
class Violation:
    """A path after which a bound's path formula is certain to go the wrong way."""

    steps: tuple[PathStep, ...]
    probability: Fraction


@dataclass(frozen=True)
class TimeLimit:
    """An environment's."""

    steps: int
    applies: bool
    """Whether the answer is about episodes that end there."""
    otherwise: Quantity | bool | Range | None
    """The quantity without it if it applies, and within it if not. None if alike or unknown."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome:
    """The part of the findings that depends on the property."""

    value: Quantity | bool | Range
    """The answer: the agent's if there is one, and a mean if there are several initial states."""
    quantity: Quantity | None = None
    """The number asked for, or the one that a bound was compared with at its worst start."""
    start: int | None = None
    """That start, if there are several."""
    minimum: Quantity | None = None
    maximum: Quantity | None = None
    """With an agent: the least and the greatest quantity of any policy."""
    violation: Violation | None = None
    estimates: Floats | None = None
    """The quantity in each state, for pictures. Only the reachable states count."""
    optimal_choices: Ints | None = None
    reward: str | None = None
    """The name of the reward structure, if the file has any."""
    time_limit: TimeLimit | None = None
    notes: tuple[str, ...] = ()


def weighted_sum(terms: Iterable[tuple[Quantity, Fraction]]) -> Quantity:
    """The weights are positive."""
    total, infinities = Enclosure.of(0), set()
    for quantity, weight in terms:
        if isinstance(quantity, Enclosure):
            total += quantity * weight
        else:
            infinities.add(quantity)
    if len(infinities) > 1:
        raise InputError("the property is infinite in one start, and minus infinity in another.")
    return infinities.pop() if infinities else total
