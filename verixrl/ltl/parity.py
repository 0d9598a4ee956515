"""A deterministic parity automaton for any LTL formula over the conditions p0, p1 and so on.

A run is accepted if the greatest priority that it meets infinitely often is odd.
"""

from dataclasses import dataclass

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.errors import InputError
from verixrl.ltl import spot
from verixrl.ltl.automata import LOST, MAX_CONDITIONS, WON, Automaton, Shape
from verixrl.ltl.formulas import atom


@dataclass(frozen=True, eq=False)
class Parity:
    automaton: Automaton
    priorities: Ints
    """By the automaton's `number`."""
    is_cosafe: bool
    """Whether every accepted run reaches WON."""


def parity_automaton(text: str, conditions: int) -> Parity:
    if conditions > MAX_CONDITIONS:
        raise InputError(
            f"a path formula may have {MAX_CONDITIONS} distinct conditions, not {conditions}. "
            "Join some with & or |."
        )
    first, ranks, edges, is_cosafe = spot.translate_to_parity(text)
    count, priorities = len(ranks), np.array(ranks)
    letters = np.arange(2**conditions)
    truth = {f"p{digit}": (letters >> digit) % 2 == 1 for digit in range(conditions)}
    table = np.full((count, len(letters)), -1)
    for edge in edges:
        taken = edge.guard.holds(truth, len(letters))
        assert (table[edge.source, taken] < 0).all(), "a parity automaton is deterministic"
        table[edge.source, taken] = edge.target
    is_sink = (table == np.arange(count)[:, None]).all(axis=1)
    undecided = [first, *(each for each in range(count) if each != first and not is_sink[each])]
    numbers = np.where(priorities % 2 == 1, WON, LOST)
    numbers[undecided] = np.where(is_sink[undecided], numbers[undecided], np.arange(len(undecided)))
    shape = Shape((), numbers[table[undecided]].astype(np.int32))
    automaton = Automaton(atom("path"), tuple(map(atom, truth)), shape)
    return Parity(automaton, np.append(priorities[undecided], [1, 0]), is_cosafe)
