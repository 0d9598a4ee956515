"""The default search: the best route to a goal, then the few that really differ from it.

Estimates choose which corridors to try. Whether one keeps epsilon, and whether it is distinct,
is then proved. The search is not complete: an option that it does not find may still exist.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from verixrl.core.arrays import Ints
from verixrl.core.enclosure import Verdict
from verixrl.core.progress import stage
from verixrl.corridors.benchmark import Benchmark
from verixrl.corridors.cells import Lattice
from verixrl.corridors.distinctness import are_distinct, looks_distinct
from verixrl.corridors.enumeration import enumerate_routes
from verixrl.corridors.local import Local
from verixrl.corridors.roadmap import Roadmap
from verixrl.corridors.widening import corridors_along


@dataclass(frozen=True)
class Found:
    """The options, or else the one corridor that came nearest to epsilon."""

    corridors: list[Local]
    distinct: list[int]
    """The places of some corridors that are distinct from each other."""
    admitting_cell_size: int | None = None


def whole_routes(
    benchmark: Benchmark, lattice: Lattice, epsilon: Fraction, top: int, steps_to_goal: Ints
) -> Found:
    best = benchmark.optimum.values[benchmark.start]
    least = benchmark.baseline + (benchmark.value - benchmark.baseline) * epsilon
    allowed_loss = float((best - least) / (best - benchmark.floor))
    roadmap = Roadmap(benchmark, allowed_loss, int(steps_to_goal[benchmark.start]))
    if (best_path := roadmap.best_path()) is None:
        return Found([], [])
    chosen: list[Local] = []
    nearest: list[Local] = []

    def choose_among(paths: Iterable[Ints]) -> bool:
        for path in paths:
            widths = []
            for local in corridors_along(benchmark, lattice, path, epsilon, steps_to_goal):
                nearest[:] = [max([*nearest, local], key=lambda each: each.kept.lower)]
                if all(looks_distinct(local, other) for other in chosen):
                    widths.append(local)
                elif widths or local.keeps(epsilon) is not Verdict.FAILS:
                    break
            if any(_admit(local, chosen, epsilon) for local in reversed(widths)):
                return True
        return False

    with stage("Searching for routes", top) as advance:
        found = choose_among([best_path]) or choose_among(roadmap.detours(nearest, lattice.stride))
        while found and len(chosen) < top:
            advance(1)
            found = choose_among(roadmap.detours(list(chosen), lattice.stride))
    if chosen:
        return _best_first(chosen)
    size = lattice.size
    while size < max(lattice.extents):
        size *= 2
        wider = corridors_along(
            benchmark, Lattice(benchmark.mdp, size), best_path, epsilon, steps_to_goal
        )
        if any(local.keeps(epsilon) is Verdict.HOLDS for local in wider):
            return Found(nearest, [], size)
    return Found(nearest, [])


def short_routes(
    benchmark: Benchmark, lattice: Lattice, epsilon: Fraction, top: int, cells: int, lists_all: bool
) -> Found:
    """Routes of at most `cells` letters: all, or distinct ones that reach a goal or go farthest."""
    listing = enumerate_routes(benchmark, lattice, epsilon, cells, beam=not lists_all)
    if not listing.within:
        return Found([listing.best_below] if listing.best_below else [], [])

    def arrives(local: Local) -> bool:
        return bool(benchmark.goal[local.corridor.terminal].any())

    def rank(local: Local) -> tuple[bool, Fraction, Fraction]:
        kept, reach = round(local.kept.lower, 3), Fraction(local.tau)
        return (False, -kept, -reach) if arrives(local) else (True, -reach, -kept)

    longest = max(len(local.corridor.route) for local in listing.within)
    chosen: list[Local] = []
    for local in sorted(listing.within, key=rank):
        complete = arrives(local) or len(local.corridor.route) == longest
        if complete and len(chosen) < top and all(looks_distinct(local, each) for each in chosen):
            _admit(local, chosen, epsilon)
    if not lists_all:
        return _best_first(chosen)
    corridors = [local.corridor for local in listing.within]
    return Found(
        listing.within,
        sorted(corridors.index(local.corridor) for local in chosen),
    )


def _admit(local: Local, chosen: list[Local], epsilon: Fraction) -> bool:
    if local.keeps(epsilon) is Verdict.FAILS:
        return False
    local = local.sharpened()
    if admitted := all(are_distinct(local, other) for other in chosen):
        chosen.append(local)
    return admitted


def _best_first(corridors: list[Local]) -> Found:
    ordered = sorted(corridors, key=lambda local: -local.kept.lower)
    return Found(ordered, list(range(len(ordered))))
