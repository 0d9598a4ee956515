"""A vector of values: always enclosed in scaled floats, and exact too where that is known."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import BigInts, Floats, Ints, Mask
from verixrl.core.enclosure import Enclosure
from verixrl.core.rationals import Rationals, split


@dataclass(frozen=True, eq=False)
class Values:
    """Entry i lies between lower[i] and upper[i], times 2 ** exponents[i].

    The separate exponent keeps a value such as 1e-2000 from turning into 0. If `numerators` is
    given, entry i is exactly numerators[i] / denominator.
    """

    lower: Floats
    upper: Floats
    exponents: Ints
    numerators: BigInts | None = None
    denominator: int = 1

    @classmethod
    def exact(cls, numerators: BigInts, denominator: int) -> "Values":
        parts = np.array([split(numerator, denominator) for numerator in numerators]).reshape(-1, 2)
        nearest = parts[:, 0]
        margin = np.abs(nearest) * 2.0**-51
        exponents = parts[:, 1].astype(np.int64)
        return cls(nearest - margin, nearest + margin, exponents, numerators, denominator)

    @classmethod
    def of(cls, values: Rationals) -> "Values":
        table = Rationals(values.table, np.arange(len(values.table)))
        return cls.exact(table.numerators(), table.denominator).take(values.index)

    @classmethod
    def constant(cls, value: Fraction | int, count: int) -> "Values":
        return cls.of(Rationals.constant(value, count))

    @classmethod
    def indicator(cls, ones: Mask) -> "Values":
        return cls.of(Rationals.where(ones, 1))

    @classmethod
    def zeros_for(cls, states: Ints) -> "Values":
        """The payoffs of a problem whose exits pay nothing."""
        return cls.constant(0, len(states))

    def __len__(self) -> int:
        return len(self.lower)

    def __getitem__(self, position: int) -> Enclosure:
        if self.numerators is not None:
            return Enclosure.of(Fraction(self.numerators[position], self.denominator))
        scale = Fraction(2) ** int(self.exponents[position])
        return Enclosure(
            Fraction(self.lower[position]) * scale, Fraction(self.upper[position]) * scale
        )

    @property
    def is_exact(self) -> bool:
        return self.numerators is not None

    def take(self, positions: Ints | Mask) -> "Values":
        return Values(
            self.lower[positions],
            self.upper[positions],
            self.exponents[positions],
            None if self.numerators is None else self.numerators[positions],
            self.denominator,
        )

    def then(self, other: "Values") -> "Values":
        """These entries, followed by the other's."""
        numerators, denominator = None, 1
        if self.numerators is not None and other.numerators is not None:
            denominator = math.lcm(self.denominator, other.denominator)
            numerators = np.concatenate(
                [
                    self.numerators * (denominator // self.denominator),
                    other.numerators * (denominator // other.denominator),
                ]
            )
        return Values(
            np.concatenate([self.lower, other.lower]),
            np.concatenate([self.upper, other.upper]),
            np.concatenate([self.exponents, other.exponents]),
            numerators,
            denominator,
        )

    def where(self, keep: Mask, otherwise: Fraction | int) -> "Values":
        """These entries where `keep` is set, and a constant elsewhere."""
        positions = np.where(keep, np.arange(len(self)), len(self))
        return self.then(Values.constant(otherwise, 1)).take(positions)

    def maximum(self) -> Enclosure:
        if self.numerators is not None:
            return self[int(np.argmax(self.numerators))]
        lower, upper = (self[self._largest(ends)] for ends in (self.lower, self.upper))
        return Enclosure(lower.lower, upper.upper)

    def mean(self, distribution: Mapping[int, Fraction]) -> Enclosure:
        terms = (self[state] * weight for state, weight in distribution.items())
        return sum(terms, Enclosure.of(0))

    def estimates(self, exponent: Ints | int = 0) -> Floats:
        """Each value as a float, in units of 2 ** exponent. For guidance and pictures only."""
        with np.errstate(over="ignore", under="ignore"):
            return np.asarray(np.ldexp((self.lower + self.upper) / 2, self.exponents - exponent))

    def logarithms(self) -> Floats:
        """Estimates of the natural logarithms; minus infinity where a value is not positive."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.maximum(self.upper, 0)) + self.exponents * math.log(2))

    def _largest(self, ends: Floats) -> int:
        mantissas, exponents = np.frexp(ends)
        signs = np.sign(mantissas)
        return int(np.lexsort((mantissas, signs * (exponents + self.exponents), signs))[-1])
