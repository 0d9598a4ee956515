"""The rules of a gridworld, kept beside its transitions so that it can be written compactly."""

from dataclasses import dataclass

from verixrl.core.arrays import Mask
from verixrl.core.rationals import Rationals


@dataclass(frozen=True)
class Move:
    """An action: one tile along `axis`, forwards (+1) or backwards (-1)."""

    name: str
    axis: int
    step: int


@dataclass(frozen=True, eq=False)
class Grid:
    """States are the tiles that are not walls, in row-major order.

    A move goes as intended with probability 1 - slip; the rest is shared equally by the moves
    along the other axes. A move into a wall or off the map stays put.
    """

    walls: Mask
    moves: tuple[Move, ...]
    slip: Rationals
    """For each state."""
    stops: Mask
    """For each state: whether it absorbs, as holes and goals do."""

    def sideways(self, move: Move) -> tuple[Move, ...]:
        return tuple(other for other in self.moves if other.axis != move.axis)
