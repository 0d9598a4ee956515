"""The formulas that need memory: goals in order, until, and patrols."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, get_args

from verixrl.core.terms import Term, joined, negated, predicate
from verixrl.explanations.space import EMPTY, Side
from verixrl.logic.formulas import eventually, in_order, keeping, patrolling, until

Shape = Literal["sequence", "patrol", "until", "not before"]
MAX_GOALS = 4


class Ordered(NamedTuple):
    """Goals and literals are numbered as in `Side`."""

    shape: Shape
    goals: tuple[int, ...]
    invariant: Side = EMPTY

    @property
    def predicates(self) -> set[int]:
        return {*self.goals, *(literal // 2 for literal in self.invariant.literals)}

    @property
    def length(self) -> int:
        return len(self.predicates) + (self.shape == "not before")

    @property
    def awkwardness(self) -> tuple[int, int, int]:
        """As for `Candidate`, and after any of those that is as long."""
        return self.length, 3, get_args(Shape).index(self.shape)

    def formula(self, names: Sequence[str]) -> Term:
        goals = [predicate(names[goal]) for goal in self.goals]
        aim = patrolling(goals) if self.shape == "patrol" else in_order(goals)
        if self.shape == "until":
            aim = until(*goals)
        elif self.shape == "not before":
            aim = joined("&", (until(negated(goals[1]), goals[0]), eventually(goals[1])))
        return keeping(aim, self.invariant.formula(names))

    def neighbours(self, predicates: int) -> Iterator["Ordered"]:
        """With one literal fewer in the invariant, one more thing to avoid, or one more goal."""
        for literal in self.invariant.literals:
            yield self._replace(invariant=self.invariant.without(literal))
        for extra in sorted(set(range(predicates)) - self.predicates):
            for longer in self.invariant.adding(2 * extra + 1):
                yield self._replace(invariant=longer)
            if self.shape in ("sequence", "patrol") and len(self.goals) < MAX_GOALS:
                for place in range(len(self.goals) + 1):
                    yield self._replace(goals=(*self.goals[:place], extra, *self.goals[place:]))


def with_two_goals(predicates: int, invariant: Side) -> Iterator[Ordered]:
    """Each alone, and with what is left of an invariant without its goals."""
    for goals in itertools.permutations(range(predicates), 2):
        clauses = (x for x in invariant.clauses if not {literal // 2 for literal in x} & {*goals})
        for kept in dict.fromkeys((EMPTY, Side.of(invariant.operator, clauses))):
            for shape in get_args(Shape):
                if shape != "patrol" or goals[0] < goals[1]:
                    yield Ordered(shape, goals, kept)
