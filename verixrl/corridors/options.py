"""Options as users get them: plain states and proven numbers."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import combinations, count, product
from string import ascii_uppercase
from typing import Literal

import numpy as np

from verixrl.core.agent import Decisions, TableAgent
from verixrl.core.arrays import Ints, distinct, locate
from verixrl.core.enclosure import Enclosure, Verdict
from verixrl.core.intervals import ConfidenceInterval, as_estimates
from verixrl.core.mdp import Mdp
from verixrl.core.states import State
from verixrl.corridors.guarantees import Inequality, success_bounds
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.reference import Reference
from verixrl.corridors.wishes import Wishes
from verixrl.corridors.wording import describe_path
from verixrl.solvers import Problem, Values, optimal_choices, reach_probability
from verixrl.solvers.graph import steps_to_exits
from verixrl.storm.outcomes import Agreement


@dataclass(frozen=True, kw_only=True)
class Option(TableAgent):
    """One corridor with its local policy. Values are those of the start state.

    As an agent it is the alternative policy (Definition 13), which remembers whether it has left.
    """

    model: Mdp = field(repr=False, compare=False)
    name: str
    route: str = field(repr=False)
    """The letters of the corridor's spine."""
    corridor: str = field(repr=False)
    """The route with any added cells: what `route` takes to get this very corridor."""
    description: str
    reaches_goal: Enclosure | None
    """The chance that the alternative policy ever reaches a goal, without breaking `avoid` or
    `via`. None if the model has no goal."""
    reaches_goal_in_time: Enclosure | None = field(default=None, repr=False)
    """The same within the environment's time limit, if it has one."""
    interior: tuple[State, ...] = field(repr=False)
    terminal: tuple[State, ...] = field(repr=False)
    policy: tuple[tuple[State, str], ...] = field(repr=False)
    path: tuple[State, ...] = field(repr=False)
    """A successful run with no setback. Real ones are often longer."""
    local_value: Enclosure
    """V_L*, or the true local value of a learned or safer policy."""
    value: Enclosure
    """The true value of the alternative policy (Definition 13)."""
    kept: Enclosure | None
    """The share of the best value that it keeps; None if there is no value to keep."""
    within_epsilon: Verdict | None = field(repr=False)
    success: Enclosure
    """The chance of reaching the terminal set without leaving the corridor, as in the paper."""
    simulator_success: ConfidenceInterval | None = None
    """On a sampled model, the same chance in fresh runs of the simulator."""
    success_bound: Enclosure
    """Theorem 15. A bound of 0 is vacuous."""
    tighter_bound: Enclosure = field(repr=False)
    tau: int
    falls: Enclosure | None = field(repr=False)
    """The expected number of jumps back to the start, if the model has any, as off a cliff."""
    inequalities: tuple[Inequality, ...] = field(repr=False)
    estimate: float | None = field(repr=False)
    """If the local policy was learned, the learner's own estimate of `local_value`."""
    storm: Agreement = field(repr=False)
    local: LocalProblem = field(repr=False, compare=False)
    """The arrays behind the option, for views and certificates."""
    safest_success: Enclosure | None = field(default=None, repr=False)
    """With `safest`, it encloses the greatest success of any policy that keeps epsilon."""
    wished: "tuple[Wishes, Reference] | None" = field(default=None, repr=False, compare=False)
    """The wishes that it respects, and the best policy without them, which a broken one leaves."""

    @cached_property
    def largest_loss(self) -> "Loss | None":
        """Where most of what `success` lacks is lost; None if no run fails in one state."""
        loss = _largest_loss(self.local)
        return as_estimates(loss) if self.model.estimate else loss

    def decide(self, states: Ints, memories: Sequence[Hashable]) -> Decisions:
        if self.wished is None:
            return self._decide(states, memories)
        wishes, free = self.wished
        left, passed, broke = np.array([each or (0, 0, 0) for each in memories]).T > 0
        passed |= wishes.passing[states]
        places = wishes.places(states, passed)
        assert wishes.model.excluded is not None
        broke |= wishes.model.excluded[places]
        rows, after = self._decide(places, left.tolist())
        rows = np.where(broke[:, None], free.acting.decide(states, memories)[0], rows)
        flags = zip(map(bool, after), passed.tolist(), broke.tolist(), strict=True)
        return rows, [each if any(each) else None for each in flags]

    def on_original(self, wishes: Wishes, free: Reference) -> "Option":
        """In the states of the user's model. Only `policy` keeps what `via` has to remember."""
        model, corridor = wishes.original, self.local.corridor
        return replace(
            self,
            model=model,
            interior=model.states(distinct(wishes.states[corridor.interior])),
            terminal=model.states(distinct(wishes.states[corridor.terminal])),
            path=model.states(wishes.states[self.local.path]),
            wished=(wishes, free),
        )

    def _decide(self, states: Ints, memories: Sequence[Hashable]) -> Decisions:
        places = locate(self.local.corridor.interior, states)
        inside = (places >= 0) & ~np.array(memories, bool)
        rows = np.array(self.local.reference.acting.decide(states, memories)[0])
        rows[inside] = 0
        actions = self.local.reference.model.choice_actions
        rows[inside, actions[self.local.solution.choices[places[inside]]]] = 1
        return rows, [None if still else True for still in inside.tolist()]

    @property
    def verified(self) -> bool:
        """Storm confirmed the values, and the theorems hold for them."""
        return all(each.verdict is not Verdict.FAILS for each in self.inequalities)


@dataclass(frozen=True)
class Loss:
    """A state in which runs fail, and the proven chance of that. An estimate picks the state."""

    state: State
    chance: Enclosure
    kind: Literal["hole", "dead end", "exit"]


@dataclass(frozen=True)
class Parting:
    """The last state that two options' paths share before one leaves the other."""

    options: tuple[str, str]
    state: State
    actions: tuple[str, str]


@dataclass(frozen=True)
class SuccessRange:
    """How much the success probability depends on which local policy is taken."""

    worst_optimal: Enclosure
    """The least, over policies that take only optimal actions."""
    best: Enclosure
    """The most, over all policies."""


def option_names() -> Iterator[str]:
    """A to Z, then AA, AB and so on."""
    for length in count(1):
        yield from map("".join, product(ascii_uppercase, repeat=length))


def option_of(name: str, local: LocalProblem, epsilon: Fraction | None, storm: Agreement) -> Option:
    reference, corridor = local.reference, local.corridor
    mdp = reference.model
    local_value, value = local.at_start(local.solution), local.at_start(local.alternative)
    success, (bound, tighter) = local.at_start(local.success), success_bounds(local)
    interior = mdp.states(corridor.interior)
    actions = [mdp.actions[action] for action in mdp.choice_actions[local.solution.choices]]
    return Option(
        model=mdp,
        name=name,
        route=corridor.route,
        corridor=corridor.specification,
        description=describe_path(mdp.positions[local.path], mdp.coordinates),
        reaches_goal=None if local.arrival is None else local.at_start(local.arrival),
        interior=interior,
        terminal=mdp.states(corridor.terminal),
        policy=tuple(zip(interior, actions, strict=True)),
        path=mdp.states(local.path),
        local_value=local_value,
        value=value,
        kept=local.kept if reference.has_value else None,
        within_epsilon=None if epsilon is None else local.keeps(epsilon),
        success=success,
        success_bound=bound,
        tighter_bound=tighter,
        tau=local.tau,
        falls=local.falls,
        inequalities=(
            Inequality("Theorem 14", "local value ≤ true value", local_value, value),
            Inequality("Theorem 15", "bound ≤ success", bound, success),
            Inequality("Tighter bound", "tighter bound ≤ success", tighter, success),
        ),
        estimate=local.substitute.estimate if local.substitute else None,
        storm=storm,
        local=local,
    )


def partings_of(options: tuple[Option, ...]) -> tuple[Parting, ...]:
    return tuple(_parting(*pair) for pair in combinations(options, 2))


def success_range(local: LocalProblem) -> SuccessRange:
    optimal = optimal_choices(local.problem, local.optimal.values)
    worst, best = local.success_within(optimal, maximize=False), local.success_within(None)
    return SuccessRange(local.at_start(worst), local.at_start(best))


def _largest_loss(local: LocalProblem) -> Loss | None:
    mdp, (states, chances) = local.reference.model, local.failures
    if not chances.any():
        return None
    state = int(states[np.argmax(chances)])
    moving = ~mdp.absorbing[local.corridor.interior]
    live, choices = local.corridor.interior[moving], local.solution.choices[moving]
    problem = Problem.on(mdp, live, Values.zeros_for, choices=choices)
    ending = steps_to_exits(problem, np.ones(len(problem.exits), bool)) > 0
    if not np.isin(list(mdp.initial), live[ending]).all():
        return None
    # The chance of ending elsewhere is nowhere tiny, so floats settle it far sooner.
    others = np.arange(mdp.n_states) != state
    elsewhere = reach_probability(
        mdp, live[ending], others, choices=choices[ending], exact=False, needed=mdp.is_initial
    )
    chance, place = -local.at_start(elsewhere) + 1, mdp.state(state)
    if not mdp.absorbing[state]:
        return Loss(place, chance, "exit")
    return Loss(place, chance, "hole" if mdp.labelled("hole")[state] else "dead end")


def _parting(first: Option, second: Option) -> Parting:
    mdp, path = first.local.reference.model, second.local.path[:-1]
    away = np.flatnonzero(locate(first.local.corridor.states, path) < 0)
    together = path[: away[0]] if len(away) else path
    state = int(together[np.isin(together, first.local.path[:-1])][-1])
    one, other = (
        mdp.action(solution.choices[solution.at(state)])
        for solution in (first.local.solution, second.local.solution)
    )
    return Parting((first.name, second.name), mdp.state(state), (one, other))
