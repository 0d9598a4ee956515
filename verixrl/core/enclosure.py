"""A real number known exactly, or known to lie between two rationals."""

import decimal
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from fractions import Fraction


class Verdict(Enum):
    """Whether an inequality is true. Overlapping enclosures prove neither side larger."""

    HOLDS = "holds"
    WITHIN_ENCLOSURE = "equal within the enclosure"
    FAILS = "fails"


def rounded(value: Fraction, digits: int, rounding: str = decimal.ROUND_HALF_EVEN) -> Decimal:
    """Round to significant digits, with no limit on the exponent."""
    context = decimal.Context(digits, rounding, decimal.MIN_EMIN, decimal.MAX_EMAX)
    return context.divide(Decimal(value.numerator), Decimal(value.denominator))


@dataclass(frozen=True)
class Enclosure:
    """The true value lies between `lower` and `upper`, which are equal when it is exact."""

    lower: Fraction
    upper: Fraction

    def __post_init__(self) -> None:
        if self.lower is not self.upper and self.lower > self.upper:
            raise ValueError("an enclosure's lower end must not exceed its upper end")

    @classmethod
    def of(cls, value: "Enclosure | Fraction | int") -> "Enclosure":
        if isinstance(value, Enclosure):
            return value
        return cls(point := Fraction(value), point)

    @property
    def is_exact(self) -> bool:
        return self.lower == self.upper

    @property
    def status(self) -> str:
        """What kind of figure it is."""
        return "exact" if self.is_exact else "proven enclosure"

    @property
    def midpoint(self) -> Fraction:
        return self.lower if self.is_exact else (self.lower + self.upper) / 2

    def __float__(self) -> float:
        return float(rounded(self.midpoint, 25))

    def __contains__(self, value: Fraction | int) -> bool:
        return self.lower <= value <= self.upper

    def __neg__(self) -> "Enclosure":
        negated = [-end for end in self._ends()]
        return Enclosure(negated[-1], negated[0])

    def __add__(self, other: "Enclosure | Fraction | int") -> "Enclosure":
        other = Enclosure.of(other)
        if self.is_exact and other.is_exact:
            return Enclosure.of(self.lower + other.lower)
        return Enclosure(self.lower + other.lower, self.upper + other.upper)

    def __sub__(self, other: "Enclosure | Fraction | int") -> "Enclosure":
        return self + -other

    def __mul__(self, other: "Enclosure | Fraction | int") -> "Enclosure":
        corners = [a * b for a in self._ends() for b in Enclosure.of(other)._ends()]
        return Enclosure(min(corners), max(corners))

    def __truediv__(self, other: "Enclosure | Fraction | int") -> "Enclosure":
        other = Enclosure.of(other)
        if 0 in other:
            raise ZeroDivisionError("the divisor's enclosure contains 0")
        inverses = [1 / end for end in other._ends()]
        return self * Enclosure(inverses[-1], inverses[0])

    def coarsened(self, bits: int = 100) -> "Enclosure":
        """With short ends, for arithmetic beside numbers that are only enclosed anyway."""
        ends = []
        for end, outwards in ((self.lower, 0), (self.upper, 1)):
            shift = max(end.denominator.bit_length() - end.numerator.bit_length() + bits, 0)
            below, remainder = divmod(end.numerator << shift, end.denominator)
            ends.append(Fraction(below + outwards * bool(remainder), 1 << shift))
        return Enclosure(*ends)

    def clamped(self, low: Fraction | int, high: Fraction | int) -> "Enclosure":
        lower, upper = (Fraction(min(max(end, low), high)) for end in (self.lower, self.upper))
        return Enclosure(lower, upper)

    def at_most(self, other: "Enclosure | Fraction | int") -> Verdict:
        other = Enclosure.of(other)
        if self.upper <= other.lower:
            return Verdict.HOLDS
        return Verdict.FAILS if self.lower > other.upper else Verdict.WITHIN_ENCLOSURE

    def text(self, digits: int = 6) -> str:
        """Only digits that are proven: one rounded number, or both ends rounded outwards."""
        for shown in range(digits, min(digits, 3) - 1, -1):
            if rounded(self.lower, shown) == rounded(self.upper, shown):
                return f"{rounded(self.lower, shown):g}"
        if self.lower < 0 < self.upper:
            return f"0 ± {rounded(max(-self.lower, self.upper), 1, decimal.ROUND_CEILING):g}"
        lower = rounded(self.lower, digits, decimal.ROUND_FLOOR)
        upper = rounded(self.upper, digits, decimal.ROUND_CEILING)
        return f"[{lower:g}, {upper:g}]"

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<{self.text(10)}, {'exact' if self.is_exact else 'enclosed'}>"

    def _ends(self) -> tuple[Fraction, ...]:
        return (self.lower,) if self.is_exact else (self.lower, self.upper)
