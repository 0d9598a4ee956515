"""Bringing a model that Storm has built out of it, as arrays."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from verixrl.core.arrays import Ints, Mask, offsets, owners
from verixrl.core.errors import InputError
from verixrl.core.mdp import RewardStructure
from verixrl.core.names import identifier
from verixrl.core.rationals import Rationals
from verixrl.core.states import Variable
from verixrl.storm.building import declared_ranges, jani_variables
from verixrl.storm.sources import Source
from verixrl.storm.terms import Constant, value_of
from verixrl.storm.text import to_fraction


@dataclass(frozen=True, eq=False, kw_only=True)
class Contents:
    """A file's model: the fields of an `Mdp`, and what else a property may ask about."""

    fields: dict[str, Any]
    rewards: Mapping[str, RewardStructure]
    constants: Mapping[str, Constant]


def reward_named(names: Sequence[str], wanted: str | int | None, where: Path | str) -> str:
    """A reward structure by its name or its number from 1. The default is the first."""
    if wanted in names:
        return str(wanted)
    place = 1 if wanted is None else wanted
    if not isinstance(place, int) or not 1 <= place <= len(names):
        known = ", ".join(f'"{name}"' for name in names)
        what = "rewards" if wanted is None else f"reward {wanted!r}"
        remedy = f"Choose from {known}." if names else "Add a reward structure."
        raise InputError.at(where, None, f"it has no {what}. {remedy}")
    if names.index(names[place - 1]) != place - 1:
        raise InputError.at(where, None, "Storm keeps only the first unnamed reward. Name them.")
    return names[place - 1]


def contents_of(source: Source, model: Any, rewards: Iterable[str]) -> Contents:
    matrix, n = model.transition_matrix, model.nr_states
    is_mdp = model.is_nondeterministic_model
    choice_start = np.array(model.nondeterministic_choice_indices) if is_mdp else np.arange(n + 1)
    sizes = np.fromiter(map(len, map(matrix.get_row, range(matrix.nr_rows))), np.int64)
    probabilities = _rationals(map(attrgetter("value"), matrix))
    possible = probabilities.test(bool)
    transition_start = offsets(np.add.reduceat(possible.astype(np.int64), offsets(sizes)[:-1]))
    labels = {
        name: _mask(model.labeling.get_states(name))
        for name in sorted(model.labeling.get_labels() & {*_label_names(source), "deadlock"})
    }
    if not labels["deadlock"].any():
        del labels["deadlock"]
    variables, valuations = _variables(source, model)
    actions, choice_actions = _actions(source, model, choice_start)
    starts = list(model.initial_states)
    fields = {
        "choice_start": choice_start,
        "transition_start": transition_start,
        "successors": np.fromiter(map(attrgetter("column"), matrix), np.int32)[possible],
        "probabilities": probabilities.take(possible),
        "actions": actions,
        "choice_actions": choice_actions,
        "variables": variables,
        "valuations": valuations,
        "labels": labels,
        "initial": dict.fromkeys(starts, Fraction(1, len(starts))),
    }
    return Contents(
        fields=fields,
        rewards={name: _rewards(source, model, name, fields) for name in rewards},
        constants=source.arithmetic.constants,
    )


def _label_names(source: Source) -> list[str]:
    if source.is_jani:
        return [each.name for each in source.model.global_variables if each.is_transient]
    return [label.name for label in source.model.labels]


def _mask(bits: Any) -> Mask:
    marked = np.zeros(len(bits), bool)
    marked[np.fromiter(bits, np.int64)] = True
    return marked


def _rationals(values: Iterable[Any]) -> Rationals:
    texts = list(map(str, values))
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    index = np.fromiter(map(places.__getitem__, texts), np.int32, len(texts))
    return Rationals(tuple(map(to_fraction, places)), index)


def _rewards(source: Source, model: Any, name: str, fields: Mapping[str, Any]) -> RewardStructure:
    rewards, choice_start = model.get_reward_model(name), fields["choice_start"]
    of_states = Rationals.constant(0, model.nr_states)
    if rewards.has_state_rewards:
        of_states = _rationals(rewards.state_rewards)
    # Storm drops the reward of a state in which no command is enabled.
    unpaid = fields["labels"].get("deadlock") if source.pays_states else np.ones(model.nr_states)
    if unpaid is not None and (term := source.state_reward(name)).operands:
        stuck, index = np.flatnonzero(unpaid), of_states.index.copy()
        valuations = model.state_valuations
        variables = {each.name: each for each in valuations.get_all_variables()}
        names = {part.value for part in term.walk() if part.symbol == "name"}
        states = ({n: valuations.get_value(s, variables[n]) for n in names} for s in stuck.tolist())
        missed = Rationals.of(value_of(term, state) for state in states)
        index[stuck] = missed.index + len(of_states.table)
        of_states = Rationals(of_states.table + missed.table, index)
    paid = of_states.take(owners(choice_start))
    if rewards.has_state_action_rewards:
        paid += _rationals(rewards.state_action_rewards)
    return RewardStructure(name, of_states, paid)


def _variables(source: Source, model: Any) -> tuple[tuple[Variable, ...], Ints]:
    """In the order of the file."""
    found = {each.name: each for each in model.state_valuations.get_all_variables()}
    if source.is_jani:
        for each in jani_variables(source.model):
            if each.is_transient:
                found.pop(each.expression_variable.name, None)
        for automaton in source.model.automata:
            if len(automaton.locations) == 1 and len(found) > 1:
                found.pop(automaton.location_variable.name, None)
    ranges, variables, columns = declared_ranges(source), [], []
    for name in sorted(found, key=lambda name: (source.order.get(name, len(source.order)), name)):
        if found[name].has_boolean_type():
            columns.append(_mask(model.state_valuations.get_boolean_values(found[name])))
            variables.append(Variable(name, 0, 1, boolean=True))
        else:
            columns.append(column := np.array(model.state_valuations.get_int64_values(found[name])))
            variables.append(
                Variable(name, *ranges.get(name, (int(column.min()), int(column.max()))))
            )
    if not variables:
        raise InputError.at(source.path, None, "it has no variable. Declare one.")
    return tuple(variables), np.column_stack(columns).astype(np.int64)


def _actions(source: Source, model: Any, choice_start: Ints) -> tuple[tuple[str, ...], Ints]:
    """A name for every choice, distinct within its state.

    An unnamed command is MODULE_K, for the Kth command of its module. An action that a state offers
    again is ACTION_2, ACTION_3 and so on.
    """
    labelling = model.choice_labeling
    names: dict[str, int] = {}
    actions = np.full(choice_start[-1], -1, np.int64)
    for name in sorted(labelling.get_labels()):
        actions[_mask(labelling.get_choices(name))] = names[name] = len(names)

    @functools.cache
    def number(wish: str, _purpose: object) -> int:
        return names.setdefault(identifier(wish, names), len(names))

    unnamed, commands = np.flatnonzero(actions < 0), _command_names(source)
    if model.has_choice_origins():
        origins = model.choice_origins
        origins = (
            origins.as_jani_choice_origins().get_edge_index_set
            if source.is_jani
            else origins.as_prism_choice_origins().get_command_set
        )
        firsts = (next(iter(each), None) for each in map(origins, unnamed.tolist()))
        actions[unnamed] = [number(commands.get(first, "stay"), first) for first in firsts]
    else:
        actions[unnamed] = number("stay" if model.is_nondeterministic_model else "step", None)
    keys = owners(choice_start) * np.int64(len(names)) + actions
    order = np.argsort(keys, kind="stable")
    repeats = np.empty(len(keys), np.int64)
    repeats[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    again, plain = np.flatnonzero(repeats), list(names)
    pairs, index = np.unique(repeats[again] * len(plain) + actions[again], return_inverse=True)
    renamed = [number(f"{plain[p % len(plain)]}_{p // len(plain) + 1}", "again") for p in pairs]
    actions[again] = np.array(renamed, np.int64)[index]
    used, actions = np.unique(actions, return_inverse=True)
    return tuple(np.array(list(names), object)[used]), actions


def _command_names(source: Source) -> dict[int | None, str]:
    model = source.model
    if source.is_jani:
        return {
            model.encode_automaton_and_edge_index(index, place): f"{automaton.name}_{place + 1}"
            for index, automaton in enumerate(model.automata)
            for place in range(len(automaton.edges))
        }
    return {
        command.global_index: f"{module.name}_{place + 1}"
        for module in model.modules
        for place, command in enumerate(module.commands)
    }
