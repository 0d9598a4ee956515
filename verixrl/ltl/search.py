"""The poster's local search: from several starts, step to the best neighbour while that helps.

At a local optimum, expansion also tries the connective flips of every neighbour and, beyond the
poster, each exchange of two predicates. Extension then steps to the best neighbour anyway, and to
the next best on each return.
"""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from verixrl.ltl.ledger import Ledger
from verixrl.ltl.ranking import priced
from verixrl.ltl.space import Candidate, Space

MAX_STEPS = 20
EXTENSIONS = 3
_DRAWS = 100


@dataclass(frozen=True)
class Walk:
    first: Candidate
    best: Candidate
    searched: int


@dataclass(frozen=True)
class LocalSearch:
    ledger: Ledger
    space: Space
    expansion: bool = True
    extension: bool = True

    def walks(self, starts: int, seed: int) -> list[Walk]:
        generator = random.Random(seed)
        found = [self.walk(self._start(generator)) for _ in range(starts)]
        if not self.space.uses_all:
            # So that no short formula is missed, and the best of them is followed up.
            self.walk(self._ranked(self.space.shortest(), set())[0])
        return found

    def walk(self, first: Candidate) -> Walk:
        seen, returns = {first}, Counter[Candidate]()
        current = best = first
        for _ in range(MAX_STEPS):
            neighbours = self._ranked(self.space.neighbours(current), seen)
            better = self._improvement(current, neighbours)
            if better is None and self.expansion:
                wider = [flip for each in neighbours for flip in self.space.reconnections(each)]
                wider += self.space.exchanges(current)
                better = self._improvement(current, self._ranked(wider, seen))
            if better is None:
                if not self.extension or returns[current] >= min(EXTENSIONS, len(neighbours)):
                    break
                better = neighbours[returns[current]]
                returns[current] += 1
            current = better
            best = min(best, current, key=self._cost)
        return Walk(first, best, len(seen))

    def _start(self, generator: random.Random) -> Candidate:
        """A formula that can be fulfilled, if a few draws find one."""
        for _ in range(_DRAWS):
            (candidate,) = self._ranked([self.space.random(generator)], set())
            if np.isfinite(self._cost(candidate)):
                break
        return candidate

    def _ranked(self, candidates: Sequence[Candidate], seen: set[Candidate]) -> list[Candidate]:
        seen.update(candidates)
        self.ledger.score(self.ledger.enter(candidates))
        return sorted(candidates, key=self._cost)

    def _improvement(self, current: Candidate, ranked: list[Candidate]) -> Candidate | None:
        return ranked[0] if ranked and self._cost(ranked[0]) < self._cost(current) else None

    def _cost(self, candidate: Candidate) -> float:
        divergence = self.ledger.divergence(self.ledger.outcomes(candidate))
        return priced(self.ledger.scorer, divergence, candidate.size)
