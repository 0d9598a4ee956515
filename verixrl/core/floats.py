"""The exact numbers that a simulator's or an array's floats stand for."""

import math
import numbers
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from verixrl.core.arrays import Ints
from verixrl.core.rationals import Rationals, rational

ROUNDING = 1e-6
"""How far from 1 the floats of a distribution may sum. Single precision needs this much."""


def recovered(values: ArrayLike, what: str) -> Rationals:
    """The numbers that floats stand for: 0.33333333333333337 is 1/3. Others are kept exactly."""
    array = np.asarray(values).ravel()
    if array.dtype.kind not in "fiub":
        places: dict[tuple[type, Any], int] = {}
        keys = (places.setdefault((type(value), value), len(places)) for value in array.tolist())
        index: Ints = np.fromiter(keys, np.int32)
        return Rationals(tuple(_exact(value, what) for _, value in places), index)
    table, index = np.unique(array, return_inverse=True)
    return Rationals(tuple(_exact(value, what) for value in table), index)


def distributions(values: ArrayLike, groups: Ints, what: str) -> Rationals:
    """Recover probabilities. Where a group misses 1 by rounding, its largest entry makes up."""
    found = recovered(values, what)
    return found.summing_to_one(groups, ROUNDING) if len(found) else found


def initial_distribution(probabilities: ArrayLike) -> dict[int, Fraction]:
    array = np.asarray(probabilities)
    starts = np.flatnonzero(array)
    if len(starts) and np.all(array[starts] == array[starts[0]]) and abs(array.sum() - 1) < 1e-6:
        return dict.fromkeys(starts.tolist(), Fraction(1, len(starts)))
    found = distributions(array[starts], np.zeros(len(starts), int), "an initial probability")
    return {int(state): found[place] for place, state in enumerate(starts)}


def _exact(value: Any, what: str) -> Fraction:
    if isinstance(value, numbers.Integral | np.bool_):
        return Fraction(int(value))
    if not isinstance(value, float | np.floating) or not math.isfinite(value):
        return rational(value, what)
    single = isinstance(value, np.float32 | np.float16)
    shortest = Fraction(str(value))
    if shortest == Fraction(f"{value:.{5 if single else 11}g}"):
        return shortest
    simple = shortest.limit_denominator(100 if single else 100_000)
    tolerance = 1e-7 * abs(float(value)) if single else 1e-15 * max(1, abs(float(value)))
    # What is left of 1 - 0.9 - 0.1 is 0, but a tiny positive probability is meant.
    meant = simple != 0 or value < 0
    return simple if meant and abs(simple - shortest) <= tolerance else shortest
