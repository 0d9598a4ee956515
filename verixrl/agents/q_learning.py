"""Tabular Q-learning, with the model used only as a simulator.

Each sweep tries every choice once: it draws one successor and moves the choice's value towards
reward + discount * the successor's best value. The step size falls geometrically from 1, so that
early sweeps carry values far and late ones average the noise away. The result is an estimate.
"""

import math

import numpy as np

from verixrl.core.arrays import Floats, Ints, kernel
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.progress import stage
from verixrl.solvers import Problem, Values
from verixrl.solvers.graph import steps_to_exits

MAX_SWEEPS = 10_000_000
_SAMPLES_BETWEEN_INTERRUPTS = 5_000_000


def default_sweeps(problem: Problem) -> int:
    """Enough to cross the horizon 100 times and the way to a reward 20; more if that is cheap."""
    horizon = min(float(1 / (1 - problem.discount)) if problem.discount < 1 else math.inf, 1000)
    cheap = min(20_000_000 // max(len(problem.choices), 1), 1000 * horizon)
    paying = problem.rewards.test(lambda reward: reward > 0)
    depth = int(steps_to_exits(problem, problem.payoffs.upper > 0, paying).max(initial=0))
    return round(min(max(2000, 100 * horizon, 20 * depth, cheap), MAX_SWEEPS))


def learn(problem: Problem, *, seed: int, sweeps: int | None = None) -> Floats:
    """A Q-value for each of the problem's choices. The same seed gives the same values."""
    sweeps = default_sweeps(problem) if sweeps is None else sweeps
    if not 1 <= sweeps <= MAX_SWEEPS:
        raise InputError(f"`sweeps` must be between 1 and {MAX_SWEEPS:,}, not {sweeps:,}.")
    if seed < 0:
        raise InputError(f"`seed` must not be negative, not {seed}.")
    sign = 1.0 if problem.maximize else -1.0
    rewards = sign * problem.rewards.floats()
    q_values = np.zeros(len(problem.choices))
    values = np.concatenate([np.zeros(len(problem)), sign * problem.payoffs.estimates()])
    thresholds = _thresholds(problem.transition_start, problem.probabilities.floats())
    step_sizes = np.geomspace(1, min(1, 4 / sweeps), sweeps)
    generator = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    batch = max(1, _SAMPLES_BETWEEN_INTERRUPTS // max(len(q_values), 1))
    with stage("Q-learning", sweeps) as advance:
        for first in range(0, sweeps, batch):
            steps = step_sizes[first : first + batch]
            _sweep(
                problem.choice_start,
                problem.transition_start,
                problem.targets,
                thresholds,
                rewards,
                float(problem.discount),
                steps,
                generator,
                q_values,
                values,
            )
            advance(len(steps))
    return sign * q_values


def whole(mdp: Mdp) -> Problem:
    """The problem whose choices are all of the model's, in the same order."""
    return Problem.on(mdp, np.arange(mdp.n_states), Values.zeros_for)


@kernel
def _thresholds(transition_start: Ints, probabilities: Floats) -> Floats:
    """Running sums of each choice's probabilities."""
    sums = probabilities.copy()
    for choice in range(len(transition_start) - 1):
        for transition in range(transition_start[choice] + 1, transition_start[choice + 1]):
            sums[transition] += sums[transition - 1]
    return sums


@kernel
def _sweep(
    choice_start: Ints,
    transition_start: Ints,
    targets: Ints,
    thresholds: Floats,
    rewards: Floats,
    discount: float,
    step_sizes: Floats,
    generator: Ints,
    q_values: Floats,
    values: Floats,
) -> None:
    # Unsigned indices spare Numba's test for negative ones, and the generator is inlined
    # (Knuth's MMIX congruence, top 53 bits): together they halve the time of a sample.
    index, one = np.uint64, np.uint64(1)
    bits = generator[0]
    for step_size in step_sizes:
        for state in range(index(len(choice_start) - 1)):
            best = -np.inf
            for choice in range(index(choice_start[state]), index(choice_start[state + one])):
                bits = bits * index(6364136223846793005) + index(1442695040888963407)
                draw = np.int64(bits >> index(11)) * 2.0**-53
                taken = index(transition_start[choice])
                for transition in range(taken, index(transition_start[choice + one] - 1)):
                    taken += index(draw >= thresholds[transition])
                target = rewards[choice] + discount * values[index(targets[taken])]
                q_values[choice] += step_size * (target - q_values[choice])
                best = max(best, q_values[choice])
            values[state] = best
    generator[0] = bits
