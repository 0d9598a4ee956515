"""The final values of the corridors that an answer shows. Each is independent of the others."""

from dataclasses import replace

import numpy as np

from verixrl.core.arrays import first_largest
from verixrl.core.parallel import Workers
from verixrl.corridors.benchmark import Benchmark
from verixrl.corridors.cells import Corridor
from verixrl.corridors.local import Learned, Local
from verixrl.solvers import Solution

_SOLVED = ("solution", "alternative", "success")
_WORTH_SPREADING = 16


def solve_all(
    benchmark: Benchmark, corridors: list[Local], learning_seed: int | None, workers: Workers
) -> list[Local]:
    if learning_seed is None and workers.executor is None and len(corridors) < _WORTH_SPREADING:
        return [_solved(local.sharpened()) for local in corridors]  # Most of it is known already.
    outcomes = workers.map(
        _solve,
        (benchmark, learning_seed),
        [local.corridor for local in corridors],
        "Proving the options' values" if learning_seed is None else "Learning the local policies",
        holds_the_gil=learning_seed is None,
    )
    solved = []
    for local, (learned, solutions) in zip(corridors, outcomes, strict=True):
        solved.append(Local(benchmark, local.corridor, benchmark.is_exact, learned))
        vars(solved[-1]).update(solutions)  # Where `cached_property` looks.
    return solved


def _solved(local: Local) -> Local:
    for name in _SOLVED:
        getattr(local, name)
    return local


def _solve(
    shared: tuple[Benchmark, int | None], corridor: Corridor
) -> tuple[Learned | None, dict[str, Solution]]:
    benchmark, learning_seed = shared
    local = Local(benchmark, corridor, benchmark.is_exact)
    if learning_seed is not None:
        local = replace(local, learned=_learn(local, learning_seed))
    return local.learned, {name: getattr(local, name) for name in _SOLVED}


def _learn(local: Local, seed: int) -> Learned:
    from verixrl.agents.q_learning import learn

    problem = local.problem
    q_values = learn(problem, seed=seed)
    greedy = first_largest(q_values, problem.choice_start)
    return Learned(problem.choices[greedy], float(np.dot(q_values[greedy], local.initial)))
