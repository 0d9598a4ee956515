"""Theorems 14 and 15 on one corridor, as inequalities between proven numbers."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import locate, owners
from verixrl.core.enclosure import Enclosure, Verdict
from verixrl.corridors.local import LocalProblem


@dataclass(frozen=True)
class Inequality:
    """The claim that `left` is at most `right`."""

    name: str
    statement: str
    left: Enclosure
    right: Enclosure

    @property
    def slack(self) -> Enclosure:
        return self.right - self.left

    @property
    def verdict(self) -> Verdict:
        return self.left.at_most(self.right)


def success_bounds(local: LocalProblem) -> tuple[Enclosure, Enclosure]:
    """Theorem 15's lower bound on the success probability, and the tighter one. 0 is vacuous.

    With c = max r_in / (1 - gamma) and M = max V* on the terminal set, they are
    (V_L - c) / (gamma^tau (M - floor)) and (V_L - c) / (gamma^tau (M - c)).
    """
    reference, terminal = local.reference, local.corridor.terminal
    gamma, nothing = reference.model.gamma, Enclosure.of(0)
    if not local.tau or not gamma:
        return nothing, nothing
    step_reward, arrival_reward = _rewards_inside(local)
    lingering = max(step_reward / (1 - gamma), reference.floor)
    best_end = reference.values.take(terminal).maximum()
    if arrival_reward:
        arrived = reference.values.take(terminal[reference.goal[terminal]]).maximum()
        arrived += arrival_reward / gamma
        best_end = Enclosure(max(best_end.lower, arrived.lower), max(best_end.upper, arrived.upper))
    surplus = local.at_start(local.solution) - lingering
    if best_end.lower <= lingering:
        return nothing, nothing
    discount = Enclosure.of(gamma**local.tau)
    scaled = surplus / (discount if local.exact else discount.coarsened())
    return (
        (scaled / (best_end - reference.floor)).clamped(0, 1),
        (scaled / (best_end - lingering)).clamped(0, 1),
    )


def _rewards_inside(local: LocalProblem) -> tuple[Fraction, Fraction]:
    """The largest reward of a step inside, and a reward for arriving at a goal that it leaves out.

    A model that pays on the step into a goal would make c huge. Any amount r can be moved from
    those steps to the goal's value, as r / gamma, without changing another value.
    """
    problem, reference = local.problem, local.reference
    rewards = problem.rewards.used()
    goals = reference.goal[problem.exits] & (locate(local.corridor.terminal, problem.exits) >= 0)
    into_goal = np.concatenate([np.zeros(len(problem), bool), goals])[problem.targets]
    arriving = np.unique(owners(problem.transition_start)[into_goal])
    others = np.delete(np.arange(len(problem.choices)), arriving)
    ordinary = problem.rewards.take(others).used()[-1] if len(others) else rewards[0]
    if ordinary == rewards[-1]:
        return ordinary, Fraction(0)
    sums, one = problem.probabilities.only(into_goal).sums(problem.transition_start)
    return ordinary, max(
        (problem.rewards[choice] - ordinary) / Fraction(int(sums[choice]), one)
        for choice in arriving
    )
