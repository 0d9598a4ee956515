"""From text to terms, by grammar.lark."""

import functools
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import cast

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from verixrl.core.errors import InputError
from verixrl.core.terms import CONNECTIVES, TEMPORAL, TRUE, Measure, Term, constant

MAX_LENGTH = 100_000
MAX_NESTING = 200
"""Python's stack holds this many levels of every walk over a term."""
FILTERS = (
    *("min", "max", "range", "avg", "sum", "count", "forall", "exists", "state", "first"),
    *("argmin", "argmax", "print", "printall"),
)
_FILTER_SIGNS = {"&": "forall", "|": "exists", "+": "sum"}

_ARITIES = {"abs": 1, "ceil": 1, "floor": 1, "round": 1, "log": 2, "mod": 2, "pow": 2}
_MEASURES = {"P": "probability", "R": "reward", "T": "time", "S": "steady", "LRA": "steady"}
_COLLECTIONS = {"C": "total", "I": "instant", "Cdiscount": "discounted"}
_SPELLINGS = {"==": "=", "->": "=>", "<->": "<=>", "^": "pow", "<>": "F", "[]": "G"}
_EXAMPLE = """as in 'Pmax=? [F "goal"]'"""

Steps = tuple[Term | None, Term | None]
Query = tuple[Token | None, Token | None, Token | None, Term | None]


class TermError(InputError):
    """What is wrong with a term, or with its text. The caller knows where that came from."""

    def __init__(self, cause: str, place: tuple[int, int] | None = None, row: int | None = None):
        super().__init__(cause)
        self.place, self.row = place, row
        """The line and column, and the situation in which it was being evaluated."""


@contextmanager
def within(kind: str, text: str) -> Iterator[None]:
    """Put the errors of the block down to something that the user typed."""
    try:
        yield
    except TermError as error:
        raise InputError.within(kind, text, str(error)) from None


def parse_condition(text: str) -> Term:
    return _parse_typed(text, "condition")


def parse_formula(text: str) -> Term:
    return _parse_typed(text, "formula")


def parse_property(text: str) -> Term:
    with within("property", text):
        return _parse_typed(text, "property")


@functools.lru_cache(maxsize=1024)
def _parse_typed(text: str, start: str) -> Term:
    if len(text) > MAX_LENGTH:
        raise TermError(f"it is longer than {MAX_LENGTH:,} characters; define labels for its parts")
    return cast(Term, parse(text, start, _PropertyBuilder if start == "property" else TermBuilder))


def parse(
    text: str, start: str, builder: type["TermBuilder"] | None, more_rules: str = ""
) -> object:
    """What the builder makes of the text, or else its tree. A file's reader adds its own rules."""
    try:
        return _parser(start, builder, more_rules).parse(text)
    except UnexpectedInput as error:
        raise TermError(_syntax_error(error, text), (error.line, error.column)) from None


@functools.cache
def _parser(start: str, builder: type["TermBuilder"] | None, more_rules: str) -> Lark:
    folder = Path(__file__).parent
    return Lark(
        (folder / "grammar.lark").read_text(encoding="utf-8") + more_rules,
        start=start,
        parser="lalr",
        transformer=builder and builder(),
        propagate_positions=builder is None,
        # Lark's default is a pickle in the shared temporary folder, which anybody could plant.
        cache=str(folder / "__pycache__" / f"{start}.lalr"),
    )


def _syntax_error(error: UnexpectedInput, text: str) -> str:
    place = error.pos_in_stream or 0
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        closers = (("RPAR", ")"), ("RSQB", "]"))
        missing = (f"; expected {mark!r}" for name, mark in closers if name in error.accepts)
        return f"it ends too early{next(missing, '')}"
    found = re.match(r'\w+|"[^"]*"|\S', text[place : place + 40])
    word = found[0] if found else ""
    if word == "(" and (name := re.search(r"\b[^\W\d]\w*(?=\s*$)", text[:place][-40:])):
        return f"{name[0]} is not a function or an operator that verixrl has"
    return f"unexpected {word!r} at column {error.column}"


def place_of(token: Token) -> tuple[int, int]:
    return token.line or 0, token.column or 0


def _applied(
    symbol: str, operands: Sequence[Term], at: Token | None = None, steps: Steps | None = None
) -> Term:
    symbol = _SPELLINGS.get(symbol, str(symbol))
    place = place_of(at) if at else operands[0].place
    term = Term(symbol, tuple(operands), steps=steps or (None, None), place=place)
    if term.depth > MAX_NESTING:
        raise TermError(f"it nests more than {MAX_NESTING} levels deep; flatten it", place)
    if symbol not in CONNECTIVES | TEMPORAL and any(each.is_temporal for each in operands):
        raise TermError(f"{symbol!r} cannot apply to a path formula", place)
    return term


def _of_states(term: Term) -> Term:
    if term.is_temporal:
        raise TermError(f"a path formula belongs inside an operator, {_EXAMPLE}", term.place)
    return term


@v_args(inline=True)
class TermBuilder(Transformer[Token, object]):
    """One method for each rule of the grammar."""

    def number(self, token: Token) -> Term:
        if len(token) > 100_000 or len(token.lower().partition("e")[2].lstrip("+-")) > 4:
            raise TermError(f"the number {token[:20]}… is too long", place_of(token))
        value = Fraction(Decimal(str(token)))
        whole = value.denominator == 1
        return Term("number", number=value.numerator if whole else value, place=place_of(token))

    def boolean(self, token: Token) -> Term:
        return Term(str(token), place=place_of(token))

    def name(self, token: Token) -> Term:
        return Term("name", name=str(token), place=place_of(token))

    def label(self, token: Token) -> Term:
        return Term("label", name=token[1:-1], place=place_of(token))

    def group(self, term: Term) -> Term:
        return replace(term, grouped=True) if term.is_temporal else term

    def negation(self, token: Token, operand: Term) -> Term:
        return _applied("!", [operand], token)

    def signed(self, token: Token, operand: Term) -> Term:
        return _applied("-", [operand], token)

    def conditional(self, condition: Term, then: Term, otherwise: Term) -> Term:
        rest = otherwise.operands if otherwise.symbol == "?" else (otherwise,)
        return _applied("?", [condition, then, *rest])

    def disjunction(self, *parts: Term | Token) -> Term:
        return _applied("|", [each for each in parts if isinstance(each, Term)])

    def conjunction(self, *operands: Term) -> Term:
        return _applied("&", operands)

    def sum(self, first: Term, *rest: Token | Term) -> Term:
        signs, terms = cast(Sequence[Token], rest[::2]), cast(Sequence[Term], rest[1::2])
        pairs = zip(signs, terms, strict=True)
        return _applied("+", [first, *(x if s == "+" else self.signed(s, x) for s, x in pairs)])

    def binary(self, left: Term, token: Token, right: Term) -> Term:
        if token == "xor":
            return self.negation(token, _applied("<=>", [left, right], token))
        return _applied(token, [*(left.operands if token == left.symbol == "*" else [left]), right])

    implication = equivalence = equality = relation = product = power = formula_until = binary

    def call(self, token: Token, *operands: Term) -> Term:
        name = str(token)
        if name == "func":
            name, operands = operands[0].name, operands[1:]
        if name not in ("min", "max", *_ARITIES) or not operands:
            raise TermError("func takes a function's name, and then its arguments", place_of(token))
        if (count := _ARITIES.get(name, len(operands))) != len(operands):
            cause = f"{name} takes {count} argument{'s' * (count > 1)}, not {len(operands)}"
            raise TermError(cause, place_of(token))
        return _applied(name, operands, token)

    def formula_prefix(self, token: Token, operand: Term) -> Term:
        for letter in reversed(_SPELLINGS.get(token, token)):
            operand = _applied(letter, [operand], token)
        return operand

    def prefix(self, token: Token, steps: Steps | None, operand: Term) -> Term:
        reach, is_right_operand = operand, False
        while not reach.grouped and reach.symbol in CONNECTIVES:
            reach, is_right_operand = reach.operands[-1], is_right_operand or reach.symbol != "!"
        if is_right_operand and reach.is_temporal and not reach.grouped:
            raise TermError(
                "tools disagree on how far F, G and X reach here; "
                'add parentheses, as in (F "goal") & (G !"hole")',
                place_of(token),
            )
        if token == "X" and steps:
            raise TermError("X takes no step bound; write F=k for step k", place_of(token))
        return _applied(token, [operand], token, steps)

    def until(self, hold: Term, token: Token, steps: Steps | None, goal: Term) -> Term:
        return _applied(token, [hold, goal], token, steps)

    def limit(self, token: Token, bound: Term) -> Steps:
        if token == "!=":
            raise TermError("bound the steps with <, <=, =, >= or >", place_of(token))
        if token in ("<", ">"):
            bound = _applied("+", [bound, constant(-1 if token == "<" else 1)])
        return (None if "<" in token else bound), (None if ">" in token else bound)

    def interval(self, first: Term, last: Term) -> Steps:
        return first, last

    def query(
        self,
        reward: Token | None,
        extreme: Token | None,
        comparison: Token | None = None,
        threshold: Term | None = None,
    ) -> Query:
        return reward, extreme, comparison, threshold

    def collection(self, token: Token, sign: Token | None, amount: Term | None) -> Term:
        if sign not in (None, "<=" if token == "C" else "="):
            raise TermError('a reward is collected over F "goal", C, C<=k, I=k, S or Cdiscount=0.9')
        symbol = _COLLECTIONS.get(token, "average")
        if symbol == "discounted":
            return Term(symbol, (amount,) if amount else ())
        return Term(symbol, steps=(None, amount))

    def among(self, condition: Term, *extremes: Token) -> tuple[Term, str]:
        kinds = set(map(str, extremes)) or {"state"}
        return condition, "range" if len(kinds) > 1 else kinds.pop()

    def measure(
        self, head: Token, query: Query, path: Term, among: tuple[Term, str] | None
    ) -> Term:
        reward, extreme, comparison, threshold = query
        letter = head.removesuffix("min").removesuffix("max")
        if reward and (letter != "R" or not (reward.type == "LABEL" or reward.isdecimal())):
            raise TermError('only R names a reward, as in R{"time"} or R{2}', place_of(head))
        direction = head[len(letter) :] or extreme
        measure = Measure(
            _MEASURES[letter],
            (_of_states(path) if _MEASURES[letter] == "steady" else path,),
            maximize=direction == "max" if direction else None,
            comparison=comparison and str(comparison),
            threshold=threshold,
            reward=reward and (reward[1:-1] if reward.type == "LABEL" else int(reward[:9])),
            place=place_of(head),
        )
        if among is None:
            return measure
        kind = "forall" if comparison else among[1]
        return replace(_applied("filter", [measure, among[0]], head), name=kind)

    def quantifier(self, token: Token, path: Term) -> Term:
        return Term("exists" if token == "E" else "forall", (path,), place=place_of(token))

    def filter(self, kind: Token, term: Term, among: Term | None) -> Term:
        name, among = _FILTER_SIGNS.get(kind, str(kind)), among or TRUE
        if name not in FILTERS:
            raise TermError(f"a filter begins with one of {', '.join(FILTERS)}", place_of(kind))
        found = replace(_applied("filter", [term, among], kind), name=name.removeprefix("arg"))
        if name.startswith("arg"):
            return _applied("&", [among, _applied("=", [term, found])], kind)
        return found

    def property(self, name: Token | None, term: Term) -> Term:
        if term.depth > MAX_NESTING:
            raise TermError(f"it nests more than {MAX_NESTING} levels deep; flatten it")
        return _of_states(term)


@v_args(inline=True)
class _PropertyBuilder(TermBuilder):
    def disjunction(self, *parts: Term | Token) -> Term:
        term = super().disjunction(*parts)
        for bars in (each for each in parts if isinstance(each, Token) and term.is_temporal):
            cause = 'between path formulas, Storm reads || as "given", which verixrl lacks'
            raise TermError(f'{cause}; write | for "or", or divide two P=? values', place_of(bars))
        return term
