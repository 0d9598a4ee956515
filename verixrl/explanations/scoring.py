"""The evidence for a formula from an agent's decisions, and the price of its length, in nats.

The formula's agent takes a softmax of its action values. It is fitted three times, with values that
assume from then on the best play, the agent's own, and random play, which is what a learner first
improves on. With D the weighted KL(agent || formula's agent), D0 that from a random agent, and N
states' worth of evidence, each fit gives N log(D0 / D): a likelihood ratio whose dispersion is
estimated, as in the BIC of a regression. `runs` has the rest of the score.

The poster's score is KL(formula's agent || agent), at the model's discount and one temperature.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, members
from verixrl.core.terms import Term
from verixrl.explanations.constants import (
    BEST_PLAY_WEIGHT,
    LEAST_DIVERGENCE,
    LEAST_SUCCESS,
    LENIENCE,
    PRIOR_STATES,
    TIE_SHARE,
    UNMARKED_LENGTH,
)
from verixrl.explanations.divergences import Rows, cross_entropies, posters_divergences, tune
from verixrl.explanations.evidence import Evidence, Sample
from verixrl.logic.automata import LOST, WON, Automaton
from verixrl.logic.evaluation import Scope
from verixrl.logic.formulas import in_order, invariant_of, keeping, patrol_of
from verixrl.solvers.estimates import (
    BEST,
    LANES,
    OWN,
    OWN_LENIENT,
    RANDOM_LENIENT,
    action_values,
    decisions,
)

POSTER_TEMPERATURE = 0.01
ROUGH, FINE = 5e-2, 1e-4
"""Relative tolerances of value iteration: for screening, and for the figures that are shown."""
_TOLERANCE_EACH_TRANSITION = 1e-8
"""Random play's values spread slowly, so on a large model they are found more roughly."""


class Objective(NamedTuple):
    """A formula as the scorer needs it, free of Spot so that any worker can take it."""

    steps: Ints
    """The automaton's next state, by undecided state and by letter."""
    has_task: bool
    repeats: bool = False
    """Whether the task is one round of a patrol."""

    @classmethod
    def of(cls, formula: Term, letters: Scope) -> "Objective":
        if goals := patrol_of(formula):
            formula = keeping(in_order(goals), invariant_of(formula))
        automaton = Automaton.of(formula)
        return cls(automaton.steps(letters), automaton.has_task, bool(goals))


class Softmax(NamedTuple):
    """How the formula's agent turns values into choices."""

    lane: int
    relative: bool
    """Whether it weighs differences relative to the state's value."""
    sharpness: float
    """The inverse of the temperature."""


@dataclass(frozen=True, eq=False)
class Fit:
    divergence: float
    evidence: float
    """What the decisions say for the formula against the null model, in nats."""
    best_play_evidence: float
    """The same, if the agent's own way of going on is left aside."""
    softmax: Softmax
    """Under best play."""
    at_stake: bool
    """Whether it is undecided at some start, and some policy can fulfil it."""
    success: float
    """The agent's discounted chance of fulfilling it."""
    pursued: bool
    """Whether that is enough, beside the best chance of a task, for the agent to be trying."""
    has_task: bool
    ends: bool
    """Whether episodes end wherever the task is completed."""
    recorded: bool
    """Whether the state tells which subgoals have been met, so that an agent can know."""

    def length(self, predicates: float) -> float:
        """What the prior counts for a formula with so many."""
        if not self.has_task:
            return UNMARKED_LENGTH * predicates
        return predicates + (UNMARKED_LENGTH - 1) * (2 - self.ends - self.recorded)


@dataclass(frozen=True, eq=False)
class Scorer:
    evidence: Evidence
    letters: Ints
    """For each state, a number that it shares with the states that no predicate tells from it."""
    gamma: float
    poster: bool

    @property
    def discount(self) -> float:
        return max(self.gamma, POSTER_TEMPERATURE) if self.poster else self.evidence.discount

    @property
    def tie(self) -> float:
        """Evidence that differs by no more than this tells no formulas apart."""
        return 1e-4 * self.evidence.amount if self.poster else TIE_SHARE * self.step

    @property
    def step(self) -> float:
        """The price of one more predicate."""
        return math.log(self.evidence.amount + PRIOR_STATES)

    def price(self, fit: Fit, predicates: float) -> float:
        """Minus the logarithm of the prior. The poster's score only prefers the shorter of ties."""
        return predicates * self.tie if self.poster else self.threshold(fit.length(predicates))

    def threshold(self, length: float) -> float:
        """The evidence that a formula needs to beat the null model."""
        return (length + TIE_SHARE) * self.step

    @cached_property
    def null_divergence(self) -> float:
        rows = self._rows(self.evidence.sample)
        random_play = Softmax(BEST, False, 0.0)
        return self._divergence(np.zeros((1, len(rows.choices))), rows, random_play)

    @cached_property
    def _least_divergence(self) -> float:
        """Not a share of the null model's, which is 0 if the agent keeps to its first action."""
        from_uniform = np.log(np.diff(self._starts)) - self._entropies
        share = max(LEAST_DIVERGENCE, (1 + self.evidence.amount) ** -2)
        return share * max(float(self.evidence.weights @ from_uniform), 0) + 1e-12

    def fit(self, objective: Objective, tolerance: float = FINE) -> Fit:
        evidence, steps = self.evidence, self._steps(objective)
        tolerances = np.full(LANES, tolerance)
        coarse = len(evidence.floats.arrays.successors) * _TOLERANCE_EACH_TRANSITION
        tolerances[RANDOM_LENIENT] = np.clip(coarse, tolerance, ROUGH)
        values, shares = self._values(objective, steps, tolerances), self._shares(objective, steps)
        decided = None if objective.repeats else steps
        rows = self._rows(evidence.sample, shares, decided)
        worth = self._worth(values, rows)
        if self.poster:
            agent = Softmax(BEST, False, self.discount / POSTER_TEMPERATURE)
            divergences, weights = [self._divergence(worth, rows, agent)], [1.0]
        else:
            probe, probed = rows, worth
            if len(evidence.probe.states) < len(evidence.sample.states):
                probe = self._rows(evidence.probe, shares, decided)
                probed = self._worth(values, probe)
            agents = [Softmax(x, *tune(probed[x], probe, self.discount)) for x in range(len(worth))]
            by_lane = [self._divergence(worth, rows, each) for each in agents]
            own_play = min(by_lane[OWN], by_lane[OWN_LENIENT])
            agent, divergences = agents[BEST], [by_lane[BEST], own_play, by_lane[RANDOM_LENIENT]]
            weights = [BEST_PLAY_WEIGHT, 1, 1]
        floor = self._least_divergence
        logarithms = np.log(np.add(divergences, floor))
        gains = evidence.amount * (math.log(self.null_divergence + floor) - logarithms)
        # A start at which the formula is already decided says nothing about the agent.
        undecided = evidence.floats.initial * (steps[0] >= 0)
        best, own = undecided @ values[: len(undecided), [BEST, OWN]]
        if evidence.logged:  # Its frequencies alone would forget what the agent remembered.
            won, lost = decisions(steps, *evidence.logged, self.discount)
            own = won if objective.has_task else -lost
        at_stake = bool(best > 0 if objective.has_task else undecided.any())
        if not objective.has_task:  # The values are minus the risk.
            best, own = 1.0, own + undecided.sum()
        return Fit(
            divergence=max(math.exp(np.average(logarithms, weights=weights)) - floor, 0.0),
            evidence=float(np.dot(weights, gains)) / len(gains),
            best_play_evidence=float(gains[0]),
            softmax=agent,
            at_stake=at_stake,
            success=float(own),
            pursued=at_stake and bool(own >= LEAST_SUCCESS * best),
            has_task=objective.has_task,
            recorded=_is_recorded(shares),
            ends=bool(evidence.stops[self.winning(objective) & evidence.reachable].all()),
        )

    def is_recorded(self, objective: Objective) -> bool:
        return _is_recorded(self._shares(objective, self._steps(objective)))

    def winning(self, objective: Objective) -> Mask:
        """The states that can complete its task."""
        return np.asarray((objective.steps == WON).any(axis=0)[self.letters])

    def visits(self, objective: Objective, chances: Floats) -> Floats:
        """A policy's discounted visits to each state, until a task without memory is done."""
        evidence, walk = self.evidence, self._walk(objective)
        stops = evidence.stops | ((walk[0] == WON) & (len(walk) == 1))
        return np.asarray(evidence.floats.visits(walk, chances, stops, self.discount).sum(axis=0))

    def favourites(self, objective: Objective) -> Mask:
        """The choices that an agent that wanted the formula would like best."""
        return self._favourites(*self._everywhere(objective))

    def uniform_over(self, choices: Mask) -> Floats:
        counts = np.add.reduceat(choices, self._starts[:-1], dtype=float)
        return np.asarray(choices / np.repeat(counts, np.diff(self._starts)))

    def beside(self, objective: Objective, agent: Softmax) -> tuple[Floats, Mask]:
        """Each state's divergence from the formula's agent, and that agent's favourite choices."""
        rows, worth = self._everywhere(objective)
        counted = rows._replace(weights=rows.weights * self.evidence.weights[rows.states])
        divergences = rows.weights * np.maximum(self._divergences(worth, counted, agent), 0)
        by_state = np.bincount(rows.states, divergences, len(self.letters)).astype(float)
        return by_state, self._favourites(rows, worth)

    def _favourites(self, rows: Rows, worth: Floats) -> Mask:
        rated = worth[BEST] * np.repeat(rows.weights, np.diff(rows.start))
        ratings = np.bincount(rows.choices, rated, len(self.evidence.target))
        best = np.repeat(np.maximum.reduceat(ratings, self._starts[:-1]), np.diff(self._starts))
        return np.asarray(ratings >= best - 10 * FINE * np.abs(best))

    @property
    def _starts(self) -> Ints:
        return self.evidence.floats.arrays.choice_start.view(np.int32)

    def _everywhere(self, objective: Objective) -> tuple[Rows, Floats]:
        steps, n = self._steps(objective), len(self.letters)
        shares, decided = self._shares(objective, steps), None if objective.repeats else steps
        rows = self._rows(Sample(np.arange(n), np.ones(n)), shares, decided)
        best_only = np.where(np.arange(LANES) == BEST, FINE, np.inf)
        return rows, self._worth(self._values(objective, steps, best_only), rows)

    def _divergence(self, worth: Floats, rows: Rows, agent: Softmax) -> float:
        return max(float(rows.weights @ self._divergences(worth, rows, agent)), 0.0)

    def _divergences(self, worth: Floats, rows: Rows, agent: Softmax) -> Floats:
        if self.poster:
            return posters_divergences(worth[agent.lane], rows, agent.sharpness)
        losses = cross_entropies(worth[agent.lane], rows, agent.relative, agent.sharpness)
        return losses - self._entropies[rows.states]

    @cached_property
    def _entropies(self) -> Floats:
        target = self.evidence.target
        return -np.add.reduceat(target * np.log(target), self._starts[:-1])

    def _steps(self, objective: Objective) -> Ints:
        steps = objective.steps.take(self.letters, axis=1)
        steps[:, self.evidence.untried] = LOST
        return steps

    def _walk(self, objective: Objective) -> Ints:
        """The steps that a run's memory follows: a patrol starts again after each round."""
        steps = self._steps(objective)
        return np.where(steps == WON, 0, steps) if objective.repeats else steps

    def _values(self, objective: Objective, steps: Ints, tolerances: Floats) -> Floats:
        evidence, penalty = self.evidence, objective.has_task - 1.0
        return evidence.floats.values(
            steps, penalty, evidence.chances, self.discount, LENIENCE, tolerances
        )

    def _shares(self, objective: Objective, steps: Ints) -> Floats | None:
        """The share of each state's visits by memory, if there is any memory."""
        if len(steps) == 1:
            return None
        visits = self.evidence.nudged_visits(self._walk(objective))
        visits[0] += 1e-300
        return np.asarray(visits / visits.sum(axis=0))

    def _rows(
        self, sample: Sample, shares: Floats | None = None, steps: Ints | None = None
    ) -> Rows:
        """Without `steps`, the formula is decided in none of them."""
        states, weights, memories = sample.states, sample.weights, np.zeros_like(sample.states)
        if shares is not None:
            places, memories = np.nonzero(shares[:, states].T > 1e-4)
            states, memories = states[places], memories.copy()
            weights = weights[places] * shares[memories, states]
        choices, start = members(self._starts, states)
        after = memories if steps is None else steps[memories, states]
        noise, target = self.evidence.noise, self.evidence.target[choices]
        return Rows(
            noise, states, memories, weights, after == WON, after == LOST, start, choices, target
        )

    def _worth(self, values: Floats, rows: Rows) -> Floats:
        arrays = self.evidence.floats.arrays
        return action_values(arrays, values, rows.states, rows.memories, rows.start)


def _is_recorded(shares: Floats | None) -> bool:
    return shares is None or bool((shares.max(axis=0) == 1).all())


def fit_roughly(scorer: Scorer, objective: Objective) -> Fit:
    return scorer.fit(objective, ROUGH)
