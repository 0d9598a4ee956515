"""What the graph of a model decides: probabilities of 0 and 1, end components, and ways there."""

from dataclasses import dataclass

import numpy as np

from verixrl.core.arrays import Ints, Mask, first_largest, members, owners
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers import Problem, Values, graph


@dataclass(frozen=True, eq=False)
class Extremes:
    """The states whose best or least probability of reaching a target is 0, and 1."""

    never: Mask
    surely: Mask
    choices: Ints
    """They attain those probabilities. A minimiser's also risk missing the target elsewhere."""


def extremes(mdp: Mdp, live: Mask, target: Mask, maximize: bool) -> Extremes:
    """Runs end at the first state that is not live."""
    choices = mdp.choice_start[:-1].copy()
    live = live & ~mdp.absorbing
    if maximize and not is_chain(mdp):
        good = distances(mdp, live, target) > 0
        never = ~good & ~target
        while True:
            good &= distances(mdp, good, ~good & ~target, surely=True) == 0
            allowed = staying(mdp, good | target)
            steps = distances(mdp, good, target, allowed)
            if np.array_equal(steps > 0, good):
                break
            good = steps > 0
        choices[good] = _approaching(mdp, steps, target, allowed)
        return Extremes(never, good | target, choices)
    never = (distances(mdp, live, target, surely=True) == 0) & ~target
    steps = distances(mdp, live & ~never, never)
    if not is_chain(mdp):
        choices[never] = first_largest(staying(mdp, never).astype(int), mdp.choice_start)[never]
        choices[steps > 0] = _approaching(mdp, steps, never, None)
    return Extremes(never, ~never & (steps == 0), choices)


def is_chain(mdp: Mdp) -> bool:
    return mdp.n_choices == mdp.n_states


def staying(mdp: Mdp, states: Mask) -> Mask:
    """The choices that surely lead into the states."""
    return np.logical_and.reduceat(states[mdp.successors], mdp.transition_start[:-1])


def problem_on(mdp: Mdp, live: Mask, allowed: Mask | None, rewards: Rationals | None) -> Problem:
    """Undiscounted, with no payoffs. Each live state needs an allowed choice."""
    own = live[mdp.choice_states]
    choices = np.flatnonzero(own if allowed is None else own & allowed)
    return Problem.on(
        mdp,
        np.flatnonzero(live),
        Values.zeros_for,
        choices=choices,
        rewards=Rationals.constant(0, len(choices)) if rewards is None else rewards.take(choices),
        discount=1,
    )


def distances(
    mdp: Mdp, live: Mask, target: Mask, allowed: Mask | None = None, *, surely: bool = False
) -> Ints:
    """The fewest steps from each live state to the target; 0 if there is no way, and elsewhere."""
    problem, steps = problem_on(mdp, live, allowed, None), np.zeros(mdp.n_states, np.int64)
    steps[live] = graph.steps_to_exits(problem, target[problem.exits], surely=surely)
    return steps


def head_for(mdp: Mdp, live: Mask, target: Mask, allowed: Mask | None, choices: Ints) -> Mask:
    """Set the choices of the live states that have a way to the target, and mark those states."""
    steps = distances(mdp, live & ~target, target, allowed)
    choices[steps > 0] = _approaching(mdp, steps, target, allowed)
    return steps > 0


def end_components(mdp: Mdp, live: Mask, allowed: Mask | None = None) -> tuple[Mask, Ints]:
    """The choices inside maximal end components of live states, and each state's component."""
    usable = staying(mdp, live) & live[mdp.choice_states]
    if allowed is not None:
        usable &= allowed
    live = owning(mdp, usable)
    if not live.any():
        return usable, np.full(mdp.n_states, -1)
    inside, components = inside_of(
        mdp, live, graph.without_end_components(problem_on(mdp, live, usable, None))[1]
    )
    return inside & usable, components


def inside_of(mdp: Mdp, live: Mask, merged: Ints) -> tuple[Mask, Ints]:
    """The choices that stay within their state's component, and the components of all states."""
    components = np.full(mdp.n_states, -1, np.int32)
    components[live] = merged
    ahead, starts = components[mdp.successors], mdp.transition_start[:-1]
    own = components[mdp.choice_states]
    alike = (np.minimum.reduceat(ahead, starts) == own) & (
        np.maximum.reduceat(ahead, starts) == own
    )
    return alike & (own >= 0), components


def owning(mdp: Mdp, choices: Mask) -> Mask:
    """The states that have one of the choices."""
    return np.logical_or.reduceat(choices, mdp.choice_start[:-1])


def _approaching(mdp: Mdp, steps: Ints, target: Mask, allowed: Mask | None) -> Ints:
    """For each state with steps to go: of the choices that can get nearer, the nearest on average.

    Any of them would arrive in the end, but one that relies on a slip could take ages.
    """
    states = np.flatnonzero(steps)
    if not len(states):
        return states
    choices, choice_start = members(mdp.choice_start, states)
    transitions, starts = members(mdp.transition_start, choices)
    ahead = np.where(target | (steps > 0), steps, steps.max() + 1)[mdp.successors[transitions]]
    nearer = np.minimum.reduceat(ahead, starts[:-1]) < steps[states][owners(choice_start)]
    if allowed is not None:
        nearer &= allowed[choices]
    mean = np.add.reduceat(mdp.probabilities.take(transitions).floats() * ahead, starts[:-1])
    return choices[first_largest(np.where(nearer, -mean, -np.inf), choice_start)]
