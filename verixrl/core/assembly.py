"""A model from a list of transitions in any order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verixrl.core.arrays import Ints, group_starts, offsets
from verixrl.core.errors import InputError
from verixrl.core.rationals import Rationals, weighted_sums
from verixrl.core.states import Variable

Fields = dict[str, Any]
"""The arguments of `Mdp`."""


def assemble(
    states: Ints,
    choice_actions: Ints,
    successors: Ints,
    probabilities: Rationals,
    rewards: Rationals,
    **fields: Any,
) -> Fields:
    """From transitions in any order, each with its state, action and reward.

    Those of probability 0 are dropped, and those with the same successor are merged.
    """
    n_states, n_actions = len(fields["valuations"]), len(fields["actions"])
    if probabilities.test(lambda value: value < 0).any():
        raise InputError.at(fields["name"], None, "probabilities must not be negative.")
    keys = (states * np.int64(n_actions) + choice_actions) * n_states + successors
    order = np.flatnonzero(probabilities.test(bool))
    order = order[np.argsort(keys[order], kind="stable")]
    keys, probabilities = keys[order], probabilities.take(order)
    merged = group_starts(keys)
    choices = keys[merged[:-1]] // n_states
    transition_start = group_starts(choices)
    owner, action = np.divmod(choices[transition_start[:-1]], n_actions)
    counts = np.bincount(owner, minlength=n_states)
    for stuck in np.flatnonzero(counts == 0)[:1]:
        raise InputError.at(
            fields["name"],
            None,
            f"state {','.join(map(str, fields['valuations'][stuck]))} has no action. "
            "If it ends an episode, give it one that returns to it.",
        )
    return dict(
        choice_start=offsets(counts),
        transition_start=transition_start,
        successors=keys[merged[:-1]] % n_states,
        probabilities=Rationals.over(*probabilities.sums(merged)),
        rewards=weighted_sums(probabilities, rewards.take(order), merged[transition_start]),
        choice_actions=action,
        **fields,
    )


def variables_of(names: Sequence[str], valuations: NDArray[Any]) -> tuple[Variable, ...]:
    """Integer variables that range over the values they take."""
    return tuple(
        Variable(name, int(column.min()), int(column.max()))
        for name, column in zip(names, valuations.T, strict=True)
    )
