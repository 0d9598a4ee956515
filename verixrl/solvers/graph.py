"""What the transition graph alone decides: distances, and probabilities of 0 and 1."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask, first_true, kernel, members, offsets
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers.problem import Problem
from verixrl.solvers.values import Values

Layout = tuple[Ints, Ints, Ints]
"""Where each state's choices start, where each choice's transitions start, and their targets."""


class _Reverse(NamedTuple):
    """The live states' choices into target t are incoming[ends[t] : ends[t + 1]]."""

    choice_start: Ints
    ends: Ints
    incoming: Ints
    owner: Ints

    @classmethod
    def of(cls, layout: Layout, live: Mask, exits: int) -> "_Reverse":
        sizes = len(live) + exits + 2, len(layout[2]), len(layout[1]) - 1
        reverse = cls(layout[0], *(np.zeros(size, np.uint32) for size in sizes))
        _sort_by_target(layout, live, reverse)
        return reverse

    def steps(
        self, wanted: Mask, paying: Mask | None, surely: bool = False, banned: Mask | None = None
    ) -> Ints:
        """`wanted` is about the last targets."""
        masks = (
            np.zeros(len(self.owner), bool) if x is None else np.array(x) for x in (paying, banned)
        )
        return _backward_search(self, np.array(wanted), next(masks), next(masks), surely)


def _layout(choice_start: Ints, transition_start: Ints, targets: Ints) -> Layout:
    """Of one type, so that Numba compiles once. Unsigned indices spare it a test."""
    views = choice_start.view(), transition_start.view(), targets.view(np.uint32)
    for view in views:
        view.flags.writeable = False
    return views


def _layout_of(problem: Problem) -> Layout:
    return _layout(problem.choice_start, problem.transition_start, problem.targets)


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
    layout, starts = _layout_of(problem), problem.choice_start
    if banned is None and not surely and not problem.is_chain:
        # Any choice will do, so merge them: far fewer edges to follow backwards.
        merged = _neighbours(problem.transition_start[starts], problem.targets, len(wanted))
        layout = _layout(np.arange(len(starts)), *merged)
        if paying is not None:
            paying = np.diff(offsets(paying)[starts]) > 0
    reverse = _Reverse.of(layout, np.ones(len(starts) - 1, bool), len(wanted))
    return reverse.steps(wanted, paying, surely, banned).astype(np.int64)


def steps_to_likely_exits(chain: Problem) -> Ints:
    """The same for the exits that some state enters at least half as often as any successor."""
    chances, firsts = chain.probabilities.floats(), chain.transition_start[:-1]
    leaving = np.maximum.reduceat(chances * (chain.targets >= len(chain)), firsts)
    likely = 2 * leaving >= np.maximum.reduceat(chances, firsts)
    return steps_to_exits(chain, np.zeros(len(chain.exits), bool), likely)


def approaching(problem: Problem, steps: Ints, wanted: Mask, allowed: Mask | None = None) -> Ints:
    """For each live state: of its choices that can lower `steps`, the lowest on average.

    Any of them would arrive in the end, but one that relies on a slip could take ages.
    """
    ends = np.append(np.zeros(len(steps), bool), wanted)
    return _nearest(_layout_of(problem), problem.probabilities, steps, ends, allowed)


def _nearest(
    layout: Layout, chances: Rationals, steps: Ints, ends: Mask, allowed: Mask | None
) -> Ints:
    ahead = np.full(len(ends), steps.max() + 1, np.int32)
    np.copyto(ahead[: len(steps)], steps, where=steps > 0)
    ahead[ends] = 0
    allowed = np.ones(len(layout[1]) - 1, bool) if allowed is None else np.array(allowed)
    table = np.array([float(chance) for chance in chances.table])
    return _approaching(layout, chances.index, table, ahead, steps > 0, allowed)


@dataclass(frozen=True, eq=False)
class Extremes:
    """The live states whose best or least probability of reaching a wanted exit is 0, and 1."""

    never: Mask
    surely: Mask
    choices: Ints
    """The model's choices that attain those. A minimiser's risk a miss elsewhere."""


def extremes(
    mdp: Mdp, live: Ints, wanted: Mask, maximize: bool, choices: Ints | None = None
) -> Extremes:
    """Much of a model is searched where it lies. Less is cut out, to take time in its own size."""
    if choices is None and 4 * len(live) > mdp.n_states:
        layout = _layout(mdp.choice_start, mdp.transition_start, mdp.successors)
        never, surely, picks = _extremes(
            layout, mdp.probabilities, mdp.mask(live), wanted, maximize
        )
        return Extremes(never[live], surely[live], picks[live])
    problem = Problem.on(mdp, live, Values.zeros_for, choices=choices)
    is_live = np.arange(len(live) + len(problem.exits)) < len(live)
    wanted = wanted[np.append(live, problem.exits)]
    never, surely, picks = _extremes(
        _layout_of(problem), problem.probabilities, is_live, wanted, maximize
    )
    return Extremes(never, surely, problem.choices[picks])


def _extremes(
    layout: Layout, chances: Rationals, live: Mask, wanted: Mask, maximize: bool
) -> tuple[Mask, Mask, Ints]:
    """Both masks are about all the targets, of which the first have choices."""
    starts, good, bad = layout[0], wanted & ~live, ~wanted & ~live
    n, is_chain = len(starts) - 1, len(starts) == len(layout[1])
    live, search = live[:n], _Reverse.of(layout, live[:n], len(live) - n).steps

    def of_choices(states: Mask) -> Mask:
        return states if is_chain else states.repeat(np.diff(starts))

    def entering(states: Mask, exits: Mask) -> Mask:
        return _may_enter(*layout[1:], np.pad(states, (0, len(exits) - n)) | exits)

    never = live & (search(good, None, not maximize) == 0)
    if is_chain or not maximize:
        steps = search(bad, of_choices(never))
        if is_chain or not steps.any():
            return never, steps == 0, starts[:-1]
        picks = _nearest(layout, chances, steps, bad, None)
        places, own = members(starts, np.flatnonzero(never))
        picks[never] = places[first_true(~entering(live & ~never, good)[places], own)]
        return never, steps == 0, picks
    doubtful = never
    while True:
        doubtful = search(bad, of_choices(doubtful), True) > 0
        risky = entering(doubtful, bad)
        steps = search(good, None, banned=risky | of_choices(doubtful))
        if np.array_equal(missing := live & (steps == 0), doubtful):
            return never, ~doubtful, _nearest(layout, chances, steps, good, ~risky)
        doubtful = missing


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
    return ~_may_enter(mdp.transition_start, mdp.successors.view(np.uint32), ~states)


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
    layout: Layout,
    index: Ints,
    table: Floats,
    ahead: Ints,
    moving: Mask,
    allowed: Mask,
) -> Ints:
    choice_start, transition_start, targets = layout
    picks = choice_start[:-1].copy()
    for state in range(len(moving)):
        least = np.inf
        for choice in range(choice_start[state], choice_start[state + 1] * moving[state]):
            mean, nearer = 0.0, False
            for transition in range(transition_start[choice], transition_start[choice + 1]):
                mean += table[index[transition]] * ahead[targets[transition]]
                nearer |= ahead[targets[transition]] < ahead[state]
            if nearer and allowed[choice] and mean < least:
                least, picks[state] = mean, choice
    return picks


@kernel
def _sort_by_target(layout: Layout, live: Mask, reverse: _Reverse) -> None:
    (choice_start, transition_start, targets), (_, ends, incoming, owner) = layout, reverse
    one = np.uint32(1)
    for state in range(len(live)):
        if live[state]:
            first, last = choice_start[state], choice_start[state + 1]
            for transition in range(transition_start[first], transition_start[last]):
                ends[targets[transition] + one + one] += one
    for target in range(2, len(ends)):
        ends[target] += ends[target - 1]
    for state in range(len(live)):
        for choice in range(choice_start[state], choice_start[state + 1] * live[state]):
            owner[choice] = state
            for transition in range(transition_start[choice], transition_start[choice + 1]):
                incoming[ends[targets[transition] + one]] = choice
                ends[targets[transition] + one] += one


@kernel
def _backward_search(
    reverse: _Reverse, wanted: Mask, paying: Mask, banned: Mask, surely: bool
) -> Ints:
    choice_start, ends, incoming, owner = reverse
    n, count = len(choice_start) - 1, len(ends) - 2
    missing, steps = np.empty(n, np.int32), np.zeros(count, np.int32)
    queue, head, tail = np.empty(count, np.uint32), 0, 0
    for number in range(len(wanted)):
        if wanted[number]:
            queue[tail] = count - len(wanted) + number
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
