"""One operator's value in every state of a model.

Among enclosed probabilities, 0 and 1 are always points: any other enclosure holds a value
strictly between them.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from verixrl.checks.outcomes import Quantity
from verixrl.checks.paths import Until
from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.enclosure import Enclosure
from verixrl.logic.arithmetic import COMPARISONS, compare
from verixrl.solvers import Values


@dataclass(frozen=True, eq=False)
class Answers:
    values: Values
    choices: Ints | None = None
    """A memoryless policy that attains the values, if there is one."""
    infinite: Ints | None = None
    """For a reward, 1 or -1 where it is infinite. None for a probability."""
    event: Until | None = None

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
        test, values = COMPARISONS[comparison], self.values
        if values.numerators is not None:
            scaled = values.numerators * threshold.denominator
            met = test(scaled, threshold.numerator * values.denominator).astype(bool)
        else:
            lower, upper = values.ends()
            if self.infinite is None and threshold in (0, 1):
                return np.asarray(test(np.where(lower == upper, lower, 0.5), int(threshold)))
            bound = float(Enclosure.of(threshold))
            met = test(lower, bound)
            close = (lower <= np.nextafter(bound, np.inf)) & (upper >= np.nextafter(bound, -np.inf))
            for state in np.flatnonzero(
                close & needed & ((upper != lower) | bool(threshold))
            ).tolist():
                met[state] = compare(comparison, values[state], threshold)
        if self.infinite is not None:
            met = np.where(self.infinite, test(self.infinite, 0), met)
        return np.asarray(met)

    def extreme_state(self, among: Mask, greatest: bool) -> int:
        """The state with the greatest or least value; for enclosures, with such a midpoint."""
        states, numerators = np.flatnonzero(among), self.values.numerators
        keys = self.estimates()[states]
        if numerators is not None:
            keys = np.where(self._is_infinite[states], keys, numerators[states])
        return int(states[np.argmax(keys) if greatest else np.argmin(keys)])

    def extreme(self, among: Mask, greatest: bool) -> Quantity:
        if not isinstance(found := self[self.extreme_state(among, greatest)], Enclosure):
            return found
        values = self.values.take(among & ~self._is_infinite)
        found = values.maximum() if greatest else -(-values).maximum()
        return found.clamped(0, 1) if self.infinite is None else found

    @property
    def _is_infinite(self) -> Mask:
        return np.zeros(len(self.values), bool) if self.infinite is None else self.infinite != 0
