"""A model as a PRISM program: a gridworld by its rules, any other by grouping like choices."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from operator import itemgetter

import numpy as np

from verixrl.core.arrays import Ints, Mask, distinct, owners
from verixrl.core.grid import Grid, Move
from verixrl.core.mdp import Mdp, row_keys
from verixrl.core.names import identifier
from verixrl.core.states import Variable
from verixrl.prism.writing.program import Branch, Command, Program, Reward
from verixrl.prism.writing.sets import SetWriter, conjunction
from verixrl.prism.writing.syntax import number

_FEW_REWARDS = 20


def program_of(mdp: Mdp) -> Program:
    """The plain, undiscounted dynamics, with the model's labels and rewards."""
    wishes = [*(variable.name for variable in mdp.variables), *mdp.actions]
    names = _identifiers(wishes)
    variable_names, action_names = names[: len(mdp.variables)], names[len(mdp.variables) :]
    sets = SetWriter(mdp, variable_names)
    starts = np.array(sorted(mdp.initial))
    values = mdp.state(starts[0]) if len(starts) == 1 else [None] * len(mdp.variables)
    program = Program(
        model=mdp,
        sets=sets,
        action_names=action_names,
        label_names={},
        identifiers=frozenset(names),
        kind="dtmc" if mdp.n_choices == mdp.n_states else "mdp",
        about=f"{mdp.name}, written by verixrl.",
        declarations=tuple(map(_declaration, variable_names, mdp.variables, values)),
        initial=None if len(starts) == 1 else sets.exactly(starts),
    )
    named: dict[str, str] = {}
    # Legal names first, so that a repaired name never displaces one that needed no repair.
    for label in sorted(mdp.labels, key=lambda label: identifier(label) != label):
        program, named[label] = program.defining(
            "formula", f"is_{label}", sets.formula(mdp.labels[label])
        )
        program = program.labelling(label, named[label])

    def describe(states: Mask) -> str:
        for label, mask in mdp.labels.items():
            if np.array_equal(mask, states):
                return named[label]
        inside = [label for label, mask in mdp.labels.items() if mask.any() and states[mask].all()]
        if inside and np.array_equal(np.any([mdp.labels[name] for name in inside], axis=0), states):
            return " | ".join(named[label] for label in inside)
        return sets.formula(states)

    if mdp.grid is None:
        program = replace(program, commands=_grouped_commands(program))
    else:
        program = _with_grid_commands(program, mdp.grid, describe(mdp.grid.stops))
    return replace(program, rewards=tuple(_rewards(program, describe)))


def _rewards(program: Program, describe: Callable[[Mask], str]) -> Iterator[Reward]:
    """A state whose actions all pay alike pays itself. So does a map's absorbing tile."""
    mdp, first = program.model, program.model.choice_start[:-1]
    ranks = mdp.rewards.ranks()
    alike = np.maximum.reduceat(ranks, first) == np.minimum.reduceat(ranks, first)
    actions = np.where(alike[mdp.choice_states], -1, mdp.choice_actions)
    listed = actions >= 0
    listed[first] = True
    choices = np.flatnonzero(listed & (mdp.rewards.test(bool) | (min(mdp.rewards.used()) < 0)))
    groups = _groups(ranks[choices] * np.int64(len(mdp.actions) + 1) + actions[choices])
    for group in groups:
        choice, states = choices[group[0]], mdp.choice_states[choices[group]]
        by_label = actions[choice] < 0 and len(groups) <= _FEW_REWARDS
        yield Reward(
            None if actions[choice] < 0 else program.action_names[actions[choice]],
            describe(mdp.mask(states)) if by_label else program.sets.listing(states),
            mdp.rewards[choice],
        )


def _groups(keys: Ints) -> list[Ints]:
    """The places of each distinct key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []


def _identifiers(wishes: Iterable[str]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for wish in wishes:
        names[identifier(wish, names)] = None
    return tuple(names)


def _declaration(name: str, variable: Variable, start: int | None) -> str:
    # PRISM refuses a range of one value, and Storm misbuilds it.
    high = max(variable.high, variable.low + 1)
    kind = "bool" if variable.boolean else f"[{variable.low}..{high}]"
    return f"{name} : {kind}" + ("" if start is None else f" init {str(start).lower()}")


def _with_grid_commands(program: Program, grid: Grid, stops: str) -> Program:
    mdp, sets = program.model, program.sets
    program, stops = program.defining("formula", "absorbing", stops, "No move leaves these tiles.")
    walls = np.pad(grid.walls, 1, constant_values=True)
    updates: dict[Move, tuple[str]] = {}
    for move in grid.moves:
        beside = mdp.valuations + 1
        beside[:, move.axis] += move.step
        program, blocked = program.defining(
            "formula",
            f"blocked_{move.name}",
            sets.formula(walls[tuple(beside.T)]),
            "Where a wall or the edge of the map is in the way." if not updates else "",
        )
        name = sets.names[move.axis]
        moved = _step(program, move.axis, move.step)
        updates[move] = (f"({name}'=({blocked} ? {name} : {moved}))",)
    commands = []
    slips = grid.slip.take(~grid.stops).used()
    for count, slip in enumerate(slips):
        program, constant = program.defining(
            "const double",
            f"slip{count + 1 if count else ''}",
            number(slip),
            "" if count else "The chance of moving sideways instead.",
        )
        tiles = sets.formula(grid.slip.test(slip.__eq__), ~grid.stops)
        for action, move in zip(program.action_names, grid.moves, strict=True):
            sides = grid.sideways(move)
            branches = [Branch(f"1-{constant}", updates[move])]
            branches += [Branch(f"{constant}/{len(sides)}", updates[side]) for side in sides]
            commands.append(Command(action, conjunction(f"!{stops}", tiles), tuple(branches)))
    program, wait = program.naming("wait")
    return replace(program, commands=(*commands, Command(wait, stops, (Branch("1"),))))


def _grouped_commands(program: Program) -> tuple[Command, ...]:
    """One command for all the states in which an action changes the variables in the same way."""
    mdp = program.model
    choice_of = owners(mdp.transition_start)
    before, after = mdp.valuations[mdp.choice_states[choice_of]], mdp.valuations[mdp.successors]
    kinds = np.column_stack([mdp.choice_actions[choice_of], mdp.probabilities.index])
    kinds = np.unique(row_keys(kinds), return_inverse=True)[1]
    # A reset, x'=0, and a step, x'=x+1, each say in one update what the other needs many for.
    resets = np.column_stack(
        [
            (_variety(kinds, new) < _variety(kinds, new - old))[kinds]
            for old, new in zip(before.T, after.T, strict=True)
        ]
    )
    effects = np.column_stack([mdp.probabilities.index, resets, after - before * ~resets])
    _, examples, effect_of = np.unique(row_keys(effects), return_index=True, return_inverse=True)
    # Each distinct probability and update is worded once.
    rows, count = effects[examples], len(mdp.variables)
    chances = np.array([*map(number, mdp.probabilities.table)], object)[rows[:, 0]]
    updates = []
    for place in range(count):
        pairs = rows[:, [1 + place, 1 + count + place]]
        _, firsts, index = np.unique(row_keys(pairs), return_index=True, return_inverse=True)
        texts = [_update(program, place, *pair) for pair in pairs[firsts].tolist()]
        updates.append(np.array(texts, object)[index])
    branches = [
        Branch(chance, tuple(filter(None, parts)))
        for chance, *parts in zip(chances, *updates, strict=True)
    ]
    groups, owner = defaultdict(list), mdp.choice_states.tolist()
    flat, starts = effect_of.tolist(), mdp.transition_start.tolist()
    for choice, action in enumerate(mdp.choice_actions.tolist()):
        groups[action, *sorted(flat[starts[choice] : starts[choice + 1]])].append(owner[choice])
    return tuple(
        Command(
            program.action_names[action],
            program.sets.listing(np.array(states)),
            tuple(map(branches.__getitem__, outcome)),
        )
        for (action, *outcome), states in sorted(groups.items(), key=itemgetter(0))
    )


def _variety(kinds: Ints, values: Ints) -> Ints:
    """How many distinct values each kind has."""
    ranks = np.unique(values, return_inverse=True)[1]
    return np.bincount(distinct(kinds * len(ranks) + ranks) // len(ranks))


def _update(program: Program, axis: int, resets: int, amount: int) -> str:
    name = program.sets.names[axis]
    if not (resets or amount):
        return ""
    if program.model.variables[axis].boolean:
        return f"({name}'={str(amount > 0).lower()})"
    return f"({name}'={amount if resets else _step(program, axis, amount)})"


def _step(program: Program, axis: int, amount: int) -> str:
    """PRISM's default engine wants updates in range even on valuations that are no state."""
    mdp, moved = program.model, f"{program.sets.names[axis]}{amount:+}"
    if mdp.n_states == math.prod(each.high - each.low + 1 for each in mdp.variables):
        return moved
    variable = mdp.variables[axis]
    return f"min({moved}, {variable.high})" if amount > 0 else f"max({moved}, {variable.low})"
