"""Solving a problem, and the best discounted values of a whole model."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from verixrl.core.arrays import Ints, first_largest, members, owners
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.solvers.enclosures import NotProvenError, enclose
from verixrl.solvers.exact import attaining, solve_exactly
from verixrl.solvers.linear import Effort, OverLimitError
from verixrl.solvers.problem import Problem, Solution
from verixrl.solvers.topological import by_components, order_of
from verixrl.solvers.values import Values

EXACT_LIMIT = 1024
"""Results are exact up to this many live states, and enclosed above."""

FORCED_EXACT_LIMIT = 20_000
"""Exact values take memory quadratic in the live states: gigabytes beyond this."""

SHORT_FRACTIONS_LIMIT, _SHORT_FRACTIONS_WORK = 50_000, 2**25
"""Without a discount, so many live states are exact too, if that takes so few bits in all."""


def solve(problem: Problem, exact: bool | None = None, proposal: Ints | None = None) -> Solution:
    """Solve exactly or with enclosures; by default, exactly if that is small and possible.

    `proposal` has a choice for each state, from which to start an exact solution.
    """
    if not len(problem):
        return Solution(problem.states, Values.constant(0, 0), problem.choices)
    if exact is None:
        exact = len(problem) <= EXACT_LIMIT and problem.payoffs.is_exact
    if exact and len(problem) > FORCED_EXACT_LIMIT:
        raise InputError(
            f"exact fractions are limited to {FORCED_EXACT_LIMIT:,} live states, and this model "
            f"has {len(problem):,}. Leave out `exact` to get proven enclosures."
        )
    picks: Ints = np.zeros(len(problem), np.int64)
    if not exact or (proposal is None and not problem.is_chain):
        try:
            values, picks = enclose(problem)
        except NotProvenError as failure:
            if not exact and (len(problem) > EXACT_LIMIT or not problem.payoffs.is_exact):
                raise
            picks, exact = failure.picks, True
    if exact:
        if proposal is not None:
            picks = _picks(problem, proposal)
        values, picks = solve_exactly(problem, picks)
    return Solution(problem.states, values, problem.choices[problem.choice_start[:-1] + picks])


def solve_undiscounted(problem: Problem, exact: bool | None) -> Solution:
    """For a problem with discount 1, no negative number, and no end component that is free."""
    exact = exact if problem.payoffs.is_exact else False
    return solve_by_components(problem, exact) or solve(problem, exact)


def solve_by_components(problem: Problem, exact: bool | None) -> Solution | None:
    """The same, or None if the problem is small, is like a grid, or settles too slowly."""
    if (len(problem) <= EXACT_LIMIT and exact is not False) or not (order := order_of(problem)):
        return None
    may_be_exact = len(problem) <= SHORT_FRACTIONS_LIMIT and problem.payoffs.is_exact
    may_be_exact &= exact is not False
    if not (found := by_components(problem, order)) and may_be_exact:
        with suppress(NotProvenError):
            found = solve(problem, False)
    if not found:
        return None
    if may_be_exact:
        with suppress(OverLimitError):
            start, effort = _picks(problem, found.choices), Effort(_SHORT_FRACTIONS_WORK)
            values, picks = solve_exactly(problem, start, effort)
            return replace(
                found, values=values, choices=problem.choices[problem.choice_start[:-1] + picks]
            )
    return solve(problem, True, found.choices) if exact else found


def _picks(problem: Problem, choices: Ints) -> Ints:
    return problem.places(choices) - problem.choice_start[:-1]


def optimum(mdp: Mdp, exact: bool | None = None) -> Solution:
    """V* and an optimal policy on every state (Definitions 4 and 5)."""
    live, ends = np.flatnonzero(~mdp.absorbing), np.flatnonzero(mdp.absorbing)
    choices = np.empty(mdp.n_states, np.int64)
    # An absorbing state collects its best reward for ever.
    loops, starts = members(mdp.choice_start, ends)
    choices[ends] = loops[first_largest(mdp.rewards.take(loops).ranks(), starts)]
    forever = Values.of(mdp.rewards.take(choices[ends]).map(lambda value: value / (1 - mdp.gamma)))
    problem = Problem.on(mdp, live, lambda exits: forever.take(np.searchsorted(ends, exits)))
    solution = solve(problem, exact)
    choices[live] = solution.choices
    return Solution(np.arange(mdp.n_states), _merged(live, solution.values, ends, forever), choices)


def optimal_choices(problem: Problem, values: Values) -> Ints:
    """The choices that attain the values or, given enclosures, come within 1e-8 of them."""
    if values.is_exact:
        return problem.choices[attaining(problem, values)]
    everywhere = values.then(problem.payoffs)
    units = values.exponents[owners(problem.choice_start)]
    ahead = everywhere.take(problem.targets).estimates(units[owners(problem.transition_start)])
    terms = problem.probabilities.floats() * float(problem.discount) * ahead
    worth = Values.of(problem.rewards).estimates(units)
    worth += np.add.reduceat(terms, problem.transition_start[:-1])
    best = np.maximum.reduceat(worth, problem.choice_start[:-1])[owners(problem.choice_start)]
    return problem.choices[worth >= best - 1e-8 * np.abs(best)]


def _merged(first: Ints, first_values: Values, second: Ints, second_values: Values) -> Values:
    position = np.empty(len(first) + len(second), np.int64)
    position[np.concatenate([first, second])] = np.arange(len(position))
    return first_values.then(second_values).take(position)
