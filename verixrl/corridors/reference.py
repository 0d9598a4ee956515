"""What options are measured against: the best policy, or the user's own agent."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from verixrl.core.arrays import Floats, Mask, first_largest, offsets, owners
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.core.progress import stage
from verixrl.core.rationals import Rationals
from verixrl.solvers import Problem, Solution, Values, optimum, reach_probability, solve
from verixrl.solvers.graph import can_avoid, staying


@dataclass(frozen=True, eq=False)
class Reference:
    model: Mdp
    optimum: Solution
    """V*, on every state."""
    solution: Solution
    """The reference's values: V*, or the policy's own, with its likeliest choices."""
    policy: Policy | None = None

    @classmethod
    def of(cls, mdp: Mdp, policy: Policy | None = None, force_exact: bool = False) -> "Reference":
        with stage(f"Solving {mdp.n_states:,} states"):
            best = optimum(mdp, force_exact or None)
            if policy is None:
                return cls(mdp, best, best)
            values = optimum(policy.chain(), best.values.is_exact).values
        likeliest = first_largest(policy.probabilities.ranks(), mdp.choice_start)
        return cls(mdp, best, Solution(best.states, values, likeliest), policy)

    @property
    def start(self) -> int:
        """The start, or the first of several."""
        return min(self.model.initial)

    @cached_property
    def acting(self) -> Policy:
        """The user's agent, or else the best policy."""
        return self.policy or Policy.taking(self.model, self.solution.choices)

    @property
    def is_stochastic(self) -> bool:
        return self.policy is not None and not self.policy.is_deterministic

    @property
    def own_estimate(self) -> float | None:
        """What the agent itself believes that the start is worth."""
        if self.policy is None or self.policy.q_values is None:
            return None
        best = np.fmax.reduceat(self.policy.q_values, self.model.choice_start[:-1])
        mean = sum(best[state] * float(chance) for state, chance in self.model.initial.items())
        return float(mean) if np.isfinite(mean) else None

    @property
    def values(self) -> Values:
        return self.solution.values

    @property
    def is_exact(self) -> bool:
        return self.values.is_exact

    @cached_property
    def value(self) -> Enclosure:
        return self.solution.mean(self.model.initial)

    @cached_property
    def goal(self) -> Mask:
        return self.model.labelled("goal")

    @cached_property
    def arrival(self) -> Solution | None:
        """From every state, the chance that the reference policy ever reaches a goal.

        None if the model has no goal.
        """
        if not self.goal.any():
            return None
        live, choices = np.flatnonzero(~self.goal), self.solution.choices
        with stage("Finding the chance of reaching a goal"):
            found = reach_probability(
                self.model if self.policy is None else self.policy.chain(),
                live,
                self.goal,
                choices=choices[live] if self.policy is None else None,
                exact=self.is_exact,
            )
        return Solution(self.solution.states, found.values.spread(~self.goal, self.goal), choices)

    @cached_property
    def floor(self) -> Fraction:
        """What leaving a corridor pays: 0, or the least possible value if rewards are negative."""
        return floor_of(self.model)

    @cached_property
    def baseline(self) -> Enclosure:
        """The value that counts as keeping nothing.

        With negative rewards it is the best value of never reaching a goal, where that is possible
        and a loss: against the floor, wandering for ever would look nearly optimal.
        """
        if self.wandering is None:
            return Enclosure.of(self.floor)
        return self.wandering.mean(self.model.initial)

    @cached_property
    def gain(self) -> Enclosure:
        return self.value - self.baseline

    @property
    def has_value(self) -> bool:
        """Whether there is anything for an option to keep a share of."""
        return self.gain.lower > 0

    @cached_property
    def log_gains(self) -> Floats:
        """Estimates of log(V* - floor), which guide the searches."""
        if not self.floor:
            return self.optimum.values.logarithms()
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(self.optimum.values.estimates() - float(self.floor), 0))

    @cached_property
    def wandering(self) -> Solution | None:
        """The best values of never reaching a goal, if they are the baseline."""
        mdp = self.model
        if not self.floor:
            return None
        safe = can_avoid(mdp, self.goal)
        if not safe[mdp.is_initial].all():
            return None
        choices = np.flatnonzero(staying(mdp, safe) & safe[mdp.choice_states])
        problem = Problem.on(mdp, np.flatnonzero(safe), Values.zeros_for, choices=choices)
        solution = solve(problem, self.is_exact)
        return solution if solution.mean(mdp.initial).upper < self.value.lower else None


def ending_at_goals(mdp: Mdp) -> Mdp:
    """The model that routes are valued on: a run ends at its first goal, unless a reward goes on.

    A goal that pays 1 - gamma a step is worth 1 only if it is never left, and a cost is that of
    getting there.
    """
    ending = mdp.labelled("goal")
    if not mdp.reward_is_cost and not (mdp.rewards_goal_only and (ending & ~mdp.absorbing).any()):
        return mdp
    ended = stopping_at(mdp, ending)
    if mdp.reward_is_cost:
        ended = replace(ended, rewards=mdp.rewards.only(~ending[mdp.choice_states]))
    return ended.with_origin(mdp.origin and replace(mdp.origin, goals_absorb=True))


def floor_of(mdp: Mdp) -> Fraction:
    return min(mdp.rewards.used()[0], Fraction(0)) / (1 - mdp.gamma)


def stopping_at(mdp: Mdp, ending: Mask) -> Mdp:
    """With every action of these states staying put."""
    loops, choices = ending[mdp.choice_states], owners(mdp.transition_start)
    kept = ~loops[choices]
    kept[mdp.transition_start[:-1]] = True
    choices, chances = choices[kept], mdp.probabilities.take(kept)
    return replace(
        mdp,
        transition_start=offsets(np.bincount(choices)),
        successors=np.where(loops[choices], mdp.choice_states[choices], mdp.successors[kept]),
        probabilities=chances.only(~loops[choices]) + Rationals.where(loops[choices], 1),
    )


def single_start(mdp: Mdp) -> int:
    if len(mdp.initial) > 1:
        raise InputError(
            f"routes need a single start, and {mdp.name} has {len(mdp.initial):,}. Choose one with "
            f"`start`, such as {mdp.describe(min(mdp.initial)).replace(', ', ' & ')!r}."
        )
    return min(mdp.initial)
