"""Algorithm 1: every route of at most B letters whose prefixes are all epsilon-optimal."""

from collections import Counter
from dataclasses import dataclass
from fractions import Fraction

from verixrl.core.enclosure import Verdict
from verixrl.core.errors import InputError
from verixrl.core.progress import stage
from verixrl.corridors.cells import Cell, Lattice
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.reference import Reference

MAX_ROUTES = 2_000
MAX_CELLS = 200
_BEAM_WIDTH = 100
_BEAM_FOR_EACH_END = 2


@dataclass(frozen=True)
class Listing:
    within: list[LocalProblem]
    best_below: LocalProblem | None
    """The route that came nearest, among those that were tried and fell short."""


def enumerate_routes(
    reference: Reference, lattice: Lattice, epsilon: Fraction, cells: int, *, beam: bool = False
) -> Listing:
    """With `beam`, extend only the best few routes to each edge, which takes polynomial time."""
    listed: dict[tuple[bytes, bytes], LocalProblem] = {}
    best_below: LocalProblem | None = None
    frontier: list[tuple[str, tuple[Cell, ...]]] = [("", (lattice.home(reference.start),))]
    for length in range(1, cells + 1):
        passed: list[tuple[Fraction, str, tuple[Cell, ...]]] = []
        with stage(f"Trying routes of {length} cells", len(frontier)) as advance:
            for steps, spine in frontier:
                for letter in lattice.directions:
                    if (onward := lattice.beyond(spine[-1], letter)) in spine:
                        continue
                    corridor = lattice.corridor(steps + letter, spine)
                    kept = Fraction(1)  # A route that ends at the start is only a prefix.
                    if reference.start not in corridor.terminal:
                        key = corridor.interior.tobytes(), corridor.terminal.tobytes()
                        local = listed.get(key) or LocalProblem(reference, corridor)
                        kept = local.kept.lower
                        if local.keeps(epsilon) is Verdict.FAILS:
                            if best_below is None or kept > best_below.kept.lower:
                                best_below = local
                            continue
                        listed[key] = local
                    if onward is not None:
                        passed.append((kept, corridor.route, (*spine, onward)))
                if not beam and max(len(listed), len(passed)) > MAX_ROUTES:
                    raise InputError(
                        f"more than {MAX_ROUTES:,} routes of up to {length} cells keep this much. "
                        "Lower `cells`, raise `epsilon` or `cell_size`, or leave out `all`."
                    )
                advance(1)
        frontier = [(route, spine) for _, route, spine in (_pruned(passed) if beam else passed)]
    return Listing(list(listed.values()), best_below)


def _pruned(
    passed: list[tuple[Fraction, str, tuple[Cell, ...]]],
) -> list[tuple[Fraction, str, tuple[Cell, ...]]]:
    ends: Counter[tuple[Cell, ...]] = Counter()
    kept = []
    for entry in sorted(passed, key=lambda entry: -entry[0]):
        ends[entry[2][-2:]] += 1
        if ends[entry[2][-2:]] <= _BEAM_FOR_EACH_END:
            kept.append(entry)
    return kept[:_BEAM_WIDTH]
