"""One formula as an explanation of an agent, with the evidence for it."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from verixrl.core.arrays import Floats, Ints, first_largest
from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.states import State
from verixrl.core.terms import Term, negated, predicate
from verixrl.explanations.english import english
from verixrl.explanations.evidence import UNTRIED
from verixrl.explanations.ranking import Group, Tie
from verixrl.explanations.score_cache import ScoreCache
from verixrl.explanations.scoring import Fit, Objective
from verixrl.logic.automata import Automaton
from verixrl.logic.formulas import keeping, meaning_of
from verixrl.logic.predicates import Predicates, scope_of
from verixrl.logic.product import product
from verixrl.logic.satisfaction import chance
from verixrl.prism.writing.properties import prism_atoms
from verixrl.solvers.estimates import FloatModel
from verixrl.storm.properties import PropertyCheck

DEPARTURES = 5
LEAST_EXPLAINED = 0.3
AMPLY_EXPLAINED = 0.8
LEAST_PROMPTNESS, ADEPT = 0.25, 0.9
MANY_STATES = 500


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
    formula: str
    """In Spot's syntax."""
    english: str
    property: str = field(repr=False)
    """The PRISM property that means the same."""
    divergence: float
    """An estimate, in nats for each decision, like `margin` and `explained`."""
    margin: float = field(repr=False)
    """How much larger the divergence is than the leading explanation's."""
    explained: float = field(repr=False)
    """The share of the agent's departure from random play that the formula accounts for."""
    satisfaction: Enclosure
    """The probability that the agent fulfils the formula."""
    best_possible: Enclosure = field(repr=False)
    objection: str = field(repr=False)
    """Why the formula does not explain the agent; empty if it does."""
    tied: tuple[str, ...] = field(repr=False)
    ties: tuple[Tie, ...] = field(repr=False)
    rivals: int = field(repr=False)
    """How many of the ties are left if formulas that the same runs fulfil count once."""
    departures: tuple[Departure, ...] = field(repr=False)
    gamma: float = field(repr=False)
    temperature: float = field(repr=False)
    tree: Term = field(repr=False)
    """What the probabilities are of. On an estimated model, it also avoids `unvisited`."""
    automaton: Automaton = field(repr=False)
    state_divergences: Floats = field(repr=False)
    formula_choices: Ints = field(repr=False)
    """In each state, the choice that an agent that wanted the formula would like best."""


class ExplanationBuilder:
    """Turns ranked formulas into explanations."""

    def __init__(
        self, policy: Policy, predicates: Predicates, cache: ScoreCache, exact: bool
    ) -> None:
        self.policy, self.predicates, self.cache = policy, predicates, cache
        self.exact = exact or None
        self.chain = policy.chain()
        self._chain_floats = FloatModel.of(self.chain)
        self._atoms = prism_atoms(policy.model, predicates.values())

    def assess(self, group: Group, leading: float) -> Explanation:
        formula, fit, scorer = group.leader, group.fit, self.cache.scorer
        checked = formula
        if self.policy.model.estimate:
            checked = keeping(formula, negated(predicate(UNTRIED)))
        automaton, objective = Automaton.of(checked), self.cache.objective(formula)
        satisfaction = self._chance(self.chain, automaton)
        divergences, ratings = scorer.detail(objective, fit)
        choices = first_largest(ratings, self.policy.model.choice_start)
        return Explanation(
            formula=str(formula),
            english=english(formula, self.predicates),
            property=f"P=? [{meaning_of(checked).prism(self._atoms)}]",
            divergence=fit.divergence,
            margin=fit.divergence - leading,
            explained=fit.explained,
            satisfaction=satisfaction,
            best_possible=self._chance(self.policy.model, automaton).clamped(satisfaction.lower, 1),
            objection=self._objection(fit, objective, satisfaction),
            tied=tuple(tie.formula for tie in group.ties),
            ties=group.ties,
            rivals=sum(tie.same_runs_as is None for tie in group.ties),
            departures=self._departures(divergences, ratings, choices),
            gamma=fit.gamma,
            temperature=1 / fit.sharpness,
            tree=checked,
            automaton=automaton,
            state_divergences=divergences,
            formula_choices=choices,
        )

    def _objection(self, fit: Fit, objective: Objective, satisfaction: Enclosure) -> str:
        scorer = self.cache.scorer
        doubtful = fit.explained < AMPLY_EXPLAINED and objective.has_task
        promptness = scorer.promptness(objective, self._chain_floats) if doubtful else None
        # An unconverged learner breaks near ties at random, which costs it little. Over many
        # states, doing nearly as well as the best policy is no luck.
        adept = (promptness or 0) >= ADEPT and scorer.evidence.effective_states >= MANY_STATES
        if fit.explained < LEAST_EXPLAINED / (2 if adept else 1):
            return f"it accounts for only {fit.explained:.0%} of the agent's preferences"
        if satisfaction.upper == 0:
            return "the agent never fulfils it"
        if not fit.at_stake:
            return "it is decided before the agent makes most of its choices"
        if promptness is not None and promptness < LEAST_PROMPTNESS:
            return "the agent fulfils it too seldom or too late to be trying"
        return ""

    def _chance(self, mdp: Mdp, automaton: Automaton) -> Enclosure:
        scope = scope_of(self.predicates, mdp.n_states)
        return chance(product(mdp, automaton, scope), self.exact).value

    def checks(self, found: Explanation) -> list[PropertyCheck]:
        """For Storm: the agent's table and the formula's property, not our chain or automaton."""
        labels = {name: f"p{place}" for place, name in enumerate(found.tree.names)}
        check = partial(
            PropertyCheck,
            path=meaning_of(found.tree).prism(
                {name: f'"{label}"' for name, label in labels.items()}
            ),
            labels={label: self.predicates[name].states for name, label in labels.items()},
        )
        what, table = f"chance of fulfilling {found.formula}", self.policy.probabilities
        return [
            check(what=f"the agent's {what}", value=found.satisfaction, table=table),
            check(what=f"the best {what}", value=found.best_possible),
        ]

    def _departures(
        self, divergences: Floats, ratings: Floats, choices: Ints
    ) -> tuple[Departure, ...]:
        mdp, evidence = self.policy.model, self.cache.scorer.evidence
        taken = first_largest(evidence.target, mdp.choice_start)
        worse = ratings[taken] < ratings[choices] - 1e-4 * np.abs(ratings[choices])
        blame = evidence.weights * divergences * worse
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
