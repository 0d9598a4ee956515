"""The final values of the corridors that an answer shows. Each is independent of the others."""

from dataclasses import replace

from verixrl.core.parallel import Workers
from verixrl.corridors.cells import Corridor
from verixrl.corridors.local import LocalProblem, Solved, Substitute
from verixrl.corridors.reference import Reference
from verixrl.corridors.substitutes import PolicyChoice

_WORTH_SPREADING = 16


def solve_all(
    reference: Reference,
    corridors: list[LocalProblem],
    choose_policy: PolicyChoice | None,
    workers: Workers,
) -> list[LocalProblem]:
    if choose_policy is None and workers.executor is None and len(corridors) < _WORTH_SPREADING:
        return [local.sharpened() for local in corridors]  # Most of it is known already.
    outcomes = workers.map(
        _solve,
        (reference, reference.arrival, choose_policy),  # Asking now spares each worker the solve.
        [local.corridor for local in corridors],
        "Proving the options' values",
        holds_the_gil=choose_policy is None,
    )
    return [
        LocalProblem(reference, local.corridor, reference.is_exact, *outcome)
        for local, outcome in zip(corridors, outcomes, strict=True)
    ]


def _solve(
    shared: tuple[Reference, object, PolicyChoice | None], corridor: Corridor
) -> tuple[Substitute | None, Solved]:
    reference, _, choose_policy = shared
    local = LocalProblem(reference, corridor, reference.is_exact)
    if choose_policy is not None:
        local = replace(local, substitute=choose_policy(local))
    return local.substitute, Solved(local.solution, local.alternative, local.success, local.arrival)
