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
    if len(leg) <= 2:
        south, east = (0, *leg.tolist())[-2:]
        return _COMPASS[round(math.atan2(south, east) / (math.pi / 4)) % 8]
    return " and ".join(
        f"{name} {'up' if step > 0 else 'down'}"
        for name, step in zip(coordinates, leg.tolist(), strict=True)
        if 2 * abs(step) >= np.abs(leg).max()
    )
