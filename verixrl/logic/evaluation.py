"""The one evaluator: a term's exact value in many states at once.

As in PRISM, an operand is evaluated only where it can matter, so `x != 0 & 1 / x < 2` is safe.
"""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import UndecidedError
from verixrl.core.mdp import Mdp
from verixrl.core.states import Variable
from verixrl.core.terms import Measure, Term
from verixrl.logic import arithmetic
from verixrl.logic.arithmetic import COMPARISONS, Scalar
from verixrl.logic.parsing import TermError, parse_condition, within

Column = NDArray[Any]
"""A value for each of some states: Booleans, 64-bit integers, or objects that are `Scalar`s."""

MAX_STEPS = 10_000_000
_BITS_IN_ALL, _BITS_IN_EACH = 2**20, 4096
"""The numbers of a column may have that many bits together, or this many each."""
_ON_INTEGERS: dict[str, Callable[..., Column]] = {
    "+": np.add,
    "*": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "mod": np.mod,
    "-": np.negative,
    "abs": np.abs,
    **dict.fromkeys(("floor", "ceil", "round"), np.positive),
}


class Scope:
    """What names mean in each of `count` situations, which are usually a model's states.

    A name is a variable, a definition or, failing those, a label.
    """

    divides_to_infinity = False

    def __init__(
        self,
        count: int,
        variables: Mapping[str, Column] = {},
        labels: Mapping[str, Mask] = {},
        definitions: Mapping[str, Term] = {},
    ) -> None:
        self.count, self.variables = count, variables
        self.labels, self.definitions = labels, definitions
        self._faulty: Mask | None = None

    @classmethod
    def over(
        cls, variables: Sequence[Variable], valuations: Ints, labels: Mapping[str, Mask]
    ) -> Self:
        return cls(len(valuations), columns_of(variables, valuations), labels)

    @classmethod
    def of(cls, mdp: Mdp) -> Self:
        variables = columns_of(mdp.variables, mdp.valuations)
        return cls(mdp.n_states, variables, mdp.labels, mdp.definitions)

    def where(self, term: Term) -> Mask:
        """The situations in which a condition holds."""
        if (found := self.values(term, np.arange(self.count))).dtype != bool:
            raise TermError(
                "this is a number; compare it with something, as in row = 3", term.place
            )
        return found

    def attempt(self, term: Term) -> tuple[Column, Mask]:
        """The values in all situations, and where arithmetic fails, so that they mean nothing."""
        self._faulty = faulty = np.zeros(self.count, bool)
        try:
            return self.values(term, np.arange(self.count)), faulty
        finally:
            self._faulty = None

    def single(self, term: Term) -> Scalar:
        """The value in the first situation."""
        return cast(Scalar, self.values(term, np.zeros(1, int)).tolist()[0])

    def where_text(self, expression: str) -> Mask:
        with within("expression", expression):
            return self.where(parse_condition(expression))

    def number(self, term: Term) -> Fraction:
        """The value of an expression of constants, such as a bound."""
        scope = Scope(1, definitions=self.definitions)
        value = scope.numbers(term, np.zeros(1, int), "a bound").tolist()[0]
        if not isinstance(value, int | Fraction):
            raise TermError(f"{term} has no exact value", term.place)
        return Fraction(value)

    def threshold(self, measure: Measure) -> Fraction:
        assert measure.threshold is not None
        threshold = self.number(measure.threshold)
        if measure.symbol in ("probability", "steady") and not 0 <= threshold <= 1:
            raise TermError(f"a probability bound lies between 0 and 1, unlike {measure.threshold}")
        return threshold

    def steps(self, term: Term) -> tuple[int, int | None]:
        """A temporal operator's first step and its last, or None if it has no last."""
        first, last = (None if end is None else self.number(end) for end in term.steps)
        for end in (first, last):
            if end is not None and (end.denominator != 1 or not 0 <= end <= MAX_STEPS):
                raise TermError(f"a step bound must be a whole number from 0 to {MAX_STEPS:,}")
        if first and last is not None and last < first:
            raise TermError(f"the steps [{first},{last}] are in the wrong order; swap them")
        return int(first or 0), None if last is None else int(last)

    def values(self, term: Term, rows: Ints) -> Column:
        """In the situations `rows`. With none, it still checks the names and the types."""
        symbol, operands = term.symbol, term.operands
        match symbol:
            case "true" | "false":
                return np.full(len(rows), symbol == "true")
            case "number":
                return column([term.number]).repeat(len(rows))
            case "!":
                return ~self.truths(operands[0], rows, symbol)
            case "&" | "|" | "=>":
                found = self.truths(operands[0], rows, symbol) != (symbol == "=>")
                for operand in operands[1:]:
                    undecided = np.flatnonzero(found == (symbol == "&"))
                    found[undecided] = self.truths(operand, rows[undecided], symbol)
                return np.asarray(found)
            case "<=>":
                return np.asarray(np.equal(*(self.truths(x, rows, symbol) for x in operands)))
            case "?":
                return self._chosen(operands, rows)
            case "=" | "!=":
                if (left := self.values(operands[0], rows)).dtype != bool:
                    return self._applied(term, rows, left, self.numbers(operands[1], rows, symbol))
                return np.asarray(COMPARISONS[symbol](left, self.truths(operands[1], rows, symbol)))
            case _ if (
                symbol in COMPARISONS or symbol in _ON_INTEGERS or symbol in ("/", "pow", "log")
            ):
                found = self.numbers(operands[0], rows, symbol)
                if len(operands) == 1 and symbol not in ("min", "max"):
                    return self._applied(term, rows, found)
                for operand in operands[1:]:
                    found = self._applied(term, rows, found, self.numbers(operand, rows, symbol))
                return found
        return self.leaf(term, rows)

    def truths(self, term: Term, rows: Ints, user: str) -> Mask:
        if (found := self.values(term, rows)).dtype != bool:
            raise TermError(f"{user!r} needs a condition, not the number {term}", term.place)
        return found

    def numbers(self, term: Term, rows: Ints, user: str) -> Column:
        if (found := self.values(term, rows)).dtype == bool:
            raise TermError(f"{user!r} needs a number, not the condition {term}", term.place)
        return found

    def leaf(self, term: Term, rows: Ints) -> Column:
        """A name. A property's checker adds its operators."""
        name = term.name
        if term.symbol == "name" and name in self.variables:
            return self.variables[name][rows]
        if term.symbol in ("name", "label") and str(term) in self.definitions:
            return self.values(self.definitions[str(term)], rows)
        if name in self.labels:
            return self.labels[name][rows]
        if term.symbol == "name" and name.lower() in ("true", "false"):
            return np.full(len(rows), name.lower() == "true")
        known = {"a variable": self.variables, "a constant": self.definitions}
        known = {} if term.symbol == "label" else known
        kinds = [
            f"{kind} ({', '.join(list(names)[:20])})"
            for kind, names in (known | {"a label": self.labels}).items()
            if names
        ]
        raise TermError(f"{term} is not {' or '.join(kinds) or 'defined'}", term.place)

    def _chosen(self, operands: Sequence[Term], rows: Ints) -> Column:
        left, parts = np.arange(len(rows)), []
        for condition, value in zip(operands[:-1:2], operands[1::2], strict=True):
            holds = self.truths(condition, rows[left], "?")
            parts.append((left[holds], value))
            left = left[~holds]
        first = self.values(operands[-1], rows[left])
        alike = self.truths if first.dtype == bool else self.numbers
        columns = [first, *(alike(value, rows[places], ":") for places, value in parts)]
        found = np.empty(len(rows), np.result_type(*{each.dtype for each in columns}))
        for places, each in zip([left, *(places for places, _ in parts)], columns, strict=True):
            found[places] = each
        return found

    def _applied(self, term: Term, rows: Ints, *operands: Column) -> Column:
        symbol = term.symbol
        if all(each.dtype != object for each in operands):
            if symbol in COMPARISONS:
                return np.asarray(COMPARISONS[symbol](*operands))
            sizes = [max(-int(x.min(initial=0)), int(x.max(initial=0))) for x in operands]
            fits = (math.prod(sizes) if symbol == "*" else sum(sizes)) < 2**63
            if symbol in _ON_INTEGERS and fits and (symbol != "mod" or operands[1].all()):
                return _ON_INTEGERS[symbol](*(each.astype(np.int64) for each in operands))
        most_bits = max(_BITS_IN_ALL // max(len(rows), 1), _BITS_IN_EACH)
        function: Callable[..., Scalar] = functools.partial(arithmetic.binary, symbol, most_bits)
        if symbol in COMPARISONS or len(operands) == 1:
            plain = arithmetic.compare if symbol in COMPARISONS else arithmetic.unary
            function = functools.partial(plain, symbol)
        results: dict[tuple[int, ...], Scalar] = {}
        found, failed = [], set()
        # Equal results are one object, so identity finds most repeats without hashing fractions.
        lists = [each.tolist() for each in operands]
        keys = (
            map(id, x) if c.dtype == object else x for x, c in zip(lists, operands, strict=True)
        )
        for place, key in enumerate(zip(*keys, strict=True)):
            if key not in results:
                arguments = [each[place] for each in lists]
                try:
                    results[key] = function(*arguments)
                except (ArithmeticError, UndecidedError) as error:
                    if self._faulty is None:
                        results[key] = self._undefined(error, term, int(rows[place]), arguments[0])
                    else:
                        results[key] = 1
                        failed.add(key)
            if failed and key in failed and self._faulty is not None:
                self._faulty[rows[place]] = True
            found.append(results[key])
        return np.array(found, bool) if symbol in COMPARISONS else column(found)

    def _undefined(self, error: Exception, term: Term, row: int, left: Scalar) -> Scalar:
        if isinstance(error, UndecidedError):
            raise error
        if not isinstance(error, ZeroDivisionError):
            raise TermError(str(error), term.place, row) from None
        if self.divides_to_infinity and term.symbol == "/" and (sign := arithmetic.sign(left)):
            return sign * math.inf
        raise TermError(f"{str(term)[:80]} divides by zero", term.place, row) from None


def column(values: Sequence[Scalar]) -> Column:
    """64-bit integers where that is exact."""
    small = all(type(each) is int and abs(each) < 2**63 for each in values)
    return np.fromiter(values, np.int64 if small else object, len(values))


def columns_of(variables: Sequence[Variable], valuations: Ints) -> dict[str, Column]:
    return {
        variable.name: values.astype(bool) if variable.boolean else values
        for variable, values in zip(variables, valuations.T, strict=True)
    }


def states_where(mdp: Mdp, expression: str) -> Mask:
    """The states of a model in which an EXPR, such as `goal | row >= 3`, is true."""
    return Scope.of(mdp).where_text(expression)
