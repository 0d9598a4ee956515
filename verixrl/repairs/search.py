"""A small set of changes that meets some bounds. Floats propose it.

Changes are added, the costliest decisions first, until the bounds hold. Then each change that is
not needed is undone, and each is tried in exchange for others.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, combinations, takewhile

import numpy as np

from verixrl.core.arrays import Floats, Ints, first_largest, members
from verixrl.core.policy import Policy
from verixrl.repairs.guides import Guide
from verixrl.repairs.requirements import Bound
from verixrl.solvers.proposals import LARGE

Changes = dict[int, int]
"""The choice to take in each changed state."""

_EFFORT = 600_000_000
"""The transitions to follow on making a repair smaller: about two seconds."""
_CALL = 40_000
"""What one evaluation costs besides, in transitions."""
_TRIED = 24
"""The changes whose effect is evaluated before the best is made."""


class RepairSearch:
    def __init__(self, agent: Policy, bounds: Sequence[Bound]) -> None:
        """The first bound is the requirement."""
        self.model, self.bounds, self.objective = agent.model, bounds, bounds[0].objective
        self.own = agent.probabilities.floats()
        self.is_sure = agent.probabilities.test(lambda chance: chance == 1)
        self.confirm: Callable[[Changes], bool] = lambda _: True
        """A further test of the changes that floats accept."""
        self._visitor = replace(self.objective, steps=None).floats()
        self._calls, self._limit, self._is_large = 0, 0, self.model.n_states > LARGE
        self.is_pruned = True
        """Whether there was time to try without each change of the last result."""

    def smallest(self, guide: Guide) -> Changes | None:
        """None if following the guide never meets the bounds."""
        if self._is_large and not self._could_meet(guide):
            return None
        if (found := self._grown(guide)) is None:
            return None
        self._limit = self._work + _EFFORT
        found = self.pruned(found)
        is_pruned, tried = self.is_pruned, set[frozenset[int]]()
        while self._work < self._limit:
            # Start afresh, and then do without each change and each pair of them.
            sets = chain(*(combinations(found.values(), size) for size in range(3)))
            if (banned := next((x for x in map(frozenset, sets) if x not in tried), None)) is None:
                break
            tried.add(banned)
            kept = {state: each for state, each in found.items() if each not in banned and banned}
            other = self._chosen(kept, guide, banned, len(found) + 1)
            if other is not None and self._size(other := self.pruned(other)) < self._size(found):
                found, is_pruned = other, self.is_pruned
        self.is_pruned = is_pruned
        return found

    def meets(self, changes: Changes) -> bool:
        return not any(self._shortfalls(changes)) and self.confirm(changes)

    def pruned(self, changes: Changes) -> Changes:
        """Undo changes, the least used first and many at once while that works."""
        self.is_pruned, limit = False, max(self._limit, self._work + _EFFORT // 2)
        while not self.is_pruned:
            self.is_pruned, acting = True, self._acting(changes)
            waiting, batch = sorted(changes, key=acting.__getitem__), 1 + len(changes) // 8
            while waiting:
                if self._work > limit:
                    self.is_pruned = False
                    return changes
                dropped = set(waiting[:batch])
                fewer = {state: each for state, each in changes.items() if state not in dropped}
                if self.meets(fewer):
                    changes, waiting, self.is_pruned = fewer, waiting[batch:], False
                    batch *= 2
                elif batch == 1:
                    waiting = waiting[1:]
                else:
                    batch = min(batch, len(waiting) + 1) // 2
        return changes

    def _could_meet(self, guide: Guide) -> bool:
        """Whether the guide itself meets the requirement. If not, a mixture seldom does."""
        return not self.bounds[0].shortfall(self._following(guide), {})

    def _following(self, guide: Guide) -> Floats:
        weights = np.zeros(self.objective.model.n_choices)
        weights[guide.choices] = 1
        return weights

    def _grown(self, guide: Guide) -> Changes | None:
        """Give the states that lose most the guide's choice."""
        objective, changes = self.objective, Changes()
        usual = np.zeros(objective.model.n_states)
        if objective.product:  # The guide's choice depends on its memory: prefer its usual one.
            usual = self._visitor.visits(self._following(guide), guide.discount) * 1e9
        while not self.meets(changes):
            weights = self._weights(changes)
            visits = self._visitor.visits(weights[objective.choices], guide.discount)
            wanted = np.bincount(objective.choices[guide.choices], visits + usual, len(weights))
            choices = first_largest(wanted, self.model.choice_start)
            met = np.bincount(objective.states, visits, len(choices))
            # A tie is worth a change only once nothing else is: it may be what closes a loop.
            gains = self._gains(weights, visits, guide)[choices] + 1e-14 * met
            is_open = (met > 0) & (weights[choices] < 1)
            is_open[list(changes)] = False
            if not is_open.any():
                return None
            ranked = np.flatnonzero(is_open)[np.argsort(-gains[is_open], kind="stable")]
            batch = 1 + len(changes) // (1 if self._is_large else 4)
            changes |= {state: int(choices[state]) for state in ranked[:batch].tolist()}
        return changes

    def _chosen(
        self, changes: Changes, guide: Guide, banned: frozenset[int], most: int
    ) -> Changes | None:
        """Add the change that helps most by itself, again and again."""
        objective, states = self.objective, self.model.choice_states
        while not self.meets(changes):
            if len(changes) >= most or self._work > self._limit:
                return None
            weights = self._weights(changes)
            own = weights[objective.choices]
            visits = self._visitor.visits(own, guide.discount)
            worth = self._visitor.worth(self._visitor.values(own, 1e-12, everywhere=True))
            present = replace(guide, losses=-objective.sign * worth)
            tried: dict[int, None] = {}
            for each in (guide, present):
                gains = self._gains(weights, visits, each)
                gains[[*banned, *np.flatnonzero(self.is_sure | (weights == 1))]] = 0
                best = np.argsort(-gains, kind="stable")[: _TRIED // 2]
                tried |= dict.fromkeys(best[gains[best] > 0].tolist())
            options = (changes | {int(states[choice]): choice} for choice in tried)
            in_time = takewhile(lambda _: self._work < self._limit, options)
            if (chosen := min(in_time, key=self._rank, default=None)) is None:
                return None
            changes, banned = chosen, banned | set(chosen.values())
        return changes

    def _gains(self, weights: Floats, visits: Floats, guide: Guide) -> Floats:
        """For each choice, what taking it always would gain, to first order."""
        objective, starts = self.objective, self.objective.model.choice_start[:-1]
        states, losses = objective.model.choice_states, guide.losses
        lost = np.add.reduceat(weights[objective.choices] * losses, starts)
        gains = visits[states] * (lost[states] - losses)
        return np.asarray(np.bincount(objective.choices, gains, self.model.n_choices), float)

    def _shortfalls(self, changes: Changes) -> Iterator[float]:
        weights, known = self._weights(changes), dict[object, Floats]()
        for bound in self.bounds:
            objective = bound.objective
            yield bound.shortfall(weights[objective.choices], {} if objective.product else known)

    def _rank(self, changes: Changes) -> tuple[float, float]:
        shortfall = sum(self._shortfalls(changes))
        return shortfall, 0 if shortfall else self._size(changes)[1]

    def _size(self, changes: Changes) -> tuple[int, float]:
        return len(changes), round(sum(self._acting(changes).values()), 9)

    def _acting(self, changes: Changes) -> dict[int, float]:
        """How often each change overrides the agent."""
        objective = self.objective
        visits = self.bounds[0].floats.visits(self._weights(changes)[objective.choices], 1 - 1e-6)
        totals = np.bincount(objective.states, visits, self.model.n_states)
        return {state: totals[state] * (1 - self.own[each]) for state, each in changes.items()}

    def _weights(self, changes: Changes) -> Floats:
        self._calls += 1
        states: Ints = np.array(list(changes), np.int64)
        weights = self.own.copy()
        weights[members(self.model.choice_start, states)[0]] = 0
        weights[list(changes.values())] = 1
        return weights

    @property
    def _work(self) -> int:
        evaluated = sum(each.floats.work for each in self.bounds) + self._visitor.work
        return evaluated + self._calls * _CALL
