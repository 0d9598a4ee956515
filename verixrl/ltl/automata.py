"""The deterministic automaton of a formula. Spot translates each shape once.

The shape of F(goal) & G(!hole & !lava) is F(p0) & G(p1). An automaton reads the predicates of
each state of a run, the first included, until it reaches WON or LOST.
"""

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.ltl import spot
from verixrl.ltl.formulas import FALSE, TRUE, Formula, atom, joined, keeping
from verixrl.ltl.spot import Edge

WON, LOST = -1, -2
MAX_CONDITIONS = 12
MAX_TEMPORAL_OPERATORS = 10


@dataclass(frozen=True, eq=False)
class Shape:
    edges: tuple[Edge, ...]
    table: Ints
    """The next state, by undecided state and by the conditions that hold, as binary digits."""


@dataclass(frozen=True, eq=False)
class Automaton:
    """The undecided states are numbered from 0, which is the first."""

    formula: Formula
    conditions: tuple[Formula, ...]
    shape: Shape

    @classmethod
    def of(cls, formula: Formula) -> "Automaton":
        conditions: dict[Formula, int] = {}
        task = formula.task
        if task is None:
            shape = Formula("G", (_abstracted(formula.invariant, conditions),))
        else:
            shape = keeping(
                _abstracted(task, conditions), _abstracted(formula.invariant, conditions)
            )
        if len(conditions) > MAX_CONDITIONS or shape.temporal_operators > MAX_TEMPORAL_OPERATORS:
            raise InputError(
                f"the formula {str(formula)[:80]!r} is too large: the limits are "
                f"{MAX_TEMPORAL_OPERATORS} temporal operators and {MAX_CONDITIONS} conditions."
            )
        return cls(formula, tuple(conditions), _translated(shape, len(conditions)))

    @property
    def undecided(self) -> int:
        return len(self.shape.table)

    @property
    def has_task(self) -> bool:
        return self.formula.task is not None

    @property
    def state_names(self) -> tuple[str, ...]:
        """By `number`."""
        steps = (f"step {number}" for number in range(1, self.undecided))
        return ("start", *steps, "fulfilled", "violated")

    def number(self, states: Ints) -> Ints:
        """State numbers from 0: WON and LOST follow the undecided states."""
        return np.where(states < 0, self.undecided - 1 - states, states)

    def steps(self, truth: Mapping[str, Mask], count: int) -> Ints:
        """The next state, for each undecided state and each of `count` situations."""
        codes = np.zeros(count, np.int64)
        for digit, condition in enumerate(self.conditions):
            codes += condition.holds(truth, count) << digit
        return np.ascontiguousarray(self.shape.table[:, codes])

    def accepts(self, steps: Ints, run: Ints) -> bool:
        """Whether a finished episode fulfils the formula. Its last state repeats for ever."""
        memory = 0
        for state in (*run, *[run[-1]] * self.undecided):
            if (memory := int(steps[memory, state])) < 0:
                return memory == WON
        return not self.has_task

    def edges(self) -> tuple[Edge, ...]:
        """The edges out of the undecided states, by `number`, over the formula's predicates."""
        meanings = {f"p{digit}": each for digit, each in enumerate(self.conditions)}
        edges = (
            Edge(
                edge.source,
                spot.simplified(edge.guard.substituted(meanings)),
                int(self.number(np.array(edge.target))),
            )
            for edge in self.shape.edges
        )
        return tuple(edge for edge in edges if edge.guard != FALSE)

    def hoa(self) -> str:
        won, lost = self.undecided, self.undecided + 1
        edges = (*self.edges(), Edge(won, TRUE, won), Edge(lost, TRUE, lost))
        accepting = [won] if self.has_task else range(lost)
        return spot.hoa(str(self.formula.meaning()), self.state_names, accepting, edges)


def _abstracted(formula: Formula, conditions: dict[Formula, int]) -> Formula:
    if formula in (TRUE, FALSE):
        return formula
    if formula.is_condition:
        return atom(f"p{conditions.setdefault(formula, len(conditions))}")
    operands = formula.operands
    if formula.operator in ("&", "|") and (plain := [x for x in operands if x.is_condition]):
        operands = (joined(formula.operator, plain), *(x for x in operands if not x.is_condition))
    return Formula(formula.operator, tuple(_abstracted(each, conditions) for each in operands))


@functools.lru_cache(maxsize=256)
def _translated(shape: Formula, conditions: int) -> Shape:
    first, accepting, edges = spot.translate(shape.meaning())
    numbers = {
        edge.source: WON if accepting[edge.source] else LOST
        for edge in edges
        if edge.source == edge.target and edge.guard == TRUE
    }
    if first in numbers:
        ours = [Edge(0, TRUE, numbers[first])]
    else:
        undecided = [state for state in range(len(accepting)) if state not in numbers]
        undecided.sort(key=lambda state: state != first)
        numbers |= {state: number for number, state in enumerate(undecided)}
        ours = [
            Edge(numbers[edge.source], edge.guard, numbers[edge.target])
            for edge in edges
            if numbers[edge.source] >= 0
        ]
    codes = np.arange(2**conditions)
    truth = {f"p{digit}": (codes >> digit) % 2 == 1 for digit in range(conditions)}
    table = np.empty((max(edge.source for edge in ours) + 1, len(codes)), np.int32)
    for edge in ours:
        table[edge.source, edge.guard.holds(truth, len(codes))] = edge.target
    return Shape(tuple(sorted(ours, key=lambda edge: (edge.source, -edge.target))), table)
