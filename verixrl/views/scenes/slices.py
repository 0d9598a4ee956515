"""The variables that a map's axes leave out. A slice gives each of them one value."""

import re
from dataclasses import dataclass

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.mdp import Mdp, row_keys

MAX_STATES = 150_000
"""A report holds whole slices up to this many states, which keeps it to a few megabytes."""
_MOTION = re.compile(
    r"[vda]?|vel(ocity)?|speed|delta|acc(el|eleration)?|wind|dir(ection)?", re.IGNORECASE
)
"""`vx` and `vy` are named like the position of something, but are not one."""


@dataclass(frozen=True, eq=False)
class Piece:
    """Something else with a position, such as another player: `red_row` and `red_col`."""

    name: str
    columns: tuple[int | None, int | None]
    """Its variable along each axis, among those of a slice. It may have only one."""
    absent: list[int]
    """Booleans under which its variables only hold a placeholder."""


class Slices:
    """Numbered so that those of the `first` states come first, and are the last to be left out."""

    def __init__(self, model: Mdp, tiles: Ints, first: Ints) -> None:
        axes, neighbours = model.coordinates[:2], np.zeros(tiles.max() + 1, np.int64)
        neighbours[tiles] = np.arange(len(tiles))
        columns = [
            column
            for column, values in enumerate(model.valuations.T)
            if model.variables[column].name not in axes
            and (values != values[neighbours[tiles]]).any()
        ]
        self.variables = [model.variables[column] for column in columns]
        """Those that differ between two states on one tile."""
        rows = model.valuations[:, columns]
        _, examples, found, sizes = np.unique(row_keys(rows), True, True, True)
        turns = np.full(len(sizes), len(first))
        np.minimum.at(turns, found[first], np.arange(len(first)))
        order = np.argsort(turns, kind="stable")
        self.of: Ints = np.argsort(order)[found]
        """The slice of each state."""
        self.total = len(order)
        kept = max(1, int(np.count_nonzero(np.cumsum(sizes[order]) <= MAX_STATES)))
        self.values: Ints = rows[examples[order[:kept]]]
        """A row for each slice that is kept."""
        self.pieces = self._pieces(axes) if len(axes) == 2 else []

    def describe(self, number: int) -> str:
        return ", ".join(
            f"{each.name}={str(bool(value)).lower() if each.boolean else value}"
            for each, value in zip(self.variables, self.values[number].tolist(), strict=True)
        )

    def _pieces(self, axes: tuple[str, ...]) -> list[Piece]:
        """Variables that are named like the axes, but for the part that those have in common."""
        before = _common(*axes)
        after = _common(*(axis[before:][::-1] for axis in axes))
        stems = [axis[before : len(axis) - after] for axis in axes]
        found: dict[str, list[int | None]] = {}
        for column, variable in enumerate(self.variables):
            for axis, stem in enumerate(stems):
                name = variable.name
                if (
                    stem
                    and not variable.boolean
                    and stem in (name[: len(stem)], name[-len(stem) :])
                ):
                    rest = name.removesuffix(stem) if name.endswith(stem) else name[len(stem) :]
                    found.setdefault(rest, [None, None])[axis] = column
        return [
            Piece(
                "#" * name.strip("_").isdigit() + name.strip("_"),
                (down, across),
                self._absent([down, across]),
            )
            for name, (down, across) in found.items()
            if not _MOTION.fullmatch(name.strip("_"))
            and (None not in (down, across) or name.endswith("_"))
        ]

    def _absent(self, columns: list[int | None]) -> list[int]:
        places = row_keys(self.values[:, [column for column in columns if column is not None]])
        return [
            column
            for column, variable in enumerate(self.variables)
            if variable.boolean and len(np.unique(places[self.values[:, column] > 0])) == 1
        ]


def _common(one: str, other: str) -> int:
    """The length of the prefix that they share."""
    return max(end for end in range(len(one) + 1) if one[:end] == other[:end])
