"""The probability of reaching a target, and the reward collected on the way or for ever.

The graph settles the values 0, 1 and infinity. Each end component that costs nothing to roam is
then merged into one state, which leaves a problem with one solution.

A run that misses the target has reward infinity, as in PRISM. Where rewards are penalties, it has
minus infinity, so that the best policy is the one that arrives at the least cost.
"""

from dataclasses import replace

import numpy as np

from verixrl.checks.answers import Answers, difference, enclosed, negative, spread
from verixrl.checks.brackets import reach_within_reason
from verixrl.checks.paths import Event
from verixrl.checks.structure import (
    end_components,
    extremes,
    head_for,
    inside_of,
    owning,
    problem_on,
    staying,
)
from verixrl.core.arrays import Ints, Mask, first_true, offsets, owners
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers import EXACT_LIMIT, Problem, Solution, Values, graph, solve
from verixrl.solvers.exact import solve_exactly
from verixrl.solvers.solve import FORCED_EXACT_LIMIT


def until(
    mdp: Mdp, hold: Mask, target: Mask, maximize: bool, needed: Mask, exact: bool | None
) -> Answers:
    """States that cannot be reached from the needed ones may get the enclosure from 0 to 1."""
    known = extremes(mdp, hold & ~target, target, maximize)
    live, choices = ~known.never & ~known.surely, known.choices
    if live.sum() > EXACT_LIMIT and not (live & needed).any():
        values = enclosed(np.zeros(live.sum()), np.ones(live.sum()))
    else:
        problem = problem_on(mdp, live, None, None)
        problem = replace(problem, payoffs=Values.indicator(known.surely[problem.exits]))
        values = _optimise(
            mdp, replace(problem, maximize=maximize), choices, exact, maximize, needed=needed
        )
    event = Event(mdp, hold, target, known.never, choices)
    return Answers(spread(np.flatnonzero(live), values, known.surely), choices, event=event)


def reward(
    mdp: Mdp, rewards: Rationals, target: Mask | None, maximize: bool, exact: bool | None
) -> Answers:
    """The expected reward until the target or, with none, in total."""
    live = np.ones(mdp.n_states, bool) if target is None else ~target
    if _are_penalties(mdp, rewards, live):
        found = reward(mdp, rewards.map(lambda value: -value), target, not maximize, exact)
        assert found.infinite is not None
        return replace(found, values=negative(found.values), infinite=-found.infinite)
    if target is None and maximize:
        finite, choices = _short_of_endless_gain(mdp, rewards)
    else:
        free = rewards.test(lambda value: value == 0)
        ends = owning(mdp, end_components(mdp, live, free)[0]) if target is None else target
        known = extremes(mdp, ~ends, ends, not maximize)
        finite, choices = known.surely, known.choices
    live &= finite
    problem = replace(problem_on(mdp, live, staying(mdp, finite), rewards), maximize=maximize)
    values = _optimise(mdp, problem, choices, exact, target is None or not maximize, target is None)
    nowhere = np.zeros(mdp.n_states, bool)
    return Answers(spread(np.flatnonzero(live), values, nowhere), choices, (~finite).astype(int))


def _are_penalties(mdp: Mdp, rewards: Rationals, live: Mask) -> bool:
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


def _optimise(
    mdp: Mdp,
    problem: Problem,
    choices: Ints,
    exact: bool | None,
    roams: bool,
    stops: bool = False,
    needed: Mask | None = None,
) -> Values:
    """The values, with the best choices written into `choices`.

    `roams` says that there may be free end components; `stops`, that a run may stay in one.
    A probability must be narrow in the `needed` states.
    """
    if roams and not stops:  # One linear pass often shows that every policy leaves.
        anywhere = np.ones(len(problem.exits), bool)
        roams = not graph.steps_to_exits(problem, anywhere, surely=True).all()
    if not len(problem) or not roams:
        solution = _solve(problem, exact, None if needed is None else needed[problem.states])
        choices[problem.states] = solution.choices
        return solution.values
    quotient, merged = graph.without_end_components(problem)
    free = np.zeros(mdp.n_choices, bool)
    free[problem.choices] = problem.rewards.test(lambda value: value == 0)
    free &= inside_of(mdp, mdp.mask(problem.states), merged)[0]
    roaming = owning(mdp, free)
    if stops:
        choices[mdp.choice_states[free]] = np.flatnonzero(free)
        quotient = _with_stops(quotient, roaming[quotient.states], choices[quotient.states])
    if needed is not None:
        needed = np.bincount(merged, needed[problem.states]) > 0
    solution = _solve(quotient, exact, needed)
    ways_out = mdp.choice_states[solution.choices]
    choices[ways_out] = solution.choices
    head_for(mdp, roaming, mdp.mask(ways_out), free, choices)
    return solution.values.take(merged)


def _with_stops(problem: Problem, stopping: Mask, choices: Ints) -> Problem:
    """Give the stopping states a first choice that ends the run unpaid. `choices` stand for it."""
    places, sizes = problem.choice_start[:-1][stopping], np.diff(problem.transition_start)
    entries = problem.transition_start[places]

    def inserted(values: Rationals, at: Ints, value: int) -> Rationals:
        table = (*values.table, *Rationals.constant(value, 0).table)
        return Rationals(table, np.insert(values.index, at, len(values.table)))

    return replace(
        problem,
        exits=np.append(problem.exits, -1),
        payoffs=problem.payoffs.then(Values.constant(0, 1)),
        choices=np.insert(problem.choices, places, choices[stopping]),
        choice_start=offsets(np.diff(problem.choice_start) + stopping),
        transition_start=offsets(np.insert(sizes, places, 1)),
        targets=np.insert(problem.targets, entries, len(problem) + len(problem.exits)),
        probabilities=inserted(problem.probabilities, entries, 1),
        rewards=inserted(problem.rewards, places, 0),
    )


def _solve(problem: Problem, exact: bool | None, needed: Mask | None) -> Solution:
    """`solve`, for rewards of both signs too: by improving a policy that surely ends."""
    if exact is None and len(problem) > EXACT_LIMIT and needed is not None:
        return reach_within_reason(problem, needed)
    if not len(problem) or not problem.signed:
        return solve(problem, exact)
    if len(problem.choices) == len(problem) > EXACT_LIMIT and not exact:
        gains, losses = (
            solve(replace(problem, rewards=problem.rewards.map(part), maximize=True))
            for part in (lambda r: (abs(r) + r) / 2, lambda r: (abs(r) - r) / 2)
        )
        return replace(gains, values=difference(gains.values, losses.values))
    if len(problem) > FORCED_EXACT_LIMIT:
        raise InputError(
            f"rewards of both signs without a discount need exact fractions, which are limited to "
            f"{FORCED_EXACT_LIMIT:,} undecided states; this model has {len(problem):,}. "
            "Ask for C<=k or Cdiscount=0.95 instead."
        )
    steps = graph.steps_to_exits(problem, np.ones(len(problem.exits), bool))
    ahead = np.append(steps, np.zeros(len(problem.exits), np.int64))[problem.targets]
    nearest = np.minimum.reduceat(ahead, problem.transition_start[:-1])
    starts = problem.choice_start
    picks: Ints = first_true(nearest < steps[owners(starts)], starts) - starts[:-1]
    rewards = problem.rewards.map(lambda value: value if problem.maximize else -value)
    values, picks = solve_exactly(replace(problem, rewards=rewards, maximize=True), picks)
    values = values if problem.maximize else negative(values)
    return Solution(problem.states, values, problem.choices[starts[:-1] + picks])
