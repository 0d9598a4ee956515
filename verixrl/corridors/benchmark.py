"""What options are measured against: V*, the benchmark policy, and the start."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.progress import stage
from verixrl.solvers import Problem, Solution, Values, optimum, solve
from verixrl.solvers.graph import steps_to_exits


@dataclass(frozen=True, eq=False)
class Benchmark:
    mdp: Mdp
    start: int
    solution: Solution
    """On every state."""

    @classmethod
    def optimal(cls, mdp: Mdp, force_exact: bool) -> "Benchmark":
        start = single_start(mdp)
        with stage(f"Solving {mdp.n_states:,} states"):
            return cls(mdp, start, optimum(mdp, force_exact or None))

    @property
    def values(self) -> Values:
        return self.solution.values

    @property
    def is_exact(self) -> bool:
        return self.values.is_exact

    @cached_property
    def value(self) -> Enclosure:
        return self.values[self.start]

    @cached_property
    def goal(self) -> Mask:
        return self.mdp.labelled("goal")

    @cached_property
    def floor(self) -> Fraction:
        """What leaving a corridor pays: 0, or the least possible value if rewards are negative."""
        return min(self.mdp.rewards.used()[0], Fraction(0)) / (1 - self.mdp.gamma)

    @cached_property
    def baseline(self) -> Enclosure:
        """The value that counts as keeping nothing.

        With negative rewards it is the best value of never reaching a goal, where that is possible
        and worse than V*: against the floor, wandering for ever would look nearly optimal.
        """
        wandering = self._value_without_goal() if self.floor else None
        if wandering is not None and wandering.upper < self.value.lower:
            return wandering
        return Enclosure.of(self.floor)

    @property
    def has_value(self) -> bool:
        """Whether there is anything for an option to keep a share of."""
        return self.value.lower > self.baseline.upper

    @cached_property
    def log_gains(self) -> Floats:
        """Estimates of log(V* - floor), which guide the searches."""
        if not self.floor:
            return self.values.logarithms()
        with np.errstate(divide="ignore"):
            return np.log(np.maximum(self.values.estimates() - float(self.floor), 0))

    def _value_without_goal(self) -> Enclosure | None:
        mdp = self.mdp

        def nothing(exits: Ints) -> Values:
            return Values.constant(0, len(exits))

        away = Problem.on(mdp, np.flatnonzero(~self.goal), nothing)
        safe = away.states[steps_to_exits(away, np.ones(len(away.exits), bool), surely=True) == 0]
        if self.start not in safe:
            return None
        stays = np.logical_and.reduceat(mdp.mask(safe)[mdp.successors], mdp.transition_start[:-1])
        choices = np.flatnonzero(stays & mdp.mask(safe)[mdp.choice_states])
        solution = solve(Problem.on(mdp, safe, nothing, choices=choices), self.is_exact)
        return solution.values[solution.at(self.start)]


def single_start(mdp: Mdp) -> int:
    if len(mdp.initial) > 1:
        raise InputError(
            f"routes need a single start, and {mdp.name} has {len(mdp.initial):,}. Choose one with "
            f"--start, such as {mdp.describe(min(mdp.initial)).replace(', ', ' & ')!r}."
        )
    return min(mdp.initial)
