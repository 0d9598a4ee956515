"""Cheap paths to a goal, as suggestions for corridors. Nothing here decides a result.

A step costs the share of the value that it gives up, -log(Q* / V*), so a path's cost reflects
risk as well as length, and an option that keeps epsilon costs about -log(epsilon) at most.
Detours are found as road navigation finds them: make the known routes dearer, then take the
cheapest path through each state as a candidate.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import repeat

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from verixrl.core.arrays import Floats, Ints, Mask, kernel, owners
from verixrl.corridors.benchmark import Benchmark
from verixrl.corridors.local import Local

_TRIES_ROUND_OBSTACLES = 6
_TRIES_IN_OPEN_SPACE = 2
_SHARE_OUTSIDE = 0.3
_SIGNATURE_MODULUS = 2**20


class Roadmap:
    def __init__(self, benchmark: Benchmark, allowed_loss: float, steps_to_goal: int) -> None:
        """`allowed_loss` is the share of V* - floor that an option may give up."""
        mdp, gains = benchmark.mdp, benchmark.log_gains
        self.benchmark = benchmark
        self.goals = np.flatnonzero(benchmark.goal)
        climb = gains.max() - gains[benchmark.start]
        self.budget = max(-math.log(max(1 - allowed_loss, 1e-4)), climb * 1e-3, 1e-9)
        rewards = mdp.rewards.map(lambda reward: reward - benchmark.floor * (1 - mdp.gamma))
        with np.errstate(divide="ignore"):
            log_rewards = np.log(rewards.floats())
        self.starts, self.targets, self.losses = _edges(
            mdp.choice_start,
            mdp.transition_start,
            mdp.successors,
            mdp.probabilities.floats(),
            log_rewards,
            float(mdp.gamma),
            gains,
            np.array(benchmark.goal),
            (climb or self.budget) / steps_to_goal,
        )

    def best_path(self) -> Ints | None:
        start = self.benchmark.start
        costs, before = dijkstra(self._graph(self.losses), indices=start, return_predecessors=True)
        if not np.isfinite(costs[self.goals]).any():
            return None
        return _branch(before, self.goals[np.argmin(costs[self.goals])])[::-1]

    def detours(self, known: Sequence[Local], stride: int) -> Iterator[tuple[Ints, bool]]:
        """Paths unlike the known ones, and whether each passes an obstacle on its other side.

        Those that do come first.
        """
        in_open_space: list[Ints] = []
        for pressure in (1.0, 0.25):
            yield from zip(self._detours(known, stride, pressure, in_open_space), repeat(True))
        yield from zip(in_open_space, repeat(False))

    def _detours(
        self, known: Sequence[Local], stride: int, pressure: float, in_open_space: list[Ints]
    ) -> Iterator[Ints]:
        mdp, length = self.benchmark.mdp, len(known[0].path)
        taken = [mdp.mask(local.corridor.states) for local in known]
        radius = max(stride, length / 10)
        apart = self._steps_from(np.flatnonzero(np.any(taken, axis=0)), radius)
        tolls = pressure * self.budget / length * np.maximum(1 - apart / radius, 0)
        graph = self._graph(self.losses + tolls[self.targets])
        there, before = dijkstra(graph, indices=self.benchmark.start, return_predecessors=True)
        back, after, _ = dijkstra(
            graph.T, indices=self.goals, return_predecessors=True, min_only=True
        )
        costs = there + back
        everyone = np.arange(mdp.n_states)
        came_from, goes_to = (np.where(tree < 0, everyone, tree) for tree in (before, after))

        def along_paths(amounts: Floats) -> Floats:
            """For each state, the total over the states of the cheapest path through it."""
            return _tree_sums(before, amounts) + _tree_sums(after, amounts) - amounts

        steps = along_paths(np.ones(mdp.n_states))
        # A corridor gives the policy room to do better than the path, so allow twice the budget.
        usable = costs - along_paths(tolls) + tolls[self.benchmark.start] <= 2 * self.budget
        usable &= before != after
        for corridor in taken:
            usable &= ~corridor & (along_paths((~corridor).astype(float)) >= _SHARE_OUTSIDE * steps)
        sides_ahead = _tree_sums(after, self._crossing(everyone, goes_to))
        sides = _tree_sums(before, self._crossing(came_from, everyone)) + sides_ahead
        other_side = np.ones(mdp.n_states, bool)
        for path in (local.path for local in known):
            other_side &= sides != self._crossing(path[:-1], path[1:]).sum() + sides_ahead[path[-1]]

        def cheapest(candidates: Mask, tries: int) -> Iterator[Ints]:
            for _ in range(10 * tries):
                if not tries or not candidates.any():
                    return
                via = int(np.argmin(np.where(candidates, costs, np.inf)))
                path = np.concatenate([_branch(before, via)[:0:-1], _branch(after, via)])
                simple = len(np.unique(path)) == len(path)
                near = self._steps_from(path if simple else np.array([via]), radius / 2)
                candidates &= np.isinf(near) | (sides != sides[via]) & other_side
                if simple:
                    tries -= 1
                    yield path

        yield from cheapest(usable & other_side, _TRIES_ROUND_OBSTACLES)
        in_open_space += cheapest(usable & ~other_side, _TRIES_IN_OPEN_SPACE)

    def _graph(self, costs: Floats) -> csr_array:
        return csr_array((costs, self.targets, self.starts), shape=(len(self.starts) - 1,) * 2)

    def _steps_from(self, states: Ints, limit: float) -> Floats:
        return np.asarray(dijkstra(self._unit_graph, indices=states, min_only=True, limit=limit))

    @cached_property
    def _unit_graph(self) -> csr_array:
        return self._graph(np.ones(len(self.targets)))

    # Two paths pass every obstacle on the same side exactly when they cross rays drawn south from
    # the obstacles equally often. A random whole number for each ray makes that one sum.

    @cached_property
    def _rays(self) -> Floats | None:
        mdp = self.benchmark.mdp
        if len(mdp.extents) != 2 or math.prod(mdp.extents) > 100 * mdp.n_states + 10**6:
            return None
        entered = np.zeros(mdp.n_states, bool)
        entered[self.targets] = entered[owners(self.starts)] = True
        weights = np.random.default_rng(0).integers(1, _SIGNATURE_MODULUS, mdp.extents)
        weights[tuple(mdp.positions[entered].T)] = 0
        above = np.cumsum(weights, axis=0)
        return np.asarray(np.cumsum(above, axis=1) - above, float)

    def _crossing(self, sources: Ints, targets: Ints) -> Floats:
        if self._rays is None:
            return np.zeros(len(sources))
        positions = self.benchmark.mdp.positions
        rows = positions[sources, 0]
        before, after = (self._rays[rows, positions[ends, 1]] for ends in (sources, targets))
        return np.asarray(after - before)


def _branch(tree: Ints, state: int) -> Ints:
    """From a state to the root of its tree."""
    states = [state]
    while (state := int(tree[state])) >= 0:
        states.append(state)
    return np.array(states)


@kernel
def _tree_sums(parents: Ints, amounts: Floats) -> Floats:
    """For each node, the total from it to its root."""
    sums = amounts.copy()
    done = parents < 0
    stack = np.empty(len(parents), np.int64)
    for first in range(len(parents)):
        node, size = first, 0
        while not done[node]:
            stack[size] = node
            size += 1
            node = parents[node]
        for place in range(size - 1, -1, -1):
            node = stack[place]
            sums[node] += sums[parents[node]]
            done[node] = True
    return sums


@kernel
def _edges(
    choice_start: Ints,
    transition_start: Ints,
    successors: Ints,
    probabilities: Floats,
    log_rewards: Floats,
    gamma: float,
    gains: Floats,
    goal: Mask,
    step_cost: float,
) -> tuple[Ints, Ints, Floats]:
    """The least loss of moving from each state to each successor that still has some value."""
    starts = np.zeros(len(gains) + 1, np.int32)
    targets = np.empty(len(successors), np.int32)
    losses = np.empty(len(successors))
    slot = np.full(len(gains), -1, np.int64)
    count = 0
    for state in range(len(gains)):
        leads_on = not goal[state] and gains[state] > -np.inf
        for choice in range(choice_start[state], choice_start[state + leads_on]):
            first, last = transition_start[choice], transition_start[choice + 1]
            reward = math.exp(log_rewards[choice] - gains[state])
            share, moving, likeliest = reward, 0.0, 0.0
            for entry in range(first, last):
                chance = probabilities[entry]
                share += gamma * chance * math.exp(gains[successors[entry]] - gains[state])
                if successors[entry] != state:
                    moving += chance
                    likeliest = max(likeliest, chance)
            for entry in range(first, last):
                target = successors[entry]
                if target == state or not (goal[target] or gains[target] > -np.inf):
                    continue
                arrived = reward + gamma * math.exp(gains[target] - gains[state])
                arrived = 1.0 if goal[target] else arrived  # Its reward may come on arrival.
                loss = max(0.0, -math.log(share) / moving, -math.log(arrived))
                # Waiting for an unlikely outcome takes about as many steps as it is unlikely.
                loss += step_cost * (likeliest / probabilities[entry] - 1 + 1e-4)
                if slot[target] < starts[state]:
                    slot[target], targets[count], losses[count] = count, target, 1e9
                    count += 1
                losses[slot[target]] = min(losses[slot[target]], loss)
        starts[state + 1] = count
    return starts, targets[:count].copy(), losses[:count].copy()
