"""Readers for text maps and for Moving AI maps."""

import re
from pathlib import Path

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.origins import Tiles

Lines = list[tuple[int, str]]
"""Non-blank lines, each with its line number."""

# Tiles that a spreadsheet or a careful typist has set apart. Anything less regular is refused,
# because a lone space could also be meant as a free tile.
_SEPARATED = re.compile(r" *[^\s,;](?:(?: [^\s,;])+|(?: *[\t,;] *[^\s,;])*)[,;\s]*")


def text_map(text: str, name: str, source: Path | None) -> Tiles:
    """One row a line: S start, G goal, H hole, F or . free, # wall."""
    where = source or name
    lines = numbered_lines(text)
    if all(_SEPARATED.fullmatch(line.replace('"', "")) for _, line in lines if line):
        lines = [(number, re.sub(r'[\s,;"]', "", line)) for number, line in lines]
    legend = "S (start), G (goal), H (hole), F or . (free) and # (wall)"
    letters = letter_grid(lines, "SGHF.#sghf", legend, where)
    labels = {"start": "S", "goal": "G", "hole": "H"}
    masks = {label: _any_of(letters, letter) for label, letter in labels.items()}
    return Tiles(name, source, _any_of(letters, "#"), masks)


def moving_ai_map(text: str, name: str, source: Path) -> Tiles:
    """A header, then rows in which . G S can be walked on and @ O T W cannot."""
    lines = numbered_lines(text)
    header: dict[str, tuple[int, str]] = {}
    for number, line in lines[:4]:
        key, *value = line.lower().split()
        if key not in ("type", "height", "width", "map") or key in header:
            raise InputError.at(
                source,
                number,
                f"expected the Moving AI header (type, height, width, map), found {line[:30]!r}. "
                "A plain text map needs the suffix .txt.",
            )
        header[key] = number, "".join(value)
    letters = letter_grid(lines[4:], ".GS@OTWgsotw", ". G S (free) and @ O T W (blocked)", source)
    for key, size in zip(("height", "width"), letters.shape, strict=True):
        number, stated = header[key]
        if stated.lstrip("0") != str(size):
            raise InputError.at(
                source, number, f"the {key} is given as {stated!r}, but is {size}. Correct either."
            )
    unmarked = np.zeros(letters.shape, bool)
    labels = dict.fromkeys(("start", "goal", "hole"), unmarked)
    return Tiles(name, source, _any_of(letters, "@OTW"), labels)


def numbered_lines(text: str) -> Lines:
    """Without blank lines, trailing space, or the indentation that all lines share.

    Rows of empty cells pad a spreadsheet's map. Between other rows they stay, to be refused.
    """
    lines = list(enumerate(text.splitlines(), 1))
    filled = {number: line.rstrip() for number, line in lines if re.search(r'[^\s,;"]', line)}
    if not filled:
        return []
    indent = min(len(line) - len(line.lstrip()) for line in filled.values())
    first, last = min(filled), max(filled)
    return [
        (number, filled.get(number, "")[indent:])
        for number, line in lines[first - 1 : last]
        if number in filled or line[indent:].strip(" ") or len(line) == len(filled[first])
    ]


def letter_grid(lines: Lines, letters: str, legend: str, where: Path | str) -> Ints:
    """The rows as a rectangle of character codes."""
    if not lines:
        raise InputError.at(where, None, f"the map has no rows. Write one a line, with {legend}.")
    unknown = re.compile(f"[^{re.escape(letters)}]")
    first, width = lines[0][0], len(lines[0][1])
    for number, line in lines:
        if not line:
            raise InputError.at(
                where, number, f"this row's cells are empty. Remove it, or fill it with {legend}."
            )
        if found := unknown.search(line):
            title = " If this line is a title or a comment, remove it." if number == first else ""
            raise InputError.at(
                where,
                number,
                f"unknown tile {found[0]!r} in column {found.start() + 1}. Use {legend}.{title}",
            )
        if len(line) != width:
            raise InputError.at(
                where,
                number,
                f"this row has {len(line)} tiles, but line {first} has {width}. "
                "Make every row the same length.",
            )
    joined = "".join(line for _, line in lines).encode("utf-32-le")
    return np.frombuffer(joined, "<u4").reshape(len(lines), width)


def _any_of(grid: Ints, letters: str) -> Mask:
    return np.isin(grid, [ord(letter) for letter in letters + letters.lower()])
