"""The steps that a model forces on the way to a goal. Its graph proves them, whatever the agent."""

import numpy as np

from verixrl.core.mdp import Mdp
from verixrl.core.terms import Term, predicate
from verixrl.logic.formulas import goals_of, task_of
from verixrl.logic.predicates import Predicates, scope_of
from verixrl.solvers import graph


def milestones(mdp: Mdp, formula: Term, predicates: Predicates) -> list[Term]:
    """The predicates that every run meets, in this order, before the formula's first goal."""
    goals = goals_of(task_of(formula))
    if not goals:
        return []
    following, steps = scope_of(predicates, mdp.n_states).where(goals[0]), list[Term]()
    until = {
        name: graph.reachable(mdp, through=~each.states)
        for name, each in predicates.items()
        if not (each.states & mdp.is_initial).any()
    }
    while (graph.reachable(mdp) & following).any():
        forced = [name for name, met in until.items() if not (met & following).any()]
        if not forced:
            break
        latest = max(forced, key=lambda name: np.count_nonzero(until[name]))
        steps.insert(0, predicate(latest))
        following = predicates[latest].states
    return steps
