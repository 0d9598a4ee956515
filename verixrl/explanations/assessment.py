"""One formula as an explanation of an agent, with the evidence for it."""

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, first_largest, first_true
from verixrl.core.enclosure import Enclosure
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.core.states import State
from verixrl.core.terms import Term, negated, predicate
from verixrl.explanations.english import english
from verixrl.explanations.events import Event, Tally
from verixrl.explanations.evidence import UNTRIED
from verixrl.explanations.milestones import milestones
from verixrl.explanations.ranking import Group, Tie
from verixrl.explanations.score_cache import ScoreCache
from verixrl.formats.episodes import Episodes
from verixrl.logic.automata import Automaton
from verixrl.logic.formulas import keeping, meaning_of, patrol_of, scope_note
from verixrl.logic.predicates import Predicates
from verixrl.prism.writing.properties import prism_atoms
from verixrl.storm.properties import PropertyCheck

DEPARTURES = 5


@dataclass(frozen=True)
class Departure:
    """A state in which the agent does not do what the formula calls for."""

    state: State
    agent_action: str
    formula_action: str
    divergence: float
    weight: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """One formula, with the others that fit as well, and the evidence for it."""

    formula: str
    """In Spot's syntax."""
    english: str
    milestones: tuple[str, ...] = field(repr=False)
    """The predicates that the model forces on the way to the first goal, in order."""
    scope: str = field(repr=False)
    """Beside a task, how long G lasts; otherwise empty."""
    property: str = field(repr=False)
    """The PRISM property that means the same."""
    score: float = field(repr=False)
    """An estimate, in nats: the evidence against random play, less the price of its length."""
    divergence: float
    """An estimate, in nats for each decision, like `margin` and `explained`."""
    margin: float = field(repr=False)
    """How much larger the divergence is than the leading explanation's."""
    explained: float = field(repr=False)
    """The share of the agent's departure from random play that the formula accounts for."""
    satisfaction: Enclosure
    """The probability that the agent fulfils the formula; from logs, a confidence interval."""
    tally: Tally | None = field(repr=False)
    """The logged episodes that fulfil it. No finite episode decides a patrol."""
    best_possible: Enclosure = field(repr=False)
    """The same probability for the best policy."""
    objection: str = field(repr=False)
    """Why the formula does not explain the agent; empty if it does."""
    tied: tuple[str, ...] = field(repr=False)
    """The formulas that fit the decisions as well, or better but not enough for their length."""
    ties: tuple[Tie, ...] = field(repr=False)
    """The same, each with its `reason`, and `same_runs_as` if it rewords a simpler one."""
    rivals: int = field(repr=False)
    """How many of the ties are left if formulas that the same runs fulfil count once."""
    departures: tuple[Departure, ...] = field(repr=False)
    """The states in which the agent strays most from the formula, by an estimate."""
    gamma: float = field(repr=False)
    temperature: float = field(repr=False)
    tree: Term = field(repr=False)
    """What the probabilities are of. On an estimated model, it also avoids `unvisited`."""
    automaton: Automaton = field(repr=False)
    state_divergences: Floats = field(repr=False)
    formula_choices: Ints = field(repr=False)
    """In each state, the choice that an agent that wanted the formula would like best."""


@dataclass(frozen=True, eq=False)
class ExplanationBuilder:
    """Turns ranked formulas into explanations."""

    policy: Policy
    episodes: Episodes | None
    predicates: Predicates
    cache: ScoreCache
    exact: bool
    chosen: bool
    """Whether the score chose the formulas' lengths, and so must pay for them to accept one."""

    def assess(self, group: Group, leading: float) -> Explanation:
        formula, fit, scorer, mdp = group.leader, group.fit, self.cache.scorer, self.policy.model
        checked = keeping(formula, negated(predicate(UNTRIED))) if mdp.estimate else formula
        event, objective = (
            Event(meaning_of(checked), self.predicates),
            self.cache.objective(formula),
        )
        best, tally = event.chance(mdp, self.exact or None), None
        if self.episodes is None:
            satisfaction = event.chance(self.policy.chain(), self.exact or None)
            best = best.clamped(satisfaction.lower, 1)
        elif patrol_of(formula):
            satisfaction = Enclosure(Fraction(0), Fraction(1))
        else:
            satisfaction = (tally := event.tally(self.episodes)).interval
        divergences, liked = scorer.beside(objective, fit.softmax)
        steps = milestones(mdp, formula, self.predicates)
        return Explanation(
            formula=str(formula),
            english=english(formula, self.predicates, steps),
            milestones=tuple(map(str, steps)),
            scope=scope_note(formula),
            property=f"P=? [{event.prism(prism_atoms(mdp, self.predicates.values()))}]",
            score=group.evidence - scorer.price(fit, group.length),
            divergence=fit.divergence,
            margin=fit.divergence - leading,
            explained=max(1 - fit.divergence / max(scorer.null_divergence, 1e-12), 0.0),
            satisfaction=satisfaction,
            tally=tally,
            best_possible=best,
            objection=self._objection(group, event, satisfaction, best),
            tied=tuple(tie.formula for tie in group.ties),
            ties=group.ties,
            rivals=sum(tie.same_runs_as is None for tie in group.ties),
            departures=self._departures(divergences, liked),
            gamma=scorer.discount,
            temperature=1 / fit.softmax.sharpness,
            tree=checked,
            automaton=Automaton.of(checked),
            state_divergences=divergences,
            formula_choices=first_true(liked, mdp.choice_start),
        )

    def checks(self, found: Explanation) -> list[PropertyCheck]:
        event = Event(meaning_of(found.tree), self.predicates)
        what = f"chance of fulfilling {found.formula}"
        own = event.check(f"the agent's {what}", found.satisfaction, self.policy)
        best = event.check(f"the best {what}", found.best_possible, None)
        return [best] if self.episodes else [own, best]

    def _objection(self, group: Group, event: Event, own: Enclosure, best: Enclosure) -> str:
        if not group.fit.at_stake:
            return "it is decided at the start, or no policy can fulfil it"
        if not group.fit.pursued:
            return "the agent fulfils it too seldom or too late to be trying"
        length = group.fit.length(group.length) if self.chosen else 1
        if group.evidence > self.cache.scorer.threshold(length):
            return ""
        # Where few choices matter, even the best policy gives little evidence. But to reach an
        # optimum that is neither 0 nor 1, and that random play misses, is no accident.
        mdp = self.policy.model
        if not self.episodes and 0 < best.lower <= own.upper and best.upper < 1:
            random_play = Policy.weighted(mdp, Rationals.constant(1, mdp.n_choices))
            if event.chance(random_play.chain(), False).upper < own.lower:
                return ""
            return "random play does as well at it"
        return "the evidence for it is too weak to rule out chance"

    def _departures(self, divergences: Floats, liked: Mask) -> tuple[Departure, ...]:
        mdp, evidence = self.policy.model, self.cache.scorer.evidence
        taken = first_largest(evidence.target, mdp.choice_start)
        choices, blame = first_true(liked, mdp.choice_start), evidence.weights * divergences
        blame *= ~liked[taken]
        worst = np.argsort(-blame, kind="stable")[:DEPARTURES]
        return tuple(
            Departure(
                mdp.state(state),
                mdp.action(taken[state]),
                mdp.action(choices[state]),
                float(divergences[state]),
                float(evidence.weights[state]),
            )
            for state in worst[blame[worst] > 0]
        )
