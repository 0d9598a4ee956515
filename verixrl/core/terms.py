"""The one syntax tree, for conditions, properties, formulas and the expressions of model files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

from verixrl.core.rationals import written

TEMPORAL = frozenset("XFGUWRM")
CONNECTIVES = frozenset(("!", "&", "|", "=>", "<=>"))
_BARE_PREDICATE = re.compile(r"(?!(true|false|xor|and|or|not)$)[a-z_][a-z0-9_]*")


@dataclass(frozen=True)
class Term:
    """`symbol` is an operator or a function, or it names a kind of leaf.

    The leaves are `true`, `false`, `number`, `name`, `label`, and a formula's `predicate`.
    `& | + *` take any number of operands, and a - b is a + (-b). `?` takes conditions, each
    followed by its value, and then the value otherwise.
    """

    symbol: str
    operands: tuple["Term", ...] = ()
    name: str = ""
    number: Fraction | int = 0
    steps: tuple["Term | None", "Term | None"] = (None, None)
    """The first and the last step that a temporal operator looks at."""
    place: tuple[int, int] | None = field(default=None, compare=False)
    """The line and column in the text."""
    grouped: bool = field(default=False, compare=False)
    """Whether the text has it in parentheses."""

    def walk(self) -> Iterator["Term"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @cached_property
    def depth(self) -> int:
        return 1 + max((operand.depth for operand in self.operands), default=0)

    @cached_property
    def is_temporal(self) -> bool:
        """Whether it speaks of a path, not of a state."""
        inherits = self.symbol in CONNECTIVES and any(each.is_temporal for each in self.operands)
        return self.symbol in TEMPORAL or inherits

    @property
    def names(self) -> tuple[str, ...]:
        """Those of its variables, constants and predicates, in order of appearance."""
        leaves = (part for part in self.walk() if part.symbol in ("name", "predicate"))
        return tuple(dict.fromkeys(leaf.name for leaf in leaves))

    @property
    def conjuncts(self) -> tuple["Term", ...]:
        return self.operands if self.symbol == "&" else (self,)

    def substituted(self, meanings: Mapping[str, "Term"]) -> "Term":
        if self.symbol in ("name", "predicate"):
            return meanings.get(self.name, self)
        return replace(self, operands=tuple(each.substituted(meanings) for each in self.operands))

    def __str__(self) -> str:
        """As a condition, or as a formula in Spot's syntax."""
        return self._text(None)

    def __repr__(self) -> str:
        return f"<Term {self}>"

    def prism(self, predicates: Mapping[str, str]) -> str:
        """With every operand in parentheses, since PRISM and Storm differ in precedence."""
        return self._text(predicates)

    def _text(self, predicates: Mapping[str, str] | None) -> str:
        def enclosed(part: Term) -> str:
            loose = len(part.operands) > (predicates is None) and not part._is_call
            return f"({part._text(predicates)})" if loose else part._text(predicates)

        symbol, operands = self.symbol, self.operands
        match symbol:
            case "number":
                text = written(Fraction(self.number))
                return f"({text})" if "/" in text else text
            case "predicate" if predicates is not None:
                return predicates[self.name]
            case "name" | "predicate" if symbol == "name" or _BARE_PREDICATE.fullmatch(self.name):
                return self.name
            case "label" | "predicate":
                return f'"{self.name}"'
            case "true" | "false":
                return symbol
            case "F" | "G" | "X" if predicates is not None:
                return f"{symbol} {enclosed(operands[0])}"
            case _ if self._is_call or symbol in "FGX":
                return f"{symbol}({', '.join(each._text(predicates) for each in operands)})"
            case "!" | "-":
                return symbol + enclosed(operands[0])
            case "?":
                *cases, otherwise = map(enclosed, operands)
                pairs = zip(cases[::2], cases[1::2], strict=True)
                return "".join(f"{when} ? {then} : " for when, then in pairs) + otherwise
        return f" {symbol} ".join(map(enclosed, operands)).replace(" + -", " - ")

    @property
    def _is_call(self) -> bool:
        return self.symbol.islower()


@dataclass(frozen=True, kw_only=True, repr=False)
class Measure(Term):
    """A `probability`, `reward`, `time` or `steady` operator. Its operand is its path."""

    maximize: bool | None = None
    comparison: str | None = None
    """None for `=?`."""
    threshold: Term | None = None
    reward: str | int | None = None
    of_mean: bool = False
    """Whether the bound is on the mean over the starts, not on each as in PRISM."""

    @property
    def path(self) -> Term:
        return self.operands[0]

    @property
    def direction(self) -> bool | None:
        """Whether to maximise: as stated, or else against the bound that all policies must meet."""
        if self.maximize is not None or self.comparison is None:
            return self.maximize
        return self.comparison.startswith("<")


TRUE, FALSE = Term("true"), Term("false")


def constant(value: Fraction | int | bool) -> Term:
    if isinstance(value, bool):
        return TRUE if value else FALSE
    return Term("number", number=value)


def predicate(name: str) -> Term:
    return Term("predicate", name=name)


def negated(term: Term) -> Term:
    """The opposite, with the negation moved inside `&` and `|`."""
    match term.symbol:
        case "!":
            return term.operands[0]
        case "true" | "false":
            return constant(term == FALSE)
        case "&" | "|":
            return joined("|" if term.symbol == "&" else "&", map(negated, term.operands))
    return Term("!", (term,))


def joined(symbol: str, operands: Iterable[Term]) -> Term:
    """A flat conjunction or disjunction, with no repeats."""
    neutral = constant(symbol == "&")
    parts = (each.operands if each.symbol == symbol else (each,) for each in operands)
    flat = tuple(dict.fromkeys(each for part in parts for each in part if each != neutral))
    return Term(symbol, flat) if len(flat) > 1 else flat[0] if flat else neutral


def as_until(path: Term) -> tuple[Term, bool]:
    """F, G, X, W and R by way of U, and whether the result is the path's negation."""
    steps = path.steps
    match path.symbol, path.operands:
        case "!", (operand,):
            until, negation = as_until(operand)
            return until, not negation
        case "X", (operand,):
            return Term("U", (TRUE, operand), steps=(constant(1), constant(1))), False
        case "F", (goal,):
            return Term("U", (TRUE, goal), steps=steps), False
        case "G", (hold,):
            return Term("U", (TRUE, negated(hold)), steps=steps), True
        case "R", (release, hold):
            return Term("U", (negated(release), negated(hold)), steps=steps), True
        case "W", (hold, goal):
            broken = Term("&", (negated(hold), negated(goal)))
            return Term("U", (negated(goal), broken), steps=steps), True
    return path, False
