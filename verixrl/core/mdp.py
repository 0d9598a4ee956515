"""The one model type: a finite, discounted Markov decision process with rational numbers.

States are numbered from 0. State s owns the choices choice_start[s] .. choice_start[s + 1] - 1,
and choice c owns the transitions transition_start[c] .. transition_start[c + 1] - 1. Once built,
a model is known to be well formed: every state has a choice, and every choice's probabilities
are positive and sum to exactly 1.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

import numpy as np
from numpy.typing import NDArray

from verixrl.core import building
from verixrl.core.arrays import Ints, Mask, owners
from verixrl.core.assembly import Fields
from verixrl.core.errors import InputError
from verixrl.core.estimate import Estimate
from verixrl.core.grid import Grid
from verixrl.core.interface import Interface
from verixrl.core.origins import Origin
from verixrl.core.rationals import Rationals, proportion, written
from verixrl.core.states import MAX_STATES, State, Variable
from verixrl.core.terms import Term

if TYPE_CHECKING:
    from networkx import MultiDiGraph

DEFAULT_GAMMA = Fraction(19, 20)
_Arguments = ParamSpec("_Arguments")


@dataclass(frozen=True, eq=False)
class RewardStructure:
    """One of a file's rewards."""

    name: str
    of_states: Rationals
    of_choices: Rationals
    """What a step pays in all: its state's reward and its action's."""


def _constructor(fields_of: Callable[_Arguments, Fields]) -> "staticmethod[_Arguments, Mdp]":
    @wraps(fields_of)
    def construct(*positional: _Arguments.args, **named: _Arguments.kwargs) -> "Mdp":
        return Mdp(**fields_of(*positional, **named))

    return staticmethod(construct)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mdp:
    """A finite Markov decision process with exact numbers, named actions, variables and labels."""

    name: str
    choice_start: Ints
    transition_start: Ints
    successors: Ints
    probabilities: Rationals
    rewards: Rationals
    """The expected reward of each choice."""
    actions: tuple[str, ...]
    choice_actions: Ints
    """Each choice's action, as a position in `actions`."""
    variables: tuple[Variable, ...]
    valuations: Ints
    """One row for each state, one column for each variable. A file's are `narrowest`."""
    labels: Mapping[str, Mask] = field(default_factory=dict)
    wordings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For some labels, clauses that say that it is true, is false and, optionally, comes true."""
    definitions: Mapping[str, Term] = field(default_factory=dict)
    """A file's constants and formulas, which conditions and properties may use."""
    reward_structures: tuple[RewardStructure, ...] = ()
    """A file's, in its order."""
    initial: Mapping[int, Fraction]
    gamma: Fraction = DEFAULT_GAMMA
    coordinates: tuple[str, ...] = ()
    """The variables that place a state in space."""
    grid: Grid | None = None
    """The rules that generate the transitions, if the model is a gridworld."""
    source: Path | None = None
    """The file that the model came from, which no output may overwrite."""
    interface: Interface | None = None
    """What an agent sees, if the model is an environment's."""
    observations: Ints | None = None
    """Each state's number in Gymnasium, or -1 for a state that was added to its table."""
    observation_count: int = 0
    """The size of the Gymnasium observation space; 0 without `observations`."""
    reward_name: str | None = None
    """The structure that the user chose to be paid, if any."""
    reward_is_cost: bool = False
    """Whether `rewards` holds that structure negated."""
    rewards_goal_only: bool = False
    """Whether the model has no rewards of its own, so that a goal pays 1 - gamma a step."""
    estimate: Estimate | None = None
    """How the model was estimated, if its numbers are counts from a simulator."""
    origin: Origin | None = field(default=None, init=False)
    """What Storm rebuilds the model from. A copy made by `replace` may differ, so it has none."""

    unexplored: Mask | None = None
    """If only part of a file's model was built, the states that loop in place of the rest."""
    excluded: Mask | None = None
    """The states that break the user's wishes for a route. No corridor holds them."""
    checked: tuple[object, ...] = ()
    """The parts that are known to be well formed, so that `replace` need not check them again."""

    def __post_init__(self) -> None:
        is_checked = bool(self.checked) and all(
            getattr(self, name) is part for name, part in zip(_STRUCTURE, self.checked, strict=True)
        )
        for name, kind in _ARRAYS.items():
            object.__setattr__(self, name, _frozen(getattr(self, name), kind))
        if is_checked:
            self.valuations.flags.writeable = False
        else:
            object.__setattr__(self, "valuations", _frozen(self.valuations, np.int64))
        labels = {name: _frozen(mask, bool) for name, mask in self.labels.items()}
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "gamma", proportion(self.gamma, "gamma", below_one=True))
        self._check_shapes()
        if not is_checked:
            self._check_structure()
            self._check_valuations()
            self._check_probabilities()
        object.__setattr__(self, "checked", tuple(getattr(self, name) for name in _STRUCTURE))

    @classmethod
    def trusted(cls, **fields: Any) -> "Mdp":
        """From a builder whose states and transitions are well formed by construction."""
        return cls(**fields, checked=tuple(fields[name] for name in _STRUCTURE))

    from_arrays = _constructor(building.from_arrays)
    from_successors = _constructor(building.from_successors)

    def with_origin(self, origin: Origin | None) -> "Mdp":
        marked = copy(self)
        object.__setattr__(marked, "origin", origin)
        return marked

    @property
    def n_states(self) -> int:
        return len(self.choice_start) - 1

    @property
    def n_choices(self) -> int:
        return len(self.transition_start) - 1

    @cached_property
    def choice_states(self) -> Ints:
        """The state that owns each choice."""
        return _frozen(owners(self.choice_start), np.int32)

    @cached_property
    def absorbing(self) -> Mask:
        """The states that no action leaves."""
        starts = self.transition_start[self.choice_start]
        stays = self.successors == owners(starts)
        return _frozen(np.logical_and.reduceat(stays, starts[:-1]), bool)

    @cached_property
    def is_initial(self) -> Mask:
        return _frozen(self.mask(np.array(list(self.initial))), bool)

    @cached_property
    def positions(self) -> Ints:
        """Each state's coordinates, counted from their lowest values."""
        lows = [self.variables[column].low for column in self._coordinate_columns]
        return _frozen(self.valuations[:, self._coordinate_columns] - lows, np.int64)

    @property
    def extents(self) -> tuple[int, ...]:
        """How many values each coordinate spans."""
        axes = (self.variables[column] for column in self._coordinate_columns)
        return tuple(axis.high - axis.low + 1 for axis in axes)

    @property
    def _coordinate_columns(self) -> list[int]:
        names = [variable.name for variable in self.variables]
        return [names.index(name) for name in self.coordinates]

    @property
    def hazard(self) -> str:
        """The label of the tiles that pictures draw as holes."""
        is_minigrid = self.labels.keys() >= {"lava", "terminated"} and "hole" not in self.labels
        return "lava" if is_minigrid else "hole"

    def labelled(self, label: str) -> Mask:
        """The states with a label; none if the model does not have it."""
        return self.labels[label] if label in self.labels else np.zeros(self.n_states, bool)

    def mask(self, states: Ints) -> Mask:
        marked = np.zeros(self.n_states, bool)
        marked[states] = True
        return marked

    def states(self, numbers: Ints) -> tuple[State, ...]:
        """The variables' values in each of these states."""
        columns = [
            column.astype(bool).tolist() if variable.boolean else column.tolist()
            for variable, column in zip(self.variables, self.valuations[numbers].T, strict=True)
        ]
        return tuple(zip(*columns, strict=True))

    def state(self, number: int) -> State:
        return self.states(np.array([number]))[0]

    def describe(self, number: int) -> str:
        """A state in the model's own names, for messages."""
        pairs = zip(self.variables, self.state(number), strict=True)
        return ", ".join(f"{variable.name}={str(value).lower()}" for variable, value in pairs)

    def action(self, choice: int) -> str:
        return self.actions[int(self.choice_actions[choice])]

    def to_networkx(self) -> "MultiDiGraph[State]":
        """A node for each state, and an edge for each outcome of each action.

        Returns:
            A graph whose nodes have `labels` and `initial` (a probability). An edge's key is its
            action, and it has `probability` and the action's expected `reward`, as fractions.

        Examples:
            >>> Mdp.from_arrays([[[0.5, 0.5]], [[0, 1]]]).to_networkx()[0,][1,]["0"]["probability"]
            Fraction(1, 2)
        """
        import networkx

        graph: MultiDiGraph[State] = networkx.MultiDiGraph(name=self.name)
        states = self.states(np.arange(self.n_states))
        for number, state in enumerate(states):
            labels = tuple(name for name, mask in self.labels.items() if mask[number])
            graph.add_node(state, labels=labels, initial=self.initial.get(number, Fraction(0)))
        for entry, choice in enumerate(owners(self.transition_start).tolist()):
            ends = states[self.choice_states[choice]], states[self.successors[entry]]
            earlier = graph.get_edge_data(*ends, self.action(choice), {"probability": 0})
            chance = earlier["probability"] + self.probabilities[entry]
            graph.add_edge(
                *ends, self.action(choice), probability=chance, reward=self.rewards[choice]
            )
        return graph

    def __repr__(self) -> str:
        return (
            f"<Mdp {self.name!r}: {self.n_states:,} states, {self.n_choices:,} choices, "
            f"gamma {written(self.gamma)}>"
        )

    def _require(self, condition: bool | np.bool_, message: str) -> None:
        if not condition:
            raise InputError.at(self.name, None, message)

    def _check_shapes(self) -> None:
        n = self.n_states
        self._require(0 < n <= MAX_STATES, f"expected 1 to {MAX_STATES:,} states, found {n:,}.")
        for what, found, expected in (
            ("probabilities", self.probabilities.index.shape, self.successors.shape),
            ("rewards", self.rewards.index.shape, (self.n_choices,)),
            ("choice_actions", self.choice_actions.shape, (self.n_choices,)),
            ("valuations", self.valuations.shape, (n, len(self.variables))),
            *((f"label {name!r}", mask.shape, (n,)) for name, mask in self.labels.items()),
            *(
                []
                if self.observations is None
                else [("observations", self.observations.shape, (n,))]
            ),
        ):
            self._require(found == expected, f"expected shape {expected} for {what}, not {found}.")
        self._require_within("initial states", np.array(list(self.initial) or [-1]), 0, n - 1)
        self._require_within("reward indices", self.rewards.index, 0, len(self.rewards.table) - 1)
        self._require(
            sum(self.initial.values()) == 1 and min(self.initial.values()) > 0,
            "the initial probabilities must be positive and sum to 1.",
        )
        names = [variable.name for variable in self.variables]
        self._require(0 < len(set(names)) == len(names), "variables need distinct names.")
        for name in self.coordinates:
            self._require(name in names, f"no variable {name!r}; choose from {', '.join(names)}.")

    def _require_within(self, what: str, values: Ints, low: int, high: int) -> None:
        inside = low <= values.min() and values.max() <= high
        self._require(inside, f"{what} must lie between {low} and {high}.")

    def _check_structure(self) -> None:
        for starts, total, owner, member in (
            (self.choice_start, self.n_choices, "state", "choice"),
            (self.transition_start, len(self.successors), "choice", "transition"),
        ):
            self._require(
                starts[0] == 0 and starts[-1] == total and np.all(starts[1:] > starts[:-1]),
                f"every {owner} needs at least one {member}, and every {member} one {owner}.",
            )
        for what, values, low, high in (
            ("successors", self.successors, 0, self.n_states - 1),
            ("choice_actions", self.choice_actions, 0, len(self.actions) - 1),
            ("probability indices", self.probabilities.index, 0, len(self.probabilities.table) - 1),
            *(
                (variable.name, column, variable.low, variable.high)
                for variable, column in zip(self.variables, self.valuations.T, strict=True)
            ),
        ):
            self._require_within(what, values, low, high)
        keys = self.choice_states * np.int64(len(self.actions)) + self.choice_actions
        self._require(
            np.diff(np.sort(keys, kind="stable")).all(),
            "the choices of a state need distinct actions.",
        )

    def _check_valuations(self) -> None:
        keys = row_keys(self.valuations)
        if np.all(keys[1:] > keys[:-1]):
            return
        ordered = np.sort(keys)
        for key in ordered[1:][ordered[1:] == ordered[:-1]][:1]:
            first, second = np.flatnonzero(keys == key)[:2]
            self._require(
                False,
                f"states {first} and {second} are both {self.describe(first)}. "
                "Add a variable that tells them apart.",
            )

    def _check_probabilities(self) -> None:
        if min(self.probabilities.table) <= 0:
            self._require(self.probabilities.used()[0] > 0, "probabilities must be positive.")
        sums, one = self.probabilities.sums(self.transition_start)
        for choice in np.flatnonzero(sums != one)[:1]:
            self._require(
                False,
                f"the probabilities of action {self.action(choice)!r} in state "
                f"{self.describe(self.choice_states[choice])} sum to "
                f"{written(Fraction(int(sums[choice]), one))}; they must sum to 1.",
            )


def narrowest(variables: Sequence[Variable]) -> type:
    """The smallest type for `valuations` in which the sum or difference of two values fits."""
    bits = max(max(-each.low, each.high).bit_length() for each in variables) + 2
    return next((x for x in (np.int8, np.int16, np.int32) if bits <= np.iinfo(x).bits), np.int64)


def row_keys(rows: Ints) -> Ints:
    """One integer for each row, which compare as the rows do, first column first."""
    keys, span = np.zeros(len(rows), np.int64), 1
    for column in rows.T:
        low = int(column.min())
        width = int(column.max()) - low + 1
        if span * width >= 2**63:  # Ranks compare alike, and are small.
            keys, column = (np.unique(each, return_inverse=True)[1] for each in (keys, column))
            low, span, width = 0, len(rows), len(rows)
        keys *= width
        keys += column - np.int64(low)
        span *= width
    return keys


_ARRAYS = {
    "choice_start": np.int64,
    "transition_start": np.int64,
    "successors": np.int32,
    "choice_actions": np.int32,
}
_STRUCTURE = (*_ARRAYS, "probabilities", "actions", "variables", "valuations")


def _frozen(values: Any, kind: type) -> NDArray[Any]:
    array: NDArray[Any] = np.ascontiguousarray(values, kind)
    array.flags.writeable = False
    return array


def time_limit_of(mdp: Mdp) -> int | None:
    """The steps after which an episode is cut off, unless the states count them."""
    interface = mdp.interface
    return None if interface is None or interface.has_clock else interface.time_limit
