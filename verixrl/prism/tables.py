"""Terms as tables over the variables that they read. `Scope` gives every entry, exactly.

A term that reads few values has one dense table. A larger one is split at its connectives,
conditionals, comparisons and sums. What cannot be split has a sparse table, which is filled as
states need it. So has every whole term, for the states in which a part has no integer value: only
there, in a state that is reached, can an error be raised.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.errors import UndecidedError
from verixrl.core.rationals import written
from verixrl.core.terms import CONNECTIVES, Term
from verixrl.logic.arithmetic import COMPARISONS, Scalar
from verixrl.logic.evaluation import Scope
from verixrl.logic.parsing import TermError
from verixrl.prism.kernels import DENSE, DIRECT, END, FAULT, SPARSE, Code
from verixrl.prism.packing import Layout, box, row_set, with_rows
from verixrl.prism.program import HIGHEST, LOWEST, Symbols

Kind = Literal["truth", "integer", "number"]
"""What a table holds: 0 or 1, the value itself, or the position of an exact number."""
OnError = Literal["raise", "false", "fault"]
"""An error ends the build, counts as false, or leaves the value to the whole term's table."""

DENSE_ENTRIES = 4096
"""Tabulating this many values at once costs little more than tabulating one."""
_MOST_KNOWN = 2**21
"""Sparse tables are emptied at this many entries in all, to bound their memory."""


class Source(NamedTuple):
    """Where an instruction gets its value: `base` plus a range of digits, read as `how` says."""

    how: int
    base: int
    first: int = 0
    last: int = 0


class Tables:
    """An instruction adds a factor times its source's value to a total, and jumps by its sign.

    Its row has the source, the factor, the largest safe value, where to go on a fault, whether to
    keep the total, and where to go if that is negative, zero and positive.
    """

    def __init__(self, symbols: Symbols) -> None:
        self.symbols, self.layout = symbols, Layout(symbols.variables)
        self.numbers: dict[Fraction | int, int] = {0: 0, 1: 1}
        self._instructions: list[tuple[int, ...]] = []
        self._digits: list[tuple[int, ...]] = []
        self._values: list[Ints] = [np.zeros(0, np.int64)]
        self._size = 0
        self._sparse: list[tuple[Term, Kind, OnError]] = []
        self._entries: dict[tuple[object, ...], int] = {}
        self._sources: dict[tuple[Term, Kind], Source] = {}
        self._fallback = END
        self._truths = [self._emit(Source(DIRECT, value)) for value in (0, 1)]

    def entry(self, term: Term, kind: Kind, on_error: OnError = "raise") -> int:
        """The term's first instruction."""
        if (found := self._entries.get(key := (term, term.place, kind, on_error))) is None:
            self._fallback = self._emit(self._sparse_table(term, kind, on_error))
            found = self._entries[key] = self._result(term, kind)
        return found

    def is_always_true(self, entry: int) -> bool:
        row = self._instructions[entry]
        return row[:4] == Source(DIRECT, 1) and row[-1] == END

    def position(self, columns: Sequence[int], base: int) -> int:
        """The instruction that gives a state's place in `grid(columns)`, counted from `base`."""
        return self._emit(self._indexed(DIRECT, base, columns))

    def grid(self, columns: Sequence[int]) -> Scope:
        variables = (self.layout.variables[column] for column in columns)
        return self.scope(columns, box([(each.low, each.high) for each in variables]))

    def scope(self, columns: Sequence[int], values: Sequence[Ints]) -> Scope:
        count = len(values[0]) if len(values) else 1
        return Scope(count, self.layout.named(columns, values), {}, self.symbols.definitions)

    def scope_of(self, state: Ints) -> Scope:
        columns = range(len(self.layout.variables))
        return self.scope(columns, [self.layout.unpacked(state[None], x) for x in columns])

    def tabulated(self, term: Term, kind: Kind, scope: Scope) -> Ints:
        """FAULT where there is no value of this kind."""
        self._require(term, kind)
        found, faulty = scope.attempt(term)
        if found.dtype == object or kind == "number":
            values = found.tolist()
            keys = list(map(id, values)) if found.dtype == object else values
            entries = {
                k: self._encoded(x, kind) for k, x in dict(zip(keys, values, strict=True)).items()
            }
            found = np.fromiter(map(entries.__getitem__, keys), np.int64, len(keys))
        return np.where(faulty, FAULT, found.astype(np.int64))

    def code(self) -> Code:
        words, known = self.layout.words, row_set(self.layout.words + 1)
        reads = (self.symbols.reads(term) for term, _, _ in self._sparse)
        return Code(
            np.array(self._instructions, np.int64),
            np.array(self._digits, np.int64).reshape(-1, 4),
            np.concatenate(self._values),
            np.array(list(map(self.layout.mask, reads)), np.int64).reshape(-1, words),
            known,
            np.empty(len(known.rows), np.int64),
            np.empty(words + 3, np.int64),
            np.zeros(3, np.int64),
        )

    def filled(self, code: Code, table: int, waiting: Ints, may_forget: bool) -> Code:
        """With a sparse table's entries for the first waiting state, and for some likely others."""
        (term, kind, on_error), layout = self._sparse[table], self.layout
        columns = self.symbols.reads(term)
        values = [layout.unpacked(waiting[:DENSE_ENTRIES], column) for column in columns]
        if columns and len(waiting) < DENSE_ENTRIES // 16:
            reach = int(DENSE_ENTRIES ** (1 / len(columns)) - 1) // 2
            near = [
                (max(int(at[0]) - reach, each.low), min(int(at[0]) + reach, each.high))
                for at, each in zip(values, (layout.variables[c] for c in columns), strict=True)
            ]
            values = list(map(np.append, values, box(near)))
        found = self.tabulated(term, kind, self.scope(columns, values))
        if on_error == "false":
            found[found == FAULT] = 0
        elif on_error == "raise" and found[0] == FAULT:
            found[0] = self._strictly(term, kind, waiting[0])
        keys = np.column_stack([layout.packed(columns, values), np.full(len(found), table)])
        if on_error == "raise":
            keys, found = keys[found != FAULT], found[found != FAULT]
        is_full = may_forget and code.known.size[0] > _MOST_KNOWN
        known, numbers = with_rows(row_set(layout.words + 1) if is_full else code.known, keys)
        entries = code.known_values
        if len(entries) < len(known.rows):
            entries = np.resize(entries, len(known.rows))
        entries[numbers] = found
        return code._replace(known=known, known_values=entries)

    def _strictly(self, term: Term, kind: Kind, state: Ints) -> int:
        try:
            value = self.scope_of(state).single(term)
        except UndecidedError:
            raise TermError(
                "roots or logarithms here are too close to tell apart", term.place
            ) from None
        if (entry := self._encoded(value, kind)) != FAULT:
            return entry
        cause = "this has a root or a logarithm with no exact value; write a decimal"
        if isinstance(value, int | Fraction):
            cause = (
                f"this is {written(Fraction(value))[:40]}, which an integer variable cannot hold"
            )
        raise TermError(cause, term.place)

    def _encoded(self, value: Scalar, kind: Kind) -> int:
        if not isinstance(value, int | Fraction):
            return FAULT
        if kind == "number":
            return self.numbers.setdefault(value, len(self.numbers))
        return int(value) if value.denominator == 1 and LOWEST <= value <= HIGHEST else FAULT

    def _is_condition(self, term: Term) -> bool:
        if term.symbol == "name" and term.name in self.symbols.columns:
            return self.layout.variables[self.symbols.columns[term.name]].boolean
        if term.symbol in ("name", "?"):
            inner = term.operands[-1] if term.operands else self.symbols.definitions[term.name]
            return self._is_condition(inner)
        return term.symbol in CONNECTIVES or term.symbol in (*COMPARISONS, "true", "false")

    def _require(self, term: Term, kind: Kind) -> None:
        if self._is_condition(term) != (kind == "truth"):
            wanted = "a condition, not the number" if kind == "truth" else "a number, not"
            raise TermError(f"expected {wanted} {str(term)[:80]}", term.place)

    def _opened(self, term: Term, kind: Kind) -> tuple[Term, bool]:
        """A large term without the names of formulas round it, and whether it is large."""
        self._require(term, kind)
        if self.layout.combinations(self.symbols.reads(term)) <= DENSE_ENTRIES:
            return term, False
        while term.symbol == "name" and term.name in self.symbols.definitions:
            term = self.symbols.definitions[term.name]
        return term, True

    def _result(self, term: Term, kind: Kind) -> int:
        term, is_large = self._opened(term, kind)
        if is_large and kind == "truth":
            return self._test(term, self._truths[1], self._truths[0])
        if is_large and term.symbol == "?":
            return self._chosen(term, [self._result(each, kind) for each in _values(term)])
        if is_large and kind == "integer":
            return self._sum(self._summands(term, 1), None)
        return self._emit(self._source(term, kind))

    def _test(self, term: Term, yes: int, no: int) -> int:
        term, is_large = self._opened(term, "truth")
        symbol, operands = term.symbol if is_large else "", term.operands
        if symbol == "!":
            return self._test(operands[0], no, yes)
        if symbol == "=>":
            return self._test(operands[0], self._test(operands[1], yes, no), yes)
        if symbol in ("&", "|"):
            for operand in reversed(operands):
                at = self._test(operand, yes, no)
                yes, no = (at, no) if symbol == "&" else (yes, at)
            return at
        if symbol == "?":
            return self._chosen(term, [self._test(each, yes, no) for each in _values(term)])
        if symbol in COMPARISONS and not self._is_condition(operands[0]):
            parts = self._summands(operands[0], 1) + self._summands(operands[1], -1)
            return self._sum(parts, [yes if COMPARISONS[symbol](s, 0) else no for s in (-1, 0, 1)])
        return self._emit(self._source(term, "truth"), (no, no, yes), keep=False)

    def _chosen(self, term: Term, targets: list[int]) -> int:
        at = targets.pop()
        for condition in reversed(term.operands[:-1:2]):
            at = self._test(condition, targets.pop(), at)
        return at

    def _summands(self, term: Term, factor: int) -> list[tuple[Term, int]]:
        term, is_large = self._opened(term, "integer")
        if is_large and term.symbol in ("+", "-"):
            factor = -factor if term.symbol == "-" else factor
            return [part for each in term.operands for part in self._summands(each, factor)]
        if is_large and term.symbol == "*" and len(term.operands) == 2:
            for one, other in (term.operands, term.operands[::-1]):
                if isinstance(one.number, int) and 0 < abs(one.number * factor) < 2**31:
                    return self._summands(other, factor * one.number)
        return [(term, factor)]

    def _sum(self, parts: Sequence[tuple[Term, int]], jumps: Sequence[int] | None) -> int:
        """The sum as the result or, with jumps, a test of its sign."""
        keep, jumps = jumps is None, jumps or [END] * 3
        safe = HIGHEST // max(sum(abs(factor) for _, factor in parts), 1) - 1
        for term, factor in parts:
            at = self._emit(self._source(term, "integer"), jumps, keep, factor, safe)
            keep, jumps = True, [at] * 3
        return at

    def _emit(
        self,
        source: Source,
        jumps: Sequence[int] = (END, END, END),
        keep: bool = True,
        factor: int = 1,
        safe: int = HIGHEST,
    ) -> int:
        self._instructions.append((*source, factor, safe, self._fallback, keep, *jumps))
        return len(self._instructions) - 1

    def _source(self, term: Term, kind: Kind) -> Source:
        if (source := self._sources.get((term, kind))) is not None:
            return source
        columns = self.symbols.reads(term)
        if term.symbol == "number" and kind != "truth":
            source = Source(DIRECT, self._encoded(term.number, kind))
        elif term.symbol == "name" and term.name in self.symbols.columns and kind != "number":
            source = self._indexed(DIRECT, self.layout.variables[columns[0]].low, columns)
        elif self.layout.combinations(columns) > DENSE_ENTRIES:
            self.tabulated(term, kind, self.scope(columns, [np.zeros(0, int)] * len(columns)))
            source = self._sparse_table(term, kind, "fault")
        elif np.all((values := self.tabulated(term, kind, self.grid(columns))) == values[0]):
            source = Source(DIRECT, int(values[0]))
        else:
            source = self._indexed(DENSE, self._size, columns)
            self._values.append(values)
            self._size += len(values)
        self._sources[term, kind] = source
        return source

    def _indexed(self, how: int, base: int, columns: Sequence[int]) -> Source:
        self._digits += (
            (*self.layout.fields[column], self.layout.combinations(columns[index + 1 :]))
            for index, column in enumerate(columns)
        )
        return Source(how, base, len(self._digits) - len(columns), len(self._digits))

    def _sparse_table(self, term: Term, kind: Kind, on_error: OnError) -> Source:
        self._sparse.append((term, kind, on_error))
        return Source(SPARSE, len(self._sparse) - 1)


def _values(conditional: Term) -> tuple[Term, ...]:
    return (*conditional.operands[1::2], conditional.operands[-1])
