"""The solvers' graph analyses, for sets of a whole model's states and choices."""

from dataclasses import replace

import numpy as np

from verixrl.core.arrays import Ints, Mask, owners
from verixrl.core.mdp import Mdp
from verixrl.core.rationals import Rationals
from verixrl.solvers import graph
from verixrl.solvers.components import Quotient
from verixrl.solvers.problem import Problem
from verixrl.solvers.values import Values


def extremes(mdp: Mdp, target: Mask, maximize: bool) -> tuple[Mask, Ints]:
    """The states that surely reach the target under the best or worst policy, and its choices."""
    surely, choices = target.copy(), mdp.choice_start[:-1].copy()
    if len(live := np.flatnonzero(~target)):
        known = graph.extremes(mdp, live, target, maximize)
        surely[live], choices[live] = known.surely, known.choices
    return surely, choices


def is_chain(mdp: Mdp) -> bool:
    return mdp.n_choices == mdp.n_states


def as_graph(mdp: Mdp) -> Mdp:
    """With each transition a choice of its own, so that a policy picks a path."""
    starts, count = mdp.transition_start[mdp.choice_start], len(mdp.successors)
    return replace(
        mdp,
        choice_start=starts,
        transition_start=np.arange(count + 1),
        probabilities=Rationals.constant(1, count),
        rewards=Rationals.constant(0, count),
        reward_structures=(),
        actions=tuple(map(str, range(np.diff(starts).max()))),
        choice_actions=np.arange(count) - starts[owners(starts)],
    )


def problem_on(mdp: Mdp, live: Mask, allowed: Mask | None, rewards: Rationals | None) -> Problem:
    """Undiscounted, with no payoffs. Each live state needs an allowed choice."""
    own = live.repeat(np.diff(mdp.choice_start))
    choices = np.flatnonzero(own if allowed is None else own & allowed)
    return Problem.on(
        mdp,
        np.flatnonzero(live),
        Values.zeros_for,
        choices=choices,
        rewards=Rationals.constant(0, len(choices)) if rewards is None else rewards.take(choices),
        discount=1,
    )


def head_for(mdp: Mdp, live: Mask, target: Mask, allowed: Mask | None, choices: Ints) -> Mask:
    """Set the choices of the live states that have a way to the target, and mark those states."""
    problem = problem_on(mdp, live & ~target, allowed, None)
    steps = graph.steps_to_exits(problem, wanted := target[problem.exits])
    if steps.any():
        picks = graph.approaching(problem, steps, wanted)
        choices[problem.states[steps > 0]] = problem.choices[picks[steps > 0]]
    return mdp.mask(problem.states[steps > 0])


def end_components(mdp: Mdp, live: Mask, allowed: Mask | None = None) -> tuple[Mask, Ints]:
    """The choices inside maximal end components of live states, and each state's component."""
    inside = graph.staying(mdp, live) & live[mdp.choice_states]
    if allowed is not None:
        inside &= allowed
    components = np.full(mdp.n_states, -1)
    if inside.any():
        quotient = Quotient.of(problem := problem_on(mdp, owning(mdp, inside), inside, None))
        inside[problem.choices], components[problem.states] = quotient.inside, quotient.merged
    return inside, components


def owning(mdp: Mdp, choices: Mask) -> Mask:
    """The states that have one of the choices."""
    return np.logical_or.reduceat(choices, mdp.choice_start[:-1])
