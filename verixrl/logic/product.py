"""The one product: a model paired with a memory, as an ordinary model.

The memory is a formula's automaton, or an agent's own.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints, Mask, distinct, members, owners, ranges
from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp, RewardStructure
from verixrl.core.names import identifier
from verixrl.core.rationals import Rationals
from verixrl.core.states import MAX_STATES, Variable
from verixrl.logic.automata import LOST, WON, Automaton
from verixrl.logic.evaluation import Scope

Update = Callable[[Ints, Ints, Ints], Ints]
"""The memories after some steps, given each one's state, its memory there, and its successor."""

_MEMORIES = 2**32
"""A pair's key is its state times this, plus its memory."""


@dataclass(frozen=True, eq=False)
class Product:
    model: Mdp
    """It has the model's actions, labels and variables, and one more variable: the memory."""
    states: Ints
    """For each of its states, the model's."""
    choices: Ints
    """For each of its choices, the model's."""
    entries: Ints
    """Its state for each of the pairs that it was built from."""

    @property
    def memories(self) -> Ints:
        return self.model.valuations[:, -1]

    @property
    def needs_memory(self) -> bool:
        """Whether some state of the model occurs with two memories."""
        return not np.diff(self.states).all()


@dataclass(frozen=True, eq=False)
class FormulaProduct(Product):
    """A state's memory is the automaton's state after reading it.

    An accepting state pays 1 - gamma a step: one that fulfils the task, so that it is worth 1; one
    that completes a round of a patrol; or, with neither, one in which the invariants have held.
    """

    automaton: Automaton
    won: Mask
    lost: Mask

    @property
    def priorities(self) -> Ints:
        return self.automaton.shape.priorities[self.memories]


def product(mdp: Mdp, automaton: Automaton, scope: Scope) -> FormulaProduct:
    """The pairs that can occur when an episode may begin in any state of the model."""
    if mdp.n_states * automaton.undecided > 4 * MAX_STATES:
        raise InputError(
            f"the formula needs {automaton.undecided} memory states, too many for the "
            f"{mdp.n_states:,} states of {mdp.name}. Simplify it."
        )
    steps = automaton.number(automaton.steps(scope))
    paired = with_memory(
        mdp,
        np.arange(mdp.n_states),
        steps[0],
        lambda _, memories, successors: steps[memories, successors],
        final=range(automaton.undecided, automaton.undecided + 2),
    )
    won, lost = (paired.memories == automaton.number(np.array(end)) for end in (WON, LOST))
    paying = np.isin(paired.memories, automaton.accepting)[paired.model.choice_states]
    paid = replace(
        paired.model,
        name=f"{mdp.name} with {str(automaton.formula)[:200]}",
        rewards=Rationals.where(paying, 1 - mdp.gamma),
    )
    return FormulaProduct(paid, paired.states, paired.choices, paired.entries, automaton, won, lost)


def with_memory(
    mdp: Mdp, states: Ints, memories: Ints, update: Update, final: range = range(0)
) -> Product:
    """All that can be reached from some sorted states with their memories, the starts among them.

    Under a `final` memory, which are the highest, every action stays put.
    """
    leaving, end = mdp.transition_start[mdp.choice_start], final.start if final else _MEMORIES
    entries = states * np.int64(_MEMORIES) + memories
    seen: dict[int, Mask] = {}
    frontier, layers, count = entries, [], 0
    while len(frontier):
        sources, before = np.divmod(frontier, _MEMORIES)
        new = np.empty(len(frontier), bool)
        for memory in distinct(before).tolist():
            own, met = before == memory, seen.setdefault(memory, np.zeros(mdp.n_states, bool))
            new[own], met[sources[own]] = ~met[sources[own]], True
        layers.append(frontier[new])
        count += len(layers[-1])
        if len(seen) * mdp.n_states > 100 * MAX_STATES or count > MAX_STATES:
            raise InputError.at(mdp.name, None, f"with memory it has over {MAX_STATES:,} states.")
        sources, before = sources[new & (before < end)], before[new & (before < end)]
        transitions, starts = members(leaving, sources)
        arrivals, owner = mdp.successors[transitions].astype(np.int64), owners(starts)
        frontier = distinct(arrivals * _MEMORIES + update(sources[owner], before[owner], arrivals))
    pairs = np.sort(np.concatenate(layers))
    own, memory = np.divmod(pairs, _MEMORIES)
    choices, choice_start = members(mdp.choice_start, own)
    owner, first = owners(choice_start), mdp.transition_start[choices]
    last = np.where(memory[owner] < end, mdp.transition_start[choices + 1], first + 1)
    transitions, transition_start = ranges(first, last)
    successors = owner[owners(transition_start)]
    moves, table = memory[successors] < end, mdp.probabilities.table
    source, arrivals = successors[moves], mdp.successors[transitions[moves]].astype(np.int64)
    after = update(own[source], memory[source], arrivals)
    successors[moves] = np.searchsorted(pairs, arrivals * _MEMORIES + after)
    name = identifier("memory", [*(variable.name for variable in mdp.variables), *mdp.labels])
    entered = np.searchsorted(pairs, entries)
    initial = entered[np.searchsorted(states, list(mdp.initial))].tolist()
    combined = Mdp(
        name=mdp.name,
        choice_start=choice_start,
        transition_start=transition_start,
        successors=successors,
        probabilities=Rationals(
            (*table, Fraction(1)), np.where(moves, mdp.probabilities.index[transitions], len(table))
        ),
        rewards=mdp.rewards.take(choices),
        actions=mdp.actions,
        choice_actions=mdp.choice_actions[choices],
        variables=(*mdp.variables, Variable(name, 0, max([int(memory.max()), *final]))),
        valuations=np.column_stack([mdp.valuations[own], memory]),
        labels={label: mask[own] for label, mask in mdp.labels.items()},
        wordings=mdp.wordings,
        definitions=mdp.definitions,
        reward_structures=tuple(
            RewardStructure(each.name, each.of_states.take(own), each.of_choices.take(choices))
            for each in mdp.reward_structures
        ),
        reward_name=mdp.reward_name,
        reward_is_cost=mdp.reward_is_cost,
        initial=dict(zip(initial, mdp.initial.values(), strict=True)),
        gamma=mdp.gamma,
        coordinates=mdp.coordinates,
        source=mdp.source,
    )
    return Product(combined, own, choices, entered)
