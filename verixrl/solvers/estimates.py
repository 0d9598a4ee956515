"""Rough values and visits on a model with memory, quick enough to score thousands of formulas.

The product is not built: `steps[m, s]` is the memory after arriving in state s with memory m, and
node m * n + s stands for that arrival. A negative memory is final.
Four discounts are solved at once, in one pass over memory.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, distinct, kernel, offsets, owners
from verixrl.core.mdp import Mdp

LANES = 4
_NEGLIGIBLE = 1e-280


class Arrays(NamedTuple):
    """A model's transitions. Unsigned indices spare Numba its test for negative ones."""

    choice_start: Ints
    transition_start: Ints
    successors: Ints
    probabilities: Floats
    predecessor_start: Ints
    predecessors: Ints


@dataclass(frozen=True, eq=False)
class FloatModel:
    arrays: Arrays
    absorbing: Mask
    initial: Floats

    @classmethod
    def of(cls, mdp: Mdp) -> "FloatModel":
        n = np.int64(mdp.n_states)
        sources = owners(mdp.transition_start[mdp.choice_start])
        targets, predecessors = np.divmod(distinct(mdp.successors * n + sources), n)
        arrays = Arrays(
            mdp.choice_start.astype(np.uint32),
            mdp.transition_start.astype(np.uint32),
            mdp.successors.astype(np.uint32),
            mdp.probabilities.floats(),
            offsets(np.bincount(targets, minlength=n)).astype(np.uint32),
            predecessors.astype(np.uint32),
        )
        initial = np.zeros(n)
        initial[list(mdp.initial)] = [float(chance) for chance in mdp.initial.values()]
        return cls(arrays, np.array(mdp.absorbing), initial)

    def values(
        self, steps: Ints, paying: int, payoff: float, gammas: Floats, tolerance: float
    ) -> Floats:
        """Each node's value at each discount: the final memory `paying` gets the payoff."""
        return _values(self.arrays, steps, paying, payoff, gammas, tolerance)

    def visits(self, steps: Ints, policy: Floats, stops: Mask, discount: float) -> Floats:
        """A policy's discounted visits to each state, by memory. A decision changes no memory."""
        return _visits(self.arrays, steps, policy, self.initial, stops, discount)


@kernel
def _values(
    model: Arrays, steps: Ints, paying: int, payoff: float, gammas: Floats, tolerance: float
) -> Floats:
    """Value iteration from 0, which backs up a node only after a successor has moved."""
    choice_start, transition_start, successors, probabilities, before_start, before = model
    memories, n = steps.shape
    index, one = np.uint64, np.uint64(1)
    after, size = steps.ravel(), index(steps.size)
    values = np.zeros((steps.size, LANES))
    announced = np.zeros((steps.size, 2))
    waiting = after < 0
    queue = np.empty(steps.size + 1, np.uint32)
    head = tail = index(0)
    for node in range(steps.size):
        if after[node] == paying:
            values[node] = payoff
            queue[tail] = node
            tail += one
    while head != tail:
        current = index(queue[head])
        head = index(0) if head == size else head + one
        state = current if memories == 1 else current % index(n)
        if after[current] >= 0:
            waiting[current] = False
            base = index(after[current]) * index(n)
            best0 = best1 = best2 = best3 = -1.0
            for choice in range(index(choice_start[state]), index(choice_start[state + one])):
                sum0 = sum1 = sum2 = sum3 = 0.0
                for at in range(
                    index(transition_start[choice]), index(transition_start[choice + one])
                ):
                    target, chance = base + successors[at], probabilities[at]
                    sum0 += chance * values[target, 0]
                    sum1 += chance * values[target, 1]
                    sum2 += chance * values[target, 2]
                    sum3 += chance * values[target, 3]
                best0, best1 = max(best0, sum0), max(best1, sum1)
                best2, best3 = max(best2, sum2), max(best3, sum3)
            # Subnormal numbers are a hundred times slower.
            values[current, 0] = gammas[0] * best0 * (abs(best0) > _NEGLIGIBLE)
            values[current, 1] = gammas[1] * best1 * (abs(best1) > _NEGLIGIBLE)
            values[current, 2] = gammas[2] * best2 * (abs(best2) > _NEGLIGIBLE)
            values[current, 3] = gammas[3] * best3 * (abs(best3) > _NEGLIGIBLE)
            near, far = abs(values[current, 0]), abs(values[current, 3])
            if (
                near - announced[current, 0] <= tolerance * near
                and far - announced[current, 1] <= tolerance * far
            ):
                continue
            announced[current, 0], announced[current, 1] = near, far
        for memory in range(index(memories)):
            for at in range(index(before_start[state]), index(before_start[state + one])):
                earlier = memory * index(n) + before[at]
                if not waiting[earlier] and index(after[earlier]) * index(n) + state == current:
                    waiting[earlier] = True
                    queue[tail] = earlier
                    tail = index(0) if tail == size else tail + one
    return values


@kernel
def action_values(
    model: Arrays, values: Floats, states: Ints, memories: Ints, row_start: Ints
) -> Floats:
    """For each discount, what each choice of these states is worth, before one step's discount."""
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
def _visits(
    model: Arrays, steps: Ints, policy: Floats, initial: Floats, stops: Mask, discount: float
) -> Floats:
    memories, n = steps.shape
    visits, mass = np.zeros(steps.shape), np.zeros(steps.shape)
    for state in range(n):
        mass[max(steps[0, state], 0), state] = initial[state]
    negligible = 1e-4 / n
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
