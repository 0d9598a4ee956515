"""Where a policy spends its time. These are estimates, for guiding searches and for pictures."""

import numpy as np

from verixrl.core.arrays import Floats, Ints, kernel
from verixrl.solvers import graph
from verixrl.solvers.problem import Problem

_MAX_SWEEPS = 20_000


def occupancy(problem: Problem, initial: Floats, tolerance: float = 1e-6) -> tuple[Floats, Floats]:
    """Expected visits to each live state, and the chance of leaving by each exit.

    The problem has one choice in each state, and `initial` one probability. Visits are discounted
    by the problem's discount. A state from which no exit can be reached counts its first visit.
    """
    n = len(problem)
    leaves = graph.steps_to_exits(problem, np.ones(len(problem.exits), bool)) > 0
    # Far from the payoffs first, so that most of the mass moves all the way in one sweep.
    steps = graph.steps_to_exits(problem, problem.payoffs.upper > 0)
    order = np.argsort(-steps, kind="stable")
    weights = problem.probabilities.floats() * float(problem.discount)
    waiting = np.concatenate([initial, np.zeros(len(problem.exits))])
    visits = _push(
        problem.transition_start, problem.targets, weights, order[leaves[order]], waiting, tolerance
    )
    return visits[:n] + waiting[:n], waiting[n:]


@kernel
def _push(
    starts: Ints, targets: Ints, weights: Floats, order: Ints, waiting: Floats, tolerance: float
) -> Floats:
    visits = np.zeros(len(waiting))
    negligible = tolerance / (len(order) + 1) / 100
    for _ in range(_MAX_SWEEPS):
        moved = 0.0
        for state in order:
            mass = waiting[state]
            if mass > negligible:
                waiting[state] = 0.0
                visits[state] += mass
                moved += mass
                for transition in range(starts[state], starts[state + 1]):
                    waiting[targets[transition]] += mass * weights[transition]
        if moved < tolerance:
            break
    return visits
