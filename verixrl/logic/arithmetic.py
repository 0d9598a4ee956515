"""Exact arithmetic on single numbers. What has no rational value is enclosed, never rounded."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import flint

from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import UndecidedError

Scalar = int | Fraction | Enclosure | float
"""A float is always infinite."""

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "*": operator.mul,
    "/": operator.truediv,
}
_ROUNDINGS: dict[str, Callable[[Fraction], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round": lambda value: math.floor(value + Fraction(1, 2)),  # Ties go up, as in PRISM.
}
_PRECISION = 256
"""The bits to which a root or a logarithm is enclosed."""


def compare(symbol: str, left: Scalar, right: Scalar) -> bool:
    """Raises UndecidedError where enclosures leave the answer open."""
    test = COMPARISONS[symbol]
    if isinstance(left, float) or isinstance(right, float):
        return bool(test(*(each if isinstance(each, float) else 0 for each in (left, right))))
    if not isinstance(left, Enclosure) and not isinstance(right, Enclosure):
        return bool(test(left, right))
    gap = Enclosure.of(left) - right
    straddles = symbol in ("=", "!=") and not gap.is_exact and 0 in gap
    if straddles or test(gap.lower, 0) != test(gap.upper, 0):
        raise UndecidedError
    return bool(test(gap.lower, 0))


def unary(symbol: str, value: Scalar) -> Scalar:
    if symbol == "-":
        return -value
    if symbol == "abs":
        if isinstance(value, Enclosure):
            return Enclosure(
                max(value.lower, -value.upper, Fraction(0)), max(value.upper, -value.lower)
            )
        return -value if value < 0 else value
    if isinstance(value, float):
        raise ArithmeticError(f"it takes {symbol} of infinity")
    ends = Enclosure.of(value)
    if (whole := _ROUNDINGS[symbol](ends.lower)) != _ROUNDINGS[symbol](ends.upper):
        raise UndecidedError
    return whole


def binary(symbol: str, most_bits: int, left: Scalar, right: Scalar) -> Scalar:
    """Raises an ArithmeticError that says why there is no value."""
    if isinstance(left, float) or isinstance(right, float):
        return _with_infinity(symbol, left, right)
    if symbol in ("min", "max"):
        pick, one, other = min if symbol == "min" else max, Enclosure.of(left), Enclosure.of(right)
        return plain(Enclosure(pick(one.lower, other.lower), pick(one.upper, other.upper)))
    if symbol in ("pow", "log"):
        return plain(_power(left, right, most_bits) if symbol == "pow" else _log(left, right))
    if symbol in ("/", "mod") and compare("=", right, 0):
        raise ZeroDivisionError
    if isinstance(left, Enclosure) or isinstance(right, Enclosure):
        if symbol == "mod":
            raise UndecidedError
        return plain(_OPERATIONS[symbol](Enclosure.of(left), right))
    if _bits(left) + _bits(right) > most_bits:
        raise ArithmeticError(f"it makes a number of more than {most_bits:,} bits")
    return plain(left % right if symbol == "mod" else _OPERATIONS[symbol](Fraction(left), right))


def plain(value: Scalar) -> Scalar:
    """In the simplest type that holds it."""
    if isinstance(value, Enclosure) and value.is_exact:
        value = value.lower
    return value.numerator if isinstance(value, Fraction) and value.denominator == 1 else value


def _bits(value: int | Fraction) -> int:
    return (max(abs(value.numerator), value.denominator) - 1).bit_length()


def _with_infinity(symbol: str, left: Scalar, right: Scalar) -> Scalar:
    if symbol in ("min", "max"):
        return left if compare("<=" if symbol == "min" else ">=", left, right) else right
    if symbol not in _OPERATIONS:
        raise ArithmeticError(f"it takes {symbol} of infinity")
    signs = (
        each if isinstance(each, float) else symbol != "+" and sign(each) for each in (left, right)
    )
    if math.isnan(result := _OPERATIONS[symbol](*signs)):
        raise ArithmeticError("it calculates with infinity in a way that has no value")
    return result if math.isinf(result) else 0


def sign(value: Scalar) -> int:
    return compare(">", value, 0) - compare("<", value, 0)


def _power(base: Scalar, exponent: Scalar, most_bits: int) -> Scalar:
    assert not isinstance(base, float) and not isinstance(exponent, float)
    ends, powers = Enclosure.of(base), Enclosure.of(exponent)
    size = max(_bits(ends.lower), _bits(ends.upper))
    if size * max(-powers.lower, powers.upper) > most_bits:
        raise ArithmeticError(f"it makes a number of more than {most_bits:,} bits")
    if ends.is_exact and powers.is_exact:
        value, degree = ends.lower, powers.lower.denominator
        if degree == 1 or value in (0, 1):
            return value**powers.lower.numerator
        if value > 0 and degree <= size:
            parts = (int(flint.fmpz(each).root(degree)) for each in value.as_integer_ratio())
            if (root := Fraction(*parts)) ** degree == value:
                return root**powers.lower.numerator
    if not isinstance(exponent, int) and compare("<=", base, 0):
        raise ArithmeticError("it takes a root of a negative number")
    return _enclosed(operator.pow, ends, powers)


def _log(value: Scalar, base: Scalar) -> Scalar:
    assert not isinstance(value, float) and not isinstance(base, float)
    if compare("<=", value, 0) or compare("<=", base, 0) or compare("=", base, 1):
        raise ArithmeticError("it takes a logarithm that does not exist")
    found = _enclosed(lambda x, b: x.log() / b.log(), Enclosure.of(value), Enclosure.of(base))
    if not isinstance(value, Enclosure) and not isinstance(base, Enclosure):
        # If it is p/q, the base is a q-th power, and so has at least q bits.
        guess = found.midpoint.limit_denominator(_bits(base) + 1)
        if guess in found and value**guess.denominator == Fraction(base) ** guess.numerator:
            return guess
    return found


def _enclosed(function: Callable[..., Any], *arguments: Enclosure) -> Enclosure:
    """By FLINT's ball arithmetic."""

    def ball(value: Enclosure) -> Any:
        lower, upper = (flint.fmpq(*end.as_integer_ratio()) for end in (value.lower, value.upper))
        return flint.arb(lower).union(flint.arb(upper))

    def fraction(point: Any) -> Fraction:
        mantissa, exponent = point.man_exp()
        return int(mantissa) * Fraction(2) ** int(exponent)

    with flint.ctx.workprec(_PRECISION):
        result = function(*map(ball, arguments))
    if not result.is_finite():
        raise UndecidedError
    middle, radius = fraction(result.mid()), fraction(result.rad())
    return Enclosure(middle - radius, middle + radius)
