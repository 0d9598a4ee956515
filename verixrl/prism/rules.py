"""A program's commands, as the arrays that the kernels read."""

import functools
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from verixrl.core.arrays import Ints, offsets
from verixrl.core.names import identifier
from verixrl.core.rationals import written
from verixrl.core.terms import FALSE, Term, constant
from verixrl.logic.parsing import TermError
from verixrl.prism.kernels import BAD_SUM, END, FAULT, Rules
from verixrl.prism.program import Command, Payment, Program, conjuncts
from verixrl.prism.tables import DENSE_ENTRIES, Tables

_MOST_CANDIDATES = 2**22
"""The entries of the index by which a module's commands are looked up."""
_INDEX_ATTEMPTS = 64
"""Rarer sets of variables than so many would hardly narrow the commands down."""


class Compiler:
    def __init__(self, program: Program, tables: Tables) -> None:
        self.program, self.tables, self.symbols = program, tables, tables.symbols
        named = sorted({each.action for each in program.synchronisations if each.action})
        idle = identifier("step" if program.is_chain else "stay", named)
        self.actions = {name: number for number, name in enumerate([idle, *named])}
        self.named_actions = len(self.actions)
        self.commands = [command for module in program.modules for command in module.commands]
        self.targets: list[Term] = []
        self._rows: dict[str, list[Any]] = {x: [] for x in ("branches", "updates", "payments")}
        self._payments: dict[int, tuple[int, int]] = {}

    def rules(self) -> Rules:
        program, entry = self.program, self.tables.entry
        state_payments = self._paying(program.payments)[1]
        self._check_conflicts()
        # What a module does alone is one group, in which each command has its own action.
        uses = Counter(part for each in program.synchronisations for part in each.participants)
        alone = {
            each.participants[0]: each.action
            for each in program.synchronisations
            if len(each.participants) == 1 == uses[each.participants[0]]
        }
        joint = [each for each in program.synchronisations if each.participants[0] not in alone]
        unnamed = {each.participants[0] for each in program.synchronisations if not each.action}
        shared = [part for part in uses if part not in alone]
        modules = len(program.modules)
        groups = {part: part[0] for part in alone} | {x: n for n, x in enumerate(shared, modules)}
        blocked = modules + len(shared)
        commands: list[tuple[int, ...]] = []
        sizes, cells, counts, candidates = [0] * (blocked + 1), [], [_array([])], [_array([], 3)]
        for index, module in enumerate(program.modules):
            columns, possible, guards = self._index(module.commands)
            rows = []
            for place, (command, guard) in enumerate(zip(module.commands, guards, strict=True), 1):
                part = index, command.action
                action = self.actions.get(alone.get(part, ""), 0)
                if part in unnamed and not program.is_chain:
                    action = len(self.actions)
                    self.actions[identifier(f"{module.name}_{place}", self.actions)] = action
                rows.append((len(commands), groups.get(part, blocked), guard))
                sizes[groups.get(part, blocked)] += 1
                commands.append(self._command(command, action))
            cells.append(self.tables.position(columns, sum(map(len, counts))))
            places = np.concatenate([_array([]), *possible])
            owned = _array(rows, 3).repeat(_array(list(map(len, possible))), axis=0)
            candidates.append(owned[np.argsort(places, kind="stable")])
            counts.append(np.bincount(places, minlength=self.tables.layout.combinations(columns)))
        members = [[index] for index in range(modules)]
        members += ([groups[part] for part in each.participants] for each in joint)
        actions = [-1] * modules + [self.actions.get(each.action, -1) for each in joint]
        starts = offsets(_array(list(map(len, members))))
        return Rules(
            is_chain=program.is_chain,
            stop=entry(FALSE, "truth"),
            cells=_array(cells),
            candidate_start=offsets(np.concatenate(counts)),
            candidates=np.concatenate(candidates),
            group_start=offsets(_array(sizes)),
            synchronisations=_array(list(zip(actions, starts, starts[1:], strict=False)), 3),
            participants=_array([group for each in members for group in each]),
            commands=_array(commands, 6),
            branches=_array(self._rows["branches"], 3),
            updates=_array(self._rows["updates"], 6),
            payments=_array(self._rows["payments"], 2),
            state_payments=state_payments,
            labels=_array([entry(term, "truth") for term in program.labels.values()]),
        )

    def fault(self, reason: int, culprit: int, value: int, state: Ints) -> TermError:
        """What the kernel has paused for, in words."""
        if reason != BAD_SUM:
            target = self.targets[culprit]
            variable = self.symbols.variables[self.symbols.columns[target.name]]
            return TermError(
                f"this sets {target} to {value}, outside its range [{variable.low}.."
                f"{variable.high}]; guard the command, or widen the range",
                target.place,
            )
        command, scope = self.commands[culprit], self.tables.scope_of(state)
        chances: list[Any] = [scope.single(each.probability) for each in command.branches]
        cause = (
            f"has the negative probability {written(Fraction(min(chances)))}"
            if any(chance < 0 for chance in chances)
            else f"has probabilities that sum to {written(Fraction(sum(chances)))}; make that "
            "exactly 1 (1/3 is exact, and 0.333 is not a third)"
        )
        return TermError(f"the command [{command.action}] {cause}", command.place)

    def _command(self, command: Command, action: int) -> tuple[int, ...]:
        branches, updates, entry = self._rows["branches"], self._rows["updates"], self.tables.entry
        for branch in command.branches:
            seen = set()
            for target, value in branch.updates:
                if (column := self.symbols.columns.get(target.name)) is None or column in seen:
                    cause = "is not a variable" if column is None else "is updated twice"
                    raise TermError(f"{target} {cause}", target.place)
                seen.add(column)
                variable = self.symbols.variables[column]
                first = entry(value, "truth" if variable.boolean else "integer")
                field = self.tables.layout.fields[column]
                updates.append((first, *field, variable.low, variable.high))
                self.targets.append(target)
            chance = entry(branch.probability, "number")
            branches.append((chance, len(updates) - len(branch.updates), len(updates)))
        chances, zero = tuple(each.probability for each in command.branches), constant(0)
        whole = Term("=", (Term("+", (zero, *chances)), constant(1)))
        valid = entry(Term("&", (*(Term(">=", (x, zero)) for x in chances), whole)), "truth")
        own = len(branches) - len(chances), len(branches)
        valid = END if self.tables.is_always_true(valid) else valid
        return action, valid, *own, *self._paying(command.payments)

    def _paying(self, payments: Sequence[Payment]) -> tuple[int, int]:
        if id(payments) not in self._payments:  # Commands with one action share theirs.
            rows = self._rows["payments"]
            rows += ((reward, self.tables.entry(amount, "number")) for reward, amount in payments)
            self._payments[id(payments)] = len(rows) - len(payments), len(rows)
        return self._payments[id(payments)]

    def _index(self, commands: Sequence[Command]) -> tuple[list[int], list[Ints], list[int]]:
        """Some variables, the cells of their grid where each command may hold, and what remains
        of each guard there."""
        tables, reads, layout = self.tables, self.symbols.reads, self.tables.layout
        guards = [conjuncts(each.guard) for each in commands]
        pins = [dict(filter(None, map(self._pin, parts))) for parts in guards]
        uses = Counter(tuple(reads(part)) for parts in guards for part in parts)
        columns, kinds = list[int](), Counter(map(frozenset, pins))
        for more, _ in uses.most_common(_INDEX_ATTEMPTS):
            size = layout.combinations(wider := sorted({*columns, *more}))
            total = sum(n * layout.combinations([*{*wider} - fixed]) for fixed, n in kinds.items())
            # A large grid pays only in a file that has about one command for each state.
            if max(size, total) <= _MOST_CANDIDATES and size <= max(DENSE_ENTRIES, 16 * len(pins)):
                columns = wider
        is_small = layout.combinations(columns) <= DENSE_ENTRIES
        grid = tables.grid(columns if is_small else [])
        tabulated = functools.cache(lambda part: tables.tabulated(part, "truth", grid))
        possible, remaining = list[Ints](), []
        for parts, fixed in zip(guards, pins, strict=True):
            cells, rest = np.zeros(1, np.int64), []
            for column in columns:
                size = layout.combinations([column])
                digits = fixed[column] if column in fixed else np.arange(size)
                cells = (cells[:, None] * size + digits).ravel()
            for part in parts:
                if (pin := self._pin(part)) and pin[0] in columns and pin in fixed.items():
                    continue
                if is_indexed := is_small and set(reads(part)) <= set(columns):
                    values = tabulated(part)[cells]
                    cells = cells[values != 0]
                if not is_indexed or np.any(values == FAULT):
                    rest.append(part)
            possible.append(cells)
            guard = Term("&", tuple(rest), place=parts[0].place)
            remaining.append(tables.entry(guard, "truth") if rest else END)
        return columns, possible, remaining

    def _pin(self, part: Term) -> tuple[int, int] | None:
        """For `x=3`, the position of x, and how far 3 is above its lowest value."""
        if part.symbol == "=" and part.operands[1].symbol == "number":
            column, value = self.symbols.columns.get(part.operands[0].name), part.operands[1].number
            if column is not None and isinstance(value, int):
                variable = self.symbols.variables[column]
                if not variable.boolean and variable.low <= value <= variable.high:
                    return column, value - variable.low
        return None

    def _check_conflicts(self) -> None:
        updated: dict[tuple[int, str], dict[str, Term]] = {}
        for index, module in enumerate(self.program.modules):
            for command in module.commands:
                targets = {x.name: x for branch in command.branches for x, _ in branch.updates}
                updated.setdefault((index, command.action), {}).update(targets)
        for each in self.program.synchronisations:
            seen: dict[str, Term] = {}
            for targets in (updated.get(participant, {}) for participant in each.participants):
                for name in (name for name in targets if name in seen):
                    cause = f"two modules update {name} together on [{each.action}]; let one do it"
                    raise TermError(cause, targets[name].place)
                seen |= targets


def _array(rows: Any, width: int | None = None) -> Ints:
    array = np.ascontiguousarray(rows, np.int64)
    return array if width is None else array.reshape(-1, width)
