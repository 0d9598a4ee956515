"""Setting a result about an estimated model beside fresh runs in the simulator.

Every command calls `caveat` with the probabilities that it claims, and shows what it returns.
"""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any, SupportsFloat

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.estimate import Estimate, Run
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.solvers import Problem, Values, reach_probability, solve

CONFIDENCE = 0.95
MARGIN = 0.02
"""How far outside the interval the model may lie: it has a sampling error of its own."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """The claim that, in the model, a policy succeeds with some probability."""

    name: str
    probability: SupportsFloat
    policy: Policy | Ints
    """Or one choice for each of some states; a run then stops on leaving those."""
    succeeds: Callable[[Run], bool]


def until(stay: Mask, reach: Mask) -> Callable[[Run], bool]:
    """Success is a state in `reach`, with only states in `stay` before it."""
    return lambda run: bool(reach[run[np.argmax(reach[run] | ~stay[run])]])


@dataclass(frozen=True)
class Validation:
    name: str
    model: float
    unvisited: float
    """The probability, in the model, that the policy takes a pair that was never tried."""
    runs: int
    successes: int
    cut_off: int
    """The failed runs that were still going at the time limit."""
    lost: int
    """The failed runs that met a state which the model lacks, or has never left."""
    interval: tuple[float, float]
    """Clopper and Pearson's, at `CONFIDENCE`."""

    @property
    def simulator(self) -> float | None:
        return self.successes / self.runs if self.runs else None

    @property
    def gap(self) -> float:
        """How far the model lies above (positive) or below the interval and its margin."""
        low, high = self.interval
        return self.model - min(max(self.model, low - MARGIN), high + MARGIN)

    @property
    def agrees(self) -> bool | None:
        return self.gap == 0 if self.runs else None

    def __str__(self) -> str:
        text = f"{self.name[:1].upper()}{self.name[1:]}: {self.model:.1%} in the model"
        if self.runs:
            text += (
                f", {self.simulator:.1%} in {self.runs:,} fresh runs ({CONFIDENCE:.0%} interval "
                f"{self.interval[0]:.1%} to {self.interval[1]:.1%})"
            )
        if self.unvisited >= 0.0005:
            text += f"; it meets an unvisited pair with probability {self.unvisited:.1%}"
        if not self.gap:
            return text + "."
        if abs(self.gap) <= max(self.unvisited, self.lost / self.runs):
            cause = "too little was visited (sample more steps), or the abstraction is too coarse"
        elif 0 < self.gap <= self.cut_off / self.runs:
            cause = (
                f"{self.cut_off:,} runs met the time limit, which the model does not have. Either "
                "that limit is too short, or the abstraction is too coarse"
            )
        else:
            cause = "the abstraction is too coarse. Use finer bins, or more of the observation"
        return f"{text}. They disagree: {cause}."


@dataclass(frozen=True)
class Caveat:
    """`str` gives the paragraph that ends a result, and `content()` its JSON."""

    simulator: str
    steps: int
    pairs: int
    unvisited: int
    comparisons: tuple[Validation, ...]
    remedy: str
    """Why a comparison has no runs, if one has none."""

    def content(self) -> dict[str, Any]:
        comparisons = [
            asdict(each) | {"simulator": each.simulator, "agrees": each.agrees}
            for each in self.comparisons
        ]
        return asdict(self) | {"comparisons": comparisons}

    def __str__(self) -> str:
        opening = (
            f"This is about a model estimated from {self.steps:,} steps of {self.simulator}, not "
            f"about the simulator. {self.unvisited:,} of its {self.pairs:,} state-action pairs "
            f"({self.unvisited / max(self.pairs, 1):.1%}) are unvisited, and count as failure."
        )
        lines = [opening, *map(str, self.comparisons), self.remedy]
        return "\n".join(filter(None, lines))


def caveat(mdp: Mdp, predictions: Iterable[Prediction] = ()) -> Caveat | None:
    """None unless the model is estimated; `trials`, which may be a generator, is then untouched.

    Without a trial, the recorded agent (or else the quickest policy) is tried at reaching a goal.
    """
    estimate = mdp.estimate
    if estimate is None:
        return None
    found = tuple(
        _compared(mdp, estimate, each) for each in list(predictions) or _usual(mdp, estimate)
    )
    remedy = ""
    if not all(each.runs for each in found):
        remedy = estimate.remedy or "No fresh run began in the states that `start` chose."
    return Caveat(
        estimate.simulator, estimate.steps, estimate.pairs, estimate.unvisited, found, remedy
    )


def _usual(mdp: Mdp, estimate: Estimate) -> list[Prediction]:
    label = "goal" if "goal" in mdp.labels else "terminated"
    wanted = mdp.labels[label]
    if label == "terminated" and not wanted.any():
        return []
    if estimate.agent is None:
        # Undiscounted, a policy may dawdle for longer than any episode lasts.
        live = np.flatnonzero(~wanted & ~mdp.absorbing)
        quickly = Problem.on(
            mdp,
            live,
            lambda exits: Values.indicator(wanted[exits]),
            rewards=Rationals.constant(0, len(live) * len(mdp.actions)),
        )
        policy: Policy | Ints = solve(quickly, exact=False).choices
    else:
        policy = Policy(mdp, estimate.agent)
    name = f"the {'quickest policy' if estimate.agent is None else 'agent'} reaches {label}"
    return [Prediction(name, _reaching(mdp, policy, wanted), policy, until(~wanted, wanted))]


def _reaching(mdp: Mdp, policy: Policy | Ints, wanted: Mask) -> float:
    model, choices = (
        (policy.chain(), np.arange(mdp.n_states)) if isinstance(policy, Policy) else (mdp, policy)
    )
    choices = np.sort(choices[~(wanted | model.absorbing)[model.choice_states[choices]]])
    live = model.choice_states[choices]
    chances = wanted.astype(float)
    if len(live):
        solution = reach_probability(model, live, wanted, choices=choices, exact=False)
        chances[live] = solution.values.estimates()
    return float(sum(chances[state] * weight for state, weight in mdp.initial.items()))


def _compared(mdp: Mdp, estimate: Estimate, prediction: Prediction) -> Validation:
    from scipy.special import betaincinv

    chances: Floats = np.zeros(mdp.n_choices)
    if isinstance(prediction.policy, Policy):
        chances = prediction.policy.probabilities.floats()
    else:
        chances[prediction.policy] = 1
    matters = ~mdp.absorbing[mdp.choice_states]
    if estimate.agent is not None and np.allclose(
        chances[matters], estimate.agent.floats()[matters], rtol=0, atol=1e-5
    ):
        runs = estimate.agent_runs
    else:
        runs = estimate.run(chances, estimate.starts) if estimate.run else ()
    runs = [run for run in runs if estimate.starts is None or estimate.starts[run[0]]]
    going_on = (np.add.reduceat(chances, mdp.choice_start[:-1]) > 0) & ~mdp.absorbing
    to_sink = mdp.labelled("unvisited")[mdp.successors]
    unknown = np.logical_and.reduceat(to_sink, mdp.transition_start[mdp.choice_start[:-1]])
    failed = [run for run in runs if not prediction.succeeds(run)]
    wins, losses, tail = len(runs) - len(failed), len(failed), (1 - CONFIDENCE) / 2
    return Validation(
        name=prediction.name,
        model=float(prediction.probability),
        unvisited=_reaching(mdp, prediction.policy, mdp.labelled("unvisited")),
        runs=len(runs),
        successes=wins,
        cut_off=sum(bool(going_on[run[-1]]) for run in failed),
        lost=sum(bool(unknown[run].any()) for run in failed),
        interval=(
            float(betaincinv(wins, losses + 1, tail)) if wins else 0.0,
            float(betaincinv(wins + 1, losses, 1 - tail)) if losses else 1.0,
        ),
    )
