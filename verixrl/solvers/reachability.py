"""The probability of reaching a set of states: always exact or enclosed, with bounded effort.

The graph settles the values 0 and 1, and end components are merged. On a large lake the safest
policy then still waits for lucky slips, for longer than sweeps can follow. There `long_runs` takes
over from them. Effort is counted in operations, never in seconds.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from verixrl.core.arrays import Ints, Mask, locate
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers import graph
from verixrl.solvers.components import Quotient, can_loop
from verixrl.solvers.enclosures import RELATIVE_WIDTH, NotProvenError
from verixrl.solvers.interval_iteration import interval_iteration
from verixrl.solvers.long_runs import narrowed
from verixrl.solvers.problem import Payoffs, Problem, Solution
from verixrl.solvers.solve import EXACT_LIMIT, solve, solve_by_components
from verixrl.solvers.values import Values

_PROPOSING_STAGES = 7
_WIDTH_ELSEWHERE = 1e-6
_TRIAL_STAGES, _LEAST_GAIN = 4, 0.05
"""After this many stages, bracketing goes on only while each takes this share off the width."""
_HEADWAY = 3
"""Bracketing is doing well while twice the sweeps leave this many times less width."""


def reach_probability(
    mdp: Mdp,
    live: Ints,
    wanted: Mask,
    *,
    choices: Ints | None = None,
    maximize: bool = True,
    exact: bool | None = None,
    needed: Mask | None = None,
    negligible: float = 0,
) -> Solution:
    """For each live state, the probability that the first state outside them is a wanted one.

    0 and 1 are always points. Only the `needed` states, by default all, get the full effort, and
    only while they may exceed `negligible`.
    """
    if not len(live):
        return Solution(live, Values.constant(0, 0), live)
    known = graph.extremes(mdp, live, wanted, maximize, choices)
    is_open, paying = ~known.never & ~known.surely, wanted | mdp.mask(live[known.surely])
    if choices is not None:
        choices = choices[is_open[np.searchsorted(mdp.choice_start[live], choices, "right") - 1]]
    rest = Problem.on(
        mdp,
        live[is_open],
        lambda exits: Values.indicator(paying[exits]),
        choices=choices,
        discount=1,
        maximize=maximize,
    )
    rest = replace(rest, rewards=Rationals.constant(0, len(rest.choices)))
    urgent = np.ones(len(rest), bool) if needed is None else needed[rest.states]
    # A minimiser's end components are worth 0, so they are gone already.
    if maximize and not rest.is_chain and can_loop(rest):
        quotient = Quotient.of(rest)
        urgent = np.bincount(quotient.merged, urgent) > 0
        found = quotient.lifted(_solved(quotient.problem, exact, urgent, negligible))
    else:
        found = _solved(rest, exact, urgent, negligible)
    del rest  # Spreading needs the memory.
    known.choices[is_open] = found.choices
    return Solution(live, found.values.at_most_one().spread(is_open, known.surely), known.choices)


def chain_probability(
    mdp: Mdp, live: Ints, choices: Ints, afterwards: Payoffs, *, exact: bool
) -> Solution:
    """A policy's chance of an event whose chance is known from each state outside the live ones."""

    def chain(among: Mask, payoffs: Payoffs) -> Problem:
        unpaid = Rationals.constant(0, int(among.sum()))
        return Problem.on(
            mdp, live[among], payoffs, choices=choices[among], rewards=unpaid, discount=1
        )

    def payoffs(exits: Ints) -> Values:
        place = locate(live, exits)
        return afterwards(exits[place < 0]).spread(place < 0, surely[place])

    whole = chain(np.ones(len(live), bool), afterwards)
    never = graph.steps_to_exits(whole, whole.payoffs.upper > 0) == 0
    surely = graph.steps_to_exits(whole, whole.payoffs.ends()[0] < 1, never) == 0
    is_open = ~never & ~surely
    found = _solved(chain(is_open, payoffs), exact, mdp.is_initial[live[is_open]], 0)
    return Solution(whole.states, found.values.at_most_one().spread(is_open, surely), choices)


def _solved(problem: Problem, exact: bool | None, needed: Mask, negligible: float) -> Solution:
    if solution := solve_by_components(problem, exact):
        return solution
    if exact is None:
        exact = len(problem) <= EXACT_LIMIT
    if problem.is_chain:  # A chain is one linear solve.
        with suppress(NotProvenError):
            return solve(problem, exact)
        return _bracketed(problem, needed, negligible, tried=True)
    if not exact:
        return _bracketed(problem, needed, negligible, tried=False)
    # Each round of exact policy iteration is dear, and a bracket's policy spares most of them.
    for found in islice(interval_iteration(problem), _PROPOSING_STAGES):
        if found.values.relative_widths().max() <= RELATIVE_WIDTH:
            break
    return solve(problem, True, found.choices)


def _bracketed(problem: Problem, needed: Mask, negligible: float, *, tried: bool) -> Solution:
    """Where bracketing is slow, the other solvers get one try. The general one may have had it."""

    def is_answer(found: Solution) -> bool:
        narrow = found.values.relative_widths() <= RELATIVE_WIDTH
        return bool((narrow | (found.values.ends()[1] < negligible))[needed].all())

    def otherwise(found: Solution) -> Solution:
        if not is_answer(found := narrowed(problem, found, negligible)) and not tried:
            with suppress(NotProvenError):  # It has exponents, for values below the floats.
                return solve(problem, False, found.choices)
        return found

    before, gap_before, other = np.full(len(problem), np.inf), np.inf, None
    for stage, found in enumerate(interval_iteration(problem)):
        widths, (lower, upper) = found.values.relative_widths(), found.values.ends()
        answered = is_answer(found)
        among = np.ones(len(problem), bool) if answered else needed
        stalled = widths[among].max() * _HEADWAY >= before[among].max()
        if answered and (stalled or widths.max() <= _WIDTH_ELSEWHERE):
            break
        gap = (upper - lower)[among].max()
        vanishing = negligible > 0 and gap * _HEADWAY < gap_before
        if stalled and not (other or vanishing):
            other = otherwise(found)
            if other is not found:
                return other
        if stage >= _TRIAL_STAGES and gap > (1 - _LEAST_GAIN) * gap_before:
            break
        before, gap_before = widths, gap
    return found if answered or other else otherwise(found)
