"""Catching the arithmetic that Storm gets wrong without a word, even in exact mode.

It folds constant integers in 64 bits and their powers in doubles, evaluates conditions and updates
in doubles, truncates a fraction that is assigned to an integer, and takes mod(-3, 3) to be 3.
Every expression that could suffer is evaluated both exactly and in Storm's way, in each state
that uses it. A model is refused only if the two differ.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from verixrl.core.errors import InputError
from verixrl.core.rationals import written
from verixrl.storm.terms import OPERATIONS, Constant, Term, constant, value_of
from verixrl.storm.text import to_fraction

_SYMBOLS = {
    **{"AND": "&", "OR": "|", "NOT": "!", "IMPLIES": "=>", "IFF": "<=>", "XOR": "!=", "ITE": "?"},
    **{"EQUAL": "=", "NOT_EQUAL": "!=", "LESS": "<", "LESS_OR_EQUAL": "<=", "GREATER": ">"},
    **{"GREATER_OR_EQUAL": ">=", "PLUS": "+", "MINUS": "-", "TIMES": "*", "DIVIDE": "/"},
    **{"POWER": "pow", "MODULO": "mod", "MIN": "min", "MAX": "max"},
    **{"FLOOR": "floor", "CEIL": "ceil"},
}
_DELICATE = re.compile(r"[*/^%]|\d{15}|\d[eE]|\.\d|\b(?:pow|mod)\b")
_NAME = re.compile(r"[A-Za-z_]\w*")
_CONDITIONS = frozenset(("=", "!=", "<", "<=", ">", ">="))


@dataclass(frozen=True)
class Use:
    """One of Storm's expressions, and the guard of the states in which it is evaluated."""

    expression: Any
    guard: Any = None
    in_doubles: bool = True
    """False for a probability or a reward, where only the conditions inside use doubles."""


class _InexactError(Exception):
    """The expression has a logarithm or a root, so there is no exact value to compare with."""


class Arithmetic:
    def __init__(self, where: str) -> None:
        self.where = where
        self.constants: dict[str, Constant] = {}
        self._formulas: dict[str, Callable[[], Any]] = {}
        self._terms: dict[str, Term] = {}
        self._delicate: set[str] = set()
        self._pending: list[tuple[Term, Use]] = []

    def set_constant(self, name: str, value: Constant) -> None:
        self.constants[name] = value
        if value.denominator != 1 or abs(value.numerator) >= 10**14:
            self._delicate.add(name)

    def define_constant(self, name: str, definition: Any) -> None:
        try:
            term = self._term(definition)
        except _InexactError:
            return
        if term.symbol == "constant":
            self.set_constant(name, term.value)

    def define_formulas(self, texts: Mapping[str, str], parse: Callable[[str], Any]) -> None:
        """A formula is parsed only if something delicate uses it."""
        self._formulas = {name: lambda text=text: parse(text) for name, text in texts.items()}  # type: ignore[misc]
        plain = dict(texts)
        while found := [name for name, text in plain.items() if self.is_delicate(text)]:
            self._delicate.update(found)
            plain = {name: text for name, text in plain.items() if name not in self._delicate}

    def is_delicate(self, text: str) -> bool:
        named = self._delicate and not self._delicate.isdisjoint(_NAME.findall(text))
        return bool(named or _DELICATE.search(text))

    def watch(self, uses: Iterable[Use]) -> None:
        """Check the constant parts now, and keep the rest for `check_states`."""
        settled = set()
        for use in uses:
            if (text := str(use.expression)) in settled:
                continue
            try:
                term = self._term(use.expression) if self.is_delicate(text) else None
            except _InexactError:
                term = None
            if term is None or term.symbol == "constant":
                settled.add(text)
            else:
                self._pending.append((term, use))

    def payment(self, items: Iterable[tuple[Any, Any]]) -> Term:
        """The sum of the values whose guards hold."""
        try:
            terms = [Term("?", (*map(self._term, item), constant(0))) for item in items]
        except _InexactError:
            raise InputError.at(
                self.where, None, "a reward has no exact value. Use a decimal."
            ) from None
        return Term("sum", tuple(terms))

    def divisions(self) -> list[str]:
        """The divisions that a state could make into one by zero."""
        parts = (part for term, _ in self._pending for part in term.walk())
        divisions = (part for part in parts if part.symbol in ("/", "mod"))
        return sorted({str(each) for each in divisions if not _is_nonzero(each.operands[1])})

    def check_states(self, columns: Mapping[str, Callable[[], Sequence[int]]]) -> None:
        verdicts: dict[tuple[Term, bool], bool] = {}
        for term, use in self._pending:
            try:
                # Small parts have few distinct states, and nearly always settle the matter.
                for part in _parts(term, use.in_doubles):
                    if part not in verdicts:
                        verdicts[part] = any(_faults(*part, constant(True), columns))
                    if verdicts[part]:
                        guard = constant(True) if use.guard is None else self._term(use.guard)
                        for fault in _faults(term, use.in_doubles, guard, columns):
                            raise InputError.at(self.where, None, fault)
                        break
            except _InexactError:
                continue

    def _term(self, expression: Any) -> Term:
        if expression.is_variable():
            name = expression.get_identifier()
            if name in self._formulas and name not in self._terms:
                self._terms[name] = self._term(self._formulas[name]())
            if name in self.constants:
                return constant(self.constants[name])
            return self._terms.get(name, Term("name", value=name))
        if expression.is_literal():
            if expression.has_boolean_type():
                return constant(expression.evaluate_as_bool())
            return constant(to_fraction(expression))
        symbol, operands = _application(expression)
        term = Term(symbol, tuple(map(self._term, operands)))
        if any(each.symbol != "constant" for each in term.operands):
            return term
        return self._folded(term, expression.has_integer_type())

    def _folded(self, term: Term, integer: bool) -> Term:
        try:
            value = value_of(term, {})
        except ZeroDivisionError:
            return term  # Harmless in a branch that is never taken.
        except ValueError:
            raise _InexactError from None
        except OverflowError as error:
            raise InputError.at(self.where, None, f"{term} is too large: {error}.") from None
        if integer and abs(value) >= (2**53 if term.symbol == "pow" else 2**63):
            raise InputError.at(
                self.where,
                None,
                f"the integer {term} overflows. Write it with a decimal point, as in "
                "pow(10.0, 20) or 1e20, which is exact at any size.",
            )
        if term.symbol == "mod":
            for fault in _faults(term, False, constant(True), {}):
                raise InputError.at(self.where, None, fault)
        return constant(value)


def _application(expression: Any) -> tuple[str, list[Any]]:
    if not expression.is_function_application or expression.operator.name not in _SYMBOLS:
        raise _InexactError
    symbol = _SYMBOLS[expression.operator.name]
    operands = [expression.get_operand(place) for place in range(expression.arity)]
    if symbol == "?" and "%" in (remainder := str(operands[1])):
        # Storm reads mod(a, b) as: a >= 0 ? a % b : a % b + b.
        is_application = operands[1].is_function_application
        if is_application and str(operands[2]).startswith(f"({remainder} + "):
            return _application(operands[1])
    while symbol in ("&", "|") and _is_application_of(operands[0], expression.operator):
        operands[:1] = operands[0].get_operand(0), operands[0].get_operand(1)
    return symbol, operands


def _is_application_of(expression: Any, operator: Any) -> bool:
    return bool(expression.is_function_application and expression.operator == operator)


def _parts(term: Term, in_doubles: bool) -> Iterator[tuple[Term, bool]]:
    """Parts such that the whole is evaluated rightly wherever all of them are."""
    if term.symbol in ("&", "|", "!", "=>", "<=>", "?"):
        for place, operand in enumerate(term.operands):
            yield from _parts(operand, in_doubles or term.symbol != "?" or place == 0)
    elif term.operands and not (term.symbol in _CONDITIONS and _is_plain(term)):
        yield term, in_doubles


def _is_nonzero(term: Term) -> bool:
    return term.symbol == "constant" and term.value != 0


def _is_plain(term: Term) -> bool:
    return all(not each.operands and _DELICATE.search(str(each)) is None for each in term.operands)


def _faults(
    term: Term, in_doubles: bool, guard: Term, columns: Mapping[str, Callable[[], Sequence[int]]]
) -> Iterator[str]:
    names = sorted({part.value for part in (*term.walk(), *guard.walk()) if part.symbol == "name"})
    if not all(name in columns for name in names):
        raise _InexactError
    for values in dict.fromkeys(zip(*(columns[name]() for name in names), strict=True)) or [()]:
        state = dict(zip(names, values, strict=True))
        try:
            if not value_of(guard, state):
                continue
            exact = value_of(term, state)
            found = _as_storm(term, state, in_doubles)
            if found == exact and (not in_doubles or exact.denominator == 1):
                continue
            fault = _difference(exact, found)
        except ZeroDivisionError:
            fault = "divides by zero{}. Guard against that"
        except OverflowError:
            fault = "overflows{}. Use smaller numbers"
        except ValueError:
            raise _InexactError from None
        place = ", ".join(f"{name}={str(value).lower()}" for name, value in state.items())
        yield f"{term} {fault.format(f' where {place}' if place else '')}."


def _difference(exact: Any, found: Any) -> str:
    ours, storms = (
        str(each).lower() if isinstance(each, bool) else written(Fraction(each))
        for each in (exact, found)
    )
    if isinstance(found, float) and exact.denominator != 1:
        return f"is {ours}{{}}, which an integer variable cannot hold. Use floor or ceil"
    return (
        f"is {ours}{{}}, but Storm's arithmetic makes it {storms}. "
        "Rewrite it with small integers, and give mod no negative argument"
    )


def _as_storm(term: Term, state: Mapping[str, Any], in_doubles: bool) -> Any:
    symbol, operands = term.symbol, term.operands
    if not operands:
        value = value_of(term, state)
        return float(value) if in_doubles and not isinstance(value, bool) else value
    if symbol == "?":
        return _as_storm(
            operands[1 if _as_storm(operands[0], state, True) else 2], state, in_doubles
        )
    if symbol in ("&", "|"):
        return (all if symbol == "&" else any)(_as_storm(each, state, True) for each in operands)
    if symbol == "=>":
        return not _as_storm(operands[0], state, True) or _as_storm(operands[1], state, True)
    values = [_as_storm(each, state, in_doubles) for each in operands]
    if symbol == "mod":
        left, right = values
        return left - right * math.trunc(OPERATIONS["/"](left, right)) + right * (left < 0)
    return OPERATIONS[symbol](*values)
