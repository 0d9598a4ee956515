"""The user's ways to build a model: from arrays, or from a successor function."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from verixrl.core.arrays import Ints, locate, offsets, owners
from verixrl.core.assembly import Fields, assemble, variables_of
from verixrl.core.errors import InputError
from verixrl.core.floats import distributions, initial_distribution, recovered
from verixrl.core.rationals import Number
from verixrl.core.states import MAX_STATES, State, Variable

Outcome = tuple[Number, Any] | tuple[Number, Any, Number]
"""A probability, a successor and, optionally, a reward."""


def from_arrays(
    transitions: Any,
    rewards: Any = None,
    *,
    layout: Literal["state", "action"] | None = None,
    initial: int | ArrayLike = 0,
    gamma: Number = "0.95",
    actions: Sequence[str] | None = None,
    labels: Mapping[str, ArrayLike] | None = None,
    variables: Mapping[str, ArrayLike] | None = None,
    coordinates: Sequence[str] = (),
    name: str = "model",
) -> Fields:
    """Build a model from arrays.

    Args:
        transitions: `[state, action, successor]`, or one matrix for each action. A row of zeros is
            an action that the state lacks.
        rewards: One for each state, for each state and action, or for each transition.
        layout: Whether `"state"` or `"action"` comes first, where the shapes allow both.
        initial: A state, or a distribution.
        gamma: The discount.
        actions: Their names.
        labels: By name, a mask or a list of states.
        variables: By name, an integer for each state.
        coordinates: The variables that place a state in space.
        name: What results call the model.

    Returns:
        The model. A float stands for the simple fraction that it rounds, such as 1/3.

    Raises:
        InputError: If the shapes do not fit or are ambiguous, or a row is no distribution.

    Examples:
        >>> verixrl.Mdp.from_arrays([[[0.5, 0.5]], [[0, 1]]], labels={"goal": [1]})
        <Mdp 'model': 2 states, 2 choices, gamma 0.95>
    """
    moves = _by_state(transitions, "transitions", layout, name)
    if moves.ndim != 3 or moves.shape[0] != moves.shape[2] or not len(moves.data):
        raise InputError.at(
            name,
            None,
            "expected transitions[state, action, successor], not all zero, of shape (n, actions, "
            f'n), not {moves.shape}. For [action, state, successor], set `layout` to "action".',
        )
    (n, n_actions, _), (states, taken, successors) = moves.shape, moves.coords
    paid = _by_state(np.zeros(n, int) if rewards is None else rewards, "rewards", layout, name)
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
        distributions(moves.data, states * np.int64(n_actions) + taken, "a probability"),
        recovered(paid.at(moves.coords[: paid.ndim]), "a reward"),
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
) -> Fields:
    """Build a model from the states that a function reaches.

    Args:
        successors: Gives a state's `{action: [(probability, successor, reward), ...]}`. The
            reward may be left out. A state with no action ends the episode.
        initial: A state, or `{state: probability}`. A state is an integer, or a tuple of integers
            and Booleans.
        variables: Their names, unless the states are named tuples.
        labels: By name, a test of a state.
        gamma: The discount.
        coordinates: The variables that place a state in space.
        name: What results call the model.
        max_states: Where to stop.

    Returns:
        The model.

    Raises:
        InputError: If an action's outcomes are no distribution, or there are too many states.

    Examples:
        >>> verixrl.Mdp.from_successors(lambda n: {"up": [(1, n + 1)]} if n < 3 else None, 0)
        <Mdp 'model': 4 states, 4 choices, gamma 0.95>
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


@dataclass(frozen=True)
class _Entries:
    """An array's non-zero entries. SciPy's own sparse arrays cannot hold fractions or text."""

    shape: tuple[int, ...]
    coords: tuple[Ints, ...]
    data: NDArray[Any]

    @classmethod
    def of(cls, array: Any) -> "_Entries":
        if hasattr(array, "tocoo"):
            sparse = array.tocoo(copy=True)
            sparse.sum_duplicates()
            return cls(sparse.shape, sparse.coords, sparse.data)
        dense = np.atleast_1d(array)
        coords = np.nonzero(dense != 0)
        return cls(dense.shape, coords, dense[coords])

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def at(self, coords: tuple[Ints, ...]) -> NDArray[Any]:
        keys = np.ravel_multi_index(self.coords, self.shape)
        order = np.argsort(keys)
        places = locate(keys[order], np.ravel_multi_index(coords, self.shape))
        return np.append(self.data[order], np.zeros(1, int).astype(self.data.dtype))[places]


def _by_state(array: Any, what: str, layout: str | None, name: str) -> _Entries:
    """The entries with the state as the first index."""
    if layout not in (None, "state", "action"):
        raise InputError(f'`layout` must be "state" or "action", not {layout!r}.')
    boxed = isinstance(array, np.ndarray) and array.dtype == object and array.ndim == 1
    listed = boxed or isinstance(array, list | tuple)
    parts = list(array) if listed else []
    try:
        if any(hasattr(part, "tocoo") for part in parts):
            entries = _stacked(list(map(_Entries.of, parts)))
            layout = layout or "action"
        else:
            entries = _Entries.of(parts if listed else array)
    except ValueError:
        raise InputError.at(name, None, f"every matrix of `{what}` needs the same shape.") from None
    if entries.ndim != 3:
        return entries
    first, second, last = entries.shape
    if layout is None and first == second > 1 and any(hasattr(part, "shape") for part in parts):
        raise InputError.at(
            name,
            None,
            f"with {first} states and {first} actions, `{what}` could hold a matrix for each "
            'action or for each state. Set `layout` to "action" or "state".',
        )
    if layout is None:
        layout = "action" if listed and second == last != first else "state"
    if layout == "action":
        actions, states, successors = entries.coords
        entries = _Entries((second, first, last), (states, actions, successors), entries.data)
    return entries


def _stacked(matrices: list[_Entries]) -> _Entries:
    (shape,) = {each.shape for each in matrices}
    numbers = owners(offsets(np.array([len(each.data) for each in matrices])))
    *coords, data = map(np.concatenate, zip(*((*m.coords, m.data) for m in matrices), strict=True))
    return _Entries((len(matrices), *shape), (numbers, *coords), data)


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
