"""The compiled search of a program's states. It is the same machine code for every model.

A state is a row of 64-bit words. A probability or a reward is a position among the exact numbers
that `tables` found or, if negative, among the operations on them that are worked out afterwards.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from verixrl.core.arrays import Floats, Ints, Mask, bare_kernel

END = -1
FAULT = 1 - 2**63
"""In a table: there is no such value."""
ZERO, ONE = 0, 1
"""The positions of these two numbers."""
DIRECT, DENSE, SPARSE = range(3)
"""An instruction's digits give its value, or a position in `values`; or `known` has the value."""
ADD, MULTIPLY, SHARE, REPEAT = range(4)
"""Operations. SHARE divides by a count, and REPEAT names an action that a state offers again."""
FINE, MISSING, OUTPUT_FULL, SETS_FULL, BAD_SUM, OUT_OF_RANGE = range(6)
"""Why the search has paused."""


class RowSet(NamedTuple):
    """Distinct rows, numbered as they arrive. A slot has a row's hash, and its number plus 1."""

    slots: Ints
    rows: Ints
    size: Ints


class Code(NamedTuple):
    """Terms as instructions; see `Tables`. A term is known by its first instruction."""

    instructions: Ints
    digits: Ints
    values: Ints
    masks: Ints
    """For each sparse table, the bits of a state that it reads."""
    known: RowSet
    """Those bits, and the table's number."""
    known_values: Ints
    key: Ints
    pause: Ints
    """The first reason to pause, and two details."""


class Rules(NamedTuple):
    """A program. A group is a module's commands with one shared action, or all its others."""

    is_chain: bool
    stop: int
    cells: Ints
    """For each module, the term that picks a range of `candidates`."""
    candidate_start: Ints
    candidates: Ints
    """A command, its group, and what is left of its guard."""
    group_start: Ints
    synchronisations: Ints
    """An action, or -1 for the command's own, and a range of `participants`, which are groups."""
    participants: Ints
    commands: Ints
    """An action, the test of its probabilities, and ranges of `branches` and of `payments`."""
    branches: Ints
    """A probability and a range of `updates`."""
    updates: Ints
    """A value, and the variable's word, shift, mask, low and high."""
    payments: Ints
    """A reward structure and an amount. Those of states come first."""
    state_payments: int
    labels: Ints


class AgentTable(NamedTuple):
    """It takes each action with a positive score in its state's row, or else the best ones."""

    is_greedy: bool
    states: RowSet
    scores: Floats
    columns: Ints
    """Each action's column of `scores`, or -1. Repeated actions count from the end."""
    repeats: int
    """How many of those there are, or -1 if there is no agent."""


class Work(NamedTuple):
    """Scratch space."""

    counts: Ints
    enabled: Ints
    offered: Ints
    changes: Ints
    chances: Ints
    keys: Ints
    last_entry: Ints


class Output(NamedTuple):
    """The model's next states, choices and transitions. `used` counts each."""

    used: Ints
    choice_counts: Ints
    labels: Mask
    """The program's, then whether the state is a deadlock, and whether it is left unexplored."""
    state_rewards: Ints
    transition_counts: Ints
    actions: Ints
    choice_rewards: Ints
    successors: Ints
    probabilities: Ints


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_context: Any, address: Any = None) -> Any:
    """Start to load memory, so that the waits for a state's successors overlap."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        pointer, flags = cgutils.voidptr_t, [cgutils.int32_t(flag) for flag in (0, 3, 1)]
        kind = ir.FunctionType(ir.VoidType(), [pointer, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(arguments[0], pointer), *flags])

    return types.void(types.intp), generate


@bare_kernel
def _hash(row: Ints) -> int:
    mixed = np.uint64(0)
    for word in range(len(row)):
        mixed = (mixed ^ np.uint64(row[word])) * np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return int(np.int64(mixed * np.uint64(0xD6E8FEB86659FD93) >> np.uint64(33)))


@bare_kernel
def _number(known: RowSet, row: Ints, add: bool) -> int:
    """The row's number. A new row is added, or gives -1."""
    slots, tag = known.slots, _hash(row)
    slot = tag * len(slots) >> 31
    while slots[slot]:
        if slots[slot] >> 32 == tag:
            number, difference = (slots[slot] & 0xFFFFFFFF) - 1, 0
            for word in range(len(row)):
                difference |= known.rows[number, word] ^ row[word]
            if not difference:
                return int(number)
        slot = (slot + 1) & (len(slots) - 1)
    if not add:
        return -1
    number = known.size[0]
    known.size[0] += 1
    slots[slot] = tag << 32 | number + 1
    for word in range(len(row)):
        known.rows[number, word] = row[word]
    return int(number)


@bare_kernel
def insert(known: RowSet, rows: Ints, numbers: Ints) -> None:
    for index in range(len(rows)):
        numbers[index] = _number(known, rows[index], True)


@bare_kernel
def rehash(old: Ints, slots: Ints) -> None:
    for entry in old:
        if entry:
            slot = (entry >> 32) * len(slots) >> 31
            while slots[slot]:
                slot = (slot + 1) & (len(slots) - 1)
            slots[slot] = entry


@bare_kernel
def renumber(values: Ints, numbers: Ints, originals: Ints) -> int:
    """Number the values in place as they first occur, and count them. `numbers` starts at -1."""
    count = 0
    for index in range(len(values)):
        value = values[index]
        if numbers[value] < 0:
            numbers[value], originals[count] = count, value
            count += 1
        values[index] = numbers[value]
    return count


@bare_kernel
def _pause(code: Code, reason: int, culprit: int, value: int) -> None:
    if code.pause[0] == FINE:
        code.pause[0], code.pause[1], code.pause[2] = reason, culprit, value


@bare_kernel
def _look_up(code: Code, table: int, state: Ints) -> int:
    for word in range(len(state)):
        code.key[word] = state[word] & code.masks[table, word]
    code.key[len(state)] = table
    number = _number(code.known, code.key[: len(state) + 1], False)
    if number >= 0:
        return int(code.known_values[number])
    _pause(code, MISSING, table, 0)
    return 0


@bare_kernel
def _evaluate(code: Code, at: int, state: Ints) -> int:
    total, digits = 0, code.digits
    while at != END:
        step = code.instructions[at]
        source, value = step[0], step[1]
        for digit in range(np.uint64(step[2]), np.uint64(step[3])):
            word = state[np.uint64(digits[digit, 0])]
            value += (word >> digits[digit, 1] & digits[digit, 2]) * digits[digit, 3]
        if source == DENSE:
            value = code.values[np.uint64(value)]
        elif source == SPARSE:
            value = _look_up(code, value, state)
        if value == FAULT or abs(value) > step[5]:
            total, at = 0, step[6]
            continue
        total += step[4] * value
        at = step[9 + (total > 0) - (total < 0)]
        total *= step[7]
    return total


@bare_kernel
def _combined(code: Code, operations: RowSet, operation: int, left: int, right: int) -> int:
    if operation == ADD and (left == ZERO or right == ZERO):
        return left + right
    if operation == MULTIPLY and (left == ONE or right == ONE):
        return left * right
    if operations.size[0] == len(operations.rows):
        _pause(code, SETS_FULL, 0, 0)
        return ZERO
    code.key[0], code.key[1], code.key[2] = operation, left, right
    return ~_number(operations, code.key[:3], True)


@bare_kernel
def _pay(code: Code, operations: RowSet, payments: Ints, state: Ints, paid: Ints) -> None:
    for index in range(len(payments)):
        amount, reward = _evaluate(code, payments[index, 1], state), payments[index, 0]
        paid[reward] = _combined(code, operations, ADD, paid[reward], amount)


@bare_kernel
def _enable(rules: Rules, code: Code, work: Work, state: Ints) -> None:
    work.counts[:] = 0
    for module in rules.cells:
        cell = _evaluate(code, module, state)
        for index in range(rules.candidate_start[cell], rules.candidate_start[cell + 1]):
            candidate = rules.candidates[index]
            group = candidate[1]
            if candidate[2] == END or _evaluate(code, candidate[2], state):
                work.enabled[rules.group_start[group] + work.counts[group]] = candidate[0]
                work.counts[group] += 1


@bare_kernel
def _branches(rules: Rules, code: Code, work: Work, command: int, state: Ints) -> int:
    """Put the command's chances, and the bits that they flip, in `work`, and count them."""
    count, row = 0, rules.commands[command]
    for branch in range(row[2], row[3]):
        work.chances[count] = _evaluate(code, rules.branches[branch, 0], state)
        if work.chances[count] == ZERO:
            continue
        for word in range(len(state)):
            work.changes[count, word] = 0
        for index in range(rules.branches[branch, 1], rules.branches[branch, 2]):
            update = rules.updates[index]
            value, word, shift = _evaluate(code, update[0], state), update[1], update[2]
            if not update[4] <= value <= update[5]:
                _pause(code, OUT_OF_RANGE, index, value)
            work.changes[count, word] |= (
                (state[word] >> shift ^ value - update[4]) & update[3]
            ) << shift
        count += 1
    if row[1] != END and not _evaluate(code, row[1], state):
        _pause(code, BAD_SUM, command, 0)
    return count


@bare_kernel
def _choices(
    rules: Rules, code: Code, operations: RowSet, work: Work, out: Output, state: Ints
) -> int:
    """Write the state's choices to `out`, with their successors in `work.keys`, and count them."""
    choice, start, chances = out.used[1], 0, out.probabilities[out.used[2] :]
    for index in range(len(rules.synchronisations)):
        action, first, last = rules.synchronisations[index]
        combinations = 1
        for part in range(first, last):
            combinations = min(combinations * work.counts[rules.participants[part]], 2**31)
            if not combinations:
                break
        for combination in range(combinations):
            if start + combinations - combination > len(chances) or code.pause[0] != FINE:
                _pause(code, OUTPUT_FULL, 0, 0)
                return 0
            size, later, paid = 1, combinations, out.choice_rewards[choice]
            paid[:] = ZERO
            chances[start] = ONE
            for word in range(len(state)):
                work.keys[start, word] = state[word]
            for part in range(first, last):
                group, pick = rules.participants[part], 0
                if work.counts[group] > 1:
                    later = max(later // work.counts[group], 1)
                    pick = combination // later % work.counts[group]
                command = work.enabled[rules.group_start[group] + pick]
                row = rules.commands[command]
                if part == first:
                    out.actions[choice] = action if action >= 0 else row[0]
                count = _branches(rules, code, work, command, state)
                _pay(code, operations, rules.payments[row[4] : row[5]], state, paid)
                if start + size * count > len(chances):
                    _pause(code, OUTPUT_FULL, 0, 0)
                    return 0
                for old in range(start + size - 1, start - 1, -1):
                    for branch in range(count - 1, -1, -1):
                        new = start + (old - start) * count + branch
                        chances[new] = _combined(
                            code, operations, MULTIPLY, chances[old], work.chances[branch]
                        )
                        for word in range(len(state)):
                            work.keys[new, word] = work.keys[old, word] ^ work.changes[branch, word]
                size *= count
            out.transition_counts[choice] = size
            choice, start = choice + 1, start + size
    return int(choice - out.used[1])


@bare_kernel
def _mix(code: Code, operations: RowSet, out: Output, count: int) -> None:
    """A chain takes each of its enabled commands with equal probability."""
    first, paid = out.used[1], out.choice_rewards
    for choice in range(first + 1, first + count):
        out.transition_counts[first] += out.transition_counts[choice]
        out.actions[first] = max(out.actions[first], out.actions[choice])
        for reward in range(paid.shape[1]):
            paid[first, reward] = _combined(
                code, operations, ADD, paid[first, reward], paid[choice, reward]
            )
    for reward in range(paid.shape[1]):
        paid[first, reward] = _combined(code, operations, SHARE, paid[first, reward], count)
    for entry in range(out.used[2], out.used[2] + out.transition_counts[first]):
        out.probabilities[entry] = _combined(
            code, operations, SHARE, out.probabilities[entry], count
        )


@bare_kernel
def _follow(agent: AgentTable, work: Work, out: Output, state: Ints, count: int) -> None:
    """Keep the choices that the agent does not take from leading anywhere."""
    row, start, best = _number(agent.states, state, False), 0, -np.inf
    for is_deciding in (False, True):
        for choice in range(out.used[1], out.used[1] + count):
            action = out.actions[choice]
            column = agent.columns[action] if action >= -agent.repeats else -1
            score = agent.scores[row, column] if min(row, column) >= 0 else np.nan
            best = score if score > best else best
            if is_deciding:
                end = start + out.transition_counts[choice]
                if not (score == best if agent.is_greedy else score > 0):
                    for entry in range(start, end):
                        for word in range(len(state)):
                            work.keys[entry, word] = state[word]
                start = end


@bare_kernel
def _link(
    code: Code, states: RowSet, operations: RowSet, work: Work, out: Output, count: int
) -> int:
    """Number the successors, and merge those that a choice has twice. Gives the last entry."""
    base, end, key = out.used[2], out.used[2], 0
    for choice in range(out.used[1], out.used[1] + count):
        first, size = end, out.transition_counts[choice]
        for _ in range(size):
            successor, chance = _number(states, work.keys[key], True), out.probabilities[base + key]
            key += 1
            entry = work.last_entry[successor] if end > first else end
            if first <= entry < end and out.successors[entry] == successor:
                out.probabilities[entry] = _combined(
                    code, operations, ADD, out.probabilities[entry], chance
                )
            else:
                out.successors[end], out.probabilities[end] = successor, chance
                if size > 1:
                    work.last_entry[successor] = end
                end += 1
        out.transition_counts[choice] = end - first
    return int(end)


@bare_kernel
def explore(
    rules: Rules,
    code: Code,
    agent: AgentTable,
    states: RowSet,
    operations: RowSet,
    work: Work,
    out: Output,
    number: int,
    expanded: int,
) -> int:
    """Go on from state `number` until done or paused, and give the state that is next.

    Only states below `expanded` get their successors. A state is written whole or not at all.
    """
    while number < states.size[0]:
        if out.used[2] == len(out.successors):
            _pause(code, OUTPUT_FULL, 0, 0)
            break
        state, here, first, count = states.rows[number], out.used[0], out.used[1], 0
        stopped = number >= expanded or _evaluate(code, rules.stop, state) != 0
        if not stopped:
            _enable(rules, code, work, state)
            count = _choices(rules, code, operations, work, out, state)
        out.labels[here, -2], out.labels[here, -1] = not (count or stopped), stopped
        if not count:
            count, out.actions[first], out.transition_counts[first] = 1, 0, 1
            out.probabilities[out.used[2]] = ONE
            out.choice_rewards[first, :] = ZERO
            for word in range(len(state)):
                work.keys[0, word] = state[word]
        elif count > 1 and rules.is_chain:
            _mix(code, operations, out, count)
            count = 1
        size, paid = 0, out.state_rewards[here]
        for choice in range(first, first + count):
            size += out.transition_counts[choice]
        for key in range(size):
            _prefetch(
                states.slots.ctypes.data + 8 * (_hash(work.keys[key]) * len(states.slots) >> 31)
            )
        for label in range(len(rules.labels)):
            out.labels[here, label] = _evaluate(code, rules.labels[label], state) != 0
        paid[:] = ZERO
        _pay(code, operations, rules.payments[: rules.state_payments], state, paid)
        for choice in range(first, first + count):
            work.offered[out.actions[choice]] = 0
        for choice in range(first, first + count):
            action, total = out.actions[choice], out.choice_rewards[choice]
            work.offered[action] += 1
            if work.offered[action] > 1:
                out.actions[choice] = _combined(
                    code, operations, REPEAT, action, work.offered[action]
                )
            for reward in range(len(paid)):
                total[reward] = _combined(code, operations, ADD, total[reward], paid[reward])
        if size > min(len(states.rows) - states.size[0], len(operations.rows) - operations.size[0]):
            _pause(code, SETS_FULL, size, 0)
        if code.pause[0] != FINE:
            break
        if agent.repeats >= 0 and count > 1:
            _follow(agent, work, out, state, count)
        out.used[2] = _link(code, states, operations, work, out, count)
        out.choice_counts[here], out.used[0], out.used[1] = count, here + 1, first + count
        number += 1
    return number
