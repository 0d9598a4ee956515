"""Setting a result about an estimated model beside fresh runs in the simulator.

Every command calls `caveat` with the probabilities that it claims, and shows what it returns.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any, SupportsFloat

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.intervals import ConfidenceInterval
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.rationals import Rationals
from verixrl.simulators.episodes import NO_START
from verixrl.solvers import Problem, Values, reach_probability, solve
from verixrl.solvers.statistics import clopper_pearson, mean_interval

CONFIDENCE = Fraction(95, 100)
MARGIN = 0.02
"""How far outside the interval the model may lie: it has a sampling error of its own."""


@dataclass(frozen=True, eq=False)
class Prediction:
    """The claim that, in the model, a policy succeeds with some probability."""

    name: str
    probability: SupportsFloat
    policy: Policy | Ints
    """Or one choice for each of some states; a run then stops on leaving those."""
    succeeds: Callable[[Ints], bool]
    """Of the states of a run."""


def until(stay: Mask, reach: Mask) -> Callable[[Ints], bool]:
    """Success is a state in `reach`, with only states in `stay` before it."""
    return lambda run: bool(reach[run[np.argmax(reach[run] | ~stay[run])]])


@dataclass(frozen=True)
class Validation:
    name: str
    model: float
    """An estimate, in which unvisited pairs count as failure."""
    unvisited: float
    """The probability, in the model, that the policy takes a pair that was never tried."""
    runs: int
    successes: int
    cut_off: int
    """The failed runs that were still going at the time limit."""
    lost: int
    """The failed runs that met a state which the model lacks, or has never left."""
    interval: tuple[float, float]
    confidence: float

    @property
    def simulator(self) -> float | None:
        return self.successes / self.runs if self.runs else None

    @property
    def success(self) -> ConfidenceInterval | None:
        if self.simulator is None:
            return None
        lower, upper, level = (Fraction(str(x)) for x in (*self.interval, self.confidence))
        return ConfidenceInterval(lower, upper, self.simulator, level, self.runs)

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
        if self.unvisited >= 0.0005:
            text += f" (up to {min(self.model + self.unvisited, 1):.1%} if unvisited pairs go well)"
        if found := self.success:
            text += (
                f", {found.mean:.1%} in {self.runs:,} fresh runs "
                f"({found.level} interval {found.percentages()})"
            )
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
    added_steps: int
    split_states: int

    @classmethod
    def of(cls, mdp: Mdp, comparisons: Iterable[Validation], remedy: str) -> "Caveat":
        own = mdp.estimate
        assert own is not None
        counts = own.simulator, own.steps, own.pairs, own.unvisited
        return cls(*counts, tuple(comparisons), remedy, own.added_steps, own.split_states)

    def content(self) -> dict[str, Any]:
        comparisons = [
            asdict(each) | {"simulator": each.simulator, "agrees": each.agrees}
            for each in self.comparisons
        ]
        return asdict(self) | {"comparisons": comparisons}

    def __str__(self) -> str:
        opening = (
            f"The model's figures are estimates: they are about a model estimated from "
            f"{self.steps:,} steps of {self.simulator}, not about the simulator. "
            f"{self.unvisited:,} of its {self.pairs:,} state-action pairs "
            f"({self.unvisited / max(self.pairs, 1):.1%}) are unvisited."
        )
        if self.added_steps:
            opening += (
                f" It was refined along the options, by {self.added_steps:,} of those steps and by "
                f"splitting {self.split_states:,} of its states."
            )
        lines = [opening, *map(str, self.comparisons), self.remedy]
        return "\n".join(filter(None, lines))


def caveat(mdp: Mdp, predictions: Iterable[Prediction] | None = None) -> Caveat | None:
    """None unless the model is estimated; `predictions`, which may be lazy, is then untouched.

    By default, the recorded agent (or else the quickest policy) is tried at reaching a goal.
    """
    if mdp.estimate is None:
        return None
    found = [compared(mdp, each) for each in (_usual(mdp) if predictions is None else predictions)]
    remedy = mdp.estimate.remedy or NO_START
    return Caveat.of(mdp, found, "" if all(each.runs for each in found) else remedy)


def quickest(mdp: Mdp, stay: Mask, reach: Mask) -> Ints:
    """A choice for each state. Undiscounted, a policy may dawdle for longer than any episode."""
    live, choices = np.flatnonzero(stay & ~reach & ~mdp.absorbing), mdp.choice_start[:-1].copy()
    quickly = Problem.on(
        mdp,
        live,
        lambda exits: Values.indicator(reach[exits]),
        rewards=Rationals.constant(0, len(live) * len(mdp.actions)),
    )
    if len(live):
        choices[live] = solve(quickly, exact=False).choices
    return choices


def arriving(mdp: Mdp, who: str, policy: Policy | None) -> Iterator[Prediction]:
    """That a policy, by default the quickest, reaches a goal or else the end of an episode."""
    label = "goal" if "goal" in mdp.labels else "terminated"
    if (wanted := mdp.labels[label]).any() or label == "goal":
        acting = policy or quickest(mdp, ~wanted, wanted)
        chance = _reaching(mdp, acting, wanted)
        yield Prediction(f"{who} reaches {label}", chance, acting, until(~wanted, wanted))


def _usual(mdp: Mdp) -> Iterator[Prediction]:
    if shares := mdp.estimate and mdp.estimate.agent:
        return arriving(mdp, "the recorded agent", Policy(mdp, shares))
    return arriving(mdp, "the quickest policy", None)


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


def share_of(outcomes: Floats) -> ConfidenceInterval:
    return mean_interval(outcomes, outcomes, clopper_pearson, CONFIDENCE)


def compared(mdp: Mdp, prediction: Prediction) -> Validation:
    from verixrl.simulators.table_runs import chances_of, fresh_runs  # Slow to import.

    chances = chances_of(mdp, prediction.policy)
    runs = [run.states for run in fresh_runs(mdp, prediction.policy)]
    going_on = chances.any(axis=1) & ~mdp.absorbing
    to_sink = mdp.labelled("unvisited")[mdp.successors]
    unknown = np.logical_and.reduceat(to_sink, mdp.transition_start[mdp.choice_start[:-1]])
    outcomes = np.array([prediction.succeeds(run) for run in runs], float)
    failed = [run for run, won in zip(runs, outcomes, strict=True) if not won]
    interval = share_of(outcomes)
    return Validation(
        name=prediction.name,
        model=float(prediction.probability),
        unvisited=_reaching(mdp, prediction.policy, mdp.labelled("unvisited")),
        runs=len(runs),
        successes=len(runs) - len(failed),
        cut_off=sum(bool(going_on[run[-1]]) for run in failed),
        lost=sum(bool(unknown[run].any()) for run in failed),
        interval=(float(interval.lower), float(interval.upper)),
        confidence=float(CONFIDENCE),
    )
