"""States as rows of 64-bit words, and sets of such rows."""

import math
from collections.abc import Sequence

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.states import Variable
from verixrl.logic.evaluation import Column
from verixrl.prism import kernels
from verixrl.prism.kernels import RowSet


class Layout:
    """Where each variable lies in a state. It is stored as its distance from its lowest value."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.fields: list[tuple[int, int, int]] = []
        """Each one's word, shift and mask."""
        word = shift = 0
        for each in variables:
            bits = max((each.high - each.low).bit_length(), 1)
            word, shift = (word + 1, 0) if shift + bits > 64 else (word, shift)
            self.fields.append((word, shift, 2**bits - 1 if bits < 64 else -1))
            shift += bits
        self.words = word + 1

    def combinations(self, columns: Sequence[int]) -> int:
        return math.prod(self.variables[c].high - self.variables[c].low + 1 for c in columns)

    def mask(self, columns: Sequence[int]) -> Ints:
        """The bits of some variables."""
        bits = np.zeros(self.words, np.int64)
        for word, shift, mask in (self.fields[column] for column in columns):
            bits[word] |= np.int64(mask) << shift
        return bits

    def packed(self, columns: Sequence[int], values: Sequence[Ints]) -> Ints:
        states = np.zeros((len(values[0]) if len(values) else 1, self.words), np.int64)
        for column, each in zip(columns, values, strict=True):
            word, shift, _ = self.fields[column]
            states[:, word] |= (each.astype(np.int64) - self.variables[column].low) << shift
        return states

    def unpacked(self, states: Ints, column: int) -> Ints:
        word, shift, mask = self.fields[column]
        return (states[:, word] >> shift & mask) + self.variables[column].low

    def named(self, columns: Sequence[int], values: Sequence[Ints]) -> dict[str, Column]:
        """As a `Scope` takes them."""
        pairs = zip((self.variables[column] for column in columns), values, strict=True)
        return {x.name: each.astype(bool) if x.boolean else each for x, each in pairs}

    def describe(self, state: Ints) -> str:
        columns = range(len(self.variables))
        named = self.named(columns, [self.unpacked(state[None], column) for column in columns])
        return ", ".join(f"{name}={str(value[0]).lower()}" for name, value in named.items())


def box(ranges: Sequence[tuple[int, int]]) -> list[Ints]:
    """Every combination of values in some inclusive ranges, the last changing fastest."""
    sizes = [high - low + 1 for low, high in ranges]
    index = np.arange(math.prod(sizes))
    return [
        index // math.prod(sizes[axis + 1 :]) % sizes[axis] + low
        for axis, (low, _) in enumerate(ranges)
    ]


def row_set(width: int, capacity: int = 1024) -> RowSet:
    """The capacity is a power of two."""
    slots, rows = np.zeros(2 * capacity, np.int64), np.empty((capacity, width), np.int64)
    return RowSet(slots, rows, np.zeros(1, np.int64))


def with_room(known: RowSet, more: int) -> RowSet:
    size = int(known.size[0])
    if size + more <= len(known.rows):
        return known
    larger = row_set(known.rows.shape[1], 1 << (size + more - 1).bit_length())
    larger.rows[:size], larger.size[0] = known.rows[:size], size
    kernels.rehash(known.slots, larger.slots)
    return larger


def with_rows(known: RowSet, rows: Ints) -> tuple[RowSet, Ints]:
    """The larger set, and the rows' numbers in it."""
    known, numbers = with_room(known, len(rows)), np.empty(len(rows), np.int64)
    kernels.insert(known, np.ascontiguousarray(rows, np.int64), numbers)
    return known, numbers
