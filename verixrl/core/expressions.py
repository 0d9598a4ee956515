"""EXPR: a Boolean expression over a model's labels and variables, such as `goal | row >= 3`.

From loosest to tightest: `c ? a : b`, `=>`, `|`, `&`, `!`, comparisons, `+ -`, `* /`. The functions
are `abs`, `min`, `max`, `floor`, `ceil`, `mod` and `pow`. A name in double quotes is a label.
Arithmetic is exact.
"""

import functools
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp, Variable
from verixrl.core.rationals import rational

MAX_NESTING = 100
MAX_LENGTH = 100_000
MAX_NUMBER_BITS = 4096

_TOKEN = re.compile(r'\d+\.?\d*|\.\d+|[^\W\d]\w*|"[^"]*"|[<>=!]=|=>|&&|\|\||\S')
_SPELLINGS = {"&&": "&", "and": "&", "||": "|", "or": "|", "not": "!", "~": "!", "==": "="}


@dataclass(frozen=True)
class _Operator:
    strength: int
    apply: Callable[[Any, Any], Any]
    on_booleans: bool | None = False
    """What the operands must be; None if they only have to be alike."""


_BINARY = {
    "=>": _Operator(1, lambda left, right: ~left | right, True),
    "|": _Operator(2, operator.or_, True),
    "&": _Operator(3, operator.and_, True),
    "=": _Operator(5, operator.eq, None),
    "!=": _Operator(5, operator.ne, None),
    "<": _Operator(5, operator.lt),
    "<=": _Operator(5, operator.le),
    ">": _Operator(5, operator.gt),
    ">=": _Operator(5, operator.ge),
    "+": _Operator(6, operator.add),
    "-": _Operator(6, operator.sub),
    "*": _Operator(7, operator.mul),
    "/": _Operator(7, np.frompyfunc(Fraction, 2, 1)),
}
_NOT_STRENGTH, _MINUS_STRENGTH = 4, 8


def _power(base: Fraction | int, exponent: Fraction | int) -> Fraction:
    bits = (max(abs(base.numerator), base.denominator) - 1).bit_length()
    if exponent.denominator != 1 or max(bits, 1) * abs(int(exponent)) > MAX_NUMBER_BITS:
        raise OverflowError
    return Fraction(base) ** int(exponent)


# Each with its number of arguments; None for any.
_FUNCTIONS: dict[str, tuple[int | None, Callable[..., Any]]] = {
    "abs": (1, np.abs),
    "min": (None, np.minimum),
    "max": (None, np.maximum),
    "floor": (1, np.floor),
    "ceil": (1, np.ceil),
    "mod": (2, np.mod),
    "pow": (2, np.frompyfunc(_power, 2, 1)),
}


def states_where(mdp: Mdp, expression: str) -> Mask:
    """The states of a model in which an expression is true."""
    return evaluate(expression, mdp.variables, mdp.valuations, mdp.labels)


def evaluate(
    expression: str, variables: tuple[Variable, ...], valuations: Ints, labels: Mapping[str, Mask]
) -> Mask:
    """`states_where`, for states that are not yet part of a model."""
    reader = _Reader(expression, variables, valuations, labels)
    value = reader.expression(0, 0)
    if reader.tokens:
        reader.fail(f"unexpected {reader.tokens[-1]!r}; join conditions with & or |")
    if value.dtype != bool:
        reader.fail("this is a number; compare it with something, as in row = 3")
    return np.broadcast_to(value, len(valuations)).copy()


def top_level_parts(text: str, separators: str = ",") -> list[str]:
    """Split at the separators that are outside brackets and quotes. Blank parts are dropped."""
    parts, depth, quote, begin = [], 0, "", 0
    for place, character in enumerate(text):
        if quote or character in "\"'":
            quote = "" if character == quote else quote or character
        elif character in separators and not depth:
            parts.append(text[begin:place])
            begin = place + 1
        else:
            depth += (character in "([{") - (character in ")]}")
    return [part.strip() for part in (*parts, text[begin:]) if part.strip()]


class _Reader:
    """Evaluates while it parses. Numbers are arrays of Python integers and fractions."""

    def __init__(
        self, text: str, variables: tuple[Variable, ...], values: Ints, labels: Mapping[str, Mask]
    ) -> None:
        self.text = text
        self.labels = labels
        self.columns = {
            variable.name: (column, bool if variable.boolean else object)
            for variable, column in zip(variables, values.T, strict=True)
        }
        if len(text) > MAX_LENGTH:
            self.fail(f"it is longer than {MAX_LENGTH:,} characters; define labels for its parts")
        self.tokens: list[str] = _TOKEN.findall(text)[::-1]

    def fail(self, cause: str) -> NoReturn:
        raise InputError.within("expression", self.text, cause)

    def peek(self) -> str:
        token = self.tokens[-1] if self.tokens else ""
        return token if self.is_name(token) else _SPELLINGS.get(token.lower(), token)

    def is_name(self, token: str) -> bool:
        return token in self.columns or token in self.labels

    def skip(self, token: str) -> bool:
        return self.peek() == token and bool(self.tokens.pop())

    def expect(self, token: str) -> None:
        if not self.skip(token):
            self.fail(
                f"expected {token!r}, found {repr(self.peek()) if self.tokens else 'the end'}"
            )

    def typed(self, value: Any, boolean: bool, user: str) -> Any:
        if (value.dtype == bool) != boolean:
            self.fail(f"{user!r} needs {'a condition' if boolean else 'a number'}")
        return value

    def expression(self, weakest: int, depth: int) -> Any:
        if depth > MAX_NESTING:
            self.fail(f"it nests more than {MAX_NESTING} levels deep; flatten it")
        left = self.operand(depth + 1)
        while (symbol := self.peek()) in _BINARY and _BINARY[symbol].strength >= weakest:
            self.tokens.pop()
            binary = _BINARY[symbol]
            right = self.expression(binary.strength + (symbol != "=>"), depth + 1)
            boolean = left.dtype == bool if binary.on_booleans is None else binary.on_booleans
            left, right = self.typed(left, boolean, symbol), self.typed(right, boolean, symbol)
            if symbol == "/" and np.any(right == 0):
                self.fail("it divides by zero")
            left = binary.apply(left, right)
            if symbol in "*/" and abs(left).max() >= 2**MAX_NUMBER_BITS:
                self.fail(f"it makes a number of more than {MAX_NUMBER_BITS} bits")
        return self.choice(left, depth) if not weakest and self.skip("?") else left

    def operand(self, depth: int) -> Any:
        if self.skip("!"):
            return ~self.typed(self.expression(_NOT_STRENGTH, depth), True, "!")
        if self.skip("-"):
            return -self.typed(self.expression(_MINUS_STRENGTH, depth), False, "-")
        if self.skip("("):
            value = self.expression(0, depth)
            self.expect(")")
            return value
        if not self.tokens:
            self.fail("it ends too early")
        token = self.tokens.pop()
        if token in _FUNCTIONS and self.skip("("):
            return self.call(token, depth)
        return self.atom(token)

    def call(self, name: str, depth: int) -> Any:
        count, function = _FUNCTIONS[name]
        arguments = [self.typed(self.expression(0, depth), False, name)]
        while self.skip(","):
            arguments.append(self.typed(self.expression(0, depth), False, name))
        self.expect(")")
        if count not in (None, len(arguments)):
            self.fail(f"{name} takes {count} argument{'s' * (count != 1)}, not {len(arguments)}")
        try:
            return function(*arguments) if count else functools.reduce(function, arguments)
        except ZeroDivisionError:
            self.fail("it divides by zero")
        except OverflowError:
            self.fail(f"pow needs a whole exponent and a result within {MAX_NUMBER_BITS} bits")

    def choice(self, condition: Any, depth: int) -> Any:
        """What follows the ? of `condition ? a : b`."""
        then = self.expression(0, depth + 1)
        self.expect(":")
        otherwise = self.typed(self.expression(0, depth + 1), then.dtype == bool, ":")
        return np.where(self.typed(condition, True, "?"), then, otherwise)

    def atom(self, token: str) -> Any:
        if token in self.columns:
            column, kind = self.columns[token]
            return column.astype(kind)
        if token.strip('"') in self.labels:
            return self.labels[token.strip('"')]
        if token.lower() in ("true", "false"):
            return np.array([token.lower() == "true"])
        if token.lstrip(".")[:1].isdecimal():
            number = rational(token, "a number in an expression")
            return np.array([number.numerator if number.denominator == 1 else number], object)
        if token[0] != '"' and not token.isidentifier():
            self.fail(f"unexpected {token!r}")
        return self.fail(
            f"{token} is not a variable ({', '.join(self.columns)}) "
            f"or a label ({', '.join(self.labels) or 'there are none'})"
        )
