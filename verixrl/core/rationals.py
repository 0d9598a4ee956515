"""Exact numbers: reading them, writing them, and storing millions of them compactly."""

import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np

from verixrl.core.arrays import BigInts, Floats, Ints, Mask, first_largest, group_starts
from verixrl.core.errors import InputError

Number = Fraction | int | float | str

# The exponent is capped because reading 1e999999999 exactly would fill the memory.
_NUMBER = re.compile(
    r"[+-]?(\d{1,999}/\d{1,999}|(\d{1,999}\.?\d{0,999}|\.\d{1,999})(e[+-]?\d{1,3})?)"
)


def rational(number: Number, name: str) -> Fraction:
    """Read a number as it is written: 0.95 is 19/20, whether text or a float."""
    if isinstance(number, Fraction | int):
        return Fraction(number)
    text = str(number).strip().lower()
    if not _NUMBER.fullmatch(text) or re.search(r"/0+$", text):
        raise InputError(
            f"{name} must be a decimal such as 0.95 or a fraction such as 2/3, not {text[:40]!r}."
        )
    return Fraction(text)


def proportion(number: Number, name: str, *, below_one: bool = False) -> Fraction:
    """Read a number between 0 and 1."""
    value = rational(number, name)
    if not 0 <= value <= 1 or (below_one and value == 1):
        limit = "below 1" if below_one else "at most 1"
        raise InputError(f"{name} must be at least 0 and {limit}, not {written(value)}.")
    return value


def digits(integer: int) -> str:
    """An integer in full. `str` refuses one of over 4,300 digits."""
    return str(Decimal(integer))


def fraction_text(value: Fraction) -> str:
    """`p/q`, or `p` for an integer, at any length."""
    numerator = digits(value.numerator)
    return numerator if value.denominator == 1 else f"{numerator}/{digits(value.denominator)}"


def written(value: Fraction) -> str:
    """The exact value as a person would write it: a decimal if it has a short one."""
    scaled = value * 10**20
    if scaled.denominator != 1:
        return fraction_text(value)
    return format(Decimal(f"{digits(scaled.numerator)}e-20"), "f").rstrip("0").rstrip(".")


def split(numerator: int, denominator: int) -> tuple[float, int]:
    """(m, e) with m * 2**e nearest to the quotient, however far that is outside float range."""
    exponent = numerator.bit_length() - denominator.bit_length() if numerator else 0
    if exponent < 0:
        return (numerator << -exponent) / denominator, exponent
    return numerator / (denominator << exponent), exponent


@dataclass(frozen=True, eq=False)
class Rationals:
    """An array of rationals, stored as indices into a small table."""

    table: tuple[Fraction, ...]
    index: Ints

    def __post_init__(self) -> None:
        index = np.ascontiguousarray(self.index, np.int32).view()
        index.flags.writeable = False
        object.__setattr__(self, "index", index)

    @classmethod
    def of(cls, values: Iterable[Fraction | int]) -> "Rationals":
        places: dict[Fraction | int, int] = {}
        index = np.fromiter((places.setdefault(value, len(places)) for value in values), np.int32)
        return cls(tuple(map(Fraction, places)), index)

    @classmethod
    def constant(cls, value: Fraction | int, count: int) -> "Rationals":
        return cls((Fraction(value),), np.zeros(count, np.int32))

    @classmethod
    def where(cls, mask: Mask, marked: Fraction | int, other: Fraction | int = 0) -> "Rationals":
        return cls((Fraction(other), Fraction(marked)), mask.astype(np.int32))

    @classmethod
    def over(cls, numerators: Ints | BigInts, denominator: int) -> "Rationals":
        values, index = np.unique(numerators, return_inverse=True)
        return cls(tuple(Fraction(int(value), denominator) for value in values), index)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, position: int) -> Fraction:
        return self.table[int(self.index[position])]

    def __add__(self, other: "Rationals") -> "Rationals":
        return self.combined(other, operator.add)

    def __mul__(self, other: "Rationals") -> "Rationals":
        return self.combined(other, operator.mul)

    def combined(
        self, other: "Rationals", operation: Callable[[Fraction, Fraction], Fraction]
    ) -> "Rationals":
        """Entry by entry, working out each distinct pair once."""
        width = len(other.table)
        pairs, index = np.unique(self.index * np.int64(width) + other.index, return_inverse=True)
        results = (
            operation(self.table[p // width], other.table[p % width]) for p in pairs.tolist()
        )
        return Rationals(tuple(results), index)

    def take(self, positions: Ints | Mask) -> "Rationals":
        return Rationals(self.table, self.index[positions])

    def only(self, keep: Mask) -> "Rationals":
        """These values where `keep` is set, and 0 elsewhere."""
        return Rationals((*self.table, Fraction(0)), np.where(keep, self.index, len(self.table)))

    def map(self, function: Callable[[Fraction], Fraction]) -> "Rationals":
        return Rationals(tuple(map(function, self.table)), self.index)

    def times(self, factor: Fraction) -> "Rationals":
        return self if factor == 1 else self.map(factor.__mul__)

    def test(self, predicate: Callable[[Fraction], bool]) -> Mask:
        return np.array([predicate(value) for value in self.table], bool)[self.index]

    def floats(self) -> Floats:
        return np.array([float(value) for value in self.table], np.float64)[self.index]

    def used(self) -> list[Fraction]:
        """The values that occur, in increasing order."""
        if len(self.table) <= 8:  # A few comparisons are quicker than one scatter.
            places = [place for place in range(len(self.table)) if (self.index == place).any()]
        else:
            places = np.flatnonzero(np.bincount(self.index)).tolist()
        return sorted({self.table[place] for place in places})

    def ranks(self) -> Ints:
        """Integers that compare as the values do."""
        rank = {value: place for place, value in enumerate(sorted(set(self.table)))}
        return np.array([rank[value] for value in self.table], np.int32)[self.index]

    @cached_property
    def denominator(self) -> int:
        """The least common denominator of the table."""
        return math.lcm(*(value.denominator for value in self.table))

    def numerators(self) -> BigInts:
        """The values times `denominator`, as Python integers."""
        return np.array(self._scaled_table(), object)[self.index]

    def sums(self, starts: Ints) -> tuple[Ints | BigInts, int]:
        """The exact sum of each non-empty group, as numerators and their denominator."""
        scaled = self._scaled_table()
        fits = max(map(abs, [*scaled, self.denominator])) * len(self) < 2**63
        terms = np.array(scaled, np.int64 if fits else object)[self.index]
        return np.add.reduceat(terms, starts[:-1]), self.denominator

    def summing_to_one(self, groups: Ints, tolerance: float = 1) -> "Rationals":
        """Where a group's sum misses 1 by no more than the tolerance, its largest makes it up."""
        order = np.argsort(groups, kind="stable")
        starts = group_starts(groups[order])
        sums, one = self.take(order).sums(starts)
        short = np.flatnonzero(sums != one)
        missing = Rationals.over(one - sums[short], one)
        mended = missing.test(lambda gap: abs(gap) <= tolerance)
        largest = order[first_largest(self.floats()[order], starts)[short[mended]]]
        filled, index = self.take(largest) + missing.take(mended), self.index.copy()
        index[largest] = filled.index + len(self.table)
        return Rationals(self.table + filled.table, index)

    def _scaled_table(self) -> list[int]:
        return [value.numerator * (self.denominator // value.denominator) for value in self.table]


def weighted_sums(weights: Rationals, values: Rationals, starts: Ints) -> Rationals:
    """The sum of weight times value in each group."""
    return Rationals.over(*(weights * values).sums(starts))
