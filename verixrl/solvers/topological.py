"""Enclosures without a discount, one strongly connected component at a time.

A protocol's graph is nearly acyclic: most states need one backup, rounded outwards. A component
is iterated with a nudge until one more backup proves the bound, as `enclosures` explains.
The two bounds are independent, so each gets a thread.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, inlined_kernel, kernel
from verixrl.solvers.enclosures import RELATIVE_WIDTH, rounding_bound
from verixrl.solvers.problem import Problem, Solution
from verixrl.solvers.values import Values

_NUDGE = 2.0**-45
"""Each step of a run within a component adds twice this to the relative width."""
_LEAST_NUMBER, _LEAST_VALUE = 2.0**-300, 2.0**-700
"""Their product does not underflow. Smaller numbers need the general solver's exponents."""
_LARGE, _BACKWARD_SHARE, _BRANCHING = 1000, 0.25, 2
"""Where that share of a large component's edges lead against the search's order, the model's own
is better. If choices also branch this much, as on a grid, the general solver is."""
_PATIENCE, _FREE_WORK = 8, 1_000_000
"""So many full sweeps must gain two digits, or extrapolation begins. Then they must gain one, once
they have made so many backups."""
_HISTORY, _STRIDE = 8, 2
"""An extrapolation takes so many iterates of the latest policy, so many sweeps apart."""


class Order(NamedTuple):
    """The live states with successors first, each one's place, and where each component starts."""

    states: Ints
    place: Ints
    component_start: Ints


class OrderedSystem(NamedTuple):
    """A problem with its states in the order of solving. Unsigned indices are quicker in Numba."""

    component_start: Ints
    choice_start: Ints
    transition_start: Ints
    targets: Ints
    weights: Floats
    rewards: Floats


def order_of(problem: Problem) -> Order | None:
    """None if the graph is like a grid's."""
    starts = problem.transition_start[problem.choice_start]
    order = Order(*_components(problem.choice_start, starts, problem.targets, len(problem.exits)))
    return order if len(order.component_start) > 1 else None


def by_components(problem: Problem, order: Order) -> Solution | None:
    """None if the numbers do not suit it. No reward or payoff may be negative."""
    n, payoffs = len(problem), problem.payoffs.ends()
    numbers = (*problem.probabilities.table, *problem.rewards.table)
    if any(x and not _LEAST_NUMBER < abs(x) < 1 / _LEAST_NUMBER for x in numbers):
        return None
    if any(np.any((ends != 0) & (ends < _LEAST_VALUE)) for ends in payoffs):
        return None
    if not (found := _bounds(problem, order, payoffs)):
        return None
    place = order.place[:n]
    lower, upper, picks = found[0][place], found[1][place], found[2][place]
    if np.any(upper > lower * (1 + RELATIVE_WIDTH)):
        return None
    choices = problem.choices[problem.choice_start[:-1] + picks]
    return Solution(problem.states, Values.between(lower, upper), choices)


def _bounds(
    problem: Problem, order: Order, payoffs: tuple[Floats, Floats]
) -> tuple[Floats, Floats, Ints] | None:
    """In the order of solving: both bounds, and picks that keep within them."""
    n, layout = len(problem), (problem.choice_start, problem.transition_start, problem.targets)
    system = OrderedSystem(
        order.component_start,
        np.zeros(n + 1, np.uint32),
        np.zeros(len(problem.choices) + 1, np.uint32),
        np.empty(len(problem.targets), np.uint32),
        np.empty(len(problem.targets)),
        np.zeros(len(problem.choices)),
    )
    chances, rewards = (
        (each.index, np.array([float(number) for number in each.table]))
        for each in (problem.probabilities, problem.rewards)
    )
    _arrange(layout, chances, rewards, order.states, order.place, system)
    rounding, sense = rounding_bound(problem), 1.0 if problem.maximize else -1.0

    def bound(side: float, ends: Floats) -> tuple[Floats, Ints] | None:
        values, picks = np.zeros(n + len(ends)), np.zeros(n, np.uint32)
        values[n:], nudge = ends, side * max(_NUDGE, 4 * rounding)
        proven = _bound(system, values, picks, sense, nudge, side * rounding)
        picks -= system.choice_start[:-1]
        return (values, picks) if proven else None

    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(bound, 1.0, payoffs[1])
        lower, upper = bound(-1.0, payoffs[0]), pending.result()
    return lower and upper and (lower[0], upper[0], (lower if problem.maximize else upper)[1])


@kernel
def _components(
    choice_start: Ints, starts: Ints, targets: Ints, n_exits: int
) -> tuple[Ints, Ints, Ints]:
    """Tarjan's algorithm. A component's states are in the order that the search left them."""
    n, done = len(starts) - 1, 2**31 - 1
    low = np.zeros(n + n_exits, np.int32)
    low[n:] = done
    order, place = np.empty(n, np.int32), np.arange(n + n_exits, dtype=np.int32)
    component_start, left = np.zeros(n + 1, np.uint32), np.empty(n, np.int32)
    path = np.empty((n, 3), np.int32)  # A state, its number, and its next transition.
    count = waiting = placed = found = 0
    for root in range(n):
        if low[root]:
            continue
        depth, count = 0, count + 1
        low[root] = count
        path[0, 0], path[0, 1], path[0, 2] = root, count, starts[root]
        while depth >= 0:
            state, entry = path[depth, 0], path[depth, 2]
            while entry < starts[state + 1] and low[targets[entry]]:
                low[state] = min(low[state], low[targets[entry]])
                entry += 1
            if entry < starts[state + 1]:
                path[depth, 2], target = entry, targets[entry]
                depth, count = depth + 1, count + 1
                low[target] = count
                path[depth, 0], path[depth, 1], path[depth, 2] = target, count, starts[target]
                continue
            number, depth = path[depth, 1], depth - 1
            left[waiting] = state
            waiting += 1
            if low[state] < number:
                continue
            first = waiting - 1
            while first and low[left[first - 1]] >= number:
                first -= 1
            members, waiting = left[first:waiting], first
            for member in members:
                order[placed], place[member], low[member] = member, placed, done
                placed += 1
            found += 1
            component_start[found] = placed
            if len(members) > _LARGE:
                choices = edges = backward = 0
                for member in members:
                    choices += choice_start[member + 1] - choice_start[member]
                    for entry in range(starts[member], starts[member + 1]):
                        edges += 1
                        backward += place[member] < place[targets[entry]] < n
                if backward > _BACKWARD_SHARE * edges:
                    if edges > _BRANCHING * choices:
                        return order, place, component_start[:0]
                    at = placed
                    for member in np.sort(members):  # A model numbers its states breadth first.
                        at -= 1
                        order[at], place[member] = member, at
    return order, place, component_start[: found + 1]


@kernel
def _arrange(
    problem: tuple[Ints, Ints, Ints],
    probabilities: tuple[Ints, Floats],
    rewards: tuple[Ints, Floats],
    order: Ints,
    place: Ints,
    system: OrderedSystem,
) -> None:
    choice_start, transition_start, targets = problem
    row = entry = 0
    for number, state in enumerate(order):
        for choice in range(choice_start[state], choice_start[state + 1]):
            reward = rewards[1][rewards[0][choice]]
            if reward != 0:  # Memory that is never written costs nothing.
                system.rewards[row] = reward
            for transition in range(transition_start[choice], transition_start[choice + 1]):
                system.targets[entry] = place[targets[transition]]
                system.weights[entry] = probabilities[1][probabilities[0][transition]]
                entry += 1
            row += 1
            system.transition_start[row] = entry
        system.choice_start[number + 1] = row


@inlined_kernel
def _worth(system: OrderedSystem, values: Floats, choice: int) -> float:
    total, last = system.rewards[choice], system.transition_start[choice + np.uint32(1)]
    for entry in range(system.transition_start[choice], last):
        total += system.weights[entry] * values[system.targets[entry]]
    return total  # type: ignore[no-any-return]


@inlined_kernel
def _backup(system: OrderedSystem, values: Floats, state: int, sense: float) -> tuple[float, int]:
    best, pick = -np.inf, system.choice_start[state]
    for choice in range(pick, system.choice_start[state + np.uint32(1)]):
        total = _worth(system, values, choice)
        pick = choice if sense * total > best else pick
        best = max(best, sense * total)
    return sense * best, pick


@kernel
def _bound(
    system: OrderedSystem, values: Floats, picks: Ints, sense: float, nudge: float, rounding: float
) -> bool:
    """Whether it proved a bound: a lower one if `nudge` and `rounding` are negative."""
    for component in range(len(system.component_start) - 1):
        first, last = system.component_start[component], system.component_start[component + 1]
        begin = system.transition_start[system.choice_start[first]]
        end = system.transition_start[system.choice_start[last]]
        acyclic = last - first == 1
        for entry in range(begin, end if acyclic else begin):
            acyclic &= system.targets[entry] != first
        if acyclic:
            value, picks[first] = _backup(system, values, first, sense)
            values[first] = value * (1 + rounding)
        elif not _iterate(system, values, picks, first, last, sense, nudge, rounding):
            return False
        for state in range(first, last):
            if values[state] != 0 and not _LEAST_VALUE < values[state] < 1 / _LEAST_VALUE:
                return False
    return True


@kernel
def _iterate(
    system: OrderedSystem,
    values: Floats,
    picks: Ints,
    first: int,
    last: int,
    sense: float,
    nudge: float,
    rounding: float,
) -> bool:
    """Modified policy iteration on one component, until it proves the bound or stalls."""
    sweeps, least, least_before, is_slow = 0, np.inf, np.inf, False
    while True:
        largest = 0.0
        for state in range(first, last):
            value, picks[state] = _backup(system, values, state, sense)
            value *= 1 + nudge
            largest = max(largest, abs(value - values[state]) / (value + _LEAST_VALUE))
            values[state] = value
        sweeps, least = sweeps + 1, min(least, largest)
        if largest <= abs(nudge) / 2:
            proven = True
            for state in range(first, last):
                value, picks[state] = _backup(system, values, state, sense)
                proven &= (values[state] - value * (1 + rounding)) * np.sign(nudge) >= 0
            if proven:
                return True
        if sweeps % _PATIENCE == 0:
            is_spent = is_slow and sweeps * max(last - first, _LARGE) > _FREE_WORK
            if is_spent and not least * 10 < least_before:
                return False
            is_slow |= not least * 100 < least_before
            least_before = least
        if is_slow:
            changes = np.zeros((_HISTORY, last - first))
            for sweep in range(_HISTORY * _STRIDE):
                row = changes[sweep // _STRIDE]
                for state in range(first, last):
                    value = _worth(system, values, picks[state]) * (1 + nudge)
                    row[state - first] += value - values[state]
                    values[state] = value
            _extrapolate(values[first:last], changes)


@kernel
def _extrapolate(values: Floats, changes: Floats) -> None:
    """Anderson's method: mix the last iterates so as to leave the least change."""
    n = _HISTORY - 1
    normal, row = np.zeros((n, n + 1)), np.empty(n + 1)
    weight = 1 / (max(values) + _LEAST_VALUE)
    for state in range(len(values)):
        for i in range(n):
            row[i] = (changes[i + 1, state] - changes[i, state]) * weight
        row[n] = changes[n, state] * weight
        for i in range(n):
            for j in range(n + 1):
                normal[i, j] += row[i] * row[j]
    for i in range(n):  # The iterates are nearly dependent, hence the ridge.
        normal[i, i] = normal[i, i] * (1 + 1e-12) + 1e-200
    for pivot in range(n):  # LAPACK would take longer to load than most problems to solve.
        for i in range(n):
            factor = (i != pivot) * normal[i, pivot] / normal[pivot, pivot]
            for j in range(n + 1):
                normal[i, j] -= factor * normal[pivot, j]
    for i in range(n):
        row[i] = normal[i, n] / normal[i, i]
    for state in range(len(values)):
        mixed = values[state]
        for i in range(n):
            mixed -= row[i] * changes[i + 1, state]
        if 0 <= mixed < 1 / _LEAST_VALUE:
            values[state] = mixed
