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
        return replace(self, values=self.values.complement(), event=event)

    def meeting(self, comparison: str, threshold: Fraction, needed: Mask) -> Mask:
        """The states that meet a bound. It must be decided in the needed ones."""
        compare, values = OPERATIONS[comparison], self.values
        if values.numerators is not None:
            scaled = values.numerators * threshold.denominator
            met = compare(scaled, threshold.numerator * values.denominator).astype(bool)
        else:
            lower, upper = values.ends()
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
