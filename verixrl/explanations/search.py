"""The poster's local search: from several starts, step to the best neighbour while that helps.

At a local optimum, expansion also tries the connective flips of every neighbour and, beyond the
poster, exchanges of two predicates and new clauses of two. If that fails too, extension goes on
from the best formula met so far that fits unlike any on its path, up to three times.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from verixrl.explanations.score_cache import ScoreCache
from verixrl.explanations.space import Candidate, Space

MAX_STEPS = 30
EXTENSIONS = 3
_DRAWS = 100


@dataclass(frozen=True)
class Walk:
    first: Candidate
    best: Candidate
    searched: int


@dataclass(frozen=True)
class LocalSearch:
    cache: ScoreCache
    space: Space
    expansion: bool = True
    extension: bool = True

    def walks(self, starts: int, seed: int) -> list[Walk]:
        generator = random.Random(seed)
        found = [self.walk(self._start(generator)) for _ in range(starts)]
        if not self.space.uses_all:
            # So that no short formula is missed, and the best of them is followed up.
            self.walk(self._ranked(self.space.shortest(), {})[0])
        return found

    def walk(self, first: Candidate) -> Walk:
        seen, path = {first: None}, [first]
        detours = EXTENSIONS if self.extension else 0
        for _ in range(MAX_STEPS):
            neighbours = self._ranked(self.space.neighbours(path[-1]), seen)
            step = self._improvement(path, neighbours)
            if step is None and self.expansion:
                wider = [flip for each in neighbours for flip in self.space.reconnections(each)]
                wider += self.space.exchanges(path[-1]) + self.space.extra_clauses(path[-1])
                step = self._improvement(path, self._ranked(wider, seen))
            if step is None and detours:
                step, detours = self._novelty(path, sorted(seen, key=self._cost)), detours - 1
            if step is None:
                break
            path.append(step)
        return Walk(first, min(path, key=self._cost), len(seen))

    def _start(self, generator: random.Random) -> Candidate:
        """A formula that can be fulfilled, if a few draws find one."""
        for _ in range(_DRAWS):
            (candidate,) = self._ranked([self.space.random(generator)], {})
            if np.isfinite(self._cost(candidate)):
                break
        return candidate

    def _ranked(
        self, candidates: Sequence[Candidate], seen: dict[Candidate, None]
    ) -> list[Candidate]:
        seen |= dict.fromkeys(candidates)
        self.cache.score(self.cache.enter(candidates))
        return sorted(candidates, key=self._cost)

    def _improvement(self, path: list[Candidate], ranked: list[Candidate]) -> Candidate | None:
        """The best formula, unless it is no better or leads back to where the walk has been."""
        better = ranked and ranked[0] not in path and self._cost(ranked[0]) < self._cost(path[-1])
        return ranked[0] if better else None

    def _novelty(self, path: list[Candidate], ranked: list[Candidate]) -> Candidate | None:
        """The best formula that does not fit just like one on the path, as its paddings do."""
        known = np.array([self._evidence(each) for each in path])
        alike = self.cache.scorer.tie
        finite = (each for each in ranked if np.isfinite(self._evidence(each)))
        return next((x for x in finite if (abs(known - self._evidence(x)) > alike).all()), None)

    def _evidence(self, candidate: Candidate) -> float:
        return self.cache.evidence(self.cache.key(candidate))

    def _cost(self, candidate: Candidate) -> float:
        return -self.cache.rough_score(candidate)
