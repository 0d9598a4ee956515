"""The geometry of the chart of value against success. Its template draws it as SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from verixrl.corridors.options import Option

LEFT, RIGHT, TOP, BOTTOM = 58, 372, 16, 226
_LABEL_WIDTH, _LABEL_HEIGHT = 14, 14


@dataclass(frozen=True)
class Axis:
    """Percentages from `low` to `high`, drawn from pixel `first` to pixel `last`."""

    low: float
    high: float
    step: float
    first: int
    last: int

    @classmethod
    def covering(cls, shares: Sequence[float], first: int, last: int) -> "Axis":
        low, high = 100 * min(shares), 100 * max(1, *shares)
        span = max(high - low, 0.5)
        unit = 10.0 ** math.floor(math.log10(span / 5))
        step = next(unit * factor for factor in (1, 2, 5, 10) if span / (unit * factor) <= 5)
        bottom = step * math.floor((high - 1.02 * span) / step)
        return cls(max(bottom, 0) if low >= 0 else bottom, high, step, first, last)

    def at(self, share: float) -> float:
        along = (100 * share - self.low) / (self.high - self.low)
        return round(self.first + along * (self.last - self.first), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        count = math.floor((self.high - self.low) / self.step + 1e-9)
        marks = (self.low + self.step * number for number in range(count + 1))
        return [(self.at(mark / 100), f"{mark:g}%") for mark in marks]


@dataclass(frozen=True)
class Point:
    option: Option
    success: float
    bound: float
    height: float
    label_height: float


@dataclass(frozen=True)
class Chart:
    across: Axis
    up: Axis
    points: Sequence[Point]


def trade_off(options: Sequence[Option], epsilon: float) -> Chart:
    kept = [float(option.kept or 0) for option in options]
    across = Axis.covering([float(option.success_bound) for option in options], LEFT, RIGHT)
    up = Axis.covering([epsilon, *kept], BOTTOM, TOP)
    points: dict[str, Point] = {}
    for share, option in sorted(zip(kept, options, strict=True), key=lambda pair: -pair[0]):
        success, height = across.at(float(option.success)), up.at(share)
        # Options are often nearly equal; their names go one below the other.
        above = [p.label_height for p in points.values() if abs(p.success - success) < _LABEL_WIDTH]
        label_height = max([height, *(other + _LABEL_HEIGHT for other in above)])
        bound = across.at(float(option.success_bound))
        points[option.name] = Point(option, success, bound, height, label_height)
    return Chart(across, up, [points[option.name] for option in options])
