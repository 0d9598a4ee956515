"""Local policies other than the optimal one. Floats choose them; their values are then proved."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import first_largest, locate
from verixrl.core.enclosure import Enclosure, Verdict
from verixrl.core.rationals import Rationals
from verixrl.corridors.local import LocalProblem, Substitute
from verixrl.solvers import Problem, Values, solve
from verixrl.solvers.tradeoffs import success_bound

PolicyChoice = Callable[[LocalProblem], Substitute | None]

_HALVINGS = 12
_PATIENCE = 10
"""Runs that keep epsilon are nearly all over within this many times the shortest."""


def learned(local: LocalProblem, seed: int) -> Substitute:
    from verixrl.agents.q_learning import learn

    problem = local.problem
    q_values = learn(problem, seed=seed)
    greedy = first_largest(q_values, problem.choice_start)
    return Substitute(problem.choices[greedy], float(np.dot(q_values[greedy], local.initial)))


def safest(local: LocalProblem, epsilon: Fraction) -> Substitute | None:
    """The likeliest to succeed, of ever more patient policies, that still keeps epsilon.

    Each is paid only for success, at a discount twice as near to 1 as the one before.
    """
    best = rough = replace(local, exact=False)
    problem = rough.problem
    succeeding = replace(
        problem,
        rewards=Rationals.constant(0, len(problem.choices)),
        payoffs=Values.indicator(locate(local.corridor.terminal, problem.exits) >= 0),
    )
    for halvings in range(_HALVINGS):
        patient = replace(succeeding, discount=1 - (1 - problem.discount) / 2**halvings)
        trial = replace(rough, substitute=Substitute(solve(patient, exact=False).choices))
        if trial.keeps(epsilon) is Verdict.HOLDS:
            if trial.at_start(trial.success).lower > best.at_start(best.success).upper:
                best = trial
        elif best is not rough:  # More patience only costs more.
            break
    return best.substitute


def safest_success(local: LocalProblem, epsilon: Fraction) -> Enclosure | None:
    """The greatest success of any policy that keeps epsilon; None unless this one does."""
    if local.keeps(epsilon) is not Verdict.HOLDS:
        return None
    reference, rough = local.reference, LocalProblem(local.reference, local.corridor)
    problem = rough.problem
    if reference.floor:  # The true value counts, as in `kept`.
        problem = Problem.on(reference.model, local.corridor.interior, reference.values.take)
    upper = success_bound(
        problem,
        locate(local.corridor.terminal, problem.exits) >= 0,
        rough.success_within(None).values,
        solve(problem, exact=False).values,
        local.solution.at(reference.start),
        (reference.baseline * (1 - epsilon) + reference.value * epsilon).lower,
        _PATIENCE * (local.tau + _PATIENCE),
    )
    own = local.at_start(local.success)
    return Enclosure(own.lower, max(min(upper, Fraction(1)), own.lower))
