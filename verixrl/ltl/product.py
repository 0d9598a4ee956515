"""The product of a model and a formula's automaton, as an ordinary model.

A state is a state of the model with the automaton's state after reading it. Where the formula is
decided, every action stays put. A fulfilled state pays 1 - gamma a step, so it is worth 1; with no
task, so does every state in which the invariants have held so far.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from verixrl.core.arrays import Ints, Mask, distinct, members, owners, ranges
from verixrl.core.errors import InputError
from verixrl.core.mdp import MAX_STATES, Mdp, Variable
from verixrl.core.rationals import Rationals
from verixrl.formats.prism.syntax import identifier
from verixrl.ltl.automata import LOST, WON, Automaton


@dataclass(frozen=True, eq=False)
class Product:
    mdp: Mdp
    """It has the model's actions, labels and variables, and one more variable: the memory."""
    automaton: Automaton
    states: Ints
    """For each of its states, the model's."""
    choices: Ints
    """For each of its choices, the model's."""
    won: Mask
    lost: Mask

    @property
    def live(self) -> Ints:
        """The states in which the formula is undecided and the episode goes on."""
        return np.flatnonzero(~self.mdp.absorbing)

    @property
    def needs_memory(self) -> bool:
        """If not, the states and choices are the model's, with the same numbers."""
        return bool(len(self.states) > self.states[-1] + 1)


def product(mdp: Mdp, automaton: Automaton, truth: Mapping[str, Mask]) -> Product:
    """The pairs that can occur when an episode may begin in any state of the model."""
    n, width = mdp.n_states, automaton.undecided + 2
    if n * automaton.undecided > 4 * MAX_STATES:
        raise InputError(
            f"the formula {automaton.formula} needs {automaton.undecided} memory states, too many "
            f"for the {n:,} states of {mdp.name}. Simplify it."
        )
    steps = automaton.number(automaton.steps(truth, n))
    entries = np.arange(n) * width + steps[0]
    pairs = _reachable_pairs(mdp, steps, entries)
    states, memory = np.divmod(pairs, width)
    choices, choice_start = members(mdp.choice_start, states)
    owner = owners(choice_start)
    first, stays = mdp.transition_start[choices], memory[owner] >= automaton.undecided
    last = np.where(stays, first + 1, mdp.transition_start[choices + 1])
    transitions, transition_start = ranges(first, last)
    source, arrivals = owner[owners(transition_start)], mdp.successors[transitions]
    moves = memory[source] < automaton.undecided
    after = steps[np.where(moves, memory[source], 0), arrivals]
    won, lost = (memory == automaton.number(np.array(end)) for end in (WON, LOST))
    table = mdp.probabilities.table
    name = identifier("memory", [*(variable.name for variable in mdp.variables), *mdp.labels])
    starts = np.searchsorted(pairs, entries[list(mdp.initial)]).tolist()
    combined = Mdp(
        name=f"{mdp.name} with {automaton.formula}",
        choice_start=choice_start,
        transition_start=transition_start,
        successors=np.where(
            moves, np.searchsorted(pairs, arrivals * np.int64(width) + after), source
        ),
        probabilities=Rationals(
            (*table, Fraction(1)), np.where(moves, mdp.probabilities.index[transitions], len(table))
        ),
        rewards=Rationals.where((won if automaton.has_task else ~lost)[owner], 1 - mdp.gamma),
        actions=mdp.actions,
        choice_actions=mdp.choice_actions[choices],
        variables=(*mdp.variables, Variable(name, 0, width - 1)),
        valuations=np.column_stack([mdp.valuations[states], memory]),
        labels={label: mask[states] for label, mask in mdp.labels.items()},
        initial=dict(zip(starts, mdp.initial.values(), strict=True)),
        gamma=mdp.gamma,
        coordinates=mdp.coordinates,
        source=mdp.source,
    )
    return Product(combined, automaton, states, choices, won, lost)


def _reachable_pairs(mdp: Mdp, steps: Ints, entries: Ints) -> Ints:
    """Each pair as state * width + memory, in order."""
    width = len(steps) + 2
    leaving = mdp.transition_start[mdp.choice_start]
    seen = np.zeros(mdp.n_states * width, bool)
    frontier = entries
    while len(frontier):
        seen[frontier] = True
        states, memory = np.divmod(frontier[frontier % width < len(steps)], width)
        transitions, starts = members(leaving, states)
        arrivals = mdp.successors[transitions].astype(np.int64)
        found = arrivals * width + steps[memory[owners(starts)], arrivals]
        frontier = distinct(found[~seen[found]])
    return np.flatnonzero(seen)
