"""Confidence intervals for a mean, from independent runs.

A run whose outcome is unknown is given by its least and its greatest possible value.
"""

import math
from collections.abc import Callable
from decimal import ROUND_FLOOR
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Floats
from verixrl.core.enclosure import rounded
from verixrl.core.intervals import ConfidenceInterval

LowerBound = Callable[[Floats, float], float]
"""From values between 0 and 1, a bound that exceeds their true mean with at most this chance."""

_STAKES = 1 / (1 + np.exp(np.arange(-5, 11.5, 0.5)))
"""From 0.99 down to 2e-5. One of them always grows at least 94% as fast as the best stake."""
_SAFETY = 1e-9
"""Far more than the relative rounding error of a bound, which is given up to cover that."""
_LEAST_LOGARITHM = -600.0
_BISECTIONS = 42


def clopper_pearson(outcomes: Floats, risk: float) -> float:
    """For outcomes of 0 and 1, whose number was fixed beforehand."""
    from scipy.special import betaincinv

    wins = int(outcomes.sum())
    return float(betaincinv(wins, len(outcomes) - wins + 1, risk)) if wins else 0.0


def betting(values: Floats, risk: float) -> float:
    """A confidence sequence: the risk covers every look, however many there are.

    Staking a share s of one's capital on each value x, at the odds of a mean m, multiplies it by
    1 - s + s x / m. If the true mean is at most m, the average capital over the stakes is a
    supermartingale, and by Ville's inequality it ever reaches 1 / risk with at most that chance.
    """
    distinct, counts = np.unique(values, return_counts=True)
    needed, stakes = math.log(len(_STAKES) / risk), _STAKES[:, None]

    def is_refuted(logarithm: float) -> bool:
        capitals = np.log1p(stakes * (distinct * math.exp(-logarithm) - 1)) @ counts
        return bool(np.logaddexp.reduce(capitals) >= needed)

    low, high = _LEAST_LOGARITHM, 0.0
    if not is_refuted(low):
        return 0.0
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        low, high = (middle, high) if is_refuted(middle) else (low, middle)
    return math.exp(low)


def mean_interval(
    least: Floats,
    most: Floats,
    bound: LowerBound,
    confidence: Fraction,
    span: tuple[Fraction, Fraction] = (Fraction(0), Fraction(1)),
) -> ConfidenceInterval:
    """Every value lies in `span`. Each end is wrong with half of the risk."""
    (low, high), risk = span, float(1 - confidence) / 2

    def margin(distances: Floats) -> Fraction:
        share = bound(np.clip(distances / float(high - low), 0, 1), risk) * (1 - _SAFETY)
        return Fraction(rounded(Fraction(share), 9, ROUND_FLOOR)) * (high - low)

    lower, upper = low + margin(least - float(low)), high - margin(float(high) - most)
    mean = float((least + most).mean() / 2) if len(least) else float(low + high) / 2
    return ConfidenceInterval(lower, upper, mean, confidence, len(least))
