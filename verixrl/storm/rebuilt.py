"""A model that was built again from its source, and the test that ours is the same."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from operator import attrgetter
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from verixrl.core.arrays import Ints, Mask, locate, offsets, owners
from verixrl.core.mdp import Mdp, row_keys
from verixrl.core.rationals import Rationals
from verixrl.storm.outcomes import MismatchError
from verixrl.storm.text import to_fraction

Hashes = NDArray[np.uint64]


@dataclass(frozen=True, eq=False, kw_only=True)
class Rebuilt:
    """The fields mean what an `Mdp`'s do, but states and choices may come in any order."""

    valuations: Ints
    choice_states: Ints
    transition_start: Ints
    successors: Ints
    probabilities: Rationals
    rewards: Rationals
    actions: Mapping[str, Mask]
    """The choices that the source gives each name."""
    labels: Mapping[str, Mask]
    starts: Mask | None
    """None if the user replaced them."""


def dynamics_of(model: Any, reward: str | None) -> dict[str, Any]:
    """The fields of a `Rebuilt` that do not depend on the kind of source."""
    matrix, names = model.transition_matrix, model.choice_labeling
    states = np.arange(model.nr_states)
    if model.is_nondeterministic_model:
        states = owners(np.array(model.nondeterministic_choice_indices))
    paid = Rationals.constant(0, len(states))
    if reward is not None:
        rewards = model.get_reward_model(reward)
        if rewards.has_state_rewards:
            paid = _rationals(rewards.state_rewards).take(states)
        if rewards.has_state_action_rewards:
            paid += _rationals(rewards.state_action_rewards)
    sizes = map(len, map(matrix.get_row, range(matrix.nr_rows)))
    return {
        "choice_states": states,
        "transition_start": offsets(np.fromiter(sizes, np.int64)),
        "successors": np.fromiter(map(attrgetter("column"), matrix), np.int64),
        "probabilities": _rationals(map(attrgetter("value"), matrix)),
        "rewards": paid,
        "actions": {name: mask_of(names.get_choices(name)) for name in names.get_labels()},
    }


def mask_of(bits: Any) -> Mask:
    marked = np.zeros(len(bits), bool)
    marked[np.fromiter(bits, np.int64)] = True
    return marked


def require_same(mdp: Mdp, rebuilt: Rebuilt) -> None:
    """Match states by their variables' values, and compare all that they have, exactly."""
    numbers = _numbers(mdp, rebuilt.valuations)
    marks = [
        (f"the label {name}", mdp.labelled(name), mask) for name, mask in rebuilt.labels.items()
    ]
    if rebuilt.starts is not None:
        marks.append(("being a start", mdp.is_initial, rebuilt.starts))
    for what, ours, theirs in marks:
        _require_none(mdp, numbers[ours[numbers] != theirs], what)

    # A choice becomes a sum of random 64-bit codes, which no order of its transitions changes.
    generator = Random(0)
    codes: dict[object, int] = defaultdict(lambda: generator.getrandbits(64), {Fraction(0): 0})
    places = np.random.default_rng(0).integers(2**64, size=(2, mdp.n_states), dtype=np.uint64) | 1

    def coded(values: Rationals) -> Hashes:
        return np.array([codes[value] for value in values.table], np.uint64)[values.index]

    def hashed(model: Mdp | Rebuilt, states: Ints) -> Hashes:
        source, target = places[:, states]
        steps = coded(model.probabilities)
        steps *= target[model.successors]
        total = np.add.reduceat(steps, model.transition_start[:-1]) + coded(model.rewards)
        total += source[model.choice_states]
        return np.asarray((total ^ total >> 29) * source[model.choice_states])

    own, other = hashed(mdp, np.arange(mdp.n_states)), hashed(rebuilt, numbers)
    surplus = np.add.reduceat(own, mdp.choice_start[:-1])
    np.subtract.at(surplus, numbers[rebuilt.choice_states], other)
    _require_none(mdp, np.flatnonzero(surplus), "the transitions or rewards")
    for action, name in enumerate(mdp.actions):
        if name in rebuilt.actions:
            named = np.flatnonzero(mdp.choice_actions == action)
            named = named[np.argsort(own[named])]
            missing = locate(np.sort(other[rebuilt.actions[name]]), own[named]) < 0
            _require_none(mdp, mdp.choice_states[named[missing]], f"the action {name}")


def _numbers(mdp: Mdp, valuations: Ints) -> Ints:
    """Our number for each of the source's states."""
    ours, theirs = np.split(row_keys(np.concatenate([mdp.valuations, valuations])), [mdp.n_states])
    order = np.argsort(ours, kind="stable")
    if not np.array_equal(ours[order], np.sort(theirs)):
        raise MismatchError(
            f"the states of {mdp.name}: the {len(theirs):,} that its source gives are not the "
            f"{len(ours):,} that verixrl built."
        )
    return order[np.searchsorted(ours[order], theirs)]


def _require_none(mdp: Mdp, states: Ints, what: str) -> None:
    if len(states):
        raise MismatchError(
            f"{what} in state {mdp.describe(int(states.min()))}: the source of {mdp.name} does "
            "not give what verixrl built."
        )


def _rationals(values: Iterable[Any]) -> Rationals:
    places: dict[str, int] = defaultdict(lambda: len(places))
    index = np.fromiter(map(places.__getitem__, map(str, values)), np.int32)
    return Rationals(tuple(map(to_fraction, places)), index)
