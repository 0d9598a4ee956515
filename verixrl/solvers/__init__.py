"""Values on a set of live states, given payoffs outside it: exact, or in proven enclosures."""

from verixrl.solvers.enclosures import NotProvenError
from verixrl.solvers.problem import Problem, Solution
from verixrl.solvers.reachability import reach_probability
from verixrl.solvers.solve import EXACT_LIMIT, optimal_choices, optimum, solve
from verixrl.solvers.values import Values

__all__ = [
    "EXACT_LIMIT",
    "NotProvenError",
    "Problem",
    "Solution",
    "Values",
    "optimal_choices",
    "optimum",
    "reach_probability",
    "solve",
]
