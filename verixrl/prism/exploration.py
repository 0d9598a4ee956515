"""Running the kernels: a breadth-first search that pauses for whatever only Python can do."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.errors import TooLargeError
from verixrl.core.names import identifier
from verixrl.core.rationals import Rationals
from verixrl.core.terms import Term
from verixrl.formats.policy_tables import TableScores
from verixrl.formats.sheets import index_of
from verixrl.logic.parsing import TermError
from verixrl.prism import kernels
from verixrl.prism.kernels import AgentTable, Output, Work
from verixrl.prism.packing import row_set, with_room, with_rows
from verixrl.prism.program import HIGHEST, Program, Symbols
from verixrl.prism.rules import Compiler
from verixrl.prism.starts import initial_states
from verixrl.prism.tables import Tables

MAX_TRANSITIONS = 100_000_000
BATCH = 2**15
"""The transitions that the kernel writes between pauses. So many stay in the processor's cache."""

Written = dict[str, Any]
"""The arrays of the kernel's `Output`, for the whole search."""


class Explorer:
    def __init__(self, program: Program, symbols: Symbols, stop: Term | None) -> None:
        self.program, self.tables = program, Tables(symbols)
        self.layout, self.compiler = self.tables.layout, Compiler(program, self.tables)
        self.rules, self.starts = self.compiler.rules(), initial_states(program, self.tables)
        self.stop: int | None = None
        if stop is not None:
            with suppress(TermError):  # The question's own checker says what is wrong with it.
                symbols.extent(stop := self._unlabelled(stop))
                self.stop = self.tables.entry(stop, "truth", "false")
        self.code, self.operations = self.tables.code(), row_set(3)

    def search(
        self, first: Ints, limit: int, expanded: int = HIGHEST, agent: AgentTable | None = None
    ) -> tuple[Ints, Written]:
        """The states, beginning with `first`, and what the kernel writes of them."""
        agent = agent or AgentTable(False, row_set(1), np.zeros((0, 0)), np.zeros(0, np.int64), -1)
        states = with_rows(row_set(self.layout.words), first)[0]
        work, out = self._space(BATCH)
        written = {name: bytearray() for name in Output._fields[1:]}  # These grow in place.
        number, totals = 0, np.zeros(3, np.int64)
        while number < states.size[0]:
            if len(work.last_entry) < len(states.rows):
                work = work._replace(last_entry=np.zeros(len(states.rows), np.int32))
            before, self.code.pause[0] = number, kernels.FINE
            number = kernels.explore(
                self.rules, self.code, agent, states, self.operations, work, out, number, expanded
            )
            reason, culprit, value = self.code.pause.tolist()
            is_stuck = reason == kernels.OUTPUT_FULL and not out.used[0]
            if states.size[0] > limit or (is_stuck and len(out.successors) > limit):
                raise TooLargeError(f"it has over {limit:,} states, the limit. Lower its constants")
            if totals[2] + out.used[2] > MAX_TRANSITIONS:
                raise TooLargeError(f"it has over {MAX_TRANSITIONS:,} transitions, the limit")
            if is_stuck:
                work, out = self._space(2 * len(out.successors))
            elif reason in (kernels.FINE, kernels.OUTPUT_FULL):
                for name, count in zip(written, out.used.repeat([3, 3, 2]), strict=True):
                    written[name] += getattr(out, name)[:count].tobytes()
                totals += out.used
                out.used[:] = 0
            elif reason == kernels.SETS_FULL:
                states = with_room(states, culprit)
                self.operations = with_room(self.operations, culprit + 1)
            else:
                waiting = states.rows[number : states.size[0]]
                try:
                    if reason != kernels.MISSING:
                        raise self.compiler.fault(reason, culprit, value, waiting[0])
                    self.code = self.tables.filled(self.code, culprit, waiting, number > before)
                except TermError as error:
                    cause = f"in state {self.layout.describe(waiting[0])}, {error}"
                    raise TermError(cause, error.place) from None
        return states.rows[:number], {
            name: np.frombuffer(written[name], batch.dtype).reshape(count, *batch.shape[1:])
            for name, batch, count in zip(written, out[1:], totals.repeat([3, 3, 2]), strict=True)
        }

    def agent(self, table: TableScores) -> tuple[AgentTable, list[int]]:
        """A table as the kernel follows it, and the actions that it names."""
        plain = self.compiler.actions
        parts = (name.rstrip("_").rpartition("_") for name in table.actions)
        repeats = [
            (kernels.REPEAT, action, int(count))
            for stem, _, count in parts
            if count.isdecimal() and len(count) < 10
            if (action := index_of(stem, list(plain))) is not None
        ]
        self.operations = with_rows(row_set(3), np.array(repeats, np.int64).reshape(-1, 3))[0]
        count = int(self.operations.size[0])
        actions = [*range(len(plain)), *range(-count, 0)]
        names, columns = self.action_names(actions), np.full(len(actions), -1)
        keys = self.layout.packed(range(table.states.shape[1]), list(table.states.T))
        states, rows = with_rows(row_set(self.layout.words), keys)
        scores = np.full(table.scores.shape, np.nan)
        for column, name in enumerate(table.actions):
            if (place := index_of(name, names)) is not None:
                if columns[place] < 0:  # A table may spell one action in several ways.
                    columns[place] = column
                np.fmax.at(scores[:, columns[place]], rows, table.scores[:, column])
        named = [actions[place] for place in np.flatnonzero(columns >= 0)]
        return AgentTable(table.is_greedy, states, scores, columns, count), named

    def numbers(self) -> dict[int, Fraction]:
        """What the positions that the kernel has written stand for."""
        found = dict(enumerate(map(Fraction, self.tables.numbers)))
        rows = self.operations.rows[: self.operations.size[0]].tolist()
        for index, (operation, left, right) in enumerate(rows):
            if operation == kernels.SHARE:
                found[~index] = found[left] / right
            elif operation != kernels.REPEAT:
                one, other = found[left], found[right]
                found[~index] = one + other if operation == kernels.ADD else one * other
        return found

    def rationals(self, positions: Ints, numbers: dict[int, Fraction]) -> Rationals:
        places: dict[Fraction, int] = {}
        used = self._renumbered(positions, len(self.tables.numbers))
        merged = np.array([places.setdefault(numbers[x], len(places)) for x in used], np.int32)
        return Rationals(tuple(places), merged[positions] if len(places) < len(used) else positions)

    def actions(self, choices: Ints, more: Sequence[int]) -> tuple[tuple[str, ...], Ints]:
        """The file's own names in alphabetical order, then unnamed commands, then repeats."""
        used = self._renumbered(choices, len(self.compiler.actions))

        def rank(action: int) -> tuple[int, ...]:
            if action < 0:
                return 2, *self.operations.rows[~action][::-1]
            return (0, action) if 0 < action < self.compiler.named_actions else (1,)

        ordered = sorted(dict.fromkeys([*used, *more]), key=rank)
        places = {action: place for place, action in enumerate(ordered)}
        final = np.array([places[action] for action in used], np.int32)
        return tuple(self.action_names(ordered)), final[choices]

    def action_names(self, actions: Sequence[int]) -> list[str]:
        plain, taken, names = list(self.compiler.actions), set(self.compiler.actions), []
        for action in actions:
            _, first, count = self.operations.rows[~action] if action < 0 else (0, action, 0)
            names.append(identifier(f"{plain[first]}_{count}", taken) if count else plain[first])
            taken.add(names[-1])
        return names

    def _renumbered(self, values: Ints, plain: int) -> list[int]:
        """Count the distinct values from 0, in place, and give what they were."""
        numbers, originals = np.full((2, plain + int(self.operations.size[0])), -1, np.int32)
        return list(originals[: kernels.renumber(values, numbers, originals)].tolist())

    def _unlabelled(self, term: Term) -> Term:
        if term.symbol == "label":
            return self.program.labels.get(term.name, term)
        return replace(term, operands=tuple(map(self._unlabelled, term.operands)))

    def _space(self, room: int) -> tuple[Work, Output]:
        rules, words, rewards = self.rules, self.layout.words, len(self.program.rewards)
        work = Work(
            counts=np.zeros(len(rules.group_start), np.int64),
            enabled=np.zeros(len(rules.commands), np.int64),
            offered=np.zeros(len(self.compiler.actions), np.int64),
            changes=np.zeros((len(rules.branches), words), np.int64),
            chances=np.zeros(len(rules.branches), np.int64),
            keys=np.zeros((room, words), np.int64),
            last_entry=np.zeros(0, np.int32),
        )
        return work, Output(
            used=np.zeros(3, np.int64),
            choice_counts=np.zeros(room, np.int32),
            labels=np.zeros((room, len(rules.labels) + 2), bool),
            state_rewards=np.zeros((room, rewards), np.int32),
            transition_counts=np.zeros(room, np.int32),
            actions=np.zeros(room, np.int32),
            choice_rewards=np.zeros((room, rewards), np.int32),
            successors=np.zeros(room, np.int32),
            probabilities=np.zeros(room, np.int32),
        )
