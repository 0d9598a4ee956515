"""Figures with no proof behind them: confidence intervals, and a sampled model's estimates."""

import math
from copy import copy
from dataclasses import dataclass, fields, is_dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from typing import TypeVar, cast

from verixrl.core.enclosure import Enclosure, rounded
from verixrl.core.rationals import written

_Holder = TypeVar("_Holder")


@dataclass(frozen=True, repr=False)
class ConfidenceInterval(Enclosure):
    """It holds the true mean with probability `confidence`. `float` gives the mean of the runs."""

    mean: float
    confidence: Fraction
    runs: int

    @property
    def status(self) -> str:
        return "confidence interval"

    def __float__(self) -> float:
        return self.mean

    @property
    def level(self) -> str:
        return f"{written(self.confidence * 100)}%"

    def percentages(self) -> str:
        """The ends of a share, rounded outwards."""
        return f"{math.floor(self.lower * 1000) / 10:g}% to {math.ceil(self.upper * 1000) / 10:g}%"

    def text(self, digits: int = 6) -> str:
        """To two digits of the width, with the ends rounded outwards."""
        scale = 10 ** max(1 - math.floor(math.log10(self.upper - self.lower)), 0)
        ends = math.floor(self.lower * scale), math.ceil(self.upper * scale)
        mean, lower, upper = (
            written(Fraction(each, scale)) for each in (round(Fraction(self.mean) * scale), *ends)
        )
        return f"{mean} ({self.level} confidence interval {lower} to {upper})"

    def __repr__(self) -> str:
        return f"<{self.text()}, from {self.runs:,} runs>"


@dataclass(frozen=True, repr=False)
class Estimated(Enclosure):
    """A figure of a sampled model, which bounds nothing in the simulator.

    The ends of a checked property are the worst and the best case of the unvisited pairs. One of
    them may be an infinite float.
    """

    @property
    def status(self) -> str:
        return "estimate"

    @property
    def is_exact(self) -> bool:
        return False

    @property
    def midpoint(self) -> Fraction:
        finite = [end for end in (self.lower, self.upper) if isinstance(end, Fraction)]
        return sum(finite, Fraction(0)) / max(len(finite), 1)

    def __add__(self, other: Enclosure | Fraction | int) -> Enclosure:
        return as_estimates(super().__add__(other))

    def __repr__(self) -> str:
        return f"<{self.text(10)}, an estimate>"

    def text(self, digits: int = 6) -> str:
        if isinstance(self.lower, Fraction) and isinstance(self.upper, Fraction):
            return super().text(digits)
        return f"[{', '.join(self.ends(digits))}]"

    def ends(self, digits: int) -> tuple[str, str]:
        """Rounded outwards."""
        lower, upper = (
            f"{rounded(end, digits, way):g}" if isinstance(end, Fraction) else str(end)
            for end, way in ((self.lower, ROUND_FLOOR), (self.upper, ROUND_CEILING))
        )
        return lower, upper


def as_estimates(holder: _Holder) -> _Holder:
    """A copy of a result in which every enclosure is an estimate.

    Fields that take no part in comparisons hold working arrays, and are left alone.
    """
    if isinstance(holder, Enclosure) and type(holder) is Enclosure:
        return cast(_Holder, Estimated(holder.lower, holder.upper))
    if isinstance(holder, tuple) and type(holder) is tuple:
        parts = tuple(map(as_estimates, holder))
        same = all(new is old for new, old in zip(parts, holder, strict=True))
        return holder if same else cast(_Holder, parts)
    if not is_dataclass(holder) or isinstance(holder, type):
        return holder
    changed = holder
    for name in (each.name for each in fields(holder) if each.compare):
        if (new := as_estimates(old := getattr(holder, name))) is not old:
            changed = copy(holder) if changed is holder else changed
            object.__setattr__(changed, name, new)
    return changed
