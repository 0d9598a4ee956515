"""What a PRISM or JANI file says: modules of guarded commands, over terms."""

import graphlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from verixrl.core.errors import InputError
from verixrl.core.rationals import rational, written
from verixrl.core.states import Variable
from verixrl.core.terms import TRUE, Term, constant
from verixrl.logic.evaluation import Scope
from verixrl.logic.parsing import MAX_NESTING, TermError

Constants = str | Mapping[str, Any] | None
Place = tuple[int, int] | None
Payment = tuple[int, Term]
"""A reward structure's position, and an amount."""

LOWEST, HIGHEST = 2 - 2**63, 2**63 - 1
"""A variable's widest range. The two integers below it mark entries of tables."""
_MAX_GROWTH = 200_000
"""How many more parts than the whole file a term may have, once its formulas are written out."""


@dataclass(frozen=True)
class Declaration:
    """A constant, a formula or a variable, whose `value` is its initial one."""

    name: str
    kind: str
    """`int`, `bool`, `double` or `formula`."""
    value: Term | None
    bounds: tuple[Term | None, Term | None] = (None, None)
    place: Place = None


@dataclass(frozen=True)
class Branch:
    probability: Term
    updates: tuple[tuple[Term, Term], ...]
    """Each variable's name, and its new value."""


@dataclass(frozen=True)
class Command:
    action: str
    guard: Term
    branches: tuple[Branch, ...]
    payments: tuple[Payment, ...] = ()
    place: Place = None


@dataclass(frozen=True)
class Module:
    name: str
    commands: tuple[Command, ...]


@dataclass(frozen=True)
class Synchronisation:
    """One command from each participant, which is a module's position and an action of its own."""

    action: str
    participants: tuple[tuple[int, str], ...]


@dataclass(frozen=True, kw_only=True)
class Program:
    is_chain: bool
    definitions: tuple[Declaration, ...]
    variables: tuple[Declaration, ...]
    modules: tuple[Module, ...]
    synchronisations: tuple[Synchronisation, ...]
    initial: Term
    """What the initial states meet, beside the variables' initial values."""
    labels: Mapping[str, Term]
    rewards: tuple[str, ...]
    payments: tuple[Payment, ...]
    """What states pay."""
    length: int
    """That of the text."""

    def terms(self) -> Iterator[Term]:
        """All but the definitions."""
        yield from (self.initial, *self.labels.values(), *(term for _, term in self.payments))
        for each in self.variables:
            yield from filter(None, (each.value, *each.bounds))
        for command in (command for module in self.modules for command in module.commands):
            yield from (command.guard, *(term for _, term in command.payments))
            for branch in command.branches:
                yield from (branch.probability, *(value for _, value in branch.updates))


class Extent(NamedTuple):
    """A term with its formulas written out."""

    reads: int
    """A bit for each variable, and then for each constant that has no value."""
    size: int
    depth: int


def assignments(constants: Constants) -> dict[str, Any]:
    if not isinstance(constants, str):
        return dict(constants or {})
    given: dict[str, Any] = {}
    for part in filter(None, map(str.strip, constants.split(","))):
        name, equals, value = map(str.strip, part.partition("="))
        if not (name and equals) or name in given:
            raise InputError(f"`const` gives each constant once, as in N=2,p=0.5, not {part!r}.")
        given[name] = value
    return given


def conjuncts(term: Term) -> list[Term]:
    return [x for each in term.operands for x in conjuncts(each)] if term.symbol == "&" else [term]


def by_name(declarations: Iterable[Declaration]) -> dict[str, Declaration]:
    found: dict[str, Declaration] = {}
    for each in declarations:
        if found.setdefault(each.name, each) is not each:
            raise TermError(f"{each.name} is declared twice. Rename one", each.place)
    return found


def in_order(definitions: Iterable[Declaration]) -> list[Declaration]:
    """Each after those that it uses."""
    named = by_name(definitions)
    uses = {
        name: [str(x) for x in (each.value or TRUE).walk() if x.symbol in ("name", "label")]
        for name, each in named.items()
    }
    try:
        return [named[x] for x in graphlib.TopologicalSorter(uses).static_order() if x in named]
    except graphlib.CycleError as error:
        name = error.args[1][0]
        raise TermError(f"{name} is defined in terms of itself", named[name].place) from None


class Symbols:
    """What a program's names mean, once its open constants are given."""

    def __init__(self, program: Program, given: Mapping[str, Any]) -> None:
        by_name((*program.definitions, *program.variables))
        self.definitions: dict[str, Term] = {}
        self.scope = Scope(1, definitions=self.definitions)
        self.columns = {each.name: column for column, each in enumerate(program.variables)}
        self._largest = program.length + _MAX_GROWTH
        self._named = {name: Extent(1 << column, 1, 1) for name, column in self.columns.items()}
        self._extents: dict[int, tuple[Term, Extent]] = {}
        left_open = [each.name for each in program.definitions if each.value is None]
        for name in sorted(given.keys() - left_open):
            known = (
                f"Its open constants are {', '.join(left_open)}" if left_open else "Leave it out"
            )
            raise TermError(f"it leaves no constant {name} open. {known}")
        unset = dict(enumerate((x for x in left_open if x not in given), len(self.columns)))
        self._named |= {name: Extent(1 << bit, 1, 1) for bit, name in unset.items()}
        for each in in_order(program.definitions):
            if value := given_value(each, given[each.name]) if each.name in given else each.value:
                self._define(each, value)
        needed = 0
        for term in program.terms():
            needed |= self.extent(term).reads
        if missing := [name for bit, name in unset.items() if needed >> bit & 1]:
            example = ",".join(f"{name}=..." for name in missing)
            raise TermError(f"no value for {', '.join(missing)}. Pass `const` {example}")
        if not program.variables:
            raise TermError("it has no variable. Declare one")
        self.variables = tuple(map(self._variable, program.variables))

    def extent(self, term: Term) -> Extent:
        if not term.operands:
            if term.symbol == "label" or (term.symbol == "name" and term.name not in self._named):
                raise TermError(
                    f"{term} is not a declared variable, constant or formula", term.place
                )
            return self._named[term.name] if term.name else _CONSTANT
        if id(term) not in self._extents:
            reads = size = depth = 0
            for part in map(self.extent, term.operands):
                reads, size, depth = reads | part.reads, size + part.size, max(depth, part.depth)
            self._extents[id(term)] = term, self._within_limits(Extent(reads, size, depth), term)
        return self._extents[id(term)][1]

    def reads(self, term: Term) -> list[int]:
        """The positions of the variables on which it depends."""
        bits = self.extent(term).reads
        return [column for column in range(bits.bit_length()) if bits >> column & 1]

    def value(self, term: Term, kind: str, name: str) -> Fraction | int | bool | None:
        """That of an expression of constants, or None if it is irrational."""
        if self.extent(term).reads:
            raise TermError(f"{name} cannot depend on a variable", term.place)
        value = self.scope.single(term)
        is_whole = type(value) is int
        if isinstance(value, bool) != (kind == "bool") or (kind == "int" and not is_whole):
            shown = written(value) if isinstance(value, Fraction) else str(term)[:80]
            raise TermError(f"{name} must be of type {kind}, unlike {shown}", term.place)
        return value if isinstance(value, int | Fraction) else None

    def _define(self, declared: Declaration, term: Term) -> None:
        extent = self.extent(term)
        if not extent.reads >> len(self.columns):
            if declared.kind != "formula":
                value = self.value(term, declared.kind, f"the constant {declared.name}")
                term, extent = (term, extent) if value is None else (constant(value), _CONSTANT)
            self.definitions[declared.name] = term
        self._named[declared.name] = self._within_limits(extent, term)

    def _within_limits(self, parts: Extent, term: Term) -> Extent:
        if parts.depth > MAX_NESTING or parts.size > self._largest:
            limit = f"{MAX_NESTING} levels" if parts.depth > MAX_NESTING else "the limit in length"
            raise TermError(f"with its formulas written out, this exceeds {limit}", term.place)
        return Extent(parts.reads, parts.size + 1, parts.depth + 1)

    def _variable(self, declared: Declaration) -> Variable:
        name = declared.name
        if declared.kind == "bool":
            return Variable(name, 0, 1, boolean=True)
        low, high = (
            widest if end is None else int(self.value(end, "int", f"the range of {name}") or 0)
            for end, widest in zip(declared.bounds, (LOWEST, HIGHEST), strict=True)
        )
        if not LOWEST <= low <= high <= HIGHEST:
            cause = "is empty" if low > high else "needs more than 64 bits"
            raise TermError(f"the range of {name} {cause}", declared.place)
        return Variable(name, low, high)


_CONSTANT = Extent(0, 1, 1)


def given_value(declared: Declaration, value: Any) -> Term:
    if declared.kind != "bool":
        number = rational(value, f"the constant {declared.name}")
        return constant(number.numerator if number.denominator == 1 else number)
    if (word := str(value).lower()) not in ("true", "false"):
        raise InputError(f"the constant {declared.name} must be true or false, not {word!r}.")
    return constant(word == "true")
