"""Floating-point Bellman iteration. It proposes; `enclosures` and `exact` decide.

The kernels apply a *nudged* backup: each choice's value moves by `nudge` times its magnitude,
the sum of its terms' absolute values. A fixed point of that backup lies a little below or above
the true values, with room to spare for rounding.
"""

from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, inlined_kernel, kernel, members, offsets
from verixrl.core.rationals import Rationals, split
from verixrl.solvers.problem import Problem

_KRYLOV_STEPS, _SPARSE_ROW = 150, 8
_LAG = 80
"""While a state so many layers back still moves, all that is taken in must be done again."""

Scaled = tuple[Ints, Floats, Ints]
"""Indices into a table, and the table's mantissas and exponents."""


class System(NamedTuple):
    """A problem's equations in floats, for some of its states, in the order of sweeping them.

    A value vector holds the swept states, then the other live states, then the exits. Entry i
    is in units of 2 ** exponents[i], which the weights and constants allow for.
    """

    choice_start: Ints
    transition_start: Ints
    targets: Ints
    weights: Floats
    constants: Floats
    source_start: Ints
    sources: Ints
    """For each swept state, the swept states that can step to it."""
    signed: bool
    sense: float
    """+1 to maximise, -1 to minimise."""
    floor: float
    """Added to every magnitude, to cover underflow and values that are exactly 0."""


def system_of(problem: Problem, order: Ints, swept: int, exponents: Ints, floor: float) -> System:
    """`order` lists the live states and exits by their position in a value vector."""
    position, own_exponents = np.empty(len(order), np.int32), np.empty_like(exponents)
    position[order], own_exponents[order] = np.arange(len(order)), exponents
    first_transitions = problem.transition_start[problem.choice_start]
    # Unsigned indices spare the sweeps Numba's test for negative ones.
    choice_start = offsets(np.diff(problem.choice_start)[order[:swept]]).astype(np.uint32)
    state_start = offsets(np.diff(first_transitions)[order[:swept]])
    # NumPy, unlike Numba, asks for huge pages, which makes fresh memory several times cheaper.
    transition_start = np.full(choice_start[-1] + 1, state_start[-1], np.uint32)
    targets, weights = np.empty(state_start[-1], np.uint32), np.empty(state_start[-1])
    constants = np.zeros(choice_start[-1])
    arrays = choice_start, transition_start, targets, weights, constants
    _arrange(
        (problem.choice_start, problem.transition_start, problem.targets),
        _scaled(problem.probabilities.times(problem.discount)),
        _scaled(problem.rewards),
        position,
        own_exponents,
        state_start,
        arrays,
    )
    sense = 1.0 if problem.maximize else -1.0
    return System(*arrays, *_predecessors(state_start, targets), problem.signed, sense, floor)


def plain_system(problem: Problem, order: Ints) -> System:
    """With all the live states, in this order, and values in units of 1."""
    n, size = len(problem), len(problem) + len(problem.exits)
    return system_of(
        problem, np.append(order, np.arange(n, size)), n, np.zeros(size, np.int64), 0.0
    )


def layers_of(steps: Ints) -> Ints:
    """Where each run of equal distances starts in a sorted array."""
    return offsets(np.bincount(steps)[1:])


def newton_step(system: System, values: Floats, nudge: float, hastily: bool) -> None:
    """Move to the greedy policy's own values by a sparse solve: one round of policy iteration.

    `hastily` tries a Krylov method first where states have many neighbours, so that factors would
    fill in. It is far quicker there, but accurate only beside the largest values.
    """
    from scipy.sparse import csr_array, eye_array
    from scipy.sparse.linalg import bicgstab, splu

    backed_up, picks = backups(system, values, nudge)
    n = len(picks)
    transitions, starts = members(
        system.transition_start.astype(np.int64), system.choice_start[:-1] + picks
    )
    weights = system.weights[transitions] * (1 + min(nudge, 0))
    step = csr_array((weights, system.targets[transitions], starts), shape=(n, len(values)))
    matrix, residual = eye_array(n) - step[:, :n], backed_up - values[:n]
    if hastily and matrix.nnz > _SPARSE_ROW * n and (size := np.abs(residual).max()):
        with np.errstate(all="ignore"):
            change, failed = bicgstab(matrix, residual / size, rtol=1e-12, maxiter=_KRYLOV_STEPS)
        if not failed and np.isfinite(change).all():
            values[:n] += size * change
            return
    try:
        factors = splu(
            matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
    except RuntimeError:  # The policy loops for ever; more sweeps will replace it.
        return
    values[:n] += factors.solve(residual)


def _scaled(values: Rationals) -> Scaled:
    parts = [split(value.numerator, value.denominator) for value in values.table]
    mantissas, exponents = zip(*parts, strict=True)
    return values.index, np.array(mantissas), np.array(exponents)


@kernel
def _times_power(mantissa: float, exponent: int) -> float:
    if exponent == 0:
        return mantissa
    if exponent < -2200:
        return 0.0
    half = max(-1023, min(1023, exponent // 2))
    return mantissa * 2.0**half * 2.0 ** max(-1023, min(1023, exponent - half))


@kernel
def _arrange(
    problem: tuple[Ints, Ints, Ints],
    probabilities: Scaled,
    rewards: Scaled,
    position: Ints,
    exponents: Ints,
    state_start: Ints,
    system: tuple[Ints, Ints, Ints, Floats, Floats],
) -> None:
    """Fill the system. Reading in the problem's order and scattering misses the cache least."""
    choice_start, transition_start, targets = problem
    weight_index, weight_mantissas, weight_exponents = probabilities
    reward_index, reward_mantissas, reward_exponents = rewards
    new_choice_start, new_transition_start, new_targets, weights, constants = system
    plain = np.empty(len(weight_mantissas))
    for entry in range(len(plain)):
        plain[entry] = _times_power(weight_mantissas[entry], weight_exponents[entry])
    for state in range(len(choice_start) - 1):
        if position[state] >= len(state_start) - 1:
            continue
        row, place = np.int64(new_choice_start[position[state]]), state_start[position[state]]
        for choice in range(choice_start[state], choice_start[state + 1]):
            new_transition_start[row], entry = place, reward_index[choice]
            if reward_mantissas[entry] != 0:
                constants[row] = _times_power(
                    reward_mantissas[entry], reward_exponents[entry] - exponents[state]
                )
            for transition in range(transition_start[choice], transition_start[choice + 1]):
                target, entry = targets[transition], weight_index[transition]
                shift = exponents[target] - exponents[state]
                new_targets[place] = position[target]
                weights[place] = (
                    _times_power(weight_mantissas[entry], weight_exponents[entry] + shift)
                    if shift
                    else plain[entry]
                )
                place += 1
            row += 1


@kernel
def _predecessors(state_start: Ints, targets: Ints) -> tuple[Ints, Ints]:
    n = len(state_start) - 1
    # A counting sort, after which the sources of state t are at starts[t] .. starts[t + 1] - 1.
    starts = np.zeros(n + 2, np.uint32)
    latest = np.full(n, -1, np.int32)
    edge_sources, edge_targets = np.empty((2, len(targets)), np.uint32)
    count = 0
    for state in range(n):
        for target in targets[state_start[state] : state_start[state + 1]]:
            if target < n and latest[target] != state:
                latest[target] = state
                starts[target + 2] += 1
                edge_sources[count], edge_targets[count] = state, target
                count += 1
    for target in range(2, n + 2):
        starts[target] += starts[target - 1]
    sources = np.empty(count, np.uint32)
    for edge in range(count):
        sources[starts[edge_targets[edge] + 1]] = edge_sources[edge]
        starts[edge_targets[edge] + 1] += 1
    return starts, sources


@inlined_kernel
def _backup(
    system: System, values: Floats, first: int, last: int, nudge: float
) -> tuple[float, float, int, float]:
    """The best nudged value among some choices, its magnitude, its choice, and its lead."""
    best, second, best_magnitude, best_choice = -np.inf, -np.inf, np.inf, first
    for choice in range(first, last):
        total = system.constants[choice]
        magnitude = abs(total) + system.floor
        for entry in range(system.transition_start[choice], system.transition_start[choice + 1]):
            term = system.weights[entry] * values[system.targets[entry]]
            total += term
            magnitude += abs(term)
        total = system.sense * (total + nudge * magnitude)
        second = max(second, min(total, best))
        if total > best:
            best, best_magnitude, best_choice = total, magnitude, choice
    return system.sense * best, best_magnitude, best_choice, best - second


@kernel
def backups(system: System, values: Floats, nudge: float) -> tuple[Floats, Ints]:
    """Each swept state's nudged backup, and which of its choices, from 0, attains it."""
    n = len(system.choice_start) - 1
    results, picks = np.empty(n), np.empty(n, np.int64)
    for state in range(n):
        first, last = system.choice_start[state], system.choice_start[state + 1]
        results[state], _, choice, _ = _backup(system, values, first, last, nudge)
        picks[state] = choice - first
    return results, picks


@kernel
def sweep(
    system: System, values: Floats, layers: Ints, nudge: float, tolerance: float, budget: int
) -> bool:
    """Gauss-Seidel until every state is within the tolerance. False if the budget ran out.

    Each round takes in three more layers, farther from the payoffs, and backs up only the states
    with a successor that has moved. Plain sweeps need more rounds the longer the routes are;
    here the number of backups for each state does not grow with them.
    """
    n, layer, low, one = layers[-1], 0, 0, np.uint32(1)
    drift = np.full(n, np.inf)  # How far the successors have moved, relatively, since a backup.
    lead = np.zeros(n)  # How far they may move before another choice can be the best.
    picks = np.zeros(n, np.uint32)
    while low < n:
        is_lagging = low < layers[max(layer - _LAG, 0)]
        layer = min(layer + (1 if is_lagging else 3), len(layers) - 1)
        high = earliest = layers[layer]
        budget -= (high - low) // 8
        for state in range(np.uint32(low), np.uint32(high)):
            if drift[state] == 0:
                continue
            budget -= 1
            lead[state] -= drift[state]
            drift[state] = 0
            if lead[state] > 0:
                first, last = picks[state], picks[state] + one
            else:
                first, last = system.choice_start[state], system.choice_start[state + 1]
            backed_up, magnitude, choice, margin = _backup(system, values, first, last, nudge)
            if last - first > 1 and not system.signed:
                picks[state], lead[state] = choice, margin / (magnitude + margin) / 2
            change = backed_up - values[state]
            if abs(change) <= tolerance * magnitude:
                continue
            leaving = 1.0
            for entry in range(
                system.transition_start[choice], system.transition_start[choice + 1]
            ):
                if system.targets[entry] == state:
                    leaving -= system.weights[entry]
            if 1e-9 < leaving < 1:  # Sum a self-loop's geometric series at once.
                change /= leaving
                backed_up = values[state] + change
            moved = abs(change) / (min(abs(values[state]), abs(backed_up)) + system.floor)
            values[state] = backed_up
            for entry in range(system.source_start[state], system.source_start[state + 1]):
                drift[system.sources[entry]] += moved
                earliest = min(earliest, system.sources[entry])
        if budget < 0:
            return False
        low = earliest
    return True
