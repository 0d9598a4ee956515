"""Sets of states that are short to describe: thresholds, boxes and distances over the variables."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from verixrl.core.arrays import Mask
from verixrl.core.mdp import Mdp
from verixrl.core.states import Variable


@dataclass(frozen=True)
class Box:
    """A range for each variable. One that spans the variable says nothing, and is left out."""

    ranges: tuple[tuple[int, int], ...]

    @classmethod
    def around(cls, mdp: Mdp, states: Mask, columns: list[int]) -> "Box":
        values = mdp.valuations[states]
        return cls(
            tuple(
                (int(values[:, i].min()), int(values[:, i].max()))
                if i in columns
                else (variable.low, variable.high)
                for i, variable in enumerate(mdp.variables)
            )
        )

    def states(self, mdp: Mdp) -> Mask:
        inside = np.ones(mdp.n_states, bool)
        for column, _, low, high in self._limits(mdp):
            inside &= (mdp.valuations[:, column] >= low) & (mdp.valuations[:, column] <= high)
        return inside

    def length(self, mdp: Mdp) -> int:
        """How many comparisons it takes."""
        return self.expression(mdp).count("&") + 1

    def neighbours(self, mdp: Mdp) -> Iterator["Box"]:
        for column, (variable, (low, high)) in enumerate(
            zip(mdp.variables, self.ranges, strict=True)
        ):
            strides = sorted({1, 2, 3, (variable.high - variable.low) // 4 or 1})
            moved = [(variable.low, high), (low, variable.high), (variable.low, variable.high)]
            for step in (*strides, *(-stride for stride in strides)):
                moved += [(low + step, high), (low, high + step)]
            for first, last in [*moved, (low - 1, high - 1), (low + 1, high + 1)]:
                if variable.low <= first <= last <= variable.high:
                    yield Box((*self.ranges[:column], (first, last), *self.ranges[column + 1 :]))

    def leaps(self, mdp: Mdp) -> Iterator["Box"]:
        """Two small changes at once, for when no single one helps."""
        for near in self._nudged(mdp):
            yield from near._nudged(mdp)

    def _nudged(self, mdp: Mdp) -> Iterator["Box"]:
        for other in self.neighbours(mdp):
            if np.abs(np.subtract(other.ranges, self.ranges)).sum() == 1:
                yield other

    def expression(self, mdp: Mdp) -> str:
        parts = []
        for _, variable, low, high in self._limits(mdp):
            name = variable.name
            if variable.boolean:
                parts.append(name if low else f"!{name}")
            elif low == high:
                parts.append(f"{name} = {low}")
            else:
                parts += [f"{name} >= {low}"] * (low > variable.low)
                parts += [f"{name} <= {high}"] * (high < variable.high)
        return " & ".join(parts) or "true"

    def wording(self, mdp: Mdp) -> tuple[str, str]:
        ranges = [(each.name, _range_text(each, *ends)) for _, each, *ends in self._limits(mdp)]
        if len(ranges) == 1:
            return f"{ranges[0][0]} is {ranges[0][1]}", f"{ranges[0][0]} is not {ranges[0][1]}"
        where = "where " + " and ".join(f"{name} is {text}" for name, text in ranges)
        return f"the agent is {where}", f"the agent stays out of the area {where}"

    def _limits(self, mdp: Mdp) -> list[tuple[int, Variable, int, int]]:
        return [
            (column, variable, *self.ranges[column])
            for column, variable in enumerate(mdp.variables)
            if self.ranges[column] != (variable.low, variable.high)
        ]


@dataclass(frozen=True)
class Ball:
    """Within a Manhattan distance of a point or, if `moving`, of other variables' values."""

    columns: tuple[int, ...]
    centre: tuple[int, ...]
    """The point, or the other variables' columns."""
    radius: int
    moving: bool = False

    def states(self, mdp: Mdp) -> Mask:
        centre = mdp.valuations[:, self.centre] if self.moving else np.array(self.centre)
        distances = np.abs(mdp.valuations[:, self.columns] - centre).sum(axis=1)
        return np.asarray(distances <= self.radius)

    def length(self, mdp: Mdp) -> int:
        return len(self.columns) + 1

    def neighbours(self, mdp: Mdp) -> Iterator["Ball"]:
        for step in (-1, 1):
            if self.radius + step >= 0:
                yield replace(self, radius=self.radius + step)
            for axis in range(0 if self.moving else len(self.centre)):
                centre = tuple(x + step * (i == axis) for i, x in enumerate(self.centre))
                yield from (replace(self, centre=centre, radius=self.radius + x) for x in (0, 1))

    def leaps(self, mdp: Mdp) -> Iterator[Box]:
        if (states := self.states(mdp)).any():
            yield Box.around(mdp, states, list(self.columns))

    def expression(self, mdp: Mdp) -> str:
        terms = (f"abs({ours} - {theirs})" for ours, theirs in zip(*self._names(mdp), strict=True))
        return f"{' + '.join(terms).replace('- -', '+ ')} <= {self.radius}"

    def wording(self, mdp: Mdp) -> tuple[str, str]:
        ours, theirs = (f"({', '.join(names)})" for names in self._names(mdp))
        return (
            f"{ours} is within distance {self.radius} of {theirs}",
            f"{ours} is farther than {self.radius} from {theirs}",
        )

    def _names(self, mdp: Mdp) -> tuple[list[str], list[str]]:
        centre = [mdp.variables[x].name if self.moving else str(x) for x in self.centre]
        return [mdp.variables[column].name for column in self.columns], centre


Region = Box | Ball


def _range_text(variable: Variable, low: int, high: int) -> str:
    if variable.boolean:
        return "true" if low else "false"
    if low == high:
        return str(low)
    if low == variable.low:
        return f"at most {high}"
    return f"at least {low}" if high == variable.high else f"{low} to {high}"
