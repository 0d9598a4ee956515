"""What the transition graph alone decides: distances, and probabilities of 0 and 1."""

from dataclasses import dataclass

import numpy as np

from verixrl.core.arrays import Ints, Mask, first_largest, kernel, owners
from verixrl.core.mdp import Mdp
from verixrl.solvers.problem import Problem
from verixrl.solvers.values import Values


def steps_to_exits(
    problem: Problem,
    wanted: Mask,
    paying: Mask | None = None,
    *,
    surely: bool = False,
    banned: Mask | None = None,
) -> Ints:
    """The fewest steps in which each live state can reach a wanted exit; 0 if it cannot.

    Taking a `paying` choice counts as arriving. With `surely`, the choices are an opponent's:
    a state counts only if every policy leaves some chance of arriving.
    """
    layout = problem.choice_start, problem.transition_start, problem.targets
    paying = np.zeros(len(problem.choices), bool) if paying is None else np.array(paying)
    if banned is None and not surely and not problem.is_chain:
        # Any choice will do, so merge them: far fewer edges to follow backwards.
        starts = problem.transition_start[problem.choice_start]
        paying = np.bincount(
            np.searchsorted(problem.choice_start, np.flatnonzero(paying), "right") - 1,
            minlength=len(problem),
        ).astype(bool)
        layout = np.arange(len(starts)), *_neighbours(starts, problem.targets, len(wanted))
    banned = np.zeros(len(paying), bool) if banned is None else np.array(banned)
    return _backward_search(*layout, np.array(wanted), paying, banned, surely)


def approaching(problem: Problem, steps: Ints, wanted: Mask, allowed: Mask | None = None) -> Ints:
    """For each live state: of its choices that can lower `steps`, the lowest on average.

    Any of them would arrive in the end, but one that relies on a slip could take ages.
    """
    far, starts = steps.max() + 1, problem.transition_start[:-1]
    ahead = np.append(np.where(steps, steps, far), np.where(wanted, 0, far))[problem.targets]
    nearer = np.minimum.reduceat(ahead, starts) < steps[owners(problem.choice_start)]
    if allowed is not None:
        nearer &= allowed
    mean = np.add.reduceat(problem.probabilities.floats() * ahead, starts)
    return first_largest(np.where(nearer, -mean, -np.inf), problem.choice_start)


@dataclass(frozen=True, eq=False)
class Extremes:
    """The live states whose best or least probability of reaching a wanted exit is 0, and 1."""

    never: Mask
    surely: Mask
    picks: Ints
    """Places in the problem's choices that attain those. A minimiser's risk a miss elsewhere."""


def extremes(problem: Problem, wanted: Mask) -> Extremes:
    starts, choice_states = problem.transition_start[:-1], owners(problem.choice_start)
    never = steps_to_exits(problem, wanted, surely=not problem.maximize) == 0
    if problem.is_chain or not problem.maximize:
        steps = steps_to_exits(problem, ~wanted, never[choice_states])
        if problem.is_chain:
            return Extremes(never, steps == 0, problem.choice_start[:-1])
        missing = np.logical_and.reduceat(np.append(never, ~wanted)[problem.targets], starts)
        staying = first_largest(missing.astype(np.int64), problem.choice_start)
        picks = np.where(never, staying, approaching(problem, steps, ~wanted))
        return Extremes(never, steps == 0, picks)
    doubtful = never
    while True:
        doubtful = steps_to_exits(problem, ~wanted, doubtful[choice_states], surely=True) > 0
        risky = np.logical_or.reduceat(np.append(doubtful, ~wanted)[problem.targets], starts)
        steps = steps_to_exits(problem, wanted, banned=risky | doubtful[choice_states])
        if np.array_equal(steps == 0, doubtful):
            return Extremes(never, ~doubtful, approaching(problem, steps, wanted, ~risky))
        doubtful = steps == 0


def steps_to(mdp: Mdp, wanted: Mask, through: Mask | None = None) -> Ints:
    """The fewest steps from each state of a model to a wanted one; -1 if there is no way."""
    live = np.flatnonzero(~wanted & ~mdp.absorbing & (True if through is None else through))
    problem = Problem.on(mdp, live, Values.zeros_for)
    found = steps_to_exits(problem, wanted[problem.exits])
    steps = np.where(wanted, 0, -1)
    steps[live] = np.where(found > 0, found, -1)
    return steps


def can_avoid(mdp: Mdp, avoided: Mask) -> Mask:
    """The states from which some policy never meets an avoided one."""
    problem, safe = Problem.on(mdp, np.flatnonzero(~avoided), Values.zeros_for), ~avoided
    safe[problem.states] = steps_to_exits(problem, avoided[problem.exits], surely=True) == 0
    return safe


def staying(mdp: Mdp, states: Mask) -> Mask:
    """The choices that surely lead into the states."""
    return np.logical_and.reduceat(states[mdp.successors], mdp.transition_start[:-1])


def reachable(mdp: Mdp, through: Mask | None = None) -> Mask:
    """The states that some policy can visit from the initial ones, leaving only `through` ones."""
    initial = np.array(list(mdp.initial), np.int64)
    passable = np.ones(mdp.n_states, bool) if through is None else np.array(through)
    starts = mdp.transition_start[mdp.choice_start]
    return _forward_search(starts, mdp.successors, initial, passable)


@kernel
def _neighbours(starts: Ints, targets: Ints, n_exits: int) -> tuple[Ints, Ints]:
    """Each state's targets, without repeats."""
    latest = np.full(len(starts) + n_exits, -1, np.int32)
    new_starts, kept = np.zeros(len(starts), np.int64), np.empty(len(targets), np.int32)
    count = 0
    for state in range(len(starts) - 1):
        for target in targets[starts[state] : starts[state + 1]]:
            if latest[target] != state:
                latest[target], kept[count] = state, target
                count += 1
        new_starts[state + 1] = count
    return new_starts, kept[:count]


@kernel
def _backward_search(
    choice_start: Ints,
    transition_start: Ints,
    targets: Ints,
    wanted: Mask,
    paying: Mask,
    banned: Mask,
    surely: bool,
) -> Ints:
    n = len(choice_start) - 1
    # Counting sort of the choices by target: those into t end up at ends[t] .. ends[t + 1] - 1.
    ends = np.zeros(n + len(wanted) + 2, np.int64)
    for target in targets:
        ends[target + 2] += 1
    for target in range(2, len(ends)):
        ends[target] += ends[target - 1]
    incoming = np.empty(len(targets), np.int32)
    owner = np.empty(len(paying), np.int32)
    missing = np.empty(n, np.int32)
    steps = np.zeros(n + len(wanted), np.int64)
    queue = np.empty(n + len(wanted), np.int64)
    tail = 0
    for number in range(len(wanted)):
        if wanted[number]:
            queue[tail] = n + number
            tail += 1
    for state in range(n):
        missing[state] = choice_start[state + 1] - choice_start[state] if surely else 1
        for choice in range(choice_start[state], choice_start[state + 1]):
            owner[choice] = state
            if paying[choice]:
                missing[state] -= 1
            for transition in range(transition_start[choice], transition_start[choice + 1]):
                incoming[ends[targets[transition] + 1]] = choice
                ends[targets[transition] + 1] += 1
        if missing[state] <= 0:
            steps[state] = 1
            queue[tail] = state
            tail += 1
    head = 0
    while head < tail:
        target = queue[head]
        head += 1
        for entry in range(ends[target], ends[target + 1]):
            choice = incoming[entry]
            if not (paying[choice] or banned[choice]):
                paying[choice] = True
                state = owner[choice]
                missing[state] -= 1
                if missing[state] == 0:
                    steps[state] = steps[target] + 1
                    queue[tail] = state
                    tail += 1
    return steps[:n]


@kernel
def _forward_search(starts: Ints, successors: Ints, initial: Ints, passable: Mask) -> Mask:
    seen = np.zeros(len(starts) - 1, np.bool_)
    stack = np.empty(len(seen), np.int64)
    for size, state in enumerate(initial):
        seen[state] = True
        stack[size] = state
    size = len(initial)
    while size:
        size -= 1
        state = stack[size]
        if not passable[state]:
            continue
        for transition in range(starts[state], starts[state + 1]):
            if not seen[successors[transition]]:
                seen[successors[transition]] = True
                stack[size] = successors[transition]
                size += 1
    return seen
