"""A path in a few words: "east, then south"."""

import math
from itertools import groupby, pairwise

import numpy as np

from verixrl.core.arrays import Ints

_COMPASS = (
    *("east", "south-east", "south", "south-west"),
    *("west", "north-west", "north", "north-east"),
)
_MAX_LEGS = 3


def describe_path(positions: Ints, coordinates: tuple[str, ...]) -> str:
    """Name the direction of each of up to three straight legs that the path stays near."""
    if not coordinates:
        return ""
    corners = [0, len(positions) - 1]
    negligible = max(1.5, 0.1 * math.hypot(*np.ptp(positions, axis=0)))
    while len(corners) <= _MAX_LEGS:
        distance, corner = max(_farthest(positions, *leg) for leg in pairwise(corners))
        if distance < negligible:
            break
        corners = sorted([*corners, corner])
    legs = (
        _direction(leg, coordinates) for leg in np.diff(positions[corners], axis=0) if leg.any()
    )
    return ", then ".join(name for name, _ in groupby(legs)) or "stay"


def _farthest(positions: Ints, first: int, last: int) -> tuple[float, int]:
    offsets = positions[first : last + 1] - positions[first]
    chord = offsets[-1]
    along = np.clip(offsets @ chord / max(chord @ chord, 1), 0, 1)
    distances = np.linalg.norm(offsets - np.outer(along, chord), axis=1)
    return float(distances.max()), first + int(distances.argmax())


def _direction(leg: Ints, coordinates: tuple[str, ...]) -> str:
    """A compass point in the first two coordinates, and the others by name."""
    south, east = (0, *leg[:2].tolist())[-2:]
    least = np.abs(leg).max() / 2
    point = _COMPASS[round(math.atan2(south, east) / (math.pi / 4)) % 8]
    return " and ".join(
        [point] * bool(np.abs(leg[:2]).max() >= least)
        + [
            f"to a {'higher' if step > 0 else 'lower'} {name}"
            for name, step in zip(coordinates[2:], leg[2:].tolist(), strict=True)
            if abs(step) >= least
        ]
    )
