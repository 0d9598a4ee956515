"""What the transition graph alone decides: distances, and end components."""

from dataclasses import replace

import numpy as np

from verixrl.core.arrays import Ints, Mask, first_true, kernel, members, offsets, owners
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
    if banned is None and not surely and len(problem.choices) > len(problem):
        # Any choice will do, so merge them: far fewer edges to follow backwards.
        starts = problem.transition_start[problem.choice_start]
        paying = np.bincount(
            np.searchsorted(problem.choice_start, np.flatnonzero(paying), "right") - 1,
            minlength=len(problem),
        ).astype(bool)
        layout = np.arange(len(starts)), *_neighbours(starts, problem.targets, len(wanted))
    banned = np.zeros(len(paying), bool) if banned is None else np.array(banned)
    return _backward_search(*layout, np.array(wanted), paying, banned, surely)


def certain_arrivals(problem: Problem, wanted: Mask) -> tuple[Mask, Ints]:
    """The live states that reach a wanted exit with probability 1, and choices that do it."""
    starts, choice_states = problem.transition_start[:-1], owners(problem.choice_start)
    is_chain = len(problem.choices) == len(problem)
    if is_chain or not problem.maximize:
        hopeless = steps_to_exits(problem, wanted, surely=True) == 0
        certain = steps_to_exits(problem, ~wanted, hopeless[choice_states]) == 0
        return certain, problem.choices[problem.choice_start[:-1][certain]]
    doubtful = np.zeros(len(problem), bool)
    while True:
        doubtful = steps_to_exits(problem, ~wanted, doubtful[choice_states], surely=True) > 0
        risky = np.logical_or.reduceat(np.concatenate([doubtful, ~wanted])[problem.targets], starts)
        steps = steps_to_exits(problem, wanted, banned=risky | doubtful[choice_states])
        if np.array_equal(steps == 0, doubtful):
            break
        doubtful = steps == 0
    nearest = np.minimum.reduceat(np.pad(steps, (0, len(wanted)))[problem.targets], starts)
    approaching = (~risky & (nearest < steps[choice_states])) | doubtful[choice_states]
    return ~doubtful, problem.choices[first_true(approaching, problem.choice_start)[~doubtful]]


def steps_to(mdp: Mdp, wanted: Mask, through: Mask | None = None) -> Ints:
    """The fewest steps from each state of a model to a wanted one; -1 if there is no way."""
    live = np.flatnonzero(~wanted & ~mdp.absorbing & (True if through is None else through))
    problem = Problem.on(mdp, live, Values.zeros_for)
    found = steps_to_exits(problem, wanted[problem.exits])
    steps = np.where(wanted, 0, -1)
    steps[live] = np.where(found > 0, found, -1)
    return steps


def reachable(mdp: Mdp, through: Mask | None = None) -> Mask:
    """The states that some policy can visit from the initial ones, leaving only `through` ones."""
    initial = np.array(list(mdp.initial), np.int64)
    passable = np.ones(mdp.n_states, bool) if through is None else np.array(through)
    starts = mdp.transition_start[mdp.choice_start]
    return _forward_search(starts, mdp.successors, initial, passable)


def without_end_components(problem: Problem) -> tuple[Problem, Ints]:
    """Merge each set of live states that a policy can roam for ever, for free, into one state.

    With discount 1 this keeps the maximal values. Returns the new number of each live state too.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n = len(problem)
    choice_states, transition_choices = (
        owners(problem.choice_start),
        owners(problem.transition_start),
    )
    sources, targets = choice_states[transition_choices], problem.targets
    internal = problem.rewards.test(lambda reward: reward == 0)
    while True:
        edges = internal[transition_choices]
        graph = coo_array(
            (np.ones(edges.sum(), bool), (sources[edges], targets[edges])),
            shape=(n + len(problem.exits),) * 2,
        )
        components = connected_components(graph, connection="strong")[1]
        inside = components[sources] == components[targets]
        staying = internal & np.logical_and.reduceat(inside, problem.transition_start[:-1])
        if np.array_equal(staying, internal):
            break
        internal = staying
    _, leaders, merged = np.unique(components[:n], return_index=True, return_inverse=True)
    # A merged state with no way out keeps one choice, which then loops and is worth 0.
    ways_out = np.bincount(merged[choice_states[~internal]], minlength=len(leaders))
    internal[problem.choice_start[leaders[ways_out == 0]]] = False
    kept = np.flatnonzero(~internal)
    kept = kept[np.argsort(merged[choice_states[kept]], kind="stable")]
    transitions, transition_start = members(problem.transition_start, kept)
    renumbered = np.concatenate([merged, len(leaders) + np.arange(len(problem.exits))])
    quotient = replace(
        problem,
        states=problem.states[leaders],
        choices=problem.choices[kept],
        choice_start=offsets(np.maximum(ways_out, 1)),
        transition_start=transition_start,
        targets=renumbered[targets[transitions]].astype(np.int32),
        probabilities=problem.probabilities.take(transitions),
        rewards=problem.rewards.take(kept),
    )
    return quotient, merged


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
