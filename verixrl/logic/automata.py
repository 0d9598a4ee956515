"""The deterministic parity automaton of an LTL formula. Spot translates each shape once.

The shape of F(goal) & G(!hole & !lava) is F(p0) & G(p1). An automaton reads each state of a run,
the first included, until it reaches WON or LOST. A run that reaches neither is accepted if the
greatest priority that it meets infinitely often is odd.
"""

import functools
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.errors import InputError
from verixrl.core.terms import FALSE, TEMPORAL, TRUE, Term, joined, predicate
from verixrl.logic import spot
from verixrl.logic.evaluation import Scope
from verixrl.logic.formulas import (
    always,
    invariant_of,
    keeping,
    meaning_of,
    patrol_of,
    patrolling,
    task_of,
)
from verixrl.logic.spot import Edge

if TYPE_CHECKING:
    from networkx import DiGraph

WON, LOST = -1, -2
MAX_CONDITIONS = 12
MAX_TEMPORAL_OPERATORS = 10


@dataclass(frozen=True, eq=False)
class Shape:
    edges: tuple[Edge, ...]
    table: Ints
    """The next state, by undecided state and by the conditions that hold, as binary digits."""
    priorities: Ints
    """By the automaton's `number`."""


@dataclass(frozen=True, eq=False)
class Automaton:
    """The undecided states are numbered from 0, which is the first."""

    formula: Term
    conditions: tuple[Term, ...]
    shape: Shape

    @classmethod
    def of(cls, formula: Term) -> "Automaton":
        """For a formula, whose invariants end when its task is complete."""
        conditions: dict[Term, int] = {}
        aim = _abstracted(task_of(formula) or patrolling(patrol_of(formula)), conditions)
        invariant = _abstracted(invariant_of(formula), conditions)
        shape = always(invariant) if aim == TRUE != task_of(formula) else keeping(aim, invariant)
        if sum(part.symbol in TEMPORAL for part in shape.walk()) > MAX_TEMPORAL_OPERATORS:
            raise InputError(
                f"the formula {str(formula)[:80]!r} has more than {MAX_TEMPORAL_OPERATORS} "
                "temporal operators. Simplify it."
            )
        return cls(formula, tuple(conditions), _translated(meaning_of(shape), len(conditions)))

    @classmethod
    def of_path(cls, path: Term) -> "Automaton":
        """For any LTL formula on infinite runs. Only U may have step bounds, which are numbers."""
        conditions: dict[Term, int] = {}
        shape = _abstracted(path, conditions)
        return cls(path, tuple(conditions), _translated(shape, len(conditions)))

    @property
    def undecided(self) -> int:
        return len(self.shape.table)

    @property
    def has_task(self) -> bool:
        return task_of(self.formula) is not None

    @property
    def state_names(self) -> tuple[str, ...]:
        """By `number`."""
        steps = (f"step {number}" for number in range(1, self.undecided))
        return ("start", *steps, "fulfilled", "violated")

    @property
    def accepting(self) -> list[int]:
        return [int(each) for each in np.flatnonzero(self.shape.priorities % 2)]

    def number(self, states: Ints) -> Ints:
        """State numbers from 0: WON and LOST follow the undecided states."""
        return np.where(states < 0, self.undecided - 1 - states, states)

    def steps(self, scope: Scope) -> Ints:
        """The next state, for each undecided state and each situation of the scope."""
        codes = np.zeros(scope.count, np.int64)
        for digit, condition in enumerate(self.conditions):
            codes += scope.where(condition) << digit
        return np.ascontiguousarray(self.shape.table[:, codes])

    def accepts(self, steps: Ints, run: Ints) -> bool:
        """Whether a finished episode fulfils the formula. Its last state repeats for ever."""
        memory, priorities = 0, []
        for state in (*run, *[run[-1]] * 2 * self.undecided):
            if (memory := int(steps[memory, state])) < 0:
                return memory == WON
            priorities.append(self.shape.priorities[memory])
        return bool(max(priorities[-self.undecided :]) % 2)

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
        return spot.hoa(str(meaning_of(self.formula)), self.state_names, self.accepting, edges)

    def to_networkx(self) -> "DiGraph[str]":
        """The states by name, each with `accepting`, and the edges, each with its `guard`."""
        import networkx

        names = self.state_names
        graph: DiGraph[str] = networkx.DiGraph()
        graph.add_node(names[0])
        for edge in self.edges():
            graph.add_edge(names[edge.source], names[edge.target], guard=str(edge.guard))
        for name in graph:
            graph.nodes[name]["accepting"] = names.index(name) in self.accepting
        return graph


def _abstracted(formula: Term, conditions: dict[Term, int]) -> Term:
    if formula in (TRUE, FALSE):
        return formula
    if not formula.is_temporal:
        return predicate(f"p{conditions.setdefault(formula, len(conditions))}")
    operands = formula.operands
    if formula.symbol in ("&", "|") and (plain := [x for x in operands if not x.is_temporal]):
        operands = (joined(formula.symbol, plain), *(x for x in operands if x.is_temporal))
    return replace(formula, operands=tuple(_abstracted(each, conditions) for each in operands))


@functools.lru_cache(maxsize=256)
def _translated(shape: Term, conditions: int) -> Shape:
    if conditions > MAX_CONDITIONS:
        raise InputError(
            f"a formula may have {MAX_CONDITIONS} conditions, not {conditions}. "
            "Join some with & or |."
        )
    first, priorities, edges = spot.translate(shape)
    sinks = {edge.source for edge in edges if edge.source == edge.target and edge.guard == TRUE}
    undecided = [first, *(x for x in range(len(priorities)) if x != first and x not in sinks)]
    sources = {state: number for number, state in enumerate(undecided)}
    targets = sources | {state: WON if priorities[state] % 2 else LOST for state in sinks}
    ours = [
        Edge(sources[edge.source], edge.guard, targets[edge.target])
        for edge in edges
        if edge.source in sources
    ]
    codes = np.arange(2**conditions)
    letters = Scope(len(codes), labels={f"p{x}": (codes >> x) % 2 == 1 for x in range(conditions)})
    table = np.empty((len(undecided), len(codes)), np.int32)
    for edge in ours:
        table[edge.source, letters.where(edge.guard)] = edge.target
    ours.sort(key=lambda edge: (edge.source, -edge.target))
    return Shape(tuple(ours), table, np.array([*(priorities[x] for x in undecided), 1, 0]))
