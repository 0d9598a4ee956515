"""How far an agent is from one that wants a formula, in nats for each decision.

The default score is the weighted KL(agent || formula's agent), where the formula's agent takes a
softmax of its action values, mixed with uniform noise. Its discount and temperature are fitted,
and so is whether it weighs differences absolutely or relative to the state's value.
The poster's score is KL(formula's agent || agent), at the model's discount and one temperature.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, members
from verixrl.explanations.divergences import Rows, divergences_of, tune
from verixrl.explanations.evidence import Evidence, Sample
from verixrl.logic.automata import LOST, WON, Automaton
from verixrl.logic.evaluation import Scope
from verixrl.solvers.estimates import LANES, FloatModel, action_values

GAMMAS = (0.75, 0.87, 0.95, 0.98)
POSTER_TEMPERATURE = 0.01
ROUGH, FINE = 1e-2, 1e-5
"""Relative tolerances of value iteration: for screening, and for the figures that are shown."""

_LEAST_AT_STAKE = 0.1


class Objective(NamedTuple):
    """A formula as the scorer needs it, free of Spot so that any worker can take it."""

    steps: Ints
    """The automaton's next state, by undecided state and by letter."""
    has_task: bool

    @classmethod
    def of(cls, automaton: Automaton, letters: Scope) -> "Objective":
        return cls(automaton.steps(letters), automaton.has_task)


@dataclass(frozen=True, eq=False)
class Fit:
    divergence: float
    by_state: Floats
    """The divergence in each state of the sample. A rough fit leaves it empty."""
    explained: float
    """The share of the agent's departure from random play that the formula accounts for."""
    attainable: bool
    """Whether any policy can fulfil it."""
    at_stake: bool
    """Whether it is undecided at some start, and in a fair share of the states that count."""
    lane: int
    gamma: float
    relative: bool
    sharpness: float
    """The inverse of the temperature."""

    @property
    def eligible(self) -> bool:
        return self.attainable and self.at_stake


@dataclass(frozen=True, eq=False)
class Scorer:
    evidence: Evidence
    letters: Ints
    """For each state, a number that it shares with the states that no predicate tells from it."""
    gamma: float
    poster: bool

    @property
    def gammas(self) -> Floats:
        if self.poster:
            return np.full(LANES, max(self.gamma, 0.01))
        return np.array([*GAMMAS[:-1], min(max(GAMMAS[-1], self.gamma), 0.9999)])

    def fit(self, objective: Objective, tolerance: float = FINE) -> Fit:
        evidence, gammas = self.evidence, self.gammas
        steps = self._steps(objective)
        values, shares = self._solved(steps, objective.has_task, tolerance)
        if self.poster:
            lane, relative, sharpness = 0, False, gammas[0] / POSTER_TEMPERATURE
        else:
            probe = self._rows(evidence.probe, shares)
            lane, relative, sharpness = tune(self._worth(values, probe), probe, gammas)
        rows = self._rows(evidence.sample, shares)
        worth = self._worth(values, rows)[lane]
        divergence, random_play = divergences_of(worth, rows, relative, sharpness, self.poster)
        total = max(float((rows.weights * divergence).sum()), 0.0)
        baseline = float((rows.weights * random_play).sum())
        sample = evidence.sample
        places = np.searchsorted(sample.states, rows.states)
        by_state = np.bincount(places, rows.weights * divergence, len(sample.states))
        return Fit(
            divergence=total,
            by_state=by_state / sample.weights if tolerance == FINE else np.empty(0),
            explained=max(1 - total / baseline, 0.0) if baseline > 1e-12 else 0.0,
            attainable=not objective.has_task or self._is_goal(steps, values),
            at_stake=self._is_at_stake(steps),
            lane=lane,
            gamma=float(gammas[lane]),
            relative=relative,
            sharpness=float(sharpness),
        )

    def promptness(self, objective: Objective, chain: FloatModel) -> float:
        """The discounted chance of completing the task on an agent's chain, over the best one."""
        steps = self._steps(objective)
        theirs, best = (
            _at_start(floats, floats.values(steps, WON, 1.0, self.gammas, 1e-4))
            for floats in (chain, self.evidence.floats)
        )
        return theirs / best if best else 0.0

    def detail(self, objective: Objective, fit: Fit) -> tuple[Floats, Floats]:
        """The divergence in each state, and how the formula's agent rates each choice."""
        evidence = self.evidence
        values, shares = self._solved(self._steps(objective), objective.has_task, FINE)
        n = len(evidence.weights)
        rows = self._rows(Sample(np.arange(n), np.ones(n)), shares)
        worth = self._worth(values, rows)[fit.lane]
        divergence, _ = divergences_of(worth, rows, fit.relative, fit.sharpness, self.poster)
        rating = worth * np.repeat(rows.weights, np.diff(rows.start))
        return (
            np.bincount(rows.states, rows.weights * np.maximum(divergence, 0), n).astype(float),
            np.bincount(rows.choices, rating, len(evidence.target)).astype(float),
        )

    def _is_goal(self, steps: Ints, values: Floats) -> bool:
        """Any place on an agent's path fits its own habits, so only where episodes end counts."""
        evidence = self.evidence
        if evidence.habitual:
            won = (steps == WON).any(axis=0)
            if (won & evidence.reachable & ~evidence.stops).any():
                return False
        return _at_start(evidence.floats, values) > 0

    def _is_at_stake(self, steps: Ints) -> bool:
        """F(!start) & G(!hole) is over at once, yet its lookahead fits whoever shuns holes."""
        evidence, undecided = self.evidence, (steps >= 0).any(axis=0)
        if not (steps[0, evidence.floats.initial > 0] >= 0).any():
            return False
        weights = evidence.weights[undecided]
        stakes = weights.sum() - weights.max()  # One state is not enough.
        return bool(stakes >= _LEAST_AT_STAKE * (stakes + evidence.weights[~undecided].sum()))

    def _steps(self, objective: Objective) -> Ints:
        steps = objective.steps.take(self.letters, axis=1)
        steps[:, self.evidence.untried] = LOST
        return steps

    def _solved(self, steps: Ints, has_task: bool, tolerance: float) -> tuple[Floats, Floats]:
        """Each node's values, and the share of each state's visits by memory."""
        evidence = self.evidence
        paying, payoff = (WON, 1.0) if has_task else (LOST, -1.0)
        values = evidence.planner.values(steps, paying, payoff, self.gammas, tolerance)
        if len(steps) > 1:
            visits = evidence.floats.visits(
                steps, evidence.nudged, evidence.stops, evidence.discount
            )
            visits[0] += 1e-300
            return values, visits / visits.sum(axis=0)
        hopeless = (values[:, -1] == 0) & has_task
        return values, self._unfinished(steps[0] == WON, (steps[0] == LOST) | hopeless)[None]

    def _unfinished(self, won: Mask, lost: Mask) -> Floats:
        """A factor for each state's weight.

        A greedy agent that takes its first action wherever the formula is won, or wherever it is
        lost, has finished there. Those states say nothing either way, so the others count for more.
        """
        evidence, factors = self.evidence, np.ones(len(won))
        if self.poster:
            return factors
        acts, idle = evidence.reachable & ~evidence.stops, evidence.takes_first
        factors[won] = not idle[won & acts].all()
        # By degrees, so that a search can feel its way to the outline of an avoided region.
        share = float(idle[lost & acts].mean()) if (lost & acts).any() else 0.0
        factors[lost & idle] = min(2 - 2 * share, 1)
        left = (evidence.weights * factors).sum()
        return factors / left if left > 0.01 else np.ones(len(won))

    def _rows(self, sample: Sample, shares: Floats) -> Rows:
        shares = shares[:, sample.states]
        places, memories = np.nonzero(shares.T > 1e-4)
        states = sample.states[places]
        starts = self.evidence.floats.arrays.choice_start
        choices, start = members(starts.view(np.int32), states)
        weights = sample.weights[places] * shares[memories, places]
        noise, greedy = self.evidence.noise, self.evidence.greedy and not self.poster
        target = self.evidence.target[choices]
        return Rows(noise, greedy, states, memories.copy(), weights, start, choices, target)

    def _worth(self, values: Floats, rows: Rows) -> Floats:
        arrays = self.evidence.floats.arrays
        return action_values(arrays, values, rows.states, rows.memories, rows.start)


def _at_start(floats: FloatModel, values: Floats) -> float:
    return float((floats.initial * values[: len(floats.initial), -1]).sum())


def fit_roughly(scorer: Scorer, objective: Objective) -> Fit:
    return scorer.fit(objective, ROUGH)
