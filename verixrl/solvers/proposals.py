"""Float values of many policies of one model, quick enough for a search. They prove nothing."""

from typing import Any

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, kernel
from verixrl.core.mdp import Mdp

LARGE = 10_000
"""With more states, a search can afford only a few evaluations."""
_MAX_SWEEPS = 600
"""A chain that has not settled with the work of this many full sweeps gets a sparse solve."""
_LEAK = 1e-14
"""Keeps that solve regular where there are closed loops."""


def matrix_of(mdp: Mdp, weights: Floats) -> Any:
    """A sparse row of transition weights for each choice."""
    from scipy.sparse import csr_array

    shape = mdp.n_choices, mdp.n_states
    return csr_array((weights, mdp.successors, mdp.transition_start), shape, copy=True)


class FloatProblem:
    """A run ends outside the live states, or after the steps. A policy weighs each choice."""

    def __init__(
        self, mdp: Mdp, live: Mask, payoffs: Floats, discount: float, steps: int | None
    ) -> None:
        self.mdp, self.live, self.payoffs, self.steps = mdp, np.array(live), payoffs, steps
        self.weights, self.rewards = mdp.probabilities.floats() * discount, mdp.rewards.floats()
        self.discount, self.moves = discount, matrix_of(mdp, self.weights)
        self.initial = np.zeros(mdp.n_states)
        self.initial[list(mdp.initial)] = [float(each) for each in mdp.initial.values()]
        self._paid = self.worth(payoffs)
        self.work = 0
        """The transitions followed so far: a measure of effort that is the same on any machine."""

    def worth(self, values: Floats) -> Floats:
        """Of each choice, given the values of its successors."""
        return np.asarray(self.rewards + self.moves @ values)

    def values(self, policy: Floats, tolerance: float, *, everywhere: bool = False) -> Floats:
        """In the states that the policy can reach, or `everywhere`."""
        starts = np.ones(self.mdp.n_states) if everywhere else self.initial
        return self.payoffs + self._total(policy, starts, self._gains(policy), 1, tolerance)

    def start_values(self, policy: Floats, tolerance: float, known: dict[object, Floats]) -> Floats:
        """From a single start, only the states that carry its mass need any work.

        `known` keeps this policy's visits for other problems of the same model.
        """
        starts = list(self.mdp.initial)
        if len(starts) > 1 or self.mdp.n_states < LARGE:
            return self.values(policy, tolerance)[starts]
        if (key := (self.live.tobytes(), self.steps, self.discount)) not in known:
            known[key] = self._total(policy, self.initial, None, 1, tolerance)
        return np.asarray(self.payoffs[starts] + known[key] @ self._gains(policy))

    def visits(self, policy: Floats, discount: float = 1) -> Floats:
        """The expected visits to each live state, under a further discount."""
        return self._total(policy, self.initial, None, discount, 1e-13)

    def _gains(self, policy: Floats) -> Floats:
        """Less its payoff, a state's value is a plain sum of these."""
        paid = np.add.reduceat(policy * self._paid, self.mdp.choice_start[:-1])
        return np.asarray(paid - self.payoffs)

    def _total(
        self, policy: Floats, starts: Floats, paid: Floats | None, discount: float, tolerance: float
    ) -> Floats:
        """The sum over all steps of the pay, moved backwards, or else of the starts' mass."""
        mdp = self.mdp
        layout = mdp.choice_start, mdp.transition_start, mdp.successors
        states, rows, columns, weights = _reached(*layout, self.weights, policy, self.live, starts)
        source = starts if paid is None else paid
        if paid is not None:
            rows, columns = columns, rows
        weights *= discount
        steps = -1 if self.steps is None else self.steps
        found, work, settled = _spread(rows, columns, weights, source[states], steps, tolerance)
        self.work += work + 4 * len(mdp.successors)
        if not settled:
            from scipy.sparse import csc_array, eye_array
            from scipy.sparse.linalg import spsolve

            moves = csc_array((weights * (1 - _LEAK), (columns, rows)), (len(states),) * 2)
            found = spsolve(eye_array(len(states), format="csc") - moves, source[states])
            self.work += 300 * len(weights) + 200_000
        total = np.zeros(mdp.n_states)
        total[states] = found
        return total


@kernel
def _reached(
    choice_start: Ints,
    transition_start: Ints,
    successors: Ints,
    weights: Floats,
    policy: Floats,
    live: Mask,
    initial: Floats,
) -> tuple[Ints, Ints, Ints, Floats]:
    """The live states that the policy reaches, nearest first, and its steps among them."""
    place, states = np.full(len(live), -1, np.int32), np.empty(len(live), np.int32)
    rows, columns = np.empty(len(weights), np.int32), np.empty(len(weights), np.int32)
    chances = np.empty(len(weights))
    count = written = done = 0
    for state in range(len(live)):
        if initial[state] > 0 and live[state]:
            place[state], states[count] = count, state
            count += 1
    while done < count:
        for choice in range(choice_start[states[done]], choice_start[states[done] + 1]):
            for entry in range(transition_start[choice], transition_start[choice + 1]):
                target = successors[entry]
                if policy[choice] > 0 and live[target]:
                    if place[target] < 0:
                        place[target], states[count] = count, target
                        count += 1
                    rows[written], columns[written] = done, place[target]
                    chances[written] = policy[choice] * weights[entry]
                    written += 1
        done += 1
    return states[:count], rows[:written], columns[:written], chances[:written]


@kernel
def _spread(
    rows: Ints, columns: Ints, weights: Floats, waiting: Floats, steps: int, tolerance: float
) -> tuple[Floats, int, bool]:
    """Pass amounts from rows to columns, for the steps or, if negative, until nothing is left."""
    n = len(waiting)
    total = np.zeros(n)
    if steps >= 0:
        moved = np.zeros(n)
        for _ in range(steps):
            for entry in range(len(rows)):
                moved[columns[entry]] += waiting[rows[entry]] * weights[entry]
            for state in range(n):
                total[state] += waiting[state]
                waiting[state] = moved[state] * (abs(moved[state]) > 1e-280)
                moved[state] = 0.0
        return total, steps * len(rows), True
    starts = np.zeros(n + 2, np.int64)
    for row in rows:
        starts[row + 2] += 1
    starts = np.cumsum(starts)
    targets, chances = np.empty_like(columns), np.empty_like(weights)
    for entry in range(len(rows)):
        at = starts[rows[entry] + 1]
        targets[at], chances[at] = columns[entry], weights[entry]
        starts[rows[entry] + 1] += 1
    work = sweep = 0
    while work <= _MAX_SWEEPS * len(rows):
        before = work = work + 1 + n // 4
        sweep += 1
        for turn in range(n):
            state = turn if sweep % 2 else n - 1 - turn
            amount = waiting[state]
            if abs(amount) > tolerance:
                waiting[state] = 0.0
                total[state] += amount
                work += 1 + starts[state + 1] - starts[state]
                for entry in range(starts[state], starts[state + 1]):
                    waiting[targets[entry]] += amount * chances[entry]
        if work == before:
            return total, work, True
    return total, work, False
