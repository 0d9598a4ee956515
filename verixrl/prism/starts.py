"""A program's initial states."""

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.errors import TooLargeError
from verixrl.core.states import MAX_STATES
from verixrl.core.terms import TRUE, Term
from verixrl.logic.arithmetic import COMPARISONS
from verixrl.logic.parsing import TermError
from verixrl.prism.packing import box, row_set, with_rows
from verixrl.prism.program import Program, Symbols, conjuncts
from verixrl.prism.tables import Tables

Ranges = list[tuple[int, int]]

_TOO_MANY = f"over {MAX_STATES:,} states could be initial, the limit. Bound each variable there"


def initial_states(program: Program, tables: Tables) -> Ints:
    symbols = tables.symbols
    ranges = [(each.low, each.high) for each in symbols.variables]
    for column, each in enumerate(program.variables):
        if each.value is not None:
            what, (low, high) = f"the initial value of {each.name}", ranges[column]
            value = int(symbols.value(each.value, each.kind, what) or 0)
            if not low <= value <= high:
                raise TermError(f"{what} is outside its range [{low}..{high}]", each.place)
            ranges[column] = value, value
    found = _meeting(tables, conjuncts(program.initial), ranges)
    if not len(found):
        raise TermError("it has no initial state", program.initial.place)
    distinct = with_rows(row_set(tables.layout.words), found)[0]
    return distinct.rows[: distinct.size[0]]


def _meeting(tables: Tables, parts: list[Term], ranges: Ranges) -> Ints:
    """Variables join one by one, and each part prunes as soon as it can."""
    symbols, values = tables.symbols, list[Ints]()
    ranges = _narrowed(symbols, parts, ranges)
    for column, (low, high) in enumerate(ranges):
        count = len(values[0]) if values else 1
        if not count or low > high:
            return np.zeros((0, tables.layout.words), np.int64)
        if count * (high - low + 1) > MAX_STATES:
            return _by_cases(tables, parts, ranges)
        rows, new = box([(0, count - 1), (low, high)])
        values = [*(each[rows] for each in values), new]
        ready = [part for part in parts if max(symbols.reads(part), default=0) == column]
        keep = tables.scope(range(column + 1), values).where(Term("&", (TRUE, *ready)))
        values = [each[keep] for each in values]
    return tables.layout.packed(range(len(values)), values)


def _narrowed(symbols: Symbols, parts: list[Term], ranges: Ranges) -> Ranges:
    """By the parts that compare a variable with a whole number."""
    ranges = list(ranges)
    for part in (part for part in parts if part.symbol in COMPARISONS):
        for (left, right), sign in ((part.operands, 1), (part.operands[::-1], -1)):
            column, test = symbols.columns.get(left.name), COMPARISONS[part.symbol]
            if column is None or symbols.reads(right):
                continue
            if isinstance(bound := symbols.scope.single(right), int):
                low, high = ranges[column]
                low = low if test(-sign, 0) else max(low, bound)
                ranges[column] = low, high if test(sign, 0) else min(high, bound)
    return ranges


def _by_cases(tables: Tables, parts: list[Term], ranges: Ranges) -> Ints:
    split = next((part for part in parts if part.symbol == "|"), None)
    if split is None:
        raise TooLargeError(_TOO_MANY)
    rest, found, total = [part for part in parts if part is not split], list[Ints](), 0
    for case in split.operands:
        found.append(_meeting(tables, conjuncts(case) + rest, ranges))
        if (total := total + len(found[-1])) > MAX_STATES:
            raise TooLargeError(_TOO_MANY)
    return np.concatenate(found)
