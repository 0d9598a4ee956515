"""A CSV file with a row for each state of a model, as a spreadsheet or pandas may have saved it."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.formats.files import read_text

_SEPARATORS = ",;\t"
_HEADER_LINES = 20
Cell = TypeVar("Cell")


@dataclass(frozen=True)
class Sheet:
    """The cells below the header, column by column, and the line of each row."""

    path: Path
    header_line: int
    header: list[str]
    columns: list[tuple[str, ...]]
    lines: list[int]

    @classmethod
    def of(cls, path: Path, mdp: Mdp) -> "Sheet":
        text = read_text(path)
        separator, header_line = _header_place(path, text, mdp)
        reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True)
        try:
            records = [
                (reader.line_num, row)
                for row in reader
                if reader.line_num >= header_line and "".join(row).strip()
            ]
        except csv.Error as error:
            raise InputError.at(path, reader.line_num, f"this is not CSV ({error}).") from None
        if len(records) < 2:
            raise InputError.at(path, header_line, "the table has a header but no rows.")
        header = [name.strip() for name in records[0][1]]
        lines, rows = map(list, zip(*records[1:], strict=True))
        for line, row in records[1:]:
            if len(row) != len(header):
                if "".join(row[len(header) :]).strip() or any(header[len(row) :]):
                    raise InputError.at(
                        path, line, f"expected {len(header)} cells, found {len(row)}."
                    )
                row += [""] * (len(header) - len(row))
        return cls(path, header_line, header, list(zip(*rows, strict=False)), lines)

    def error(self, row: int | None, message: str) -> InputError:
        return InputError.at(
            self.path, self.header_line if row is None else self.lines[row], message
        )

    def find(self, name: str, among: Sequence[int]) -> int | None:
        found = index_of(name, [self.header[column] for column in among])
        return None if found is None else among[found]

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


def _header_place(path: Path, text: str, mdp: Mdp) -> tuple[str, int]:
    """The header is the first line that names the state's columns; a title may stand above it."""
    names = {variable.name.lower() for variable in mdp.variables}
    closest, closest_line = names, None
    for number, line in zip(range(1, _HEADER_LINES + 1), io.StringIO(text, None), strict=False):
        for separator in _SEPARATORS:
            cells = {cell.strip().strip('"').lower() for cell in line.split(separator)}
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
        f"the header has no column for {missing}. A policy for {mdp.name} needs {every}"
        f"{'' if mdp.observations is None else ' (or state)'}, then action, or a probability "
        "or q_ACTION column for each action.",
    )


def index_of(name: str, names: Sequence[str]) -> int | None:
    """Letter case matters only where it tells two names apart."""
    if name in names:
        return names.index(name)
    alike = [place for place, each in enumerate(names) if each.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def listing(names: Iterable[str]) -> str:
    every = list(names)
    return ", ".join(every[:12]) + (", …" if len(every) > 12 else "")
