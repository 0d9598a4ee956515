"""What the agent does, and how much each state counts. Every formula is judged on the same states.

A state counts at most once, however long the agent stays in it.
"""

from dataclasses import dataclass

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.mdp import DEFAULT_GAMMA
from verixrl.core.policy import Policy
from verixrl.explanations.constants import LEAST_NOISE, NUDGE
from verixrl.formats.episodes import Episodes
from verixrl.solvers import graph
from verixrl.solvers.estimates import FloatModel

UNTRIED = "unvisited"
_SAMPLE_STATES, _PROBE_STATES = 1500, 150
"""For speed, the most states on which divergences are summed, and temperatures are fitted."""
LONGEST_HORIZON = 1000
"""Steps. Beyond it, value iteration takes too long."""


@dataclass(frozen=True, eq=False)
class Sample:
    states: Ints
    weights: Floats

    @classmethod
    def of(cls, weights: Floats, limit: int) -> "Sample":
        """Every state that counts or, beyond the limit, a systematic sample by weight."""
        if np.count_nonzero(weights) > limit:
            marks = (np.arange(limit) + 0.5) / limit
            drawn = np.searchsorted(np.cumsum(weights), marks)
            weights = np.bincount(drawn, minlength=len(weights)) / limit
        states = np.flatnonzero(weights)
        return cls(states, weights[states])


@dataclass(frozen=True, eq=False)
class Evidence:
    floats: FloatModel
    chances: Floats
    """The agent's probability of each choice."""
    uniform: Floats
    """A random agent's."""
    target: Floats
    """The agent's, with at least `noise` of it spread uniformly."""
    noise: float
    stops: Mask
    discount: float
    reachable: Mask
    untried: Mask
    """The state that stands for all that an estimated model has not seen. It fails any formula."""
    visits: Floats
    """The agent's discounted visits."""
    random_visits: Floats
    weights: Floats
    """For each state. They sum to 1, or to 0 if the agent never shows a preference."""
    amount: float
    """How many states' worth of evidence there is: the weights' sum before it was made 1."""
    sample: Sample
    probe: Sample
    """A smaller sample, on which temperatures are fitted."""
    logged: tuple[Ints, Ints] | None
    """The states of a log's episodes, and where each episode begins among them."""

    def nudged_visits(self, steps: Ints) -> Floats:
        nudged = (1 - NUDGE) * self.chances + NUDGE * self.uniform
        return self.floats.visits(steps, nudged, self.stops, self.discount)


def gather(
    policy: Policy, episodes: Episodes | None, ends: Mask, *, by_certainty: bool, weighted: bool
) -> Evidence:
    """`by_certainty` takes the poster's weights, 1 - entropy / its maximum, instead of visits."""
    mdp, floats = policy.model, FloatModel.of(policy.model)
    firsts, owner = mdp.choice_start[:-1], mdp.choice_states
    counts = np.diff(mdp.choice_start)
    chances, uniform = policy.probabilities.floats(), 1 / counts[owner]
    stops, reachable = ends | mdp.absorbing, graph.reachable(mdp)
    counted = reachable & ~stops & (counts > 1)
    if policy.covered is not None:
        counted &= policy.covered
    floors = np.minimum.reduceat(chances, firsts) * counts
    prefers = floors < 1 - 1e-9
    if policy.q_values is not None:
        # Equal estimates, or none (NaN), mean that the agent never learned what to do there.
        gaps = np.abs(policy.q_values - policy.q_values[firsts][owner])
        prefers &= np.logical_or.reduceat(gaps > 0, firsts)
    # The formula's agent must look as far ahead as the agent's median episode, if those end.
    median = (
        np.argmax(floats.arrivals(chances, stops, LONGEST_HORIZON) >= 0.5) if stops.any() else 0
    )
    horizon = max(float(1 / (1 - max(mdp.gamma, DEFAULT_GAMMA))), float(median))
    discount = 1 - 1 / min(horizon, LONGEST_HORIZON)
    no_memory = np.zeros((1, mdp.n_states), np.int32)
    visits, nudged_visits, random_visits = (
        floats.visits(no_memory, (1 - nudge) * chances + nudge * uniform, stops, discount)[0]
        for nudge in (0, NUDGE, 1)
    )
    weights: Floats
    if not weighted:
        weights = counted.astype(np.float64)
    elif by_certainty:
        entropy = -np.add.reduceat(chances * np.log(np.maximum(chances, 1e-300)), firsts)
        weights = np.maximum(1 - entropy / np.log(np.maximum(counts, 2)), 0) * (counted & prefers)
    elif episodes:
        seen = np.add.reduceat(episodes.counts, firsts)
        weights = seen / (seen + 1) * counted
    else:
        weights = np.sqrt(np.minimum(nudged_visits, 1)) * (counted & prefers)
    amount = float(weights.sum())
    weights = weights / (amount or 1)
    own_noise = float(floors[weights > 0].min(initial=1))
    top_up = max(LEAST_NOISE - own_noise, 0) / (1 - min(own_noise, LEAST_NOISE))
    return Evidence(
        floats=floats,
        chances=chances,
        uniform=uniform,
        # States without weight may have less noise than the others, and logarithms need some.
        target=np.maximum((1 - top_up) * chances + top_up * uniform, 1e-12),
        noise=max(own_noise, LEAST_NOISE),
        stops=stops,
        discount=discount,
        reachable=reachable,
        untried=mdp.labelled(UNTRIED) & (mdp.estimate is not None),
        visits=visits,
        random_visits=random_visits,
        weights=weights,
        amount=amount,
        sample=Sample.of(weights, mdp.n_states if by_certainty else _SAMPLE_STATES),
        probe=Sample.of(weights, _PROBE_STATES),
        logged=episodes.likeliest_runs() if episodes else None,
    )
