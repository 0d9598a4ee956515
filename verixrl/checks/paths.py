"""The most likely path on which an event happens, or on which it no longer can."""

import math
from dataclasses import dataclass

import numpy as np

from verixrl.core.arrays import Ints, Mask, members, owners
from verixrl.core.mdp import Mdp

MAX_WORK = 50_000_000
"""The search gives up after following this many transitions."""
_LEAST_STEP_WORK = 500


@dataclass(frozen=True, eq=False)
class Until:
    """Reaching `hit` between the first step and the last, through states that `hold`."""

    model: Mdp
    hold: Mask
    hit: Mask
    hopeless: Mask
    choices: Ints | None
    """The policy to follow. With none, a path may take any action."""
    first: int = 0
    last: int | None = None
    negated: bool = False
    """Whether the property says that this does not happen."""
    product: tuple[Ints, Ints, Ints] | None = None
    """If `mdp` is a product: where each state of the model enters it, and the model's number for
    each of its states and each of its choices."""


def likeliest(event: Until, start: int, satisfying: bool) -> tuple[Ints, Ints] | None:
    """The states of the path, and the choice taken in each but the last. Floats pick the path."""
    if event.product is None:
        return _search(event, start, satisfying != event.negated)
    entries, states, choices = event.product
    found = _search(event, int(entries[start]), satisfying != event.negated)
    return found and (states[found[0]], choices[found[1]])


def _search(event: Until, start: int, happens: bool) -> tuple[Ints, Ints] | None:
    mdp, table = event.model, event.model.probabilities.table
    costs = np.array([_surprise(*value.as_integer_ratio()) for value in table])
    cheapest = np.full(mdp.n_states, np.inf)
    states, spent = np.array([start]), np.zeros(1)
    # For each step: the states reached, each one's place in the step before, and the choice taken.
    trail: list[tuple[Ints, Ints, Ints]] = [(states, states, states)]
    best: tuple[float, int, int] = np.inf, -1, -1
    work = 0
    while len(states):
        if (work := work + _LEAST_STEP_WORK) > MAX_WORK:
            return None
        step = len(trail) - 1
        won = event.hit[states] & (step >= event.first)
        lost = ~won & (event.hopeless[states] | ~event.hold[states] | (step == event.last))
        for place in np.flatnonzero(won if happens else lost).tolist():
            best = min(best, (spent[place], step, place))
        going = ~won & ~lost & (spent < best[0])
        if step >= event.first and (happens or event.last is None):
            going &= spent < cheapest[states]  # Arriving later at no less cost cannot help.
            cheapest[states[going]] = spent[going]
        places = np.flatnonzero(going)
        if event.choices is None:
            choices, starts = members(mdp.choice_start, states[places])
            places = places[owners(starts)]
        else:
            choices = event.choices[states[places]]
        transitions, starts = members(mdp.transition_start, choices)
        work += len(transitions)
        taken, ahead = owners(starts), mdp.successors[transitions]
        spent = spent[places[taken]] + costs[mdp.probabilities.index[transitions]]
        order = np.lexsort((spent, ahead))
        kept = order[np.flatnonzero(np.diff(ahead[order], prepend=-1))]
        states, spent = ahead[kept], spent[kept]
        trail.append((states, places[taken[kept]], choices[taken[kept]]))
    _, step, place = best
    if step < 0:
        return None
    path = []
    for states, before, choices in trail[step::-1]:
        path.append((states[place], choices[place]))
        place = before[place]
    visited, chosen = np.array(path[::-1]).T
    return visited, chosen[1:]


def _surprise(numerator: int, denominator: int) -> float:
    return math.log(denominator) - math.log(numerator) if numerator > 0 else math.inf
