"""Cheap paths to a goal, as suggestions for corridors. Nothing here decides a result.

A step costs the share of the value that it gives up, -log(Q* / V*), so a path's cost reflects
risk as well as length, and an option that keeps epsilon costs about -log(epsilon) at most.
Other routes are found as road navigation finds them: make the known ones dearer, then take the
cheapest path through each state as a candidate.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from verixrl.core.arrays import Floats, Ints, Mask, kernel, owners
from verixrl.corridors.cells import steps_to_goal
from verixrl.corridors.distinctness import SHARE_OUTSIDE
from verixrl.corridors.local import LocalProblem
from verixrl.corridors.obstacles import Obstacles
from verixrl.corridors.reference import Reference

_TRIES = (6, 4, 2)
"""Detours to try on another way, round a small obstacle, and within open space."""
_DETOUR_TOLLS = (1.0, 0.25)
"""What following a known route all along costs a detour, as shares of the allowed loss."""


class Roadmap:
    def __init__(self, reference: Reference, allowed_loss: float) -> None:
        """`allowed_loss` is the share of V* - floor that an option may give up."""
        mdp, gains = reference.model, reference.log_gains
        self.reference = reference
        self.length = int(steps_to_goal(mdp)[reference.start])
        climb = gains.max() - gains[reference.start]
        self.budget = max(-math.log(max(1 - allowed_loss, 1e-4)), climb * 1e-3, 1e-9)
        rewards = mdp.rewards.map(lambda reward: reward - reference.floor * (1 - mdp.gamma))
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
            np.array(reference.goal),
            (climb or self.budget) / self.length,
        )
        passable = mdp.mask(self.targets) | mdp.mask(owners(self.starts))
        self.obstacles = Obstacles(mdp, passable, self.length)

    def ways(self) -> Iterator[Ints]:
        """The cheapest path of each way that may keep epsilon, the best first."""
        start, goals = self.reference.start, np.flatnonzero(self.reference.goal)
        costs, before = dijkstra(self.graph(self.losses), indices=start, return_predecessors=True)
        if np.isinf(costs[goals]).all():
            return
        yield (best := _branch(before, goals[np.argmin(costs[goals])])[::-1])
        if not self.obstacles.large_count and len(goals) == 1:
            return
        paths = _Paths(self, np.zeros(len(costs)))
        left = paths.usable & (paths.sides[0] != self.sides(best)[0])
        while found := paths.cheapest(left):
            yield found[1]
            left &= paths.sides[0] != paths.sides[0, found[0]]

    def sides(self, path: Ints) -> Floats:
        """The sums of `Obstacles.crossings` along a path, and then on to a goal."""
        steps, onward = steps_to_goal(self.reference.model), [path[-1]]
        while True:
            here = onward[-1]
            following = self.targets[self.starts[here] : self.starts[here + 1]]
            nearer = following[steps[following] == steps[here] - 1]
            if steps[here] <= 0 or not len(nearer):
                break
            onward.append(nearer[0])
        whole = np.append(path[:-1], onward)
        return np.asarray(self.obstacles.crossings(whole[:-1], whole[1:]).sum(axis=1))

    def moved(self, path: Ints, others: Sequence[Ints], stride: int, toll: float) -> Ints:
        """A path of the same way that keeps clear of the other paths, and of other doors."""
        tolls = self._nearness(self.obstacles.other_doors(path), stride + 2) / stride
        for other in others:
            tolls += self._nearness(other, max(2 * stride + 2, self.length / 10)) / self.length
        paths = _Paths(self, toll * self.budget * tolls)
        found = paths.cheapest(paths.usable & (paths.sides[0] == self.sides(path)[0]))
        return found[1] if found else path

    def detours(self, known: Sequence[LocalProblem], stride: int) -> Iterator[Ints]:
        """Paths unlike the known ones. Those that differ at a larger obstacle come first."""
        mdp, radius = self.reference.model, max(stride, self.length / 10)
        taken = [mdp.mask(local.corridor.states) for local in known]
        nearness = self._nearness(np.flatnonzero(np.any(taken, axis=0)), radius)

        def spread(paths: _Paths, candidates: Mask, tries: int) -> Iterator[Ints]:
            for _ in range(tries):
                if not (found := paths.cheapest(candidates)):
                    return
                via, path = found
                yield path
                alike = paths.sides[1] == paths.sides[1, via]
                candidates &= ~alike | (self._nearness(path, radius / 2) == 0)

        later = []
        for toll in _DETOUR_TOLLS:
            paths = _Paths(self, toll * self.budget / self.length * nearness)
            usable, steps = paths.usable.copy(), paths.total(np.ones(mdp.n_states))
            for corridor in taken:
                outside = paths.total((~corridor).astype(float))
                usable &= ~corridor & (outside >= float(SHARE_OUTSIDE) * steps)
            new_way, new_side = np.all(
                [paths.sides != self.sides(local.path)[:, None] for local in known], axis=0
            )
            yield from spread(paths, usable & new_way, _TRIES[0])
            round_small = spread(paths, usable & new_side & ~new_way, _TRIES[1])
            if self.obstacles.define_ways:
                later.append(round_small)
            else:
                yield from round_small
                later.append(spread(paths, usable & ~new_side, _TRIES[2]))
        for each in later:
            yield from each

    def graph(self, costs: Floats) -> csr_array:
        return csr_array((costs, self.targets, self.starts), shape=(len(self.starts) - 1,) * 2)

    def _nearness(self, states: Ints, radius: float) -> Floats:
        """1 on the states, falling to 0 at `radius` steps from them."""
        steps = dijkstra(self._unit_graph, indices=states, min_only=True, limit=radius)
        return np.asarray(np.maximum(1 - steps / radius, 0))

    @cached_property
    def _unit_graph(self) -> csr_array:
        return self.graph(np.ones(len(self.targets)))


class _Paths:
    """For each state, the cheapest path through it to a goal, with a toll for entering states."""

    def __init__(self, roadmap: Roadmap, tolls: Floats) -> None:
        start, goals = roadmap.reference.start, np.flatnonzero(roadmap.reference.goal)
        graph = roadmap.graph(roadmap.losses + tolls[roadmap.targets])
        there, self._before = dijkstra(graph, indices=start, return_predecessors=True)
        back, self._after, _ = dijkstra(
            graph.T, indices=goals, return_predecessors=True, min_only=True
        )
        self.costs = there + back
        # A corridor gives the policy room to do better than the path, so allow twice the budget.
        self.usable = self.costs - self.total(tolls) + tolls[start] <= 2 * roadmap.budget
        self.usable &= self._before != self._after
        states, crossings = np.arange(len(tolls)), roadmap.obstacles.crossings
        last, following = (np.where(tree < 0, states, tree) for tree in (self._before, self._after))
        behind = [_tree_sums(self._before, row.copy()) for row in crossings(last, states)]
        ahead = [_tree_sums(self._after, row.copy()) for row in crossings(states, following)]
        self.sides = np.add(behind, ahead)

    def total(self, amounts: Floats) -> Floats:
        """The sum over the states of each path."""
        return _tree_sums(self._before, amounts) + _tree_sums(self._after, amounts) - amounts

    def through(self, state: int) -> Ints:
        return np.concatenate([_branch(self._before, state)[:0:-1], _branch(self._after, state)])

    def cheapest(self, candidates: Mask) -> tuple[int, Ints] | None:
        """The candidate with the cheapest path that repeats no state, and that path."""
        states = np.flatnonzero(candidates)
        for state in states[np.argsort(self.costs[states], kind="stable")].tolist():
            if len(np.unique(path := self.through(state))) == len(path):
                return state, path
        return None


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
