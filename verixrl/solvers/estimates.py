"""Rough values and visits on a model with memory, quick enough to score thousands of formulas.

The product is not built: `steps[m, s]` is the memory after arriving in state s with memory m, and
node m * n + s stands for that arrival. The steps are those of an automaton: -1 is success,
and any lower number a violation, which leaves the memory as it was.
Four lanes are solved in one pass: best play, a policy's own, and the lenient values of that policy
and of random play.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, distinct, kernel, offsets, owners
from verixrl.core.mdp import Mdp

LANES = 4
BEST, OWN, OWN_LENIENT, RANDOM_LENIENT = range(LANES)
_SUCCESS = -1
_NEGLIGIBLE = 1e-280


class Arrays(NamedTuple):
    """A model's transitions. Unsigned indices spare Numba its test for negative ones."""

    choice_start: Ints
    transition_start: Ints
    successors: Ints
    probabilities: Floats
    predecessor_start: Ints
    predecessors: Ints
    order: Ints
    """The states by strongly connected component, with successors first."""
    component_end: Ints
    """For each state, where its component ends in that order."""


@dataclass(frozen=True, eq=False)
class FloatModel:
    arrays: Arrays
    absorbing: Mask
    initial: Floats

    @classmethod
    def of(cls, mdp: Mdp) -> "FloatModel":
        from scipy.sparse import csgraph, csr_array

        n = np.int64(mdp.n_states)
        sources = owners(mdp.transition_start[mdp.choice_start])
        targets, predecessors = np.divmod(distinct(mdp.successors * n + sources), n)
        edges = csr_array((np.ones(len(targets)), (predecessors, targets)), (n, n))
        # SciPy numbers successors first. Another order would only be slower.
        components = csgraph.connected_components(edges, connection="strong")[1]
        arrays = Arrays(
            mdp.choice_start.astype(np.uint32),
            mdp.transition_start.astype(np.uint32),
            mdp.successors.astype(np.uint32),
            mdp.probabilities.floats(),
            offsets(np.bincount(targets, minlength=n)).astype(np.uint32),
            predecessors.astype(np.uint32),
            np.argsort(components, kind="stable").astype(np.uint32),
            np.cumsum(np.bincount(components))[components].astype(np.uint32),
        )
        initial = np.zeros(n)
        initial[list(mdp.initial)] = [float(chance) for chance in mdp.initial.values()]
        return cls(arrays, np.array(mdp.absorbing), initial)

    def values(
        self,
        steps: Ints,
        penalty: float,
        policy: Floats,
        discount: float,
        lenience: float,
        tolerance: float | Floats,
    ) -> Floats:
        """Each node's value in each lane, to a tolerance for all or for each.

        Success pays 1. A violation ends the run and pays `penalty`, which is at most 0; in a
        lenient lane, it is overlooked with probability `lenience`.
        """
        tolerances = np.full(LANES, tolerance, float)
        return _values(self.arrays, steps, penalty, policy, discount, lenience, tolerances)

    def arrivals(self, policy: Floats, goal: Mask, steps: int) -> Floats:
        """A policy's chance of having met the goal by each step, until that stops changing."""
        from scipy.sparse import csr_array

        choice_start, transition_start, successors, probabilities, *_ = self.arrays
        chances = probabilities * np.repeat(policy, np.diff(transition_start))
        moves = chances, successors, transition_start[choice_start]
        forwards, mass, met = csr_array(moves, (len(goal),) * 2).T, self.initial, list[float]()
        while len(met) <= steps and mass.sum() > 1e-4:
            met.append(mass[goal].sum())
            mass = forwards @ (mass * ~(goal | self.absorbing))
        return np.cumsum(met)

    def visits(self, steps: Ints, policy: Floats, stops: Mask, discount: float) -> Floats:
        """A policy's discounted visits to each state, by memory. A decision changes no memory."""
        return _visits(self.arrays, steps, policy, self.initial, stops, discount)


@kernel
def _values(
    model: Arrays,
    steps: Ints,
    penalty: float,
    policy: Floats,
    discount: float,
    lenience: float,
    tolerances: Floats,
) -> Floats:
    """Value iteration from 0, which backs up a node only after a successor has moved.

    Components are taken in one at a time, so that no node is backed up for values that will move.
    """
    choice_start, transition_start, successors, probabilities, before_start, before = model[:6]
    memories, n = steps.shape
    index, one = np.uint64, np.uint64(1)
    after, size = steps.ravel(), index(steps.size)
    values, announced = np.zeros((steps.size, LANES)), np.zeros((steps.size, LANES))
    bases, waiting = np.empty(steps.size, np.uint32), np.zeros(steps.size, np.bool_)
    queue = np.empty(steps.size + 1, np.uint32)
    head = tail = index(0)
    taken = 0
    for node in range(steps.size):
        bases[node] = after[node] * n if after[node] >= 0 else node - node % n
        if after[node] == _SUCCESS or (after[node] < 0 and penalty < 0):
            values[node], waiting[node] = after[node] == _SUCCESS, True
    while head != tail or taken < n:
        if head == tail:
            members = model.order[taken : model.component_end[model.order[taken]]]
            taken, head, tail = taken + len(members), index(0), index(0)
            for offset in range(0, steps.size, n):
                for member in members:
                    if waiting[offset + member]:
                        queue[tail] = offset + member
                        tail += one
            continue
        current = index(queue[head])
        head = index(0) if head == size else head + one
        state = current if memories == 1 else current % index(n)
        if after[current] != _SUCCESS:
            waiting[current] = False
            base = index(bases[current])
            first, last = index(choice_start[state]), index(choice_start[state + one])
            best, own, lenient, random = -1.0, 0.0, 0.0, 0.0
            for choice in range(first, last):
                sum0 = sum1 = sum2 = sum3 = 0.0
                for at in range(
                    index(transition_start[choice]), index(transition_start[choice + one])
                ):
                    target, chance = base + successors[at], probabilities[at]
                    sum0 += chance * values[target, 0]
                    sum1 += chance * values[target, 1]
                    sum2 += chance * values[target, 2]
                    sum3 += chance * values[target, 3]
                best, random = max(best, sum0), random + sum3
                own, lenient = own + policy[choice] * sum1, lenient + policy[choice] * sum2
            moved = False
            for lane, ahead in enumerate((best, own, lenient, random / (last - first))):
                # Subnormal numbers are a hundred times slower.
                value = discount * ahead * (abs(ahead) > _NEGLIGIBLE)
                if after[current] < 0:
                    value = penalty + (lane > OWN) * lenience * (value - penalty)
                values[current, lane] = value
                # Where a policy does far worse than the best, its few digits do not matter.
                scale = max(abs(value), abs(values[current, BEST]))
                moved |= abs(value - announced[current, lane]) > tolerances[lane] * scale
            if not moved:
                continue
            for lane in range(LANES):
                announced[current, lane] = values[current, lane]
        for memory in range(index(memories)):
            for at in range(index(before_start[state]), index(before_start[state + one])):
                earlier = memory * index(n) + before[at]
                if not waiting[earlier] and index(bases[earlier]) + state == current:
                    waiting[earlier] = True
                    if model.component_end[before[at]] <= taken:
                        queue[tail] = earlier
                        tail = index(0) if tail == size else tail + one
    return values


@kernel
def action_values(
    model: Arrays, values: Floats, states: Ints, memories: Ints, row_start: Ints
) -> Floats:
    """In each lane, what each choice of these states is worth, before one step's discount."""
    n = len(model.choice_start) - 1
    worth = np.zeros((LANES, row_start[-1]))
    for row, state in enumerate(states):
        for place in range(row_start[row], row_start[row + 1]):
            choice = model.choice_start[state] + place - row_start[row]
            for at in range(model.transition_start[choice], model.transition_start[choice + 1]):
                target = np.uint64(memories[row] * n + model.successors[at])
                for lane in range(LANES):
                    worth[lane, place] += model.probabilities[at] * values[target, lane]
    return worth


@kernel
def decisions(steps: Ints, states: Ints, run_start: Ints, discount: float) -> tuple[float, float]:
    """The discounted shares of some runs that succeed and that fail, after their first state."""
    won = lost = 0.0
    for run in range(len(run_start) - 1):
        memory, share = steps[0, states[run_start[run]]], 1 / (len(run_start) - 1)
        for at in range(run_start[run] + 1, run_start[run + 1]):
            if memory < 0:
                break
            memory, share = steps[memory, states[at]], share * discount
            won += share * (memory == _SUCCESS)
            lost += share * (memory < _SUCCESS)
    return won, lost


@kernel
def _visits(
    model: Arrays, steps: Ints, policy: Floats, initial: Floats, stops: Mask, discount: float
) -> Floats:
    memories, n = steps.shape
    visits, mass = np.zeros(steps.shape), np.zeros(steps.shape)
    for state in range(n):
        mass[max(steps[0, state], 0), state] = initial[state]
    negligible = 1e-3 / n
    moved, backwards = True, False
    while moved:
        moved, backwards = False, not backwards
        for memory in range(memories):
            for place in range(n):
                state = n - 1 - place if backwards else place
                here = mass[memory, state]
                if here <= negligible or stops[state]:
                    continue
                moved = True
                mass[memory, state] = 0.0
                visits[memory, state] += here
                for choice in range(model.choice_start[state], model.choice_start[state + 1]):
                    share = here * discount * policy[choice]
                    for at in range(
                        model.transition_start[choice], model.transition_start[choice + 1]
                    ):
                        target = model.successors[at]
                        after = steps[memory, target]
                        mass[memory if after < 0 else after, target] += (
                            share * model.probabilities[at]
                        )
    return visits + mass
