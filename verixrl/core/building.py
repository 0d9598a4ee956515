"""Building a model from a list of transitions, from arrays, or from a successor function."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from verixrl.core.arrays import Ints, offsets, owners
from verixrl.core.errors import InputError
from verixrl.core.mdp import MAX_STATES, Mdp, State, Variable
from verixrl.core.policy import weighted_sums
from verixrl.core.rationals import Number, Rationals, rational

Outcome = tuple[Number, Any] | tuple[Number, Any, Number]
"""A probability, a successor and, optionally, a reward."""

ROUNDING = 1e-6
"""How far from 1 the floats of a distribution may sum. Single precision needs this much."""


def assemble(
    states: Ints,
    choice_actions: Ints,
    successors: Ints,
    probabilities: Rationals,
    rewards: Rationals,
    **fields: Any,
) -> Mdp:
    """A model from transitions in any order, each with its state, action and reward.

    Those of probability 0 are dropped, and those with the same successor are merged.
    """
    n_states, n_actions = len(fields["valuations"]), len(fields["actions"])
    if probabilities.test(lambda value: value < 0).any():
        raise InputError.at(fields["name"], None, "probabilities must not be negative.")
    keys = (states * np.int64(n_actions) + choice_actions) * n_states + successors
    order = np.flatnonzero(probabilities.test(bool))
    order = order[np.argsort(keys[order], kind="stable")]
    keys, probabilities = keys[order], probabilities.take(order)
    merged = _group_starts(keys)
    choices = keys[merged[:-1]] // n_states
    transition_start = _group_starts(choices)
    owner, action = np.divmod(choices[transition_start[:-1]], n_actions)
    counts = np.bincount(owner, minlength=n_states)
    for stuck in np.flatnonzero(counts == 0)[:1]:
        raise InputError.at(
            fields["name"],
            None,
            f"state {','.join(map(str, fields['valuations'][stuck]))} has no action. "
            "If it ends an episode, give it one that returns to it.",
        )
    return Mdp(
        choice_start=offsets(counts),
        transition_start=transition_start,
        successors=keys[merged[:-1]] % n_states,
        probabilities=Rationals.over(*probabilities.sums(merged)),
        rewards=weighted_sums(probabilities, rewards.take(order), merged[transition_start]),
        choice_actions=action,
        **fields,
    )


def recovered(values: ArrayLike, what: str) -> Rationals:
    """The numbers that floats stand for: 0.33333333333333337 is 1/3. Others are kept exactly."""
    array = np.asarray(values).ravel()
    if array.dtype.kind not in "fiub":
        places: dict[tuple[type, Any], int] = {}
        keys = (places.setdefault((type(value), value), len(places)) for value in array.tolist())
        index: Ints = np.fromiter(keys, np.int32)
        return Rationals(tuple(_exact(value, what) for _, value in places), index)
    table, index = np.unique(array, return_inverse=True)
    return Rationals(tuple(_exact(value, what) for value in table), index)


def distributions(values: ArrayLike, groups: Ints, what: str) -> Rationals:
    """Recover probabilities. Where a group misses 1 by rounding, its largest entry makes up."""
    found = recovered(values, what)
    if not len(found):
        return found
    order = np.lexsort((-found.floats(), groups))
    starts = _group_starts(groups[order])
    sums, one = found.take(order).sums(starts)
    table, index = list(found.table), found.index.copy()
    for group in np.flatnonzero(sums != one):
        if abs(missing := 1 - Fraction(int(sums[group]), one)) <= ROUNDING:
            largest = order[starts[group]]
            index[largest] = len(table)
            table.append(found[largest] + missing)
    return Rationals(tuple(table), index)


def initial_distribution(probabilities: ArrayLike) -> dict[int, Fraction]:
    array = np.asarray(probabilities)
    starts = np.flatnonzero(array)
    if len(starts) and np.all(array[starts] == array[starts[0]]) and abs(array.sum() - 1) < 1e-6:
        return dict.fromkeys(starts.tolist(), Fraction(1, len(starts)))
    found = distributions(array[starts], np.zeros(len(starts), int), "an initial probability")
    return {int(state): found[place] for place, state in enumerate(starts)}


def variables_of(names: Sequence[str], valuations: NDArray[Any]) -> tuple[Variable, ...]:
    """Integer variables that range over the values they take."""
    return tuple(
        Variable(name, int(column.min()), int(column.max()))
        for name, column in zip(names, valuations.T, strict=True)
    )


def from_arrays(
    transitions: Any,
    rewards: ArrayLike | None = None,
    *,
    initial: int | ArrayLike = 0,
    gamma: Number = "0.95",
    actions: Sequence[str] | None = None,
    labels: Mapping[str, ArrayLike] | None = None,
    variables: Mapping[str, ArrayLike] | None = None,
    coordinates: Sequence[str] = (),
    name: str = "model",
) -> Mdp:
    """A model from `transitions[state, action, successor]`, or one sparse matrix for each action.

    A row of zeros is an action that the state lacks. `rewards` has one entry for each state, for
    each state and action, or for each transition. `initial` is a state or a distribution, a label
    is a mask or a list of states, and a variable has an integer for each state.
    """
    (n, n_actions), (states, taken, successors), chances = _entries(transitions, name)
    paid = np.zeros(n, int) if rewards is None else np.asarray(rewards)
    actions = tuple(map(str, range(n_actions) if actions is None else actions))
    columns = {key: np.asarray(each) for key, each in (variables or {"s": np.arange(n)}).items()}
    start = np.arange(n) == initial if np.ndim(initial) == 0 else np.asarray(initial)
    shapes: list[tuple[str, tuple[int, ...], list[Any]]] = [
        ("rewards", paid.shape, [(n,), (n, n_actions), (n, n_actions, n)]),
        ("actions", (len(actions),), [(n_actions,)]),
        ("initial", start.shape, [(n,)]),
        *[(f"variable {key!r}", column.shape, [(n,)]) for key, column in columns.items()],
    ]
    for what, found, allowed in shapes:
        if found not in allowed:
            expected = " or ".join(map(str, allowed))
            raise InputError.at(name, None, f"expected shape {expected} for {what}, not {found}.")
    return assemble(
        states,
        taken,
        successors,
        distributions(chances, states * np.int64(n_actions) + taken, "a probability"),
        recovered(paid[(states, taken, successors)[: paid.ndim]], "a reward"),
        name=name,
        actions=actions,
        labels={key: _mask(each, n, key) for key, each in (labels or {}).items()},
        initial=initial_distribution(start),
        gamma=gamma,
        coordinates=tuple(coordinates),
        **_described(columns),
    )


def from_successors(
    successors: Callable[[Any], Mapping[Any, Iterable[Outcome]] | None],
    initial: Any,
    *,
    variables: Sequence[str] | None = None,
    labels: Mapping[str, Callable[[Any], bool]] | None = None,
    gamma: Number = "0.95",
    coordinates: Sequence[str] = (),
    name: str = "model",
    max_states: int = 1_000_000,
) -> Mdp:
    """The states that can be reached from `initial`, a state or {state: probability}.

    A state is an integer or a tuple of integers and Booleans; a named tuple names the variables.
    `successors(state)` gives {action: [(probability, successor, reward), ...]}, in which the
    reward may be left out. A state with no action ends the episode: it absorbs and pays nothing.
    """
    starts = initial if isinstance(initial, Mapping) else {initial: 1}
    found: list[State] = list(starts)
    number = {state: place for place, state in enumerate(found)}
    actions: dict[str, int] = {}
    rows, limit = [], min(max_states, MAX_STATES)
    for source, state in enumerate(found):
        for action, outcomes in (successors(state) or {"end": [(1, state)]}).items():
            taken = actions.setdefault(str(action), len(actions))
            for outcome in outcomes:
                if not isinstance(outcome, tuple | list) or len(outcome) not in (2, 3):
                    raise InputError(
                        f"action {action!r} in state {state} has the outcome {outcome!r}. "
                        "Give (probability, successor) or (probability, successor, reward)."
                    )
                if outcome[0] != 0:
                    if (target := number.setdefault(outcome[1], len(found))) == len(found):
                        found.append(outcome[1])
                    rows.append((source, taken, target, *(*outcome, 0)[0:3:2]))
        if len(found) > limit:
            raise InputError.at(
                name, None, f"more than {limit:,} states. Bound the variables, or raise max_states."
            )
    if not rows:
        raise InputError.at(name, None, "there is no initial state with an outcome.")
    *integers, chances, rewards = zip(*rows, strict=True)
    states, choice_actions, targets = np.array(integers)
    return assemble(
        states,
        choice_actions,
        targets,
        distributions(
            np.array(chances, object), states * len(actions) + choice_actions, "a probability"
        ),
        recovered(np.array(rewards, object), "a reward"),
        name=name,
        actions=tuple(actions),
        labels={key: np.fromiter(map(test, found), bool) for key, test in (labels or {}).items()},
        initial=initial_distribution(np.array(list(starts.values()))),
        gamma=gamma,
        coordinates=tuple(coordinates),
        **_described(_columns(found, variables)),
    )


def _group_starts(ordered: Ints) -> Ints:
    return np.flatnonzero(np.diff(ordered, prepend=-1, append=-1))


def _exact(value: Any, what: str) -> Fraction:
    if isinstance(value, numbers.Integral | np.bool_):
        return Fraction(int(value))
    if not isinstance(value, float | np.floating) or not math.isfinite(value):
        return rational(value, what)
    single = isinstance(value, np.float32 | np.float16)
    shortest = Fraction(str(value))
    if shortest == Fraction(f"{value:.{5 if single else 11}g}"):
        return shortest
    simple = shortest.limit_denominator(100 if single else 100_000)
    tolerance = 1e-7 * abs(float(value)) if single else 1e-15 * max(1, abs(float(value)))
    # What is left of 1 - 0.9 - 0.1 is 0, but a tiny positive probability is meant.
    meant = simple != 0 or value < 0
    return simple if meant and abs(simple - shortest) <= tolerance else shortest


def _entries(transitions: Any, name: str) -> tuple[tuple[int, int], tuple[Ints, ...], NDArray[Any]]:
    """The numbers of states and actions, and the indices and values of the non-zero entries."""
    if isinstance(transitions, Sequence) and transitions and hasattr(transitions[0], "tocoo"):
        matrices = [matrix.tocoo() for matrix in transitions]
        n = matrices[0].shape[0]
        if any(matrix.shape != (n, n) for matrix in matrices):
            raise InputError.at(name, None, f"every action needs a matrix of shape {(n, n)}.")
        parts = ((each.row, each.col, each.data) for each in matrices)
        states, successors, values = map(np.concatenate, zip(*parts, strict=True))
        taken = owners(offsets(np.array([matrix.nnz for matrix in matrices])))
        return (n, len(matrices)), (states, taken, successors), values
    array = np.asarray(transitions)
    if array.ndim != 3 or array.shape[0] != array.shape[2] or not array.any():
        raise InputError.at(
            name,
            None,
            "expected transitions[state, action, successor], not all zero, of shape (n, actions, "
            f"n), not {array.shape}. For [action, state, successor], pass .transpose(1, 0, 2).",
        )
    places = np.nonzero(array)
    return (array.shape[0], array.shape[1]), places, array[places]


def _mask(label: ArrayLike, n: int, name: str) -> NDArray[Any]:
    array = np.asarray(list(label) if isinstance(label, set) else label)
    if array.dtype == bool:
        return array
    ambiguous = array.size == n > 2 and np.isin(array, (0, 1)).all()
    if ambiguous or not np.isin(array, np.arange(n)).all():
        raise InputError(
            f"label {name!r} must be a Boolean mask, or list states from 0 to {n - 1}."
        )
    return np.isin(np.arange(n), array)


def _columns(states: list[Any], names: Sequence[str] | None) -> dict[str, NDArray[Any]]:
    rows = [state if isinstance(state, tuple) else (state,) for state in states]
    width = len(rows[0])
    unnamed = ["s"] if width == 1 else [f"s{column}" for column in range(width)]
    names = names or getattr(states[0], "_fields", unnamed)
    for row in rows:
        if len(row) != len(set(names)):
            raise InputError(f"state {row} must have one value for each of {', '.join(names)}.")
    return dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))


def _described(columns: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """The fields `variables` and `valuations`."""
    for name, column in columns.items():
        if column.dtype.kind not in "iub" or column.ndim != 1:
            raise InputError(f"variable {name!r} must be an integer or a Boolean in every state.")
    valuations = np.column_stack([column.astype(np.int64) for column in columns.values()])
    variables = tuple(
        Variable(each.name, 0, 1, boolean=True) if columns[each.name].dtype == bool else each
        for each in variables_of(list(columns), valuations)
    )
    return {"variables": variables, "valuations": valuations}
