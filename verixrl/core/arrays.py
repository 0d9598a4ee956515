"""Array types, and the few array operations that NumPy lacks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
BigInts = NDArray[np.object_]

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: object) -> Function:
    """Compile with Numba on first call, and keep the machine code on disk."""
    from verixrl.core.compiling import compiled

    return cast(Function, compiled(function, **options))


def inlined_kernel(function: Function) -> Function:
    """A part of other kernels in the same file, too small to pay for a call."""
    return kernel(function, inline="always")


def bare_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so need not count references to its many arrays."""
    return kernel(function, _nrt=False, forceinline=True)


def offsets(counts: Ints | Mask) -> Ints:
    """Where each group starts, given the groups' sizes; the last entry is the total."""
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return starts


def owners(starts: Ints) -> Ints:
    """For each member of the groups that `starts` delimits, the number of its group."""
    return np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))


def ranges(first: Ints, last: Ints) -> tuple[Ints, Ints]:
    """All of first[i] .. last[i] - 1 in one array, and where each range starts in it."""
    counts = last - first
    starts = offsets(counts)
    return np.repeat(first - starts[:-1], counts) + np.arange(starts[-1]), starts


def members(starts: Ints, groups: Ints) -> tuple[Ints, Ints]:
    """The members of some groups, and where each group starts among them."""
    return ranges(starts[groups], starts[groups + 1])


def first_true(mask: Mask, starts: Ints) -> Ints:
    """The first marked member of each group. Every group must have one."""
    return np.flatnonzero(mask)[offsets(mask)[starts[:-1]]]


def first_largest(values: Ints | Floats | Mask, starts: Ints) -> Ints:
    """The first member of each non-empty group that has the group's largest value."""
    return first_true(values >= np.maximum.reduceat(values, starts[:-1])[owners(starts)], starts)


def locate(ordered: Ints, wanted: Ints) -> Ints:
    """The position of each wanted value in a sorted array, or -1."""
    if not len(ordered):
        return np.full(len(wanted), -1)
    places = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return np.where(ordered[places] == wanted, places, -1)


def distinct(values: Ints) -> Ints:
    """Sorted distinct values. Sorting beats the hashing in `np.unique` on state numbers."""
    ordered = np.sort(values)
    return ordered[np.flatnonzero(np.diff(ordered, prepend=ordered[:1] - 1))]


def group_starts(ordered: Ints) -> Ints:
    """Where each run of equal values starts, and the total. No value may be negative."""
    return np.flatnonzero(np.diff(ordered, prepend=-1, append=-1))
