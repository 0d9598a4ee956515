"""A set of states as a PRISM formula.

The formula lists ranges, grouped by the first variable. Long lists become a binary search with
`? :`, so that a checker evaluates few comparisons for each state and nests few calls to parse.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.mdp import Mdp

_FLAT_LIMIT = 12

Run = tuple[int, int, str]
"""From the first value to the last, this formula over the later variables decides."""


class SetWriter:
    def __init__(self, mdp: Mdp, names: Sequence[str]) -> None:
        self.mdp = mdp
        self.names = names

    @cached_property
    def _order(self) -> Ints:
        return np.lexsort(self.mdp.valuations.T[::-1])

    def formula(self, members: Mask, among: Mask | None = None) -> str:
        """True on the members and false on the other states, or only on those `among` marks."""
        order = self._order if among is None else self._order[among[self._order]]
        return self._describe(self.mdp.valuations[order], members[order], 0)

    def listing(self, states: Ints) -> str:
        """`formula` for a list of states, without a pass over the whole model if it is short."""
        return self.formula(self.mdp.mask(states)) if len(states) > 3 else self.exactly(states)

    def exactly(self, states: Ints) -> str:
        """True on these states alone: false even on valuations that are no state of the model."""
        terms = [
            " & ".join(self._test(axis, value, value) for axis, value in enumerate(valuation))
            for valuation in self.mdp.valuations[states].tolist()
        ]
        while len(terms) > _FLAT_LIMIT:
            groups = range(0, len(terms), _FLAT_LIMIT)
            terms = [f"({' | '.join(terms[first : first + _FLAT_LIMIT])})" for first in groups]
        return " | ".join(terms)

    def _describe(self, valuations: Ints, members: Mask, axis: int) -> str:
        if not members.any() or members.all():
            return "true" if members.any() else "false"
        values = valuations[:, axis]
        last = axis == len(self.names) - 1
        edges = np.flatnonzero(np.diff(members if last else values)) + 1
        parts = (
            (first, end, self._describe(valuations[first:end], members[first:end], axis + 1))
            if not last
            else (first, end, "true" if members[first] else "false")
            for first, end in pairwise([0, *edges.tolist(), len(values)])
        )
        runs = []
        for rest, group in groupby(parts, key=lambda part: part[2]):
            spans = list(group)
            runs.append((int(values[spans[0][0]]), int(values[spans[-1][1] - 1]), rest))
        bounds = runs[0][0], runs[-1][1]
        gap = "\n  " if axis == 0 and not last and len(runs) > 3 else " "
        return self._search([run for run in runs if run[2] != "false"], axis, bounds, gap)

    def _search(self, runs: list[Run], axis: int, bounds: tuple[int, int], gap: str) -> str:
        if len(runs) > _FLAT_LIMIT:
            half = len(runs) // 2
            below, above = (
                self._search(part, axis, bounds, gap) for part in (runs[:half], runs[half:])
            )
            return f"({self.names[axis]}<{runs[half][0]} ? ({below}){gap}: ({above}))"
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
            if self.mdp.variables[axis].boolean:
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
