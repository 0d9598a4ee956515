"""A model as a PRISM program: a gridworld by its rules, any other by grouping like choices."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from verixrl.core.arrays import Mask
from verixrl.core.grid import Grid, Move
from verixrl.core.mdp import Mdp, Variable
from verixrl.formats.prism.program import Branch, Command, Program, Reward
from verixrl.formats.prism.sets import SetWriter, conjunction
from verixrl.formats.prism.syntax import identifier, number


def program_of(mdp: Mdp) -> Program:
    """The plain, undiscounted dynamics, with the model's labels and rewards."""
    wishes = [*(variable.name for variable in mdp.variables), *mdp.actions]
    names = _identifiers(wishes)
    variable_names, action_names = names[: len(mdp.variables)], names[len(mdp.variables) :]
    sets = SetWriter(mdp, variable_names)
    starts = np.array(sorted(mdp.initial))
    values = mdp.state(starts[0]) if len(starts) == 1 else [None] * len(mdp.variables)
    program = Program(
        mdp=mdp,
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
    rewards: list[Reward] = []
    first = mdp.choice_start[:-1]
    ranks = mdp.rewards.ranks()
    same_for_all = np.array_equal(ranks, ranks[first][mdp.choice_states])
    for value in filter(None, mdp.rewards.used()):
        paying = mdp.rewards.test(value.__eq__)
        if same_for_all:
            rewards.append(Reward(None, describe(paying[first]), number(value)))
            continue
        for action in np.unique(mdp.choice_actions[paying]):
            states = mdp.choice_states[paying & (mdp.choice_actions == action)]
            rewards.append(Reward(action_names[action], sets.listing(states), number(value)))
    return replace(program, rewards=tuple(rewards))


def _identifiers(wishes: Iterable[str]) -> tuple[str, ...]:
    names: dict[str, None] = {}
    for wish in wishes:
        names[identifier(wish, names)] = None
    return tuple(names)


def _declaration(name: str, variable: Variable, start: int | None) -> str:
    kind = "bool" if variable.boolean else f"[{variable.low}..{variable.high}]"
    return f"{name} : {kind}" + ("" if start is None else f" init {str(start).lower()}")


def _with_grid_commands(program: Program, grid: Grid, stops: str) -> Program:
    mdp, sets = program.mdp, program.sets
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
        updates[move] = (f"({name}'=({blocked} ? {name} : {name}{move.step:+}))",)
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
    mdp = program.mdp
    sources = np.repeat(mdp.choice_states, np.diff(mdp.transition_start))
    changes = mdp.valuations[mdp.successors] - mdp.valuations[sources]
    effects, effect_of = np.unique(
        np.column_stack([mdp.probabilities.index, changes]), axis=0, return_inverse=True
    )
    branches = [
        Branch(
            number(mdp.probabilities.table[probability]),
            tuple(
                f"({name}'={str(step > 0).lower() if variable.boolean else f'{name}{step:+}'})"
                for name, variable, step in zip(
                    program.sets.names, mdp.variables, steps, strict=True
                )
                if step
            ),
        )
        for probability, *steps in effects.tolist()
    ]
    groups = defaultdict(list)
    flat, starts = effect_of.ravel().tolist(), mdp.transition_start.tolist()
    for choice, action in enumerate(mdp.choice_actions.tolist()):
        groups[action, tuple(sorted(flat[starts[choice] : starts[choice + 1]]))].append(choice)
    return tuple(
        Command(
            program.action_names[action],
            program.sets.listing(mdp.choice_states[choices]),
            tuple(branches[effect] for effect in outcome),
        )
        for (action, outcome), choices in sorted(groups.items())
    )
