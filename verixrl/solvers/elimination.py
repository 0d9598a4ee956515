"""State elimination for a policy's chain, with no subtraction (Grassmann, Taksar and Heyman).

A pivot is the chance of going anywhere else, not 1 minus that of returning, so the factors are
accurate however long a run waits. They only propose values.
"""

from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, kernel
from verixrl.solvers.iteration import System

_FILL, _FREE_ENTRIES = 64, 1_000_000
"""Each factor may have so many entries for each state, and so many more. A grid needs 20."""


class Triangle(NamedTuple):
    starts: Ints
    columns: Ints
    entries: Floats


class Factors:
    """Of one policy at a time, in an order of elimination that suits them all."""

    def __init__(self, system: System) -> None:
        from scipy.sparse import csc_array, eye_array
        from scipy.sparse.linalg import spilu

        n, sources = len(system.choice_start) - 1, system.sources.astype(np.int32)
        edges = np.ones(len(sources)), sources, system.source_start[:-1].astype(np.int32)
        pattern = csc_array(edges, (n, n)) + (len(sources) + 1) * eye_array(n)
        # SciPy gives its minimum-degree order only with factors. These drop every entry.
        place = spilu(pattern.tocsc(), 1, 1, "basic", "MMD_AT_PLUS_A", 0).perm_c
        self._place, self._order = place.astype(np.int64), np.argsort(place)
        self._rows = system.transition_start, system.targets, system.weights
        room = _FILL * n + _FREE_ENTRIES  # Memory that is never written costs nothing.
        self._lower, self._upper = (
            Triangle(np.zeros(n + 1, np.int64), np.empty(room, np.uint32), np.empty(room))
            for _ in range(2)
        )
        self._pivots = np.empty(n)
        self.work = 0
        """The multiplications so far."""

    def update(self, choices: Ints) -> bool:
        """Factorise the chain of these choices. False if the factors fill in too much."""
        work = _eliminate(
            self._rows, choices[self._order], self._place, self._lower, self._upper, self._pivots
        )
        self.work += work
        return work >= 0

    def totals(self, gains: Floats) -> Floats:
        """What a run collects from each state on, if each visit to a state pays its gain."""
        totals = gains[self._order]
        _substitute(self._lower, self._upper, self._pivots, totals)
        return np.asarray(totals[self._place])


@kernel
def _eliminate(
    rows: tuple[Ints, Ints, Floats],
    choices: Ints,
    place: Ints,
    lower: Triangle,
    upper: Triangle,
    pivots: Floats,
) -> int:
    """Row by row. A depth-first search finds the earlier rows that each one needs, in order."""
    transition_start, targets, chances = rows
    n, work = len(choices), 0
    leaving, row, seen = np.zeros(n), np.zeros(n), np.full(n, -1, np.int32)
    path, cursors, found = np.empty((3, n), np.int64)
    for state in range(n):
        count, below, above = 0, lower.starts[state], upper.starts[state]
        upper.starts[state + 1] = above
        for entry in range(transition_start[choices[state]], transition_start[choices[state] + 1]):
            if targets[entry] >= n:
                leaving[state] += chances[entry]
                continue
            first = place[targets[entry]]
            row[first] += chances[entry]
            depth = -1 if seen[first] == state else 0
            seen[first], path[0], cursors[0] = state, first, upper.starts[first]
            while depth >= 0:
                cursor = cursors[depth]
                end = upper.starts[path[depth] + 1] if path[depth] < state else cursor
                while cursor < end and seen[upper.columns[cursor]] == state:
                    cursor += 1
                if cursor < end:
                    cursors[depth], column, depth = cursor, upper.columns[cursor], depth + 1
                    seen[column], path[depth], cursors[depth] = state, column, upper.starts[column]
                else:
                    found[count], count, depth = path[depth], count + 1, depth - 1
        if max(below, above) + count > len(upper.columns):
            return -1
        onward = 0.0
        for column in found[:count][::-1]:
            if column < state:
                share = row[column] / pivots[column]
                lower.columns[below], lower.entries[below], below = column, share, below + 1
                leaving[state] += share * leaving[column]
                begin, end = upper.starts[column], upper.starts[column + 1]
                for at in range(np.uint64(begin), np.uint64(end)):
                    row[upper.columns[at]] += share * upper.entries[at]
                work += end - begin
            elif column > state:
                upper.columns[above], upper.entries[above], above = column, row[column], above + 1
                onward += row[column]
            row[column] = 0
        pivots[state] = leaving[state] + onward
        lower.starts[state + 1], upper.starts[state + 1] = below, above
    return work


@kernel
def _substitute(lower: Triangle, upper: Triangle, pivots: Floats, totals: Floats) -> None:
    for state in range(len(totals)):
        total = totals[state]
        for at in range(lower.starts[state], lower.starts[state + 1]):
            total += lower.entries[at] * totals[lower.columns[at]]
        totals[state] = total
    for state in range(len(totals) - 1, -1, -1):
        total = totals[state]
        for at in range(upper.starts[state], upper.starts[state + 1]):
            total += upper.entries[at] * totals[upper.columns[at]]
        totals[state] = total / pivots[state]
