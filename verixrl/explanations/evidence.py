"""What the agent does, and how much each state counts. Every formula is judged on the same states.

A state counts by the agent's visits, up to the end of its episodes. The agent is nudged off its
path now and then, and the visits are flattened by a cube root: a formula must explain how the
agent recovers too, and one state in which it is stuck cannot outvote the rest.
"""

from dataclasses import dataclass

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.policy import Policy
from verixrl.solvers import graph
from verixrl.solvers.estimates import FloatModel

UNTRIED = "unvisited"
LEAST_NOISE = 0.05
NUDGE = 0.3
FLATTENING = 1 / 3
SAMPLE_STATES = 1500
PROBE_STATES = 150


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
    planner: FloatModel
    """Where an action's value comes from: the best play after it, or the agent's own."""
    target: Floats
    """The agent's probability of each choice, with at least `noise` of it spread uniformly."""
    noise: float
    greedy: bool
    """Whether the agent has one favourite action in each state, apart from uniform noise."""
    decisiveness: float
    """Its divergence from random play, in nats: all that there is to explain."""
    nudged: Floats
    stops: Mask
    discount: float
    reachable: Mask
    untried: Mask
    """The state that stands for all that an estimated model has not seen. It fails any formula."""
    takes_first: Mask
    """Where the agent favours its first action alone, as a greedy one does when all are tied."""
    visits: Floats
    """The agent's own discounted visits, with no nudging."""
    weights: Floats
    """For each state. They sum to 1, or to 0 if the agent never shows a preference."""
    sample: Sample
    probe: Sample
    """A smaller sample, on which temperatures are fitted."""

    @property
    def habitual(self) -> bool:
        return self.planner is not self.floats

    @property
    def effective_states(self) -> float:
        """How many equally weighted states would say as much."""
        return float(1 / np.square(self.weights).sum()) if self.weights.any() else 0.0


def gather(
    policy: Policy, ends: Mask, *, by_certainty: bool, weighted: bool, habitual: bool = False
) -> Evidence:
    """`by_certainty` takes the poster's weights, 1 - entropy / its maximum, instead of visits.

    A `habitual` agent is judged only on its own paths, given how it goes on to act.
    """
    mdp, floats = policy.model, FloatModel.of(policy.model)
    firsts, owner = mdp.choice_start[:-1], mdp.choice_states
    counts = np.diff(mdp.choice_start)
    chances, uniform = policy.probabilities.floats(), 1 / counts[owner]
    stops, reachable = ends | mdp.absorbing, graph.reachable(mdp)
    floors = np.minimum.reduceat(chances, firsts) * counts
    prefers = floors < 1 - 1e-9
    if policy.q_values is not None:
        # Equal estimates, or none (NaN), mean that the agent never learned what to do there.
        gaps = np.abs(policy.q_values - policy.q_values[firsts][owner])
        prefers &= np.logical_or.reduceat(gaps > 0, firsts)
    nudged = (1 - NUDGE) * chances + NUDGE * uniform
    discount = min(max(float(mdp.gamma), 0.95), 0.999)
    no_memory = np.zeros((1, mdp.n_states), np.int32)
    visits = floats.visits(no_memory, chances, stops, discount)[0]
    counted = reachable & ~stops & (counts > 1)
    if policy.covered is not None:
        counted &= policy.covered
    weights: Floats
    if not weighted:
        weights = counted.astype(np.float64)
    elif by_certainty:
        entropy = -np.add.reduceat(chances * np.log(np.maximum(chances, 1e-300)), firsts)
        weights = np.maximum(1 - entropy / np.log(np.maximum(counts, 2)), 0) * (counted & prefers)
    elif habitual:
        weights = visits * (counted & prefers)
    else:
        weights = floats.visits(no_memory, nudged, stops, discount)[0] ** FLATTENING
        weights *= counted & prefers
    weights = weights / (weights.sum() or 1)
    own_noise = float(floors[weights > 0].min(initial=1))
    top_up = max(LEAST_NOISE - own_noise, 0) / (1 - min(own_noise, LEAST_NOISE))
    others = np.arange(mdp.n_choices) != firsts[owner]
    above_floor = chances > floors[owner] * uniform * (1 + 1e-9)
    # States without weight may have less noise than the others, and logarithms need some.
    target = np.maximum((1 - top_up) * chances + top_up * uniform, 1e-12)
    favourites = np.add.reduceat(above_floor, firsts, dtype=np.int64)
    return Evidence(
        floats=floats,
        planner=FloatModel.of(policy.chain()) if habitual else floats,
        target=target,
        greedy=bool(
            (favourites[weights > 0] <= 1).all() and (floors[weights > 0] < own_noise + 1e-3).all()
        ),
        decisiveness=float((weights[owner] * target * np.log(target / uniform)).sum()),
        noise=min(max(own_noise, LEAST_NOISE), 0.5),
        nudged=nudged,
        stops=stops,
        discount=discount,
        reachable=reachable,
        untried=mdp.labelled(UNTRIED) & (mdp.estimate is not None),
        takes_first=~np.logical_or.reduceat(above_floor & others, firsts),
        visits=visits,
        weights=weights,
        sample=Sample.of(weights, mdp.n_states if by_certainty else SAMPLE_STATES),
        probe=Sample.of(weights, PROBE_STATES),
    )
