"""PRISM expressions and properties as trees, and the exact value of an expression."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from verixrl.core.errors import InputError
from verixrl.formats.prism.syntax import number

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


@dataclass(frozen=True, kw_only=True)
class Measure(Term):
    """A `probability`, `reward`, `time` or `steady` operator. Its operand is its path."""

    maximize: bool | None = None
    comparison: str | None = None
    """None for `=?`."""
    threshold: Term | None = None
    reward: str | int | None = None

    @property
    def path(self) -> Term:
        return self.operands[0]

    @property
    def direction(self) -> bool | None:
        """Whether to maximise: as stated, or else against the bound that all policies must meet."""
        if self.maximize is not None or self.comparison is None:
            return self.maximize
        return self.comparison.startswith("<")


def constant(value: Constant) -> Term:
    return Term("constant", value=value)


def negated(term: Term) -> Term:
    return term.operands[0] if term.symbol == "!" else Term("!", (term,))


def as_until(path: Term) -> tuple[Term, bool]:
    """F, G, X, W and R by way of U, and whether the result is the path's negation."""
    true, steps = constant(True), path.steps
    match path.symbol, path.operands:
        case "!", (operand,):
            until, negation = as_until(operand)
            return until, not negation
        case "X", (operand,):
            return Term("U", (true, operand), steps=(constant(1), constant(1))), False
        case "F", (goal,):
            return Term("U", (true, goal), steps=steps), False
        case "G", (hold,):
            return Term("U", (true, negated(hold)), steps=steps), True
        case "R", (release, hold):
            return Term("U", (negated(release), negated(hold)), steps=steps), True
        case "W", (hold, goal):
            broken = Term("&", (negated(hold), negated(goal)))
            return Term("U", (negated(goal), broken), steps=steps), True
    return path, False


def is_plain_until(path: Term) -> bool:
    return path.symbol == "U" and not any(each.is_temporal for each in path.operands)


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


def number_of(term: Term, constants: Mapping[str, Constant]) -> Fraction:
    """A number that a property states, such as a bound."""
    if not term.is_expression:
        raise InputError("a bound in a property must be a number, or an expression of constants.")
    try:
        value = value_of(term, constants)
    except KeyError as error:
        raise InputError(
            f"{error.args[0]} is not a constant with a value. Write a number, or pass --const."
        ) from None
    except (ArithmeticError, ValueError) as error:
        cause = "it divides by zero" if isinstance(error, ZeroDivisionError) else error
        raise InputError(f"{term} has no value: {cause}.") from None
    if isinstance(value, bool):
        raise InputError(f"expected a number in the property, not {term}.")
    return Fraction(value)


def steps_of(term: Term, constants: Mapping[str, Constant]) -> tuple[int, int | None]:
    """A temporal operator's first step and its last, or None if it has no last."""
    first, last = (None if end is None else number_of(end, constants) for end in term.steps)
    for end in (first, last):
        if end is not None and (end.denominator != 1 or not 0 <= end <= MAX_STEPS):
            raise InputError(f"a step bound must be a whole number from 0 to {MAX_STEPS:,}.")
    if first and last is not None and last < first:
        raise InputError(f"the steps [{first},{last}] are in the wrong order. Swap them.")
    return int(first or 0), None if last is None else int(last)


def threshold_of(measure: Measure, constants: Mapping[str, Constant]) -> Fraction:
    assert measure.threshold is not None
    threshold = number_of(measure.threshold, constants)
    if measure.symbol in ("probability", "steady") and not 0 <= threshold <= 1:
        raise InputError(f"a probability bound lies between 0 and 1, unlike {measure.threshold}.")
    return threshold


def undirected(measure: Measure, where: object) -> InputError:
    letter = {"probability": "P", "reward": "R", "time": "T", "steady": "S"}[measure.symbol]
    return InputError(
        f"{where} has choices, so {letter}=? has no one value. Ask for {letter}max=? or "
        f"{letter}min=?, or give an agent with --policy."
    )


def unknown_label(label: str, labels: Iterable[str], where: object) -> InputError:
    known = ", ".join(f'"{each}"' for each in labels)
    remedy = f"Choose from {known}." if known else "Write a condition on its variables."
    return InputError(f'{where} has no label "{label}". {remedy}')
