"""The final values of the corridors that an answer shows. Each is independent of the others."""

from dataclasses import replace

from verixrl.core.parallel import Workers
from verixrl.corridors.benchmark import Benchmark
from verixrl.corridors.cells import Corridor
from verixrl.corridors.local import Local, Substitute
from verixrl.corridors.substitutes import Chooser
from verixrl.solvers import Solution

_SOLVED = ("solution", "alternative", "success", "arrival")
_WORTH_SPREADING = 16


def solve_all(
    benchmark: Benchmark, corridors: list[Local], chooser: Chooser | None, workers: Workers
) -> list[Local]:
    if chooser is None and workers.executor is None and len(corridors) < _WORTH_SPREADING:
        return [_solved(local.sharpened()) for local in corridors]  # Most of it is known already.
    outcomes = workers.map(
        _solve,
        (benchmark, chooser),
        [local.corridor for local in corridors],
        "Proving the options' values",
        holds_the_gil=chooser is None,
    )
    solved = []
    for local, (substitute, solutions) in zip(corridors, outcomes, strict=True):
        solved.append(Local(benchmark, local.corridor, benchmark.is_exact, substitute))
        vars(solved[-1]).update(solutions)  # Where `cached_property` looks.
    return solved


def _solved(local: Local) -> Local:
    for name in _SOLVED:
        getattr(local, name)
    return local


def _solve(
    shared: tuple[Benchmark, Chooser | None], corridor: Corridor
) -> tuple[Substitute | None, dict[str, Solution]]:
    benchmark, chooser = shared
    local = Local(benchmark, corridor, benchmark.is_exact)
    if chooser is not None:
        local = replace(local, substitute=chooser(local))
    return local.substitute, {name: getattr(local, name) for name in _SOLVED}
