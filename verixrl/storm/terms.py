"""PRISM expressions and properties as trees, and the exact value of an expression."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from verixrl.prism.writing.syntax import number

Constant = Fraction | int | bool

MAX_NUMBER_BITS = 1_000_000
MAX_STEPS = 10_000_000
TEMPORAL = frozenset("XFGUWR")
CONNECTIVES = frozenset(("!", "&", "|", "=>", "<=>"))


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(base, float) or isinstance(exponent, float):
        return math.pow(base, exponent)
    if exponent.denominator != 1:
        raise ValueError("a root has no exact value")
    size = max(abs(base.numerator), base.denominator).bit_length() - 1
    if size * abs(exponent) > MAX_NUMBER_BITS:
        raise OverflowError(f"a power has more than {MAX_NUMBER_BITS:,} bits")
    return Fraction(base) ** exponent


OPERATIONS: dict[str, Callable[..., Any]] = {
    "!": operator.not_,
    "<=>": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "+": operator.add,
    "-": lambda left, right=None: -left if right is None else left - right,
    "*": operator.mul,
    "/": lambda left, right: left / (Fraction(right) if isinstance(right, int) else right),
    "pow": _power,
    "mod": operator.mod,
    "sum": lambda *terms: sum(terms),
    "min": min,
    "max": max,
    "floor": math.floor,
    "ceil": math.ceil,
    "abs": abs,
}


@dataclass(frozen=True)
class Term:
    """`symbol` is an operator, or one of `constant`, `name` and `label` for a leaf."""

    symbol: str
    operands: tuple["Term", ...] = ()
    value: Any = None
    steps: tuple["Term | None", "Term | None"] = (None, None)
    """The first and the last step that a temporal operator looks at."""

    def walk(self) -> Iterator["Term"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @property
    def is_expression(self) -> bool:
        """Whether it speaks of variables and constants alone."""
        plain = self.symbol in OPERATIONS or self.symbol in ("constant", "name", "?", *CONNECTIVES)
        return plain and all(operand.is_expression for operand in self.operands)

    @property
    def is_temporal(self) -> bool:
        """Whether it speaks of a path, not of a state."""
        inherits = self.symbol in CONNECTIVES and any(each.is_temporal for each in self.operands)
        return self.symbol in TEMPORAL or inherits

    def __str__(self) -> str:
        """An expression as PRISM, with every parenthesis."""
        parts = list(map(str, self.operands))
        if self.symbol == "constant":
            value = self.value
            return str(value).lower() if isinstance(value, int) else number(value)
        if self.symbol in ("name", "label"):
            return self.value if self.symbol == "name" else f'"{self.value}"'
        if self.symbol == "?":
            return "({} ? {} : {})".format(*parts)
        if self.symbol.isalpha():
            return f"{self.symbol}({', '.join(parts)})"
        symbol = "=" if self.symbol == "<=>" else self.symbol
        return f"({symbol}{parts[0]})" if len(parts) == 1 else f"({f' {symbol} '.join(parts)})"


def constant(value: Constant) -> Term:
    return Term("constant", value=value)


def value_of(term: Term, names: Mapping[str, Any]) -> Any:
    """The exact value. Like PRISM, it leaves out an operand that cannot matter."""
    symbol, operands = term.symbol, term.operands
    if symbol in ("constant", "name"):
        return term.value if symbol == "constant" else names[term.value]
    if symbol in ("&", "|"):
        return (all if symbol == "&" else any)(value_of(each, names) for each in operands)
    if symbol == "=>":
        return not value_of(operands[0], names) or value_of(operands[1], names)
    if symbol == "?":
        return value_of(operands[1 if value_of(operands[0], names) else 2], names)
    return OPERATIONS[symbol](*(value_of(each, names) for each in operands))
