"""Formulas as plain data, and what they mean for episodes that end.

A formula is a co-safe task together with invariants G(g). It succeeds at the first step that
completes the task, if the invariants have held up to and including that step: F(f) & G(g) means
g U (f & g). With no task, the invariants must hold for ever.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from verixrl.core.arrays import Mask

_TEMPORAL = ("F", "G", "X", "U")
_BARE_NAME = re.compile(r"(?!(true|false|xor)$)[a-z_][a-z0-9_]*")


@dataclass(frozen=True)
class Formula:
    """`operator` is one of ! & | F G X U, or empty for the predicate `name`.

    The empty conjunction is true, and the empty disjunction false.
    """

    operator: str
    operands: tuple["Formula", ...] = ()
    name: str = ""

    def __str__(self) -> str:
        """In Spot's syntax."""
        return self._text(lambda name: name if _BARE_NAME.fullmatch(name) else f'"{name}"')

    def __repr__(self) -> str:
        return f"<Formula {self}>"

    def parts(self) -> Iterator["Formula"]:
        yield self
        for operand in self.operands:
            yield from operand.parts()

    @property
    def names(self) -> tuple[str, ...]:
        """The predicates, in order of appearance."""
        return tuple(dict.fromkeys(part.name for part in self.parts() if not part.operator))

    @property
    def temporal_operators(self) -> int:
        return sum(part.operator in _TEMPORAL for part in self.parts())

    @property
    def is_condition(self) -> bool:
        """Whether one state decides it."""
        return not self.temporal_operators

    @property
    def conjuncts(self) -> tuple["Formula", ...]:
        return self.operands if self.operator == "&" else (self,)

    @property
    def task(self) -> "Formula | None":
        steps = [part for part in self.conjuncts if part.operator != "G"]
        return joined("&", steps) if steps else None

    @property
    def invariant(self) -> "Formula":
        return joined("&", (part.operands[0] for part in self.conjuncts if part.operator == "G"))

    def holds(self, truth: Mapping[str, Mask], count: int) -> Mask:
        """Where a condition is true, given where each predicate is."""
        if not self.operator:
            return truth[self.name]
        if self.operator == "!":
            return ~self.operands[0].holds(truth, count)
        result = np.full(count, self.operator == "&")
        combine = np.logical_and if self.operator == "&" else np.logical_or
        for operand in self.operands:
            combine(result, operand.holds(truth, count), out=result)
        return result

    def substituted(self, meanings: Mapping[str, "Formula"]) -> "Formula":
        if not self.operator:
            return meanings[self.name]
        return Formula(self.operator, tuple(each.substituted(meanings) for each in self.operands))

    def meaning(self) -> "Formula":
        """The ordinary LTL formula that holds on exactly the runs that fulfil this one."""
        task = self.task
        return always(self.invariant) if task is None else _guarded(task, self.invariant)

    def prism(self, atoms: Mapping[str, str]) -> str:
        """In PRISM's syntax, with every operand in parentheses: the tools differ in precedence."""
        if not self.operator:
            return atoms[self.name]
        parts = [
            each.prism(atoms) if not each.operator else f"({each.prism(atoms)})"
            for each in self.operands
        ]
        if self.operator in ("&", "|", "U"):
            return f" {self.operator} ".join(parts) or str(self)
        return f"{self.operator}{'' if self.operator == '!' else ' '}{parts[0]}"

    def _text(self, spell: Callable[[str], str]) -> str:
        if not self.operator:
            return spell(self.name)
        if not self.operands:
            return "true" if self.operator == "&" else "false"
        if self.operator in ("F", "G", "X"):
            return f"{self.operator}({self.operands[0]._text(spell)})"
        parts = [
            f"({each._text(spell)})" if len(each.operands) > 1 else each._text(spell)
            for each in self.operands
        ]
        return f"!{parts[0]}" if self.operator == "!" else f" {self.operator} ".join(parts)


TRUE = Formula("&")
FALSE = Formula("|")


def atom(name: str) -> Formula:
    return Formula("", name=name)


def negated(condition: Formula) -> Formula:
    """The opposite condition, with negation only on predicates."""
    if not condition.operator:
        return Formula("!", (condition,))
    if condition.operator == "!":
        return condition.operands[0]
    return joined("|" if condition.operator == "&" else "&", map(negated, condition.operands))


def joined(operator: str, operands: Iterable[Formula]) -> Formula:
    """A flat conjunction or disjunction."""
    flat = dict.fromkeys(
        part
        for operand in operands
        for part in (operand.operands if operand.operator == operator else (operand,))
    )
    return next(iter(flat)) if len(flat) == 1 else Formula(operator, tuple(flat))


def eventually(formula: Formula) -> Formula:
    return Formula("F", (formula,))


def always(condition: Formula) -> Formula:
    return Formula("G", (condition,))


def until(meanwhile: Formula, goal: Formula) -> Formula:
    return Formula("U", (meanwhile, goal))


def keeping(task: Formula, invariant: Formula) -> Formula:
    return task if invariant == TRUE else joined("&", (task, always(invariant)))


def _guarded(task: Formula, invariant: Formula) -> Formula:
    """The task, with the invariant required at every step that it looks at."""
    if invariant == TRUE:
        return task
    if task.is_condition:
        return joined("&", (task, invariant))
    operands = tuple(_guarded(operand, invariant) for operand in task.operands)
    match task.operator:
        case "F":
            return until(invariant, operands[0])
        case "X":
            return joined("&", (invariant, Formula("X", operands)))
        case "U":
            return until(*operands)
    return joined(task.operator, operands)
