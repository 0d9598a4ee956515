"""The evidence for each part of a formula: the agent beside one that does not care about it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Mask
from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import time_limit_of
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.core.terms import TRUE, Term, joined, negated
from verixrl.explanations.english import AGENT, Words
from verixrl.explanations.events import Event, Tally
from verixrl.explanations.evidence import LONGEST_HORIZON, Evidence
from verixrl.explanations.runs import demands_of
from verixrl.explanations.score_cache import ScoreCache
from verixrl.formats.episodes import Episodes
from verixrl.logic.formulas import (
    always,
    eventually,
    goals_of,
    in_order,
    keeping,
    meaning_of,
    patrolling,
    task_of,
)
from verixrl.logic.predicates import Predicates, scope_of
from verixrl.prism.writing.properties import prism_atoms
from verixrl.storm.properties import PropertyCheck
from verixrl.views.numbers import counted, percent

ENDLESS_STEPS = 100
"""How far to look when no task ends a run: given for ever, any agent slips."""
_NEARLY_ALL = 0.95
"""A goal's deadline is the step by which the agent has had nearly all of its arrivals."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    """One goal or invariant of a formula."""

    formula: str
    english: str
    property: str = field(repr=False)
    """The PRISM property that both figures are of."""
    agent: Enclosure
    """For logged episodes, a confidence interval."""
    tally: Tally | None = field(repr=False)
    indifferent: Enclosure
    """Under `indifferent_policy`."""
    indifferent_policy: Policy = field(repr=False)
    """It picks at random among the best choices for the rest of the formula, or else among all."""
    event: Event = field(repr=False)

    def checks(self, policy: Policy) -> list[PropertyCheck]:
        what = f"chance in the evidence for {self.formula}"
        other = f"an indifferent agent's {what}", self.indifferent, self.indifferent_policy
        own = [] if self.tally else [self.event.check(f"the agent's {what}", self.agent, policy)]
        return [*own, self.event.check(*other)]


class _Question(NamedTuple):
    part: Term
    clause: str
    event: Event
    rest: Term
    """What the indifferent agent wants."""


def parts_of(
    formula: Term,
    policy: Policy,
    episodes: Episodes | None,
    predicates: Predicates,
    cache: ScoreCache,
    exact: bool,
) -> Iterator[Part]:
    mdp = policy.model
    atoms = prism_atoms(mdp, predicates.values())
    evidence, longest = cache.scorer.evidence, time_limit_of(mdp) or LONGEST_HORIZON
    if evidence.logged and not task_of(formula):  # An episode that was cut off shows nothing later.
        states, run_start = evidence.logged
        steps = np.diff(run_start)[~evidence.stops[states[run_start[1:] - 1]]] - 1
        longest = max(int(steps.min(initial=longest)), 1)
    for part, clause, event, rest in _questions(formula, predicates, evidence, longest):
        whom = "an agent that did not care"
        if rest != TRUE and not cache.scorer.is_recorded(cache.objective(rest)):
            rest, whom = TRUE, "a random agent"  # No table of the states can pursue the rest.
        other = Policy.weighted(mdp, Rationals.where(cache.runs.indifferent(rest), 1))
        tally = event.tally(episodes) if episodes else None
        own = tally.interval if tally else event.chance(policy.chain(), exact)
        theirs = event.chance(other.chain(), exact)
        share = tally or f"{_share(own)} of runs"
        fact = f"In {share}, {clause}; with {whom}, in"
        if clause.startswith(AGENT):
            fact = f"It {clause.removeprefix(AGENT)} in {share}; {whom} would in"
        yield Part(
            formula=str(part),
            english=f"{fact} {_share(theirs)}.",
            property=f"P=? [{event.prism(atoms)}]",
            agent=own,
            tally=tally,
            indifferent=theirs,
            indifferent_policy=other,
            event=event,
        )


def _share(chance: Enclosure) -> str:
    return "under 0.1%" if 0 < chance.upper < Fraction(1, 1000) else percent(chance)


def _questions(
    formula: Term, predicates: Predicates, evidence: Evidence, longest: int
) -> Iterator[_Question]:
    """No step bound exceeds `longest`."""
    words, task = Words(predicates), task_of(formula)
    for kind, term, rest in demands_of(formula):
        if kind == "subgoal":
            clause = f"{words.arrival(term)} on the way to its goal"
            order = in_order([term, goals_of(task)[-1]])
            yield _Question(eventually(term), clause, Event(order, predicates), rest)
        elif kind == "goal":
            goal = scope_of(predicates, len(evidence.stops)).where(term)
            steps = _deadline(evidence, goal, longest)
            clause = f"{words.arrival(term)} within {counted(steps, 'step')}"
            part = eventually(term) if task else patrolling([term])
            yield _Question(part, clause, Event(eventually(term), predicates, steps), rest)
        elif kind == "task":
            yield _Question(term, f"{AGENT}completes the task", Event(term, predicates), rest)
        else:
            places, broken = words.places(negated(term)), eventually(negated(term))
            clause = f"at some step {words.condition(negated(term))}"
            clause = f"{AGENT}meets {' or '.join(places)}" if places else clause
            if task:
                early = joined("&", (broken, Term("!", (meaning_of(keeping(task, term)),))))
                clause, event = f"{clause} on the way", Event(early, predicates)
            else:
                steps = min(ENDLESS_STEPS, longest)
                clause = f"{clause} within {counted(steps, 'step')}"
                event = Event(broken, predicates, steps)
            yield _Question(always(term), clause, event, rest)


def _deadline(evidence: Evidence, goal: Mask, longest: int) -> int:
    arrivals = evidence.floats.arrivals(evidence.chances, goal, min(longest, LONGEST_HORIZON))
    return max(int(np.searchsorted(arrivals, _NEARLY_ALL * arrivals[-1])), 1)
