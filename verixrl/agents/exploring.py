"""An `Agent` on a model: a policy of the model or, if it has memory, of their product."""

from collections.abc import Hashable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from verixrl.core.agent import Agent, TableAgent
from verixrl.core.arrays import Floats, Ints, Mask, members, owners
from verixrl.core.errors import InputError
from verixrl.core.floats import ROUNDING, recovered
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy, deciding
from verixrl.core.rationals import Rationals
from verixrl.formats.policy_tables import not_available
from verixrl.logic.product import with_memory

MAX_MEMORIES = 10_000


def explore(model: Mdp, agent: Agent, columns: Ints, name: str) -> tuple[Policy, Mask]:
    """The policy, and the states that it covers. `columns` has each choice's place in a row.

    Every action is followed, so that the agent can be set beside other policies.
    """
    answers = _Answers(model, agent, columns, name)
    starts = np.array(sorted(model.initial))
    paired = with_memory(model, starts, np.zeros(len(starts), int), answers.memories_after)
    asked = answers.places(paired.states, paired.memories)
    rows = np.concatenate(answers.rows)[asked]
    chances = rows[paired.model.choice_states, columns[paired.choices]]
    if paired.needs_memory:
        acting, given = paired.model, np.asarray(rows.any(axis=1))
    else:
        acting, given = model, model.mask(paired.states[rows.any(axis=1)])
        chances, own = np.zeros(model.n_choices, chances.dtype), chances
        chances[paired.choices] = own
    policy = Policy.weighted(acting, Rationals(tuple(answers.table), chances))
    memory = ", which is part of each state as the last variable" if paired.needs_memory else ""
    return replace(
        policy, reading=f"an agent with{' memory' if memory else 'out memory'}{memory}"
    ), given


class _Answers:
    """Asks the agent once about each pair of a state and a memory. Memories get numbers."""

    def __init__(self, model: Mdp, agent: Agent, columns: Ints, name: str) -> None:
        self.model, self.agent, self.columns, self.name = model, agent, columns, name
        self.table = {Fraction(0): 0}
        self.rows: list[Ints] = [np.zeros((1, len(model.actions)), np.int32)]
        """Batches of indices into the table. The first row is for states with nothing to decide."""
        self._memories: dict[Hashable, int] = {None: 0}
        self._after, self._places = [0], dict[int, int]()
        self._asked = ~model.absorbing | deciding(model)

    def memories_after(self, states: Ints, memories: Ints, successors: Ints) -> Ints:
        unique, index = np.unique(self.places(states, memories), return_inverse=True)
        after = np.array([self._after[place] for place in unique.tolist()], int)[index]
        return np.asarray(after * self._asked[successors])

    def places(self, states: Ints, memories: Ints) -> Ints:
        """Each pair's row among the answers."""
        keys, index = np.unique(
            memories * np.int64(self.model.n_states) + states, return_inverse=True
        )
        asked = keys[self._asked[keys % self.model.n_states]].tolist()
        if new := [key for key in asked if key not in self._places]:
            self._places |= {key: len(self._after) + place for place, key in enumerate(new)}
            self._ask(*np.divmod(new, self.model.n_states))
        return np.array([self._places.get(key, 0) for key in keys.tolist()], int)[index]

    def _ask(self, numbers: Ints, states: Ints) -> None:
        model, known = self.model, list(self._memories)
        choices, starts = members(model.choice_start, states)
        masks = np.zeros((len(states), len(model.actions)), bool)
        masks[owners(starts), self.columns[choices]] = True
        memories = [known[number] for number in numbers.tolist()]
        if isinstance(self.agent, TableAgent):
            answer, after = self.agent.decide(states, memories)
        else:
            seen = model.valuations if model.observations is None else model.observations
            answer, after = self.agent.act(seen[states], masks.copy(), memories)
        if np.shape(answer) != masks.shape or len(after) != len(states):
            cause = f"`act` must return probabilities of shape {masks.shape}, and as many memories."
            raise InputError.at(self.name, None, cause)
        chances = recovered(answer, "a probability")
        self._check(states, chances.floats().reshape(masks.shape), masks)
        places = np.array([self.table.setdefault(p, len(self.table)) for p in chances.table])
        self.rows.append(places[chances.index].reshape(masks.shape).astype(np.int32))
        self._after += [self._memories.setdefault(each, len(self._memories)) for each in after]
        if len(self._memories) > MAX_MEMORIES:
            raise InputError.at(self.name, None, f"it has over {MAX_MEMORIES:,} memories.")

    def _check(self, states: Ints, chances: Floats, masks: Mask) -> None:
        """A row of zeros leaves its state out."""
        model, sums = self.model, chances.sum(axis=1)
        for row, column in np.argwhere((chances != 0) & ~masks)[:1].tolist():
            action = int(model.choice_actions[np.argmax(self.columns == column)])
            raise InputError.at(self.name, None, not_available(model, int(states[row]), action))
        wrong = (chances < 0).any(axis=1) | ((sums != 0) & (np.abs(sums - 1) > 10 * ROUNDING))
        for row in np.flatnonzero(wrong)[:1]:
            cause = f"in state {model.describe(states[row])}, {chances[row]} is no distribution."
            raise InputError.at(self.name, None, cause)
