"""Scenario files: a map of any dimension with a legend and named predicates, in TOML."""

import tomllib
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.origins import Tiles, Trait
from verixrl.core.rationals import Rationals
from verixrl.formats.schemas import Chance, Exact, Name, Schema, validated
from verixrl.worlds.maps import letter_grid, numbered_lines

FORMAT = 1
MAX_AXES = 6


class _Tile(Schema):
    labels: list[Name] = []  # noqa: RUF012 (pydantic copies defaults)
    wall: bool = False
    absorbing: bool = False
    slip: Chance | None = None
    reward: Exact | None = None
    value: Exact | None = None


class _File(Schema):
    format: int
    gamma: Chance | None = None
    slip: Chance | None = None
    reward: Exact = Fraction(0)
    map: Any = None
    levels: list[Any] | None = None
    axes: list[Name] | None = None
    legend: dict[str, _Tile] = {}  # noqa: RUF012
    predicates: dict[Name, str] = {}  # noqa: RUF012


_STANDARD = {
    "S": _Tile(labels=["start"]),
    "G": _Tile(labels=["goal"]),
    "H": _Tile(labels=["hole"]),
    "F": _Tile(),
    ".": _Tile(),
    "#": _Tile(wall=True),
}


@dataclass(frozen=True)
class Scenario:
    tiles: Tiles
    gamma: Fraction | None
    slip: Fraction | None


def scenario(text: str, path: Path) -> Scenario:
    try:
        content = tomllib.loads(text, parse_float=lambda number: number.replace("_", ""))
    except (ValueError, RecursionError) as error:
        cause = "it nests too deeply" if isinstance(error, RecursionError) else error
        raise InputError.at(path, None, f"this is not valid TOML: {cause}.") from None
    file = validated(_File, content, FORMAT, path)
    if file.gamma == 1:
        raise InputError.at(path, None, "gamma must be below 1.")
    legend = _legend(file, path)
    letters = _letters(file, "".join(legend), text.replace("\r\n", "\n"), path)
    codes = sorted(map(ord, legend))
    kinds = [legend[chr(code)] for code in codes]
    kind_of = np.searchsorted(codes, letters)

    def where(marks: list[bool]) -> Mask:
        return np.array(marks)[kind_of]

    def trait(values: list[Fraction | None]) -> Trait:
        given = where([value is not None for value in values]).ravel()
        return Trait(
            Rationals(tuple(value or Fraction(0) for value in values), kind_of.ravel()), given
        )

    names = dict.fromkeys(label for tile in legend.values() for label in tile.labels)
    names |= dict.fromkeys(("start", "goal", "hole"))
    axes = _axes(file, letters.ndim, path)
    taken = [*axes, *names, *file.predicates]
    for name in {name for name in taken if taken.count(name) > 1}:
        raise InputError.at(
            path, None, f"{name!r} names two of the axes, labels and predicates. Rename one."
        )
    tiles = Tiles(
        path.stem,
        path,
        where([tile.wall for tile in kinds]),
        {name: where([name in tile.labels for tile in kinds]) for name in names},
        axes=axes,
        absorbing=where([tile.absorbing for tile in kinds]),
        slip=trait([tile.slip for tile in kinds]),
        reward=trait([file.reward if tile.reward is None else tile.reward for tile in kinds]),
        value=trait([tile.value for tile in kinds]),
        predicates=file.predicates,
    )
    return Scenario(tiles, file.gamma, file.slip)


def _legend(file: _File, path: Path) -> dict[str, _Tile]:
    """A standard tile keeps its meaning unless the legend gives it other labels."""
    legend = dict(_STANDARD)
    for letter, entry in file.legend.items():
        if len(letter) != 1 or letter.isspace() or letter in ",;":
            raise InputError.at(
                path, None, f"legend.{letter[:20]}: a tile is one character, not a space , or ;"
            )
        base = _STANDARD.get(letter.upper(), _Tile())
        tile = base.model_copy(update={key: getattr(entry, key) for key in entry.model_fields_set})
        stops = tile.absorbing or not {"goal", "hole"}.isdisjoint(tile.labels)
        for wrong, cause in (
            (tile.wall and tile != _Tile(wall=True), "nobody stands on a wall; give it no more"),
            (stops and tile.reward is not None, "this tile absorbs; give it a value, not a reward"),
            (not stops and tile.value is not None, "only a tile that absorbs has a value"),
        ):
            if wrong:
                raise InputError.at(path, None, f"legend.{letter}: {cause}.")
        legend[letter] = tile
    other_case = {key.swapcase(): tile for key, tile in legend.items() if len(key.swapcase()) == 1}
    return legend | {letter: tile for letter, tile in other_case.items() if letter not in legend}


def _letters(file: _File, known: str, text: str, path: Path) -> Ints:
    """Character codes, indexed by row, column, and then the lists from the innermost outwards."""
    if (file.map is None) == (file.levels is None):
        raise InputError.at(path, None, "give either map or levels, above the first [table].")
    listed = " ".join(dict.fromkeys([*_STANDARD, *file.legend]))
    place = 0

    def read(rows: Any) -> Ints:
        nonlocal place
        rows = [rows] if isinstance(rows, str) else rows
        if not isinstance(rows, list) or not all(isinstance(row, str) for row in rows):
            raise InputError.at(path, None, 'a map is text in """ quotes, or a list of rows.')
        lines = []
        for piece in rows:
            place = max(text.find(piece, place), place)  # Messages give the line in the file.
            before = text.count("\n", 0, place)
            lines += [(before + number, line) for number, line in numbered_lines(piece)]
        return letter_grid(lines, known, f"{listed}, or add it to [legend]", path)

    def stack(levels: Any, depth: int) -> Ints:
        if not isinstance(levels, list):
            return read(levels)
        if depth > MAX_AXES:
            raise InputError.at(path, None, f"a grid has at most {MAX_AXES} dimensions.")
        parts = [stack(level, depth + 1) for level in levels]
        if len(shapes := {part.shape for part in parts}) != 1:
            sizes = " and ".join("×".join(map(str, shape)) for shape in sorted(shapes)) or "none"
            raise InputError.at(path, None, f"the levels must all have one size; found {sizes}.")
        return np.stack(parts, axis=-1)

    return read(file.map) if file.levels is None else stack(file.levels, 3)


def _axes(file: _File, count: int, path: Path) -> tuple[str, ...]:
    if file.axes is None:
        return ("row", "col", "level", "level2", "level3", "level4")[:count]
    if len(file.axes) != count:
        raise InputError.at(
            path, None, f"axes: the grid has {count} dimensions, not {len(file.axes)}."
        )
    return tuple(file.axes)
