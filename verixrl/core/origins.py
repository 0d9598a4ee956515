"""What a model was built from, kept so that Storm can build it again without our builders."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from verixrl.core.arrays import Mask
from verixrl.core.rationals import Rationals


@dataclass(frozen=True, eq=False)
class Trait:
    """A number that some tiles have. Both arrays run over the whole map, in row-major order."""

    values: Rationals
    given: Mask


@dataclass(frozen=True, eq=False)
class Tiles:
    """A map as read: where its walls are, and which tiles carry each label."""

    name: str
    source: Path | None
    walls: Mask
    labels: Mapping[str, Mask]
    axes: tuple[str, ...] = ("row", "col")
    absorbing: Mask | None = None
    """The tiles that absorb, besides holes and goals."""
    slip: Trait | None = None
    reward: Trait | None = None
    """What each step from a tile pays, unless it absorbs."""
    value: Trait | None = None
    """What an absorbing tile is worth. Otherwise a goal is worth 1, and any other 0."""
    predicates: Mapping[str, str] = field(default_factory=dict)
    """Further labels, each an EXPR over the labels before it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _Flagged:
    flags: Mapping[str, object] = field(default_factory=dict)
    """The model flags that the user gave."""
    goals_absorb: bool = False
    """Whether every choice in a goal was then made to stay there, at no cost."""

    @property
    def overridden(self) -> set[str]:
        return self.flags.keys() & {"start", "goal"}


@dataclass(frozen=True, eq=False)
class MapOrigin(_Flagged):
    tiles: Tiles
    slip: Fraction
    gamma: Fraction


@dataclass(frozen=True, eq=False)
class FileOrigin(_Flagged):
    """A PRISM or JANI file, as it was when it was read."""

    text: str
    is_jani: bool
    constants: Mapping[str, object]
    reward: str | None
    """None stands for the file's first."""


Origin = MapOrigin | FileOrigin
