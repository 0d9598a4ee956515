"""Cells, routes and corridors (Definitions 7 to 10).

With stride k = size - 1, cell i covers coordinates i*k .. i*k + k, so neighbours share an edge.
A route is a word: each letter but the last steps to the next cell, and the last names the
terminal edge of the final cell. Goals inside the corridor are terminal too; the last letter G
makes them the only terminal states. A state from which no goal can be reached is never terminal.
"""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np

from verixrl.core.arrays import Ints, Mask, distinct, locate, ranges
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.logic.evaluation import states_where
from verixrl.solvers.graph import steps_to

Cell = tuple[int, ...]
GOALS_ONLY = "G"
DEFAULT_CELL_SIZE = 4

# For each coordinate, the letter towards lower values and the one towards higher.
_AXIS_LETTERS = ("NS", "WE", "UD", "IO", "PQ", "XY")
_SPECIFICATION = re.compile(r"([A-Z]+)((?:\+\d{1,9}(?::\d{1,9})*)*)(?:@(\d{1,9}))?")


@dataclass(frozen=True, eq=False)
class Corridor:
    """S_in and S_Omega as sorted states, with the cells that they came from, if any."""

    interior: Ints
    terminal: Ints
    route: str = ""
    spine: tuple[Cell, ...] = ()
    added: tuple[Cell, ...] = ()
    """Cells beside the spine, where it alone would leak."""
    cell_size: int | None = None
    """None if the sets were given, not derived from cells of this model."""
    named_size: int | None = None
    """The cell size, if the specification gives it, as it must when the user did not choose it."""
    conditions: tuple[str, str] | None = None
    """The expressions that it came from, if any."""

    @property
    def states(self) -> Ints:
        return np.sort(np.concatenate([self.interior, self.terminal]))

    @property
    def cells(self) -> str:
        """The route and its added cells, such as EESSS or EESSS+1:1."""
        return self.route + "".join("+" + ":".join(map(str, cell)) for cell in self.added)

    @property
    def specification(self) -> str:
        """What `route` takes to get this corridor, such as EESSS+1:1 or EESSS@3."""
        return self.cells + (f"@{self.named_size}" if self.named_size else "")


_STEPS_TO_GOAL: WeakKeyDictionary[Mdp, Ints] = WeakKeyDictionary()


def steps_to_goal(mdp: Mdp) -> Ints:
    """The fewest steps from each state to a goal; -1 if there is no way."""
    if mdp not in _STEPS_TO_GOAL:
        _STEPS_TO_GOAL[mdp] = steps_to(mdp, mdp.labelled("goal"))
    return _STEPS_TO_GOAL[mdp]


def split(mdp: Mdp, states: Ints, ends: Mask) -> tuple[Ints, Ints]:
    """The interior and the terminal set: the goals, and the ends that can still reach one."""
    if mdp.excluded is not None:
        states, ends = states[~mdp.excluded[states]], ends[~mdp.excluded[states]]
    if mdp.labelled("goal").any():
        steps = steps_to_goal(mdp)[states]
        ends = (steps == 0) | ends & (steps > 0)
    return states[~ends], states[ends]


def corridor_where(mdp: Mdp, interior: str, terminal: str) -> Corridor:
    """A corridor from two expressions. A state that meets both is terminal, as is a goal inside."""
    inside, ends = states_where(mdp, interior), states_where(mdp, terminal)
    if not ends.any():
        raise InputError(f"`terminal` {terminal!r} is true in no state.")
    states = np.flatnonzero(inside | ends)
    rest, last = split(mdp, states, ends[states])
    if not ends[last].any():
        raise InputError(f"no goal can be reached from any state of `terminal` {terminal!r}.")
    for start in mdp.initial:
        if start in last or not inside[start]:
            place = "terminal" if start in last else "outside the interior"
            raise InputError(
                f"the start {mdp.describe(start)} is {place}. Change the expressions, or `start`."
            )
    return Corridor(rest[inside[rest]], last, conditions=(interior, terminal))


class Lattice:
    """The cells of one size over a model's coordinates."""

    def __init__(self, mdp: Mdp, size: int, *, named: bool = False) -> None:
        """With `named`, each corridor carries the size in its name."""
        if not 2 <= size <= 10**9:
            raise InputError(f"the cell size must be at least 2 and at most 10^9, not {size}.")
        if not 0 < len(mdp.coordinates) <= len(_AXIS_LETTERS):
            names = ",".join(variable.name for variable in mdp.variables)
            raise InputError(
                f"routes need 1 to {len(_AXIS_LETTERS)} coordinates, and {mdp.name} has "
                f"{len(mdp.coordinates)}. Choose them with `coordinates`, from {names}."
            )
        self.model, self.size, self.stride = mdp, size, size - 1
        self._named_size = size if named else None
        self.positions, self.extents = mdp.positions, mdp.extents
        self.counts = tuple(max(0, (extent - 2) // self.stride) + 1 for extent in self.extents)
        if math.prod(self.counts) >= 2**62:
            raise InputError("these coordinates span too many cells. Raise `cell_size`.")
        pairs = _AXIS_LETTERS[1:2] if len(self.counts) == 1 else _AXIS_LETTERS[: len(self.counts)]
        self.directions = {
            letter: (axis, step)
            for axis, pair in enumerate(pairs)
            for letter, step in zip(pair, (-1, 1), strict=True)
        }
        states, cells = self.cells_of(np.arange(mdp.n_states))
        keys = self._keys(cells)
        order = np.argsort(keys, kind="stable")
        self._sorted_keys, self._members = keys[order], states[order]

    def home(self, state: int) -> Cell:
        """The cell in which a route from this state begins."""
        cell = np.minimum(self.positions[state] // self.stride, np.array(self.counts) - 1)
        return tuple(cell.tolist())

    def cells_of(self, states: Ints) -> tuple[Ints, Ints]:
        """Every cell that holds one of the states: the state's place in the list, and the cell."""
        positions = self.positions[states]
        places = np.arange(len(states))
        cells = np.minimum(positions // self.stride, np.array(self.counts) - 1)
        for axis in range(len(self.counts)):
            shared = (positions[places, axis] == cells[:, axis] * self.stride) & (
                cells[:, axis] > 0
            )
            before = cells[shared]
            before[:, axis] -= 1
            places, cells = (
                np.concatenate([places, places[shared]]),
                np.concatenate([cells, before]),
            )
        return places, cells

    def states_in(self, cells: Sequence[Cell]) -> Ints:
        keys = self._keys(np.array(cells))
        first, last = (np.searchsorted(self._sorted_keys, keys + past) for past in (0, 1))
        return distinct(self._members[ranges(first, last)[0]])

    def edge(self, cell: Cell, letter: str) -> Ints:
        axis, step = self.directions[letter]
        line = min((cell[axis] + (step > 0)) * self.stride, self.extents[axis] - 1)
        states = self.states_in([cell])
        return states[np.flatnonzero(self.positions[states, axis] == line)]

    def beyond(self, cell: Cell, letter: str) -> Cell | None:
        """The next cell in a direction, unless that is off the map."""
        axis, step = self.directions[letter]
        moved = (*cell[:axis], cell[axis] + step, *cell[axis + 1 :])
        return moved if self._on_map(moved) else None

    def around(self, cells: Iterable[Cell]) -> set[Cell]:
        """The cells that touch these, diagonally too."""
        shifts = np.array(list(product((-1, 0, 1), repeat=len(self.counts))))
        moved = (np.array(list(cells))[:, None] + shifts).reshape(-1, len(self.counts))
        return set(map(tuple, moved[((moved >= 0) & (moved < self.counts)).all(axis=1)].tolist()))

    def corridor(self, route: str, spine: Sequence[Cell], added: Iterable[Cell] = ()) -> Corridor:
        extra = tuple(sorted(set(added).difference(spine)))
        states = self.states_in([*spine, *extra])
        edge = states[:0] if route[-1] == GOALS_ONLY else self.edge(spine[-1], route[-1])
        parts = split(self.model, states, locate(edge, states) >= 0)
        return Corridor(*parts, route, tuple(spine), extra, self.size, self._named_size)

    def parse(self, specification: str, start: int) -> Corridor:
        """The corridor that a user's route describes."""
        shown = specification[:40]
        found = _SPECIFICATION.fullmatch("".join(specification.upper().split()))
        if not found or not set(found[1].removesuffix(GOALS_ONLY)) <= self.directions.keys():
            letters = ", ".join(self.directions)
            raise InputError(f"the route {shown!r} must be a word over the letters {letters}.")
        if found[3] and not self._named_size:
            return Lattice(self.model, int(found[3]), named=True).parse(specification, start)
        route, spine = found[1], [self.home(start)]
        for number, letter in enumerate(route[:-1], 1):
            if (cell := self.beyond(spine[-1], letter)) is None:
                raise InputError(
                    f"the route {shown!r} leaves the map at letter {number} ({letter}). It begins "
                    f"in cell {spine[0]} of {self._shape()}; each letter but the last is a step."
                )
            spine.append(cell)
        added = [tuple(map(int, cell.split(":"))) for cell in found[2].split("+")[1:]]
        for cell in added:
            if len(cell) != len(self.counts) or not self._on_map(cell):
                raise InputError(
                    f"the added cell {cell} is off the map, which has {self._shape()}."
                )
        corridor = self.corridor(route, spine, added)
        if start in corridor.terminal:
            raise InputError(
                f"the route {shown!r} ends where it begins: the start is on its terminal edge or "
                "is a goal. Add a letter, or end it on another edge."
            )
        return corridor

    def covering(self, path: Ints) -> tuple[str, list[Cell]]:
        """A spine whose cells hold the path, and the letters between them."""
        letter_of = {direction: letter for letter, direction in self.directions.items()}
        spine, letters = [self.home(path[0])], []
        cell = list(spine[0])
        for position in self.positions[path].tolist():
            for axis, coordinate in enumerate(position):
                while not 0 <= (offset := coordinate - cell[axis] * self.stride) <= self.stride:
                    step = 1 if offset > 0 else -1
                    cell[axis] += step
                    spine.append(tuple(cell))
                    letters.append(letter_of[axis, step])
        return "".join(letters), spine

    def _on_map(self, cell: Cell) -> bool:
        return all(0 <= index < count for index, count in zip(cell, self.counts, strict=True))

    def _shape(self) -> str:
        return f"{'×'.join(map(str, self.counts))} cells of size {self.size}"

    def _keys(self, cells: Ints) -> Ints:
        return np.asarray(np.ravel_multi_index(tuple(cells.T), self.counts))
