"""A CSV file with a row for each state of a model, as a spreadsheet or pandas may have saved it."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.formats.files import read_text

_SEPARATORS = ",;\t"
_HEADER_LINES = 20
_FORMULA = re.compile(r"(?!-\d+$)\s*[=+\-@']|[\t\r]")
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{separators}]\d{{3}})+([{mark}]\d*)?")
    for mark, separators in ((".", ",'\u2019 \xa0\u202f"), (",", ".'\u2019 \xa0\u202f"))
}
"""For each decimal mark, a number with its thousands set apart."""
_UNGROUPED = {mark: re.compile(rf"[+-]?\d*[{mark}]?\d*([eE][+-]?\d+)?") for mark in ".,"}
Cell = TypeVar("Cell")


@dataclass(frozen=True)
class Sheet:
    """The cells below the header, column by column, and the line of each row."""

    path: Path
    header_line: int
    header: list[str]
    columns: list[list[str]]
    lines: list[int]
    separator: str

    @classmethod
    def of(cls, path: Path, mdp: Mdp) -> "Sheet":
        text = read_text(path)
        separator, header_line = _header_place(path, text, mdp)
        reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        header: list[str] = []
        cells: list[str] = []  # A list for each row would keep the garbage collector busy.
        lines: list[int] = []
        try:
            for row in reader:
                if reader.line_num < header_line or not "".join(row).strip():
                    continue
                if not header:
                    header = [name.strip() for name in row]
                    continue
                if len(row) != len(header):
                    if "".join(row[len(header) :]).strip() or any(header[len(row) :]):
                        wrong = f"expected {len(header)} cells, found {len(row)}."
                        raise InputError.at(path, reader.line_num, wrong)
                    row = (row + [""] * len(header))[: len(header)]
                cells += row
                lines.append(reader.line_num)
        except csv.Error as error:
            raise InputError.at(path, reader.line_num, f"this is not CSV ({error}).") from None
        if not lines:
            raise InputError.at(path, header_line, "the table has a header but no rows.")
        columns = [cells[column :: len(header)] for column in range(len(header))]
        return cls(path, header_line, header, columns, lines, separator)

    def error(self, row: int | None, message: str) -> InputError:
        return InputError.at(
            self.path, self.header_line if row is None else self.lines[row], message
        )

    def find(self, name: str, among: Sequence[int]) -> int | None:
        headings = [self.header[column] for column in among]
        found = index_of(as_text(name) if as_text(name) in headings else name, headings)
        return None if found is None else among[found]

    def plain_number(self, cell: str) -> str:
        """The cell with a decimal point and no grouping. Other cells say what 1,020 means."""
        cell = cell.replace("−", "-")
        if "," not in cell and self.separator == "," and _UNGROUPED["."].fullmatch(cell):
            return cell
        readings = _readings(cell)
        if len(set(readings.values())) > 1:
            marks = self._decimal_marks
            if not marks and "." in cell and self.separator != ";":
                marks = {"."}
            if len(marks) != 1:
                one, other = readings.values()
                raise InputError(
                    f"{cell!r} could be {one} or {other}. Save the table without thousands "
                    "separators, and with a number of decimals other than three."
                )
            return readings[min(marks)]
        return next(iter(readings.values()), cell)

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """Those of the cells that can be read in one way only."""
        cells = {cell.strip().replace("−", "-") for column in self.columns for cell in column}
        return {min(found) for found in map(_readings, cells) if len(found) == 1}

    def read(self, column: int, parse: Callable[[str], Cell]) -> tuple[list[Cell], Ints]:
        """Each distinct cell parsed once, and each row's position among them."""
        cells = self.columns[column]
        places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
        values = []
        for cell in places:
            try:
                values.append(parse(cell.strip()))
            except InputError as error:
                raise self.error(cells.index(cell), str(error)) from None
        return values, np.fromiter(map(places.__getitem__, cells), np.int64, len(cells))


def as_text(name: str) -> str:
    """A cell that no spreadsheet takes for a formula. `index_of` knows the name in this form."""
    return f"'{name}" if _FORMULA.match(name) else name


def _readings(cell: str) -> dict[str, str]:
    """The cell as a plain number, under each decimal mark that fits it."""
    return {
        mark: re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(mark, ".")
        for mark in ".,"
        if _UNGROUPED[mark].fullmatch(cell) or _GROUPED[mark].fullmatch(cell)
    }


def _header_place(path: Path, text: str, mdp: Mdp) -> tuple[str, int]:
    """The header is the first line that names the state's columns; a title may stand above it."""
    names = {variable.name.lower() for variable in mdp.variables}
    closest, closest_line = names, None
    for number, line in zip(range(1, _HEADER_LINES + 1), io.StringIO(text, None), strict=False):
        for separator in _SEPARATORS:
            cells = {
                cell.strip().strip('"').removeprefix("'").lower() for cell in line.split(separator)
            }
            if len(cells) > 1 and (
                names <= cells or ("state" in cells and mdp.observations is not None)
            ):
                return separator, number
            if len(names - cells) < len(closest):
                closest, closest_line = names - cells, number
    every = listing(variable.name for variable in mdp.variables)
    missing = listing(each.name for each in mdp.variables if each.name.lower() in closest)
    raise InputError.at(
        path,
        closest_line,
        f"the header has no column for {missing}. A table for {mdp.name} needs {every}"
        f"{'' if mdp.observations is None else ' (or state)'}, then action, or a probability "
        "or q_ACTION column for each action.",
    )


def index_of(name: str, names: Sequence[str]) -> int | None:
    """Letter case matters only where it tells two names apart."""
    if name.startswith("'") and name[1:] in names and as_text(name[1:]) == name:
        return names.index(name[1:])
    if name in names:
        return names.index(name)
    alike = [place for place, each in enumerate(names) if each.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def listing(names: Iterable[str]) -> str:
    every = list(names)
    return ", ".join(every[:12]) + (", …" if len(every) > 12 else "")
