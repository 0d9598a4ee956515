"""A vector of values: always enclosed in scaled floats, and exact too where that is known."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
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
    unrounded: Floats | None = None
    """If the ends were rounded outwards after their proof: for each entry and end, two floats
    whose sum was proven. A certificate needs those."""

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
    def between(cls, lower: Floats, upper: Floats) -> "Values":
        return cls(lower, upper, np.zeros(len(lower), np.int64))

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

    def __neg__(self) -> "Values":
        numerators = None if self.numerators is None else -self.numerators
        return Values(-self.upper, -self.lower, self.exponents, numerators, self.denominator)

    def __sub__(self, other: "Values") -> "Values":
        """Enclosed, and a point where both sides are and one is 0 or they are equal."""
        (left_lower, left_upper), (right_lower, right_upper) = self.ends(), other.ends()
        lower, upper = left_lower - right_upper, left_upper - right_lower
        points = (left_lower == left_upper) & (right_lower == right_upper)
        points &= (lower == 0) | (left_lower == 0) | (right_lower == 0)
        return Values.between(
            np.where(points, lower, np.nextafter(lower, -np.inf)),
            np.where(points, upper, np.nextafter(upper, np.inf)),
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
            None if self.unrounded is None else self.unrounded[positions],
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

    def spread(self, own: Mask, ones: Mask) -> "Values":
        """These entries where `own` is set; elsewhere the point 1 where `ones` is, or else 0."""
        if self.is_exact:
            places = ones + np.int64(len(self))
            places[own] = np.arange(len(self))
            return self.then(Values.indicator(np.array([False, True]))).take(places)
        spread = Values.between(ones.astype(float), ones.astype(float))
        spread.lower[own], spread.upper[own] = self.lower, self.upper
        if self.exponents.any():  # Memory that is never written costs nothing.
            spread.exponents[own] = self.exponents
        if self.unrounded is None:
            return spread
        unrounded = ones[:, None, None] * np.array([[1.0, 0.0]] * 2)
        unrounded[own] = self.unrounded
        return replace(spread, unrounded=unrounded)

    def at_most_one(self) -> "Values":
        if self.is_exact:
            return self
        with np.errstate(over="ignore"):
            return replace(self, upper=np.minimum(self.upper, np.ldexp(1.0, -self.exponents)))

    def complement(self) -> "Values":
        """1 minus each of these probabilities."""
        if self.numerators is not None:
            return Values.exact(self.denominator - self.numerators, self.denominator)
        found = Values.between(*np.ones((2, len(self)))) - self
        return Values.between(np.maximum(found.lower, 0), np.minimum(found.upper, 1))

    def ends(self) -> tuple[Floats, Floats]:
        """Plain floats around the values. Exact zeros and ones stay points."""
        with np.errstate(over="ignore", under="ignore"):
            lower, upper = (np.ldexp(each, self.exponents) for each in (self.lower, self.upper))
        tiny = 2.0**-1000
        lower = np.where(np.abs(lower) < tiny, 0 - tiny * (self.lower < 0), lower)
        upper = np.where(np.abs(upper) < tiny, tiny * (self.upper > 0), upper)
        if self.numerators is not None:
            one = self.numerators == self.denominator
            lower[one] = upper[one] = 1
        return lower, upper

    def relative_widths(self) -> Floats:
        sizes = np.maximum(np.abs(self.lower), np.abs(self.upper))
        return np.asarray((self.upper - self.lower) / np.where(sizes, sizes, 1))

    def maximum(self) -> Enclosure:
        if self.numerators is not None:
            return self[int(np.argmax(self.numerators))]
        lower, upper = (self[self._largest(ends)] for ends in (self.lower, self.upper))
        return Enclosure(lower.lower, upper.upper)

    def mean(self, distribution: Mapping[int, Fraction]) -> Enclosure:
        states, weights = (
            np.array(list(distribution), np.int64),
            Rationals.of(distribution.values()),
        )
        own, shares = self.take(states), weights.numerators()
        if own.numerators is not None:
            total = (own.numerators * shares).sum(initial=0)
            return Enclosure.of(Fraction(total, own.denominator * weights.denominator))
        ends = []
        for end in (own.lower, own.upper):
            integers, powers = binary(end, own.exponents)
            least = int(powers.min(initial=0))
            total = (integers.astype(object) * shares << (powers - least).astype(object)).sum(
                initial=0
            )
            ends.append(Fraction(total, weights.denominator << -least))
        return Enclosure(*ends)

    def estimates(self, exponent: Ints | int = 0) -> Floats:
        """Each value as a float, in units of 2 ** exponent. For guidance and pictures only."""
        with np.errstate(over="ignore", under="ignore"):
            sums = self.lower + self.upper
            return np.asarray(np.ldexp(sums, self.exponents - (exponent + 1), out=sums))

    def logarithms(self) -> Floats:
        """Estimates of the natural logarithms; minus infinity where a value is not positive."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.maximum(self.upper, 0)) + self.exponents * math.log(2))

    def _largest(self, ends: Floats) -> int:
        mantissas, exponents = np.frexp(ends)
        signs = np.sign(mantissas)
        return int(np.lexsort((mantissas, signs * (exponents + self.exponents), signs))[-1])


def binary(scaled: Floats, exponents: Ints) -> tuple[Ints, Ints]:
    """Whole numbers and powers of two whose products are exactly scaled * 2 ** exponents."""
    fractions, shifts = np.frexp(scaled)
    integers = np.ldexp(fractions, 53).astype(np.int64)
    return integers, np.where(integers == 0, 0, exponents + shifts - 53)
