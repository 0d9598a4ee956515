"""The default search: the best route to a goal, then the few that really differ from it.

Estimates choose which corridors to try. Whether one keeps epsilon, and whether it is distinct,
is then proved. The search is not complete: an option that it does not find may still exist.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, islice

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.enclosure import Verdict
from verixrl.core.progress import stage
from verixrl.corridors.cells import Lattice
from verixrl.corridors.distinctness import are_distinct, looks_distinct
from verixrl.corridors.enumeration import enumerate_routes
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.reference import Reference
from verixrl.corridors.roadmap import Roadmap
from verixrl.corridors.widening import corridors_along

_SPARE_WAYS = 5
"""With more ways than this beyond `top`, as in a city, most are variants of each other."""
_TOLLS = (0.1, 0.4, 1.5)
"""Ever stronger pushes that move paths apart, as shares of the allowed loss."""
_NEGLIGIBLE_LOSS = 0.015
"""What an option may give up to make room for another, before a better arrangement is sought."""
_COST_OF_OTHER_DOORS = 0.06
"""The share of the value that is worth giving up for a corridor that holds only its own doors."""
_NEARLY_ALL = 0.8
"""Cells are too large for a model if one corridor holds this share of its states."""


@dataclass(frozen=True)
class Found:
    """The options, or else the one corridor that came nearest to epsilon."""

    corridors: list[LocalProblem]
    distinct: list[int]
    """The places of some corridors that are distinct from each other."""
    admitting_cell_size: int | None = None


def whole_routes(
    reference: Reference, lattice: Lattice, epsilon: Fraction, top: int, *, may_shrink: bool
) -> Found | None:
    """None if the model's value does not come from going to a goal."""
    value = reference.optimum.values[reference.start]
    least = reference.baseline + reference.gain * epsilon
    with stage("Searching for routes"):
        roadmap = Roadmap(reference, float((value - least) / (value - reference.floor)))
        ways = list(islice(roadmap.ways(), top + _SPARE_WAYS + 1))
        if not ways:
            return None
        best = _Search(roadmap, lattice, epsilon, ways, top)
        for size in range(lattice.size - 1, 1, -1):
            if may_shrink and best.needs_smaller_cells:
                smaller = Lattice(reference.model, size, named=True)
                other = _Search(roadmap, smaller, epsilon, ways, top)
                best = other if other.merit > best.merit else best
    if best.chosen:
        return _best_first(best.chosen)
    size = lattice.size
    while size < max(lattice.extents):
        size *= 2
        wider = corridors_along(reference, Lattice(reference.model, size), ways[0], epsilon)
        if any(local.keeps(epsilon) is Verdict.HOLDS for local in wider):
            return Found([best.nearest], [], size)
    return Found([best.nearest], [])


class _Search:
    """The options at one cell size: one for each of the ways, and then detours."""

    def __init__(
        self, roadmap: Roadmap, lattice: Lattice, epsilon: Fraction, ways: list[Ints], top: int
    ) -> None:
        self.roadmap, self.lattice, self.epsilon = roadmap, lattice, epsilon
        self._best_path, self._few_ways = ways[0], len(ways) <= top + _SPARE_WAYS
        self.chosen: list[LocalProblem] = []
        self._paths: list[Ints] = []
        self._tried: dict[bytes, list[LocalProblem]] = {}
        missed = False
        for path in sorted(
            ways if self._few_ways else ways[:1], key=lambda path: -self._worth(path)
        ):
            if len(self.chosen) < top and not self._add_way(path):
                missed |= self._keeps(self._corridors(path)[-1])
        while len(self.chosen) < top and self._add_detour():
            pass
        if len(self._paths) == len(self.chosen) == 1 and self._may_share_way(top):
            self._add_way(self._paths[0])
        served = len({roadmap.sides(local.path)[0] for local in self.chosen})
        mixed = sum(map(self._holds_other_doors, self.chosen)) if self._few_ways else 0
        # Smaller cells make longer names and leakier corridors, so they must clearly gain.
        score = (
            self._score(self.chosen) / max(len(self.chosen), 1)
            + _NEGLIGIBLE_LOSS / 2 * lattice.size
        )
        self.merit = served, len(self.chosen) > 1, score
        too_large = len(self.chosen) == 1 < top and (
            len(self.chosen[0].corridor.states) > _NEARLY_ALL * lattice.model.n_states
        )
        self.needs_smaller_cells = (missed and served < top) or mixed > 0 or too_large

    @property
    def nearest(self) -> LocalProblem:
        """The corridor that keeps most, chosen or not."""
        tried = (local for corridors in self._tried.values() for local in corridors)
        return max(tried, key=lambda local: local.kept.lower)

    def _may_share_way(self, top: int) -> bool:
        """Two routes through open space may share a way, if `top` has a place beyond the ways."""
        obstacles = self.roadmap.obstacles
        if not obstacles.define_ways:
            return top > 1
        return top > obstacles.large_count + 1 and not obstacles.doors[self._paths[0]].any()

    def _add_way(self, path: Ints) -> bool:
        """Give the way an option. The others' corridors may move or narrow to make room."""
        ideal, found = sum(map(self._worth, [*self._paths, path])), []
        for paths in self._arrangements(path):
            if options := self._distinct_along(paths):
                found.append((score := self._score(options), paths, options))
                mixed = any(map(self._holds_other_doors, options))
                if not mixed and ideal - score <= _NEGLIGIBLE_LOSS * len(paths):
                    break
            elif self._corridors(path)[-1].kept.upper < self.epsilon - (1 - self.epsilon) / 2:
                break  # No path of this way will do much better.
        for _, paths, options in sorted(found, key=lambda each: -each[0]):
            if all(are_distinct(*pair) for pair in combinations(options, 2)):
                self._paths, self.chosen = paths, options
                return True
        return False

    def _arrangements(self, path: Ints) -> Iterator[list[Ints]]:
        """The paths as they are, then with the new one moved away, then with all moved apart."""
        moved, stride = self.roadmap.moved, self.lattice.stride
        yield [*self._paths, path]
        if not self._few_ways:
            return
        for toll in _TOLLS:
            yield [*self._paths, moved(path, self._paths, stride, toll)]
        paths = [*self._paths, path]
        for toll in sorted(2 * _TOLLS) if self._paths else ():
            for place in reversed(range(len(paths))):
                paths[place] = moved(paths[place], paths[:place] + paths[place + 1 :], stride, toll)
            yield list(paths)

    def _distinct_along(self, paths: Sequence[Ints]) -> list[LocalProblem]:
        """For each path the widest corridor that leaves all distinct; none if that fails."""
        widths = [
            [each for each in self._corridors(p) if self._keeps(each) and self._takes_way(each, p)]
            for p in paths
        ]
        options = [each[0] for each in widths if each]
        if len(options) < len(paths) or not all(
            looks_distinct(*pair) for pair in combinations(options, 2)
        ):
            return []
        for place, corridors in enumerate(widths):
            others = options[:place] + options[place + 1 :]
            options[place] = min(
                (each for each in corridors[::-1] if all(looks_distinct(each, o) for o in others)),
                key=self._holds_other_doors,
            )
        return options

    def _add_detour(self) -> bool:
        roadmap = self.roadmap
        taken = [roadmap.sides(local.path)[1] for local in self.chosen]
        for path in roadmap.detours(list(self.chosen) or [self.nearest], self.lattice.stride):
            widths = []
            for local in self._widening(path):
                if all(looks_distinct(local, other) for other in self.chosen):
                    widths.append(local)
                elif widths or self._keeps(local):
                    break
            for local in reversed(widths):
                repeats = roadmap.obstacles.define_ways and roadmap.sides(local.path)[1] in taken
                if not repeats and _admit(local, self.chosen, self.epsilon):
                    return True
        return False

    def _widening(self, path: Ints) -> Iterator[LocalProblem]:
        roadmap = self.roadmap
        doors, is_best = roadmap.obstacles.other_doors(path), path is self._best_path
        return corridors_along(
            roadmap.reference, self.lattice, path, self.epsilon, avoided=doors, is_best=is_best
        )

    def _corridors(self, path: Ints) -> list[LocalProblem]:
        if (key := path.tobytes()) not in self._tried:
            self._tried[key] = list(self._widening(path))
        return self._tried[key]

    def _worth(self, path: Ints) -> float:
        """What the path's own way keeps: a corridor that takes another says nothing about it."""
        own = [each for each in self._corridors(path) if self._takes_way(each, path)]
        return max((self._score([each]) for each in own), default=0)

    def _score(self, options: Sequence[LocalProblem]) -> float:
        mixed = self._few_ways * sum(map(self._holds_other_doors, options))
        return sum(float(local.kept) for local in options) - _COST_OF_OTHER_DOORS * mixed

    def _keeps(self, local: LocalProblem) -> bool:
        return local.keeps(self.epsilon) is not Verdict.FAILS

    def _takes_way(self, local: LocalProblem, path: Ints) -> bool:
        sides = self.roadmap.sides
        return not self._few_ways or sides(local.path)[0] == sides(path)[0]

    def _holds_other_doors(self, local: LocalProblem) -> bool:
        doors = self.roadmap.obstacles.doors
        return not np.isin(doors[local.corridor.states], [0, *np.unique(doors[local.path])]).all()


def short_routes(
    reference: Reference, lattice: Lattice, epsilon: Fraction, top: int, cells: int, lists_all: bool
) -> Found:
    """Routes of at most `cells` letters: all, or distinct ones that reach a goal or go farthest."""
    listing = enumerate_routes(reference, lattice, epsilon, cells, beam=not lists_all)
    if not listing.within:
        return Found([listing.best_below] if listing.best_below else [], [])

    def arrives(local: LocalProblem) -> bool:
        return bool(reference.goal[local.corridor.terminal].any())

    def rank(local: LocalProblem) -> tuple[bool, Fraction, Fraction]:
        kept, reach = round(local.kept.lower, 3), Fraction(local.tau)
        return (False, -kept, -reach) if arrives(local) else (True, -reach, -kept)

    longest = max(len(local.corridor.route) for local in listing.within)
    chosen: list[LocalProblem] = []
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


def _admit(local: LocalProblem, chosen: list[LocalProblem], epsilon: Fraction) -> bool:
    if local.keeps(epsilon) is Verdict.FAILS:
        return False
    if admitted := all(are_distinct(local, other) for other in chosen):
        chosen.append(local)
    return admitted


def _best_first(corridors: list[LocalProblem]) -> Found:
    ordered = sorted(corridors, key=lambda local: -local.kept.lower)
    return Found(ordered, list(range(len(ordered))))
