"""A policy's actions, in words and as arrows."""

from itertools import groupby, pairwise
from operator import itemgetter

import numpy as np

from verixrl.core.arrays import Floats, Ints, members, offsets, owners
from verixrl.core.policy import Policy
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import INK, Layer, action_names, figures

_RARE = 0.05
"""An action with a smaller probability gets no arrow."""


def arrows(plane: Plane, label: str, choices: Ints, chances: Floats | None = None) -> Layer:
    """An arrow for each choice, in the state that it belongs to."""
    states = plane.model.choice_states[choices]
    return Layer(
        "arrows", label, INK, plane.tiles[states], plane.headings(choices), states, chances
    )


def policy_arrows(plane: Plane, label: str, policy: Policy, states: Ints) -> Layer:
    choices, chances, _ = _taken(policy, states[~policy.model.absorbing[states]])
    if (chances == 1).all():
        return arrows(plane, label, choices)
    drawn = chances >= _RARE
    return arrows(plane, f"{label}s, longer if likelier", choices[drawn], chances[drawn])


def mixtures(policy: Policy, states: Ints) -> list[str]:
    """Each state's action or, if it has several, each with its probability, likeliest first."""
    choices, chances, starts = _taken(policy, states)
    names, numbers = action_names(policy.model, choices), figures(chances)
    pairs = list(zip(names, numbers, strict=True))
    return [
        _mixture(pairs[first:end]) if end - first > 1 and names[first] else names[first]
        for first, end in pairwise(starts.tolist())
    ]


def _mixture(pairs: list[tuple[str, str]]) -> str:
    alike = ((chance, [name for name, _ in each]) for chance, each in groupby(pairs, itemgetter(1)))
    return "; ".join(
        f"{', '.join(names)} {chance}{' each' * (len(names) > 1)}" for chance, names in alike
    )


def _taken(policy: Policy, states: Ints) -> tuple[Ints, Floats, Ints]:
    """The choices that can be taken, their chances, and where each state's begin."""
    choices, starts = members(policy.model.choice_start, states)
    exact, places = policy.probabilities.take(choices), owners(starts)
    chances = exact.floats()
    order = np.lexsort((-chances, places))
    order = order[exact.test(bool)[order]]
    return choices[order], chances[order], offsets(np.bincount(places[order], None, len(states)))
