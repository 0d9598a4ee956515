"""Exact solution of A x = b, for a sparse integer matrix A whose diagonal dominates its rows.

Small systems go to FLINT's dense solver. Larger ones are lifted (Wan, "An algorithm to solve
integer linear systems exactly using numerical methods", 2006): one sparse float factorisation
gives a few more bits of x at each step, with the residual kept in integers, and continued
fractions then recover the denominator. An answer is returned only after A x = b is checked.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import flint
import numpy as np

from verixrl.core.arrays import BigInts, Ints, owners

DENSE_LIMIT = 90
_DIGIT_BYTES = 3
_DIGIT_BITS = 8 * _DIGIT_BYTES
_LARGEST_ENTRY = 2**56
_GUARD_DIGITS = 3


class OverLimitError(Exception):
    """Solving would take more than the `Effort` allows."""


@dataclass
class Effort:
    """The bits of x, over all its entries, that some solves may still compute."""

    bits: int

    def spend(self, bits: int) -> None:
        self.bits -= bits
        if self.bits < 0:
            raise OverLimitError


@dataclass(frozen=True, eq=False)
class Equations:
    """Row i has the entries starts[i] .. starts[i + 1] - 1; repeated columns add up."""

    starts: Ints
    columns: Ints
    entries: BigInts
    constants: BigInts

    def __len__(self) -> int:
        return len(self.constants)

    def solve(self, effort: Effort | None = None) -> tuple[BigInts, int]:
        """The numerators of x, and their common denominator."""
        if self._liftable() and (lifted := self._solve_by_lifting(effort)):
            return lifted
        if effort:
            effort.spend(len(self) ** 2 * int(abs(self.entries).max()).bit_length())
        return self._solve_densely()

    def approximate(self, bits: int) -> tuple[BigInts, int] | None:
        """x to about `bits` binary places, if that is much cheaper than solving."""
        if not self._liftable():
            return None
        places = bits // _DIGIT_BITS
        found = list(islice(self._digits(), self._whole_digits() + places))
        if len(found) < self._whole_digits() + places:
            return None
        return _assemble(found), 1 << (places * _DIGIT_BITS)

    def _liftable(self) -> bool:
        return len(self) > DENSE_LIMIT and abs(self.entries).max() < _LARGEST_ENTRY

    def _solve_densely(self) -> tuple[BigInts, int]:
        n = len(self)
        matrix = flint.fmpz_mat(n, n)
        rows = owners(self.starts).tolist()
        for row, column, entry in zip(rows, self.columns.tolist(), self.entries, strict=True):
            matrix[row, column] += entry
        paying = np.flatnonzero(self.constants).tolist()
        if len(paying) * n * _DIGIT_BITS // 4 < int(abs(self.constants).max()).bit_length():
            # A few very long constants, as payoffs from an exact V* are: solve for short ones.
            units = flint.fmpz_mat(n, len(paying))
            for column, row in enumerate(paying):
                units[row, column] = 1
            numerators, denominator = matrix.solve(units).numer_denom()
            numerators *= flint.fmpz_mat(len(paying), 1, self.constants[paying].tolist())
        else:
            constants = flint.fmpz_mat(n, 1, self.constants.tolist())
            numerators, denominator = matrix.solve(constants).numer_denom()
        return np.array([int(value) for value in numerators.entries()], object), int(denominator)

    def _whole_digits(self) -> int:
        return int(abs(self.constants).max()).bit_length() // _DIGIT_BITS + 1

    def _digits(self) -> Iterator[Ints]:
        """Signed digits of x, most significant first. Ends if floats prove too coarse."""
        from scipy.sparse import csr_array
        from scipy.sparse.linalg import splu

        n, whole = len(self), self._whole_digits()
        matrix = csr_array((self.entries.astype(np.int64), self.columns, self.starts), shape=(n, n))
        try:
            factors = splu(matrix.astype(float).tocsc(), diag_pivot_thresh=0)
        except RuntimeError:
            return
        raw = b"".join(abs(value).to_bytes(whole * _DIGIT_BYTES) for value in self.constants)
        incoming = np.frombuffer(raw, np.uint8).reshape(n, whole, _DIGIT_BYTES)
        place_values = 256 ** np.arange(_DIGIT_BYTES)[::-1]
        signs = np.where(self.constants < 0, -1, 1)
        residual = np.zeros(n, np.int64)
        step = 0
        while True:
            fresh = signs * (incoming[:, step] @ place_values) if step < whole else 0
            estimate = factors.solve(residual * 2.0**_DIGIT_BITS + fresh)
            if not np.abs(estimate).max() < 2.0**60:
                return
            digit = np.rint(estimate).astype(np.int64)
            # The products may wrap around; the difference is small, so it comes out right.
            residual = (residual << _DIGIT_BITS) + fresh - matrix @ digit
            yield digit
            step += 1

    def _solve_by_lifting(self, effort: Effort | None) -> tuple[BigInts, int] | None:
        # The determinant of such a matrix is at most the product of its diagonal.
        diagonal = np.add.reduceat(
            self.entries * (self.columns == owners(self.starts)), self.starts[:-1]
        )
        most = math.ceil(2 * sum(map(math.log2, diagonal)) / _DIGIT_BITS)
        source, whole = self._digits(), self._whole_digits()
        found: list[Ints] = []
        # Sparse systems often have a far smaller denominator, so try short expansions first.
        for shift in range(most.bit_length() - 3, -1, -1) if effort and most > 8 else (4, 0):
            places = (most >> shift) + 2 * _GUARD_DIGITS
            if effort:
                effort.spend((whole + places - len(found)) * _DIGIT_BITS * len(self))
            found += islice(source, whole + places - len(found))
            if len(found) < whole + places:
                return None
            if (candidate := _recover(_assemble(found), places * _DIGIT_BITS)) is not None:
                numerators, denominator = candidate
                sums = np.add.reduceat(self.entries * numerators[self.columns], self.starts[:-1])
                if np.array_equal(sums, self.constants * denominator):
                    return candidate
        return None


def _assemble(digits: list[Ints]) -> BigInts:
    """The integers with these signed digits."""
    carry = np.zeros_like(digits[0])
    plain = np.empty((len(digits), len(carry)), "<u4")
    for place, digit in enumerate(reversed(digits)):
        carry = carry + digit
        plain[place] = carry & ((1 << _DIGIT_BITS) - 1)
        carry >>= _DIGIT_BITS
    raw = np.ascontiguousarray(plain.T).view(np.uint8).reshape(len(carry), len(digits), 4)
    shift = len(digits) * _DIGIT_BITS
    return np.array(
        [
            int.from_bytes(row[:, :_DIGIT_BYTES].tobytes(), "little") + (top << shift)
            for row, top in zip(raw, carry.tolist(), strict=True)
        ],
        object,
    )


def _recover(scaled: BigInts, bits: int) -> tuple[BigInts, int] | None:
    """Fractions over one small denominator that are very near scaled / 2**bits, if any."""
    one = flint.fmpz(1) << bits
    error_bits = _GUARD_DIGITS * _DIGIT_BITS // 2
    limit = flint.fmpz(1) << ((bits - error_bits) // 2 - 1)
    values = [flint.fmpz(value) for value in scaled]
    denominator = flint.fmpz(1)
    for value in values:
        # Walk the continued fraction until a convergent is as near as the digits allow.
        larger, smaller = one, value * denominator % one
        before, current = flint.fmpz(0), denominator
        while smaller > current << error_bits:
            quotient, remainder = divmod(larger, smaller)
            larger, smaller = smaller, remainder
            before, current = current, before + quotient * current
            if current > limit:
                return None
        denominator = current
    numerators = [int((value * denominator + (one >> 1)) >> bits) for value in values]
    return np.array(numerators, object), int(denominator)
