"""A car must come to rest in a bay, while another drives along the aisle in front of it.

The car faces north, east, south or west (0 to 3), and reverses, stands or drives (-1 to 1).
Steering turns it only while it moves, and sometimes fails. A wall stops it. `wall` and `other`
hold within one tile of a wall and of the other car; they cost, but the run goes on.
"""

from collections.abc import Iterator
from fractions import Fraction
from itertools import product

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.mdp import Mdp
from verixrl.worlds.tasks import task

LOT = """
############
#wwww#wwwww#
#w..w#w.G.w#
#w..w#w...w#
#w..w#w...w#
#w..www...w#
#w........w#
#w........w#
#w........w#
#wwwwwwwwww#
############
"""
"""# is a wall, w is beside one, and G is the bay."""

AISLE_ROW, AISLE_COLS = 4, range(6, 11)
"""The other car drives east along these tiles. When it leaves, the next one enters."""
OTHER_MOVES = Fraction(3, 4)
STEERING_FAILS = Fraction(1, 50)

_AHEAD = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])
_CONTROLS = {
    "accelerate": (1, 0),
    "brake": (-1, 0),
    "coast": (0, 0),
    "left": (0, -1),
    "right": (0, 1),
}


def parking() -> Mdp:
    lot = np.array([list(line) for line in LOT.split()])
    states = np.indices((*lot.shape, 4, 3, len(AISLE_COLS))).reshape(5, -1)
    row, col, heading, speed, other = states[:, lot[states[0], states[1]] != "#"]
    speed = speed - 1

    def outcomes(action: str) -> Iterator[tuple[Fraction, tuple[Ints, ...]]]:
        pedal, wheel = _CONTROLS[action]
        moving = np.clip(speed + pedal, -1, 1)
        for (turn, steered), (advance, driven) in product(
            ((wheel, 1 - STEERING_FAILS), (0, STEERING_FAILS)),
            ((1, OTHER_MOVES), (0, 1 - OTHER_MOVES)),
        ):
            facing = (heading + turn * moving) % 4
            down, across = _AHEAD[facing].T * moving
            goes = lot[row + down, col + across] != "#"
            next_other = AISLE_COLS[0] + (other + advance) % len(AISLE_COLS)
            after = row + down * goes, col + across * goes, facing, moving * goes, next_other
            yield steered * driven, after

    tile, other_col = lot[row, col], AISLE_COLS[0] + other
    return task(
        "parking",
        {"row": row, "col": col, "heading": heading, "speed": speed, "other_col": other_col},
        tuple(_CONTROLS),
        outcomes,
        labels={
            "goal": (tile == "G") & (speed == 0),
            "other": abs(row - AISLE_ROW) + abs(col - other_col) <= 1,
            "wall": tile == "w",
        },
        starts=(tile == ".") & (speed == 0) & ((col < AISLE_COLS[0]) | (row > AISLE_ROW + 1)),
        costs={"other": Fraction(1, 2), "wall": Fraction(1, 4)},
    )
