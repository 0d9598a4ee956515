"""A robot with a heading crosses a room to a goal. Hazards and vases cost, but do not stop it.

It faces one of eight ways, clockwise from north. It turns on the spot, or drives one tile ahead
and now and then drifts to the tile on either side of that. It starts on any clear tile.
"""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.mdp import Mdp
from verixrl.worlds.tasks import task

ROOM = """
................
................
......HH........
......HH........
......HH..GG....
......HH..GG....
......HH........
..VV............
..VV.....VVVVV..
.........VVVVV..
................
....HHH.........
....HHH.....HH..
....HHH.....HH..
................
................
"""
DRIFT = Fraction(1, 50)
"""To each side."""

_AHEAD = np.array([(-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)])


def navigation() -> Mdp:
    room = np.array([list(line) for line in ROOM.split()])
    row, col, heading = np.indices((*room.shape, len(_AHEAD))).reshape(3, -1)

    def outcomes(action: str) -> Iterator[tuple[Fraction, tuple[Ints, ...]]]:
        if action != "forward":
            yield Fraction(1), (row, col, (heading + (1 if action == "right" else -1)) % 8)
            return
        for side, chance in ((0, 1 - 2 * DRIFT), (-1, DRIFT), (1, DRIFT)):
            down, across = _AHEAD[(heading + side) % 8].T
            to_row = np.clip(row + down, 0, room.shape[0] - 1)
            yield chance, (to_row, np.clip(col + across, 0, room.shape[1] - 1), heading)

    tile = room[row, col]
    return task(
        "navigation",
        {"row": row, "col": col, "heading": heading},
        ("forward", "left", "right"),
        outcomes,
        labels={"goal": tile == "G", "hazard": tile == "H", "vase": tile == "V"},
        starts=tile == ".",
        costs={"hazard": Fraction(1, 2), "vase": Fraction(1, 4)},
    )
