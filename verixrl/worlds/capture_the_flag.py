"""Capture the flag, after Yuasa, Tran and Sreenivas: the agent is blue, and red patrols.

Red owns the left half of a 10×10 field and blue the right. Both move at once. Red makes a move
along or towards its border with probability 3/4, and any other with 1/4. Agents that are side by
side or on the same tile fight on the next step: blue wins with 3/4 at home and 1/4 away. A beaten
red is out. A beaten blue or a taken flag ends the game.
"""

from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints, Mask, offsets
from verixrl.core.mdp import DEFAULT_GAMMA, Mdp
from verixrl.core.rationals import Rationals
from verixrl.core.states import Variable

WORDINGS = {
    "ba_rf": ("blue is at the red flag", "blue is not at the red flag"),
    "ra_bf": ("red is at the blue flag", "red is not at the blue flag"),
    "ba_ra": ("blue is next to red", "blue is not next to red"),
    "ba_bt": ("blue is in its own territory", "blue is in red's territory"),
}

_SIDE = 10
_BORDER = 4
"""Red's last column."""
_BLUE_FLAG, _RED_FLAG = (4, 9), (6, 1)
_MOVES = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1), "stay": (0, 0)}
_WHOLE = 48
"""The common denominator of all probabilities."""


def capture_the_flag() -> Mdp:
    free = np.ones((_SIDE, _SIDE), bool)
    free[4:6, 4:6] = False
    tiles = np.argwhere(free)
    count = len(tiles)
    # A state is (blue's tile, red's tile), where red's "tile" may also say who is out.
    red_out, blue_out = count, count + 1
    blue, red = np.divmod(np.arange(count * (count + 2)), count + 2)
    playing = red < count
    red_tile = np.where(playing, red, 0)
    labels = {
        "ba_rf": (tiles[blue] == _RED_FLAG).all(axis=1) & (red != blue_out),
        "ra_bf": (tiles[red_tile] == _BLUE_FLAG).all(axis=1) & playing,
        "ba_ra": (np.abs(tiles[blue] - tiles[red_tile]).sum(axis=1) <= 1) & playing,
        "ba_bt": tiles[blue, 1] > _BORDER,
    }
    over = labels["ba_rf"] | labels["ra_bf"] | (red == blue_out)
    fights, wins = labels["ba_ra"] & ~over, np.where(labels["ba_bt"], 3, 1) * _WHOLE // 4
    moves, patrols = _moves(free), playing & ~over & ~fights
    blue_next, here = moves[blue] * (count + 2), np.arange(len(blue))[:, None]
    shares = _patrol(tiles, moves)[red_tile] * patrols[:, None]
    outcomes = [
        *((blue_next + moves[red_tile, k, None], shares[:, k]) for k in range(len(_MOVES))),
        (blue_next + red_out, fights * wins + ((red == red_out) & ~over) * _WHOLE),
        (here - red[:, None] + blue_out, fights * (_WHOLE - wins)),
        (here, over * _WHOLE),
    ]
    transition_start, successors, weights = _merged(outcomes, len(blue))
    starts = playing & labels["ba_bt"] & (tiles[red_tile, 1] <= _BORDER)
    places = [f"{agent}_{axis}" for agent in ("blue", "red") for axis in ("row", "col")]
    return Mdp(
        name="capture-the-flag",
        wordings=WORDINGS,
        choice_start=np.arange(len(blue) + 1) * len(_MOVES),
        transition_start=transition_start,
        successors=successors,
        probabilities=Rationals.over(weights, _WHOLE),
        rewards=Rationals.where(np.repeat(labels["ba_rf"], len(_MOVES)), 1 - DEFAULT_GAMMA),
        actions=tuple(_MOVES),
        choice_actions=np.tile(np.arange(len(_MOVES)), len(blue)),
        variables=(
            *(Variable(name, 0, _SIDE - 1) for name in places),
            *(Variable(name, 0, 1, boolean=True) for name in ("blue_out", "red_out")),
        ),
        valuations=np.column_stack([tiles[blue], tiles[red_tile], red == blue_out, red == red_out]),
        labels=labels,
        initial=dict.fromkeys(np.flatnonzero(starts).tolist(), Fraction(1, int(starts.sum()))),
        coordinates=("blue_row", "blue_col"),
    )


def _moves(free: Mask) -> Ints:
    """The tile that each move leads to from each tile."""
    numbers = np.pad(np.where(free, np.cumsum(free).reshape(free.shape) - 1, -1), 1, "constant")
    rows, cols = (np.argwhere(free)[:, None] + 1 + list(_MOVES.values())).transpose(2, 0, 1)
    arrivals: Ints = numbers[rows, cols]
    return np.where(np.pad(free, 1)[rows, cols], arrivals, arrivals[:, -1:])


def _patrol(tiles: Ints, moves: Ints) -> Ints:
    """Red's weight for each move from each tile."""
    border = tiles[tiles[:, 1] == _BORDER]
    distance = np.abs(tiles[:, None] - border).sum(axis=2).min(axis=1)
    moved = moves != np.arange(len(tiles))[:, None]
    keen = moved & (distance[moves] < np.maximum(distance, 1)[:, None])
    count = keen.sum(axis=1, keepdims=True)
    shares: Ints = np.where(keen, _WHOLE * 3 // 4 // count, _WHOLE // 4 // (len(_MOVES) - count))
    return shares


def _merged(outcomes: list[tuple[Ints, Ints]], states: int) -> tuple[Ints, Ints, Ints]:
    """Transitions from outcomes: a successor by state and action, and a weight by state."""
    shape = states, len(_MOVES)
    choices = np.arange(states * len(_MOVES)).reshape(shape)
    keys = np.stack([choices * states + successors for successors, _ in outcomes])
    weights = np.stack([np.broadcast_to(weight[:, None], shape) for _, weight in outcomes])
    merged, index = np.unique(keys[weights > 0], return_inverse=True)
    totals = np.bincount(index, weights[weights > 0]).astype(np.int64)
    return offsets(np.bincount(merged // states)), merged % states, totals
