"""The undiscounted reward collected on the way to a target, or for ever.

The graph settles the values 0 and infinity. Each end component that costs nothing to roam is
then merged into one state, which leaves a problem with one solution.

A run that misses the target has reward infinity, as in PRISM. Where rewards are penalties, it has
minus infinity, so that the best policy is the one that arrives at the least cost.
"""

from dataclasses import replace

import numpy as np

from verixrl.core.arrays import Ints, Mask
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers import graph
from verixrl.solvers.components import Quotient, can_loop
from verixrl.solvers.exact import solve_exactly
from verixrl.solvers.problem import Problem, Solution
from verixrl.solvers.solve import EXACT_LIMIT, FORCED_EXACT_LIMIT, solve_undiscounted
from verixrl.solvers.structure import (
    end_components,
    extremes,
    head_for,
    owning,
    problem_on,
)
from verixrl.solvers.values import Values


def expected_rewards(
    mdp: Mdp, rewards: Rationals, target: Mask | None, maximize: bool, exact: bool | None
) -> tuple[Values, Ints, Ints]:
    """The expected reward until the target or, with none, in total.

    The finite values, a policy that attains them, and 1 or -1 where they are infinite.
    """
    live = np.ones(mdp.n_states, bool) if target is None else ~target
    if are_penalties(mdp, rewards, live):
        costs = rewards.map(lambda value: -value)
        values, choices, infinite = expected_rewards(mdp, costs, target, not maximize, exact)
        return -values, choices, -infinite
    if target is None and maximize:
        finite, choices = _short_of_endless_gain(mdp, rewards)
    else:
        free = rewards.test(lambda value: value == 0)
        ends = owning(mdp, end_components(mdp, live, free)[0]) if target is None else target
        finite, choices = extremes(mdp, ends, not maximize)
    live &= finite
    problem = replace(problem_on(mdp, live, graph.staying(mdp, finite), rewards), maximize=maximize)
    if target is not None and maximize:  # Every policy arrives, so there is no end component.
        solution = _solve(problem, exact)
    else:
        solution = _optimise(problem, exact, may_stay=target is None)
    choices[live] = solution.choices
    values = solution.values.spread(live, np.zeros(mdp.n_states, bool))
    return values, choices, (~finite).astype(int)


def are_penalties(mdp: Mdp, rewards: Rationals, live: Mask) -> bool:
    """Whether endless runs lose reward. If not, they gain it or get none."""
    losing, gaining = (
        rewards.test(test) & live[mdp.choice_states] for test in (lambda r: r < 0, lambda r: r > 0)
    )
    if not (losing.any() and gaining.any()):
        return bool(losing.any())
    endless = end_components(mdp, live)[0]
    if (losing & endless).any() and (gaining & endless).any():
        first, second = (mdp.choice_states[np.argmax(each & endless)] for each in (losing, gaining))
        raise InputError(
            f"the sum of the rewards is undefined: a run can lose for ever (at "
            f"{mdp.describe(first)}) or gain for ever (at {mdp.describe(second)}). "
            "Ask for C<=k, Cdiscount=0.95 or S instead."
        )
    return bool((losing & endless).any())


def _short_of_endless_gain(mdp: Mdp, rewards: Rationals) -> tuple[Mask, Ints]:
    """The states that cannot gain for ever, and for the others a policy that may."""
    everywhere, choices = np.ones(mdp.n_states, bool), mdp.choice_start[:-1].copy()
    inside = end_components(mdp, everywhere)[0]
    gaining = inside & rewards.test(lambda value: value > 0)
    endless = owning(mdp, gaining)
    choices[mdp.choice_states[gaining]] = np.flatnonzero(gaining)
    endless |= head_for(mdp, owning(mdp, inside), endless, inside, choices)
    return ~(endless | head_for(mdp, everywhere, endless, None, choices)), choices


def _optimise(problem: Problem, exact: bool | None, may_stay: bool) -> Solution:
    """`may_stay` lets a run end by roaming a free end component for ever."""
    if not len(problem) or not can_loop(problem):
        return _solve(problem, exact)
    quotient = Quotient.of(problem)
    return quotient.lifted(_solve(quotient.with_stops() if may_stay else quotient.problem, exact))


def _solve(problem: Problem, exact: bool | None) -> Solution:
    """`solve`, for rewards of both signs too: by improving a policy that surely ends."""
    if not len(problem) or not problem.signed:
        return solve_undiscounted(problem, exact)
    if problem.is_chain and len(problem) > EXACT_LIMIT and not exact:
        gains, losses = (
            solve_undiscounted(replace(problem, rewards=problem.rewards.map(part)), False)
            for part in (lambda r: (abs(r) + r) / 2, lambda r: (abs(r) - r) / 2)
        )
        return replace(gains, values=gains.values - losses.values)
    if len(problem) > FORCED_EXACT_LIMIT:
        raise InputError(
            f"rewards of both signs without a discount need exact fractions, which are limited to "
            f"{FORCED_EXACT_LIMIT:,} undecided states; this model has {len(problem):,}. "
            "Ask for C<=k or Cdiscount=0.95 instead."
        )
    anywhere, starts = np.ones(len(problem.exits), bool), problem.choice_start
    quickest = graph.approaching(problem, graph.steps_to_exits(problem, anywhere), anywhere)
    rewards = problem.rewards.map(lambda value: value if problem.maximize else -value)
    gaining = replace(problem, rewards=rewards, maximize=True)
    values, picks = solve_exactly(gaining, quickest - starts[:-1])
    values = values if problem.maximize else -values
    return Solution(problem.states, values, problem.choices[starts[:-1] + picks])
