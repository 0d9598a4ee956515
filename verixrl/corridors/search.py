"""The default search: the best route to a goal, then the few that really differ from it.

Estimates choose which corridors to try. Whether one keeps epsilon, and whether it is distinct,
is then proved. The search is not complete: an option that it does not find may still exist.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Self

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

_NEGLIGIBLE_LOSS = Fraction(1, 50)


@dataclass(frozen=True)
class Found:
    """The options, or else the one corridor that came nearest to epsilon."""

    corridors: list[Local]
    distinct: list[int]
    """The places of some corridors that are distinct from each other."""
    admitting_cell_size: int | None = None


def whole_routes(
    benchmark: Benchmark, lattice: Lattice, epsilon: Fraction, top: int, steps_to_goal: Ints
) -> Found | None:
    """None if the model's value does not come from going to a goal."""
    best = benchmark.optimum.values[benchmark.start]
    least = benchmark.baseline + benchmark.gain * epsilon
    allowed_loss = float((best - least) / (best - benchmark.floor))
    roadmap = Roadmap(benchmark, allowed_loss, int(steps_to_goal[benchmark.start]))
    if (best_path := roadmap.best_path()) is None:
        return None

    def gathering() -> _Gathering:
        return _Gathering(roadmap, lattice, epsilon, steps_to_goal)

    with stage("Searching for routes"):
        first = gathering().from_path(best_path, top)
        if first.crowded_out is not None and first.ways < top:
            # An early option can run so near a way through that no distinct one fits there.
            second = gathering().from_path(first.crowded_out, top)
            as_good = second.best.kept.lower >= first.best.kept.lower - _NEGLIGIBLE_LOSS
            if as_good and second.ways > first.ways and len(second.chosen) >= len(first.chosen):
                first = second
    if first.chosen:
        return _best_first(first.chosen)
    size = lattice.size
    while size < max(lattice.extents):
        size *= 2
        wider = Lattice(benchmark.mdp, size)
        widths = corridors_along(
            benchmark, wider, best_path, epsilon, steps_to_goal, is_first=False
        )
        if any(local.keeps(epsilon) is Verdict.HOLDS for local in widths):
            return Found([first.best], [], size)
    return Found([first.best], [])


@dataclass
class _Gathering:
    """Options, chosen one after another."""

    roadmap: Roadmap
    lattice: Lattice
    epsilon: Fraction
    steps_to_goal: Ints
    chosen: list[Local] = field(default_factory=list)
    ways: int = 0
    """How many of them are more than a shift within open space."""
    crowded_out: Ints | None = None
    """A path round an obstacle whose corridor kept epsilon, but was not distinct."""
    best: Local = field(init=False)
    """The corridor that keeps most, chosen or not."""

    def from_path(self, path: Ints, top: int) -> Self:
        stride = self.lattice.stride
        found = self._choose([(path, True)]) or self._choose(
            self.roadmap.detours([self.best], stride)
        )
        while found and len(self.chosen) < top:
            found = self._choose(self.roadmap.detours(list(self.chosen), stride))
        return self

    def _choose(self, paths: Iterable[tuple[Ints, bool]]) -> bool:
        benchmark, epsilon = self.roadmap.benchmark, self.epsilon
        for path, is_new_way in paths:
            widths = []
            for local in corridors_along(
                benchmark, self.lattice, path, epsilon, self.steps_to_goal, is_first=not self.chosen
            ):
                self.best = max(
                    getattr(self, "best", local), local, key=lambda each: each.kept.lower
                )
                if all(looks_distinct(local, other) for other in self.chosen):
                    widths.append(local)
                elif widths or local.keeps(epsilon) is not Verdict.FAILS:
                    break
            if any(_admit(local, self.chosen, epsilon) for local in reversed(widths)):
                self.ways += is_new_way
                return True
            if (
                is_new_way
                and self.crowded_out is None
                and local.keeps(epsilon) is not Verdict.FAILS
            ):
                self.crowded_out = path
        return False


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
