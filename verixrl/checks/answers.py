"""One operator's value in every state of a model.

Among enclosed probabilities, 0 and 1 are always points: any other enclosure holds a value
strictly between them.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from verixrl.checks.findings import Quantity
from verixrl.checks.paths import Event
from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.rationals import Rationals
from verixrl.formats.prism.terms import OPERATIONS
from verixrl.solvers import Values


class UndecidedError(InputError):
    """A bound lies within the enclosure of the value that it is compared with."""

    def __init__(self, message: str = "") -> None:
        super().__init__(
            message
            or "the value is too close to the bound for floating point to tell. "
            "Ask for it with =?, move the bound, or pass --exact."
        )


@dataclass(frozen=True, eq=False)
class Answers:
    values: Values
    choices: Ints | None = None
    """A memoryless policy that attains the values, if there is one."""
    infinite: Ints | None = None
    """For a reward, 1 or -1 where it is infinite. None for a probability."""
    event: Event | None = None

    def __getitem__(self, state: int) -> Quantity:
        if self.infinite is None:
            return self.values[state].clamped(0, 1)
        return float(self.infinite[state] * np.inf) if self.infinite[state] else self.values[state]

    def estimates(self) -> Floats:
        if self.infinite is None:
            return self.values.estimates()
        return np.where(self.infinite, np.copysign(np.inf, self.infinite), self.values.estimates())

    def complement(self) -> "Answers":
        """The probabilities of the opposite event."""
        event = self.event and replace(self.event, negated=not self.event.negated)
        return replace(self, values=complement(self.values), event=event)

    def meeting(self, comparison: str, threshold: Fraction, needed: Mask) -> Mask:
        """The states that meet a bound. It must be decided in the needed ones."""
        compare, values = OPERATIONS[comparison], self.values
        if values.numerators is not None:
            scaled = values.numerators * threshold.denominator
            met = compare(scaled, threshold.numerator * values.denominator).astype(bool)
        else:
            lower, upper = ends(values)
            if self.infinite is None and threshold in (0, 1):
                return np.asarray(compare(np.where(lower == upper, lower, 0.5), int(threshold)))
            bound = float(Enclosure.of(threshold))
            met = compare(lower, bound)
            close = (lower <= np.nextafter(bound, np.inf)) & (upper >= np.nextafter(bound, -np.inf))
            for state in np.flatnonzero(
                close & needed & ((upper != lower) | bool(threshold))
            ).tolist():
                met[state] = decided(comparison, values[state], Enclosure.of(threshold))
        if self.infinite is not None:
            met = np.where(self.infinite, compare(self.infinite, 0), met)
        return np.asarray(met)


def decided(comparison: str, left: Enclosure, right: Enclosure) -> bool:
    gap, compare = left - right, OPERATIONS[comparison]
    straddles = comparison in ("=", "!=") and not gap.is_exact and 0 in gap
    if straddles or compare(gap.lower, 0) != compare(gap.upper, 0):
        raise UndecidedError
    return bool(compare(gap.lower, 0))


def spread(live: Ints, values: Values, ones: Mask) -> Values:
    """The live states' values among all states, the others being 1 where marked and else 0."""
    places = ones + np.int64(len(live))
    places[live] = np.arange(len(live))
    bits = Values.of(Rationals.of([0, 1]))
    if not values.is_exact:
        bits = enclosed(np.array([0.0, 1.0]), np.array([0.0, 1.0]))
    return values.then(bits).take(places)


def ends(values: Values) -> tuple[Floats, Floats]:
    """Plain floats around the values. Exact zeros and ones stay points."""
    with np.errstate(over="ignore", under="ignore"):
        lower, upper = (np.ldexp(each, values.exponents) for each in (values.lower, values.upper))
    tiny = 2.0**-1000
    lower = np.where(
        (np.abs(lower) < tiny) & (values.lower != 0), -tiny * (values.lower < 0), lower
    )
    upper = np.where((np.abs(upper) < tiny) & (values.upper != 0), tiny * (values.upper > 0), upper)
    if values.numerators is not None:
        one = values.numerators == values.denominator
        lower[one] = upper[one] = 1
    return lower, upper


def difference(left: Values, right: Values) -> Values:
    """Enclosed, and a point where both sides are and one is 0 or they are equal."""
    (left_lower, left_upper), (right_lower, right_upper) = ends(left), ends(right)
    lower, upper = left_lower - right_upper, left_upper - right_lower
    points = (left_lower == left_upper) & (right_lower == right_upper)
    points &= (lower == 0) | (left_lower == 0) | (right_lower == 0)
    return enclosed(
        np.where(points, lower, np.nextafter(lower, -np.inf)),
        np.where(points, upper, np.nextafter(upper, np.inf)),
    )


def complement(values: Values) -> Values:
    if values.numerators is not None:
        return Values.exact(values.denominator - values.numerators, values.denominator)
    ones = np.ones(len(values))
    found = difference(enclosed(ones, ones), values)
    return enclosed(np.maximum(found.lower, 0), np.minimum(found.upper, 1))


def negative(values: Values) -> Values:
    numerators = None if values.numerators is None else -values.numerators
    return replace(values, lower=-values.upper, upper=-values.lower, numerators=numerators)


def enclosed(lower: Floats, upper: Floats) -> Values:
    return Values(lower, upper, np.zeros(len(lower), np.int64))
