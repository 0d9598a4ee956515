"""What the transition graph alone decides: distances, and probabilities of 0 and 1."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, first_largest, kernel
from verixrl.core.mdp import Mdp
from verixrl.solvers.problem import Problem
from verixrl.solvers.values import Values


class Reverse(NamedTuple):
    """The choices into target t are incoming[ends[t] : ends[t + 1]]; each has its `owner`."""

    ends: Ints
    incoming: Ints
    owner: Ints

    @classmethod
    def of(cls, choice_start: Ints, transition_start: Ints, targets: Ints, exits: int) -> "Reverse":
        sizes = len(choice_start) + exits + 1, len(targets), len(transition_start) - 1
        reverse = cls(*(np.zeros(size, np.uint32) for size in sizes))
        _sort_by_target(choice_start, transition_start, targets.view(np.uint32), reverse)
        return reverse


def steps_to_exits(
    problem: Problem,
    wanted: Mask,
    paying: Mask | None = None,
    *,
    surely: bool = False,
    banned: Mask | None = None,
    reverse: Reverse | None = None,
) -> Ints:
    """The fewest steps in which each live state can reach a wanted exit; 0 if it cannot.

    Taking a `paying` choice counts as arriving. With `surely`, the choices are an opponent's:
    a state counts only if every policy leaves some chance of arriving. Several searches
    may share the problem's `reverse`.
    """
    starts = problem.choice_start
    paying = np.zeros(len(problem.choices), bool) if paying is None else np.array(paying)
    if reverse is None and banned is None and not surely and not problem.is_chain:
        # Any choice will do, so merge them: far fewer edges to follow backwards.
        merged = _neighbours(problem.transition_start[starts], problem.targets, len(wanted))
        paying = np.bincount(
            np.searchsorted(problem.choice_start, np.flatnonzero(paying), "right") - 1,
            minlength=len(problem),
        ).astype(bool)
        starts = np.arange(len(starts))
        reverse = Reverse.of(starts, *merged, len(wanted))
    banned = np.zeros(len(paying), bool) if banned is None else np.array(banned)
    reverse = reverse or _reverse(problem)
    return _backward_search(starts, reverse, np.array(wanted), paying, banned, surely)


def _reverse(problem: Problem) -> Reverse:
    layout = problem.choice_start, problem.transition_start, problem.targets
    return Reverse.of(*layout, len(problem.exits))


def approaching(problem: Problem, steps: Ints, wanted: Mask, allowed: Mask | None = None) -> Ints:
    """For each live state: of its choices that can lower `steps`, the lowest on average.

    Any of them would arrive in the end, but one that relies on a slip could take ages.
    """
    far, chances = steps.max() + 1, problem.probabilities
    return _approaching(
        (problem.choice_start, problem.transition_start, problem.targets),
        chances.index,
        np.array([float(chance) for chance in chances.table]),
        np.append(np.where(steps, steps, far), np.where(wanted, 0, far)),
        steps,
        np.ones(len(problem.choices), bool) if allowed is None else np.array(allowed),
    )


@dataclass(frozen=True, eq=False)
class Extremes:
    """The live states whose best or least probability of reaching a wanted exit is 0, and 1."""

    never: Mask
    surely: Mask
    picks: Ints
    """Places in the problem's choices that attain those. A minimiser's risk a miss elsewhere."""


def extremes(problem: Problem, wanted: Mask) -> Extremes:
    search, sizes = (
        partial(steps_to_exits, problem, reverse=_reverse(problem)),
        np.diff(problem.choice_start),
    )
    never = search(wanted, surely=not problem.maximize) == 0
    if problem.is_chain or not problem.maximize:
        steps = search(~wanted, never.repeat(sizes))
        if problem.is_chain or not steps.any():
            return Extremes(never, steps == 0, problem.choice_start[:-1])
        hitting = _may_enter(problem.transition_start, problem.targets, np.append(~never, wanted))
        staying = first_largest(~hitting, problem.choice_start)
        picks = np.where(never, staying, approaching(problem, steps, ~wanted))
        return Extremes(never, steps == 0, picks)
    doubtful = never
    while True:
        doubtful = search(~wanted, doubtful.repeat(sizes), surely=True) > 0
        risky = _may_enter(problem.transition_start, problem.targets, np.append(doubtful, ~wanted))
        steps = search(wanted, banned=risky | doubtful.repeat(sizes))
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
    return ~_may_enter(mdp.transition_start, mdp.successors, ~states)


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
def _may_enter(transition_start: Ints, targets: Ints, marked: Mask) -> Mask:
    found = np.zeros(len(transition_start) - 1, np.bool_)
    for choice in range(len(found)):
        for transition in range(transition_start[choice], transition_start[choice + 1]):
            found[choice] |= marked[targets[transition]]
    return found


@kernel
def _approaching(
    layout: tuple[Ints, Ints, Ints],
    index: Ints,
    table: Floats,
    ahead: Ints,
    steps: Ints,
    allowed: Mask,
) -> Ints:
    choice_start, transition_start, targets = layout
    picks = choice_start[:-1].copy()
    for state in np.flatnonzero(steps):
        least = np.inf
        for choice in range(choice_start[state], choice_start[state + 1]):
            mean, nearer = 0.0, False
            for transition in range(transition_start[choice], transition_start[choice + 1]):
                mean += table[index[transition]] * ahead[targets[transition]]
                nearer |= ahead[targets[transition]] < steps[state]
            if nearer and allowed[choice] and mean < least:
                least, picks[state] = mean, choice
    return picks


@kernel
def _sort_by_target(
    choice_start: Ints, transition_start: Ints, targets: Ints, reverse: Reverse
) -> None:
    (ends, incoming, owner), one = reverse, np.uint32(1)
    for target in targets:
        ends[target + one + one] += one
    for target in range(2, len(ends)):
        ends[target] += ends[target - 1]
    for state in range(len(choice_start) - 1):
        for choice in range(choice_start[state], choice_start[state + 1]):
            owner[choice] = state
            for transition in range(transition_start[choice], transition_start[choice + 1]):
                incoming[ends[targets[transition] + one]] = choice
                ends[targets[transition] + one] += one


@kernel
def _backward_search(
    choice_start: Ints, reverse: Reverse, wanted: Mask, paying: Mask, banned: Mask, surely: bool
) -> Ints:
    (ends, incoming, owner), n = reverse, len(choice_start) - 1
    missing, steps = np.empty(n, np.int32), np.zeros(n + len(wanted), np.int64)
    queue, head, tail = np.empty(n + len(wanted), np.uint32), 0, 0
    for number in np.flatnonzero(wanted):
        queue[tail] = n + number
        tail += 1
    for state in range(n):
        missing[state] = choice_start[state + 1] - choice_start[state] if surely else 1
    for choice in range(len(paying)):
        if paying[choice]:
            missing[owner[choice]] -= 1
            if missing[owner[choice]] == 0:
                steps[owner[choice]], queue[tail] = 1, owner[choice]
                tail += 1
    while head < tail:
        target = queue[head]
        head += 1
        for entry in range(ends[target], ends[target + np.uint32(1)]):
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
