"""The formulas F(task) & G(invariant), and which of them are neighbours.

Each predicate occurs at most once, perhaps negated. Each side is a conjunction of disjunctions or
the reverse. The poster's space uses every predicate and leaves neither side empty; in the
default one, either may be.
"""

import functools
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from verixrl.core.terms import Term, joined, negated, predicate
from verixrl.logic.formulas import always, eventually, keeping

_OTHER = {"&": "|", "|": "&"}


class Side(NamedTuple):
    """Clauses joined by `operator`, and within each, literals joined by the other one.

    Literal 2i is predicate i, and 2i + 1 its negation.
    """

    operator: str
    clauses: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, operator: str, clauses: Iterable[Iterable[int]]) -> "Side":
        """The one spelling that equal sides share."""
        kept = sorted(filter(None, (tuple(sorted(clause)) for clause in clauses)))
        if len(kept) == 1:
            operator, kept = _OTHER[operator], [(literal,) for literal in kept[0]]
        return cls(operator if len(kept) > 1 else "&", tuple(kept))

    @property
    def literals(self) -> list[int]:
        return [literal for clause in self.clauses for literal in clause]

    @property
    def is_nested(self) -> bool:
        return any(len(clause) > 1 for clause in self.clauses)

    def formula(self, names: Sequence[str]) -> Term:
        def literal(code: int) -> Term:
            return negated(predicate(names[code // 2])) if code % 2 else predicate(names[code // 2])

        inner = _OTHER[self.operator]
        return joined(self.operator, (joined(inner, map(literal, each)) for each in self.clauses))

    def without(self, literal: int) -> "Side":
        return Side.of(self.operator, (set(clause) - {literal} for clause in self.clauses))

    def replacing(self, changes: Mapping[int, int]) -> "Side":
        return Side.of(self.operator, ([changes.get(x, x) for x in each] for each in self.clauses))

    def adding(self, literal: int) -> Iterator["Side"]:
        """The literal in each place where it can go."""
        operator, clauses = self
        yield Side.of(operator, (*clauses, (literal,)))
        for place, clause in enumerate(clauses):
            yield Side.of(operator, (*clauses[:place], (*clause, literal), *clauses[place + 1 :]))
        if not self.is_nested:
            yield Side.of(_OTHER[operator], (self.literals, (literal,)))

    def reconnected(self) -> Iterator["Side"]:
        """With other connectives: all of them flipped, or only the outer or the inner ones."""
        yield Side.of(_OTHER[self.operator], self.clauses)
        if self.is_nested:
            yield from (Side.of(operator, [self.literals]) for operator in _OTHER)


EMPTY = Side("&", ())


class Candidate(NamedTuple):
    task: Side
    invariant: Side

    @property
    def size(self) -> int:
        return sum(map(len, self.task.clauses)) + sum(map(len, self.invariant.clauses))

    @property
    def length(self) -> int:
        """What the prior counts. A goal that is a choice or an absence is easily met by chance."""
        vague = self.task.operator == "|" or self.task.is_nested
        return self.size + (
            vague or (self.task != EMPTY and all(x % 2 for x in self.task.literals))
        )

    @property
    def predicates(self) -> set[int]:
        return {literal // 2 for side in self for literal in side.literals}

    @property
    def awkwardness(self) -> tuple[int, int, int]:
        """Short first; then flat; then goals that are wanted and conditions that are avoided."""
        unusual = sum(x % 2 for x in self.task.literals)
        unusual += sum(1 - x % 2 for x in self.invariant.literals)
        unusual += sum(side.operator == "|" for side in self)
        return self.length, sum(side.is_nested for side in self), unusual

    def formula(self, names: Sequence[str]) -> Term:
        if self.task == EMPTY:
            return always(self.invariant.formula(names))
        return keeping(eventually(self.task.formula(names)), self.invariant.formula(names))


@dataclass(frozen=True)
class Space:
    predicates: int
    uses_all: bool = False
    nests: bool = True

    @property
    def size(self) -> int:
        n = self.predicates
        return sum(
            math.comb(n, task) * math.comb(n - task, rest) * self._sides(task) * self._sides(rest)
            for task in range(n + 1)
            for rest in range(n - task + 1)
            if self._admits(task, rest)
        )

    def __contains__(self, candidate: Candidate) -> bool:
        flat = not any(side.is_nested for side in candidate)
        return self._admits(*(len(side.literals) for side in candidate)) and (self.nests or flat)

    def __iter__(self) -> Iterator[Candidate]:
        for roles in itertools.product(range(3 - self.uses_all), repeat=self.predicates):
            task, rest = (tuple(i for i, x in enumerate(roles) if x == role) for role in (0, 1))
            if self._admits(len(task), len(rest)):
                sides = _sides_over(task, self.nests), _sides_over(rest, self.nests)
                yield from itertools.starmap(Candidate, itertools.product(*sides))

    def shortest(self) -> list[Candidate]:
        """The formulas with one or two predicates."""
        literals = range(2 * self.predicates)
        single = [Candidate(Side.of("&", [[literal]]), EMPTY) for literal in literals]
        longer = (each for candidate in single for each in self.neighbours(candidate))
        return list(dict.fromkeys([*single, *longer]))

    def random(self, generator: Random) -> Candidate:
        """A place to start from. Where predicates may go unused, it is a short formula."""
        n = self.predicates
        count = n if self.uses_all else generator.randint(1, min(n, 3))
        literals = [2 * i + generator.randrange(2) for i in generator.sample(range(n), count)]
        cut = generator.randint(1, count - self.uses_all)
        task, rest = (
            Side.of(generator.choice("&|"), [part]) for part in (literals[:cut], literals[cut:])
        )
        return Candidate(task, rest)

    def neighbours(self, candidate: Candidate) -> list[Candidate]:
        """Flip one sign or connective, or move, add or drop one predicate."""
        found = self.reconnections(candidate)
        used = candidate.predicates
        for place, side in enumerate(candidate):
            for literal in side.literals:
                rest = _replaced(candidate, place, side.without(literal))
                found += [_replaced(candidate, place, side.replacing({literal: literal ^ 1})), rest]
                found += [*_additions(rest, literal), *_additions(rest, literal ^ 1)]
        for literal in range(2 * self.predicates):
            if literal // 2 not in used:
                found += _additions(candidate, literal)
                found.append(Candidate(Side.of("&", [[literal]]), candidate.invariant))
        return [each for each in dict.fromkeys(found) if each != candidate and each in self]

    def reconnections(self, candidate: Candidate) -> list[Candidate]:
        return [
            _replaced(candidate, place, other)
            for place, side in enumerate(candidate)
            for other in side.reconnected()
            if other != side
        ]

    def exchanges(self, candidate: Candidate) -> list[Candidate]:
        """Two predicates trade places, with any signs."""
        literals = [literal for side in candidate for literal in side.literals]
        return [
            Candidate(
                *(side.replacing({one: other ^ flip, other: one ^ flop}) for side in candidate)
            )
            for one, other in itertools.combinations(literals, 2)
            for flip, flop in itertools.product((0, 1), repeat=2)
        ]

    def extra_clauses(self, candidate: Candidate) -> list[Candidate]:
        """One more clause, of two unused predicates: neither may explain anything alone."""
        unused = sorted(set(range(self.predicates)) - candidate.predicates)
        pairs = [
            (2 * one + flip, 2 * other + flop)
            for one, other in itertools.combinations(unused, 2)
            for flip, flop in itertools.product((0, 1), repeat=2)
        ]
        return [
            _replaced(candidate, place, Side.of(operator, (*side.clauses, pair)))
            for place, (side, operator) in enumerate(zip(candidate, "|&", strict=True))
            if side.operator == operator or len(side.clauses) < 2
            for pair in pairs
        ]

    def _admits(self, task: int, invariant: int) -> bool:
        """Whether the sides may have so many predicates."""
        if self.uses_all:
            return task > 0 < invariant == self.predicates - task
        return task + invariant > 0

    def _sides(self, count: int) -> int:
        shapes = 1 if count < 2 else 2 * (_bell(count) - 1) if self.nests else 2
        return shapes << count


def _replaced(candidate: Candidate, place: int, side: Side) -> Candidate:
    return Candidate(candidate.task, side) if place else Candidate(side, candidate.invariant)


def _additions(candidate: Candidate, literal: int) -> list[Candidate]:
    return [
        _replaced(candidate, place, longer)
        for place, side in enumerate(candidate)
        for longer in side.adding(literal)
    ]


@functools.lru_cache(maxsize=256)
def _sides_over(predicates: tuple[int, ...], nests: bool) -> tuple[Side, ...]:
    sides = dict.fromkeys(
        Side.of(operator, clauses)
        for literals in itertools.product(*((2 * i, 2 * i + 1) for i in predicates))
        for clauses in (_partitions(literals) if nests else [[literals]])
        for operator in _OTHER
    )
    return tuple(sides)


def _partitions(items: tuple[int, ...]) -> Iterator[list[tuple[int, ...]]]:
    if not items:
        yield []
        return
    for groups in _partitions(items[1:]):
        yield [items[:1], *groups]
        for place, group in enumerate(groups):
            yield [*groups[:place], (items[0], *group), *groups[place + 1 :]]


@functools.cache
def _bell(count: int) -> int:
    """The number of partitions of a set."""
    return sum(math.comb(count - 1, k) * _bell(k) for k in range(count)) if count else 1
