"""An agent on a model: a policy of the model or, if it has memory, of their product."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from verixrl.agents.adapter import BaseAdapter, Situations
from verixrl.agents.answers import AnswerError, Array
from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.errors import InputError, NotFiniteError
from verixrl.core.floats import recovered
from verixrl.core.mdp import Mdp, row_keys
from verixrl.core.policy import Policy, deciding
from verixrl.core.rationals import Rationals
from verixrl.formats.policy_tables import not_available
from verixrl.logic.product import with_memory
from verixrl.solvers.graph import reachable


def policy_of(model: Mdp, agent: BaseAdapter) -> tuple[Policy, Mask]:
    """The policy, and the states that it covers."""
    policy, given = (_explored if agent.has_memory else _tabulated)(_View(model, agent))
    product = "" if policy.model is model else " Its memory is each state's last variable."
    return replace(policy, reading=agent.reading + product), given


class _View:
    """What the agent sees of each state. States that look alike are asked about once."""

    def __init__(self, model: Mdp, agent: BaseAdapter) -> None:
        self.model, self.agent = model, agent
        self.available = np.zeros((model.n_states, len(model.actions)), bool)
        self.available[model.choice_states, model.choice_actions] = True
        self.interface = None if agent.setting.seen is model else model.interface
        self.masks: Mask | None = self.available
        self.alike: Ints = np.arange(model.n_states)
        """For each state, the first that looks the same."""
        self.shown = np.ones(model.n_states, bool)
        if self.interface is not None:
            self.masks, self.shown = self.interface.masks, self.interface.shown >= 0
            looks = [self.interface.shown, *([] if self.masks is None else [self.masks])]
            keys = row_keys(np.column_stack(looks).astype(np.int64))
            _, first, index = np.unique(keys, return_index=True, return_inverse=True)
            self.alike = first[index]
        elif model.observations is not None:
            self.shown = model.observations >= 0

    def observations(self, states: Ints) -> Any:
        if self.interface is None:
            return states
        return [self.interface.observations[each] for each in self.interface.shown[states].tolist()]

    def ask(self, states: Ints, memories: Sequence[Hashable]) -> tuple[Array, Sequence[Hashable]]:
        masks = None if self.masks is None else self.masks[states]
        try:
            return self.agent.weights(Situations(self.observations(states), masks, memories))
        except AnswerError as error:
            state = self.model.describe(states[error.place])
            raise error.about(self.agent.name, f"state {state}") from None

    def require_available(self, states: Ints, taken: Mask) -> None:
        for row, action in np.argwhere(taken & ~self.available[states])[:1].tolist():
            cause = not_available(self.model, int(states[row]), action)
            raise InputError.at(self.agent.name, None, cause)


def _tabulated(view: _View) -> tuple[Policy, Mask]:
    model = view.model
    known = view.shown & reachable(model) if view.agent.is_partial else view.shown
    states = np.flatnonzero(known & deciding(model))
    if not len(states):
        return Policy.taking(model, model.choice_start[:-1]), model.mask(states)
    asked, index = np.unique(view.alike[states], return_inverse=True)
    rows = view.ask(asked, [None] * len(asked))[0]
    table = np.zeros(view.available.shape, rows.dtype)
    table[states] = rows[index]
    view.require_available(states, table[states] != 0)
    weights = table[model.choice_states, model.choice_actions]
    if weights.dtype.kind == "f":  # Each float is read as it prints: 0.1 is 1/10.
        values, index = np.unique(weights, return_inverse=True)
        exact = Rationals(tuple(map(Fraction, values.astype(str))), index)
    else:
        exact = recovered(weights, "a probability")
    estimates = _q_values(view, states if view.agent.is_partial else np.flatnonzero(known))
    return Policy.weighted(model, exact, estimates), np.asarray((table != 0).any(axis=1))


def _q_values(view: _View, states: Ints) -> Floats | None:
    asked, index = np.unique(view.alike[states], return_inverse=True)
    if (rows := view.agent.estimates(view.observations(asked))) is None:
        return None
    table = np.full(view.available.shape, np.nan)
    table[~view.shown] = 0  # The episode is over.
    table[states[:, None], view.agent.setting.places] = rows[index]
    return table[view.model.choice_states, view.model.choice_actions]


def _explored(view: _View) -> tuple[Policy, Mask]:
    """Every action is followed, so that the agent can be set beside other policies."""
    model, answers = view.model, _Answers(view)
    starts = np.array(sorted(model.initial))
    paired = with_memory(model, starts, np.zeros(len(starts), int), answers.memories_after)
    asked = answers.places(paired.states, paired.memories)
    rows = np.concatenate(answers.rows)[asked]
    view.require_available(paired.states, rows != 0)
    chances = rows[paired.model.choice_states, paired.model.choice_actions]
    if paired.needs_memory:
        acting, given = paired.model, np.asarray(rows.any(axis=1))
    else:
        acting, given = model, model.mask(paired.states[rows.any(axis=1)])
        chances, own = np.zeros(model.n_choices, chances.dtype), chances
        chances[paired.choices] = own
    return Policy.weighted(acting, Rationals(tuple(answers.table), chances)), given


class _Answers:
    """Asks the agent once about each pair of a look and a memory. Memories get numbers."""

    def __init__(self, view: _View) -> None:
        self.view, model = view, view.model
        self.table = {Fraction(0): 0}
        self.rows: list[Ints] = [np.zeros((1, len(model.actions)), np.int32)]
        """Batches of indices into the table. The first row is for states with nothing to decide."""
        self._memories: dict[Hashable, int] = {None: 0}
        self._known: list[Hashable] = [None]
        self._after, self._places = [0], dict[int, int]()
        self._asked = view.shown & (~model.absorbing | deciding(model))

    def memories_after(self, states: Ints, memories: Ints, successors: Ints) -> Ints:
        unique, index = np.unique(self.places(states, memories), return_inverse=True)
        after = np.array([self._after[place] for place in unique.tolist()], int)[index]
        return np.asarray(after * self._asked[successors])

    def places(self, states: Ints, memories: Ints) -> Ints:
        """Each pair's row among the answers."""
        count = self.view.model.n_states
        pairs = memories * np.int64(count) + self.view.alike[states]
        keys, index = np.unique(np.where(self._asked[states], pairs, -1), return_inverse=True)
        if new := [key for key in keys.tolist() if key >= 0 and key not in self._places]:
            self._places |= {key: len(self._after) + place for place, key in enumerate(new)}
            self._ask(*np.divmod(new, count))
        return np.array([self._places.get(key, 0) for key in keys.tolist()], int)[index]

    def _ask(self, numbers: Ints, states: Ints) -> None:
        rows, after = self.view.ask(states, [self._known[number] for number in numbers.tolist()])
        for memory in after:
            if self._memories.setdefault(memory, len(self._known)) == len(self._known):
                self._known.append(memory)
        chances = recovered(rows, "a probability")
        places = np.array([self.table.setdefault(p, len(self.table)) for p in chances.table])
        self.rows.append(places[chances.index].reshape(rows.shape).astype(np.int32))
        self._after += map(self._memories.__getitem__, after)
        if len(self._memories) > (most := self.view.agent.max_memories):
            cause = f"it has over {most:,} memories, so it has no exact model."
            raise NotFiniteError.at(self.view.agent.name, None, cause)
