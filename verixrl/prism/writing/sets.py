"""A set of states as a PRISM formula.

The formula lists ranges, grouped by the first variable. Long lists become a binary search with
`? :`, so that a checker evaluates few comparisons for each state and nests few calls to parse.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.mdp import Mdp, row_keys

_FLAT_LIMIT = 12
_FEW_STATES = 6

Run = tuple[int, int, str]
"""From the first value to the last, this formula over the later variables decides."""


class SetWriter:
    def __init__(self, mdp: Mdp, names: Sequence[str]) -> None:
        self.model = mdp
        self.names = names
        self._state = cache(self._one_state)

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(row_keys(self.model.valuations), kind="stable")

    @cached_property
    def _columns(self) -> Ints:
        return np.ascontiguousarray(self.model.valuations[self._order].T)

    @cached_property
    def _ranks(self) -> Ints:
        return np.argsort(self._order)

    def formula(self, members: Mask, among: Mask | None = None) -> str:
        """True on the members and false on the other states, or only on those `among` marks."""
        if among is None:
            return self._describe(self._columns, np.flatnonzero(members[self._order]))
        kept = among[self._order]
        columns = np.ascontiguousarray(self._columns[:, kept])
        return self._describe(columns, np.flatnonzero(members[self._order[kept]]))

    def listing(self, states: Ints) -> str:
        """`formula` for a list of states, in time proportional to the list."""
        if len(states) <= _FEW_STATES:
            return self.exactly(states)
        return self._describe(self._columns, np.sort(self._ranks[states]))

    def exactly(self, states: Ints) -> str:
        """True on these states alone: false even on valuations that are no state of the model."""
        terms = list(map(self._state, states.tolist())) or ["false"]
        while len(terms) > _FLAT_LIMIT:
            groups = range(0, len(terms), _FLAT_LIMIT)
            terms = [f"({' | '.join(terms[first : first + _FLAT_LIMIT])})" for first in groups]
        return " | ".join(terms)

    def _one_state(self, state: int) -> str:
        values = enumerate(self.model.valuations[state].tolist())
        return " & ".join(self._test(axis, value, value) for axis, value in values)

    def _describe(self, columns: Ints, members: Ints) -> str:
        """`columns` has a row for each variable left, over sorted states; `members` are places."""
        if len(members) in (0, columns.shape[1]):
            return "true" if len(members) else "false"
        values, axis, last = columns[0], len(self.names) - len(columns), len(columns) == 1
        # Neighbours in the last variable, or states that agree in an earlier one, go together.
        breaks = np.diff(members) > 1 if last else np.diff(values[members])
        runs: list[Run] = []
        covered = -1
        for first, end in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(members)]):
            low, high, rest = int(values[members[first]]), int(values[members[end - 1]]), "true"
            if not last:
                begin, stop = values.searchsorted((low, low + 1)).tolist()
                rest = self._describe(columns[1:, begin:stop], members[first:end] - begin)
                if begin == covered and runs[-1][2] == rest:
                    low = runs.pop()[0]
                covered = stop
            runs.append((low, high, rest))
        gap = "\n  " if axis == 0 and not last and len(runs) > 3 else " "
        return self._search(runs, axis, (int(values[0]), int(values[-1])), gap)

    def _search(self, runs: list[Run], axis: int, bounds: tuple[int, int], gap: str) -> str:
        if len(runs) > _FLAT_LIMIT:
            half = len(runs) // 2
            below, above = (
                self._search(part, axis, bounds, gap) for part in (runs[:half], runs[half:])
            )
            # To PRISM, `<-` is one token.
            pivot = runs[half][0] if runs[half][0] >= 0 else f"({runs[half][0]})"
            return f"({self.names[axis]}<{pivot} ? ({below}){gap}: ({above}))"
        terms = []
        for low, high, rest in runs:
            # A range that runs to the end of the values needs no test at that end.
            open_ended = low != high or bounds[0] == bounds[1]
            test = self._test(
                axis,
                None if open_ended and low == bounds[0] else low,
                None if open_ended and high == bounds[1] else high,
            )
            terms.append(conjunction(test, rest))
        return f"{gap}| ".join(terms)

    def _test(self, axis: int, low: int | None, high: int | None) -> str:
        name = self.names[axis]
        if low is not None and low == high:
            if self.model.variables[axis].boolean:
                return name if low else f"!{name}"
            return f"{name}={low}"
        return conjunction(
            "true" if low is None else f"{name}>={low}",
            "true" if high is None else f"{name}<={high}",
        )


def conjunction(*formulas: str) -> str:
    parts = [formula for formula in formulas if formula != "true"]
    if len(parts) > 1:
        return " & ".join(f"({part})" if "|" in part else part for part in parts)
    return parts[0] if parts else "true"
