"""The evidence from whole runs: for each part of a formula, the agent beside an indifferent one."""

import math
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Mask
from verixrl.core.terms import TRUE, Term, joined, negated
from verixrl.explanations.constants import LEAST_STEPS
from verixrl.explanations.scoring import Objective, Scorer
from verixrl.logic.formulas import (
    goals_of,
    in_order,
    invariant_of,
    keeping,
    patrol_of,
    patrolling,
    task_of,
)


class Demand(NamedTuple):
    """One thing that a formula asks for."""

    kind: Literal["subgoal", "goal", "task", "invariant"]
    term: Term
    """A condition; or the whole of a task that is no sequence of goals."""
    rest: Term
    """What an agent that is indifferent to it wants. With nothing, that agent is random."""


def demands_of(formula: Term) -> Iterator[Demand]:
    task, invariant = task_of(formula), invariant_of(formula)
    goals, patrol = goals_of(task), patrol_of(formula)
    for place, goal in enumerate(goals[:-1]):
        others = in_order(goals[:place] + goals[place + 1 :])
        yield Demand("subgoal", goal, keeping(others, invariant))
    yield from (Demand("goal", goal, TRUE) for goal in goals[-1:] + patrol)
    if task and not goals:
        yield Demand("task", task, TRUE)
    for kept in invariant.conjuncts if invariant != TRUE else ():
        others = joined("&", (each for each in invariant.conjuncts if each != kept))
        yield Demand("invariant", kept, keeping(task or patrolling(patrol), others))


class Runs:
    """Each demand counts by the log of a ratio of the steps that the two agents spend in its place.

    From one start an agent may take a route by chance, so n starts count for n / (n + 1).
    """

    def __init__(
        self, scorer: Scorer, objective: Callable[[Term], Objective], where: Callable[[Term], Mask]
    ) -> None:
        self._scorer, self._objective, self._where = scorer, objective, where
        evidence = scorer.evidence
        self._share = 1 / (1 + float(np.square(evidence.floats.initial).sum()))
        self._stay = np.where(evidence.stops, 1 / (1 - evidence.discount), 1)
        self._indifferent: dict[Term, Mask] = {TRUE: np.ones(len(evidence.chances), bool)}
        self._visits: dict[Term, tuple[Floats, Floats]] = {
            TRUE: (evidence.visits, evidence.random_visits)
        }

    def evidence(self, formula: Term) -> float:
        """In nats. A demand pays for one predicate if the ratio is e."""
        if self._scorer.poster:
            return 0.0
        ratios = (self._log_ratio(formula, demand) for demand in demands_of(formula))
        return self._scorer.step * self._share * sum(ratios)

    def indifferent(self, rest: Term) -> Mask:
        """The choices among which an agent that wants only `rest` picks at random."""
        if rest not in self._indifferent:
            self._indifferent[rest] = self._scorer.favourites(self._objective(rest))
        return self._indifferent[rest]

    def _log_ratio(self, formula: Term, demand: Demand) -> float:
        stay, sign = self._stay, 1
        if demand.kind == "task":
            place = self._scorer.winning(self._objective(demand.term))
        elif demand.kind == "invariant":
            place, sign = self._where(negated(demand.term)), -1
            if task_of(formula):  # To end elsewhere is to miss the goal, which counts already.
                stay = stay * ~self._scorer.evidence.stops
        else:
            place = self._where(demand.term)
        own, other = (visits @ (stay * place) for visits in self._both(demand.rest))
        if demand.kind == "subgoal":  # One visit is all that it asks for.
            own, other = min(own, 1), min(other, 1)
        return sign * math.log((LEAST_STEPS + own) / (LEAST_STEPS + other))

    def _both(self, rest: Term) -> tuple[Floats, Floats]:
        """The agent's discounted visits until `rest` is fulfilled, and an indifferent agent's."""
        if rest not in self._visits:
            scorer, objective = self._scorer, self._objective(rest)
            own, other = scorer.evidence.chances, scorer.uniform_over(self.indifferent(rest))
            self._visits[rest] = scorer.visits(objective, own), scorer.visits(objective, other)
        return self._visits[rest]
