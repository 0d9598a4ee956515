"""A JANI file as Storm parses it."""

import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import stormpy

from verixrl.core.errors import InputError
from verixrl.formats.jani import read_document
from verixrl.storm.arithmetic import Arithmetic, Use
from verixrl.storm.descriptions import (
    Parsed,
    Payments,
    refuse_other_types,
    set_constants,
    storms_words,
)

_DEFINITION = "definition of "


def jani_names(text: str) -> list[str]:
    return re.findall(r'"name"\s*:\s*"([^"]*)"', text)


def parse_jani(text: str, path: Path, given: dict[str, Any], arithmetic: Arithmetic) -> Parsed:
    document: dict[str, Any] = read_document(text, path) | {"properties": []}
    refuse_other_types(str(document.get("type")), path)
    model = _parsed_jani(document, path)
    definitions = set_constants(model, given, lambda name: text.count(f'"{name}"') > 1, arithmetic)
    copy = _parsed_jani(_laid_open(document), path)
    for each in copy.constants:
        if each.defined:
            shown = copy.global_variables.get_variable_by_name(_DEFINITION + each.name)
            arithmetic.define_constant(each.name, shown.init_expression)
    copy.substitute_functions()
    arithmetic.watch(_jani_uses(copy))
    transient = (each for each in model.global_variables if each.is_transient)
    rewards = [each.name for each in transient if not each.expression_variable.has_boolean_type()]
    # Storm keeps a location's values in 64 bits, which numbers with powers in them can outgrow.
    locations = [each for automaton in document["automata"] for each in automaton["locations"]]
    pays_states = '"pow"' not in json.dumps([locations, document.get("constants")])
    if not pays_states:
        for each in locations:
            values = each.get("transient-values", [])
            each["transient-values"] = [value for value in values if value["ref"] not in rewards]
        model = _parsed_jani(document, path)
    payments: dict[str, Payments] = {
        name: functools.partial(_jani_payments, copy, name) for name in rewards
    }
    return model, definitions, rewards, payments, pays_states


def _jani_payments(copy: Any, name: str) -> Iterator[tuple[Any, Any]]:
    """The locations' values are on the edges of the last action."""
    last = max(edge.action_index for automaton in copy.automata for edge in automaton.edges)
    for automaton in copy.automata:
        for edge in (edge for edge in automaton.edges if edge.action_index == last):
            for each in edge.destinations[0].assignments:
                if each.variable.name == name:
                    yield _at_source(copy, automaton, edge), each.expression


def _at_source(model: Any, automaton: Any, edge: Any) -> Any:
    place = automaton.location_variable.get_expression()
    return type(place).Eq(place, model.expression_manager.integer(edge.source_location_index))


def _laid_open(document: dict[str, Any]) -> dict[str, Any]:
    """stormpy hides the values of constants and locations. Repeat them in variables and edges."""
    variables = [
        {"name": _DEFINITION + each["name"], "type": each["type"], "transient": True}
        | {"initial-value": each["value"]}
        for each in document.get("constants", [])
        if "value" in each
    ]
    automata = []
    for automaton in document["automata"]:
        loops = [
            {
                "location": each["name"],
                "action": _DEFINITION,
                "destinations": [{"location": each["name"], "assignments": values}],
            }
            for each in automaton["locations"]
            if (values := each.get("transient-values"))
        ]
        locations = [{"name": each["name"]} for each in automaton["locations"]]
        automata.append(automaton | {"edges": automaton["edges"] + loops, "locations": locations})
    return document | {
        "variables": variables + document.get("variables", []),
        "automata": automata,
        "actions": [*document.get("actions", []), {"name": _DEFINITION}],
    }


def _parsed_jani(document: dict[str, Any], path: Path) -> Any:
    try:
        return stormpy.parse_jani_model_from_string(json.dumps(document, ensure_ascii=False))[0]
    except (RuntimeError, IndexError, ValueError) as error:
        raise InputError.at(path, None, f"this is not valid JANI: {storms_words(error)}.") from None


def _jani_uses(model: Any) -> Iterator[Use]:
    for automaton in model.automata:
        for edge in automaton.edges:
            yield Use(edge.guard, there := _at_source(model, automaton, edge))
            guard = type(there).And(there, edge.guard)
            assignments = list(edge.template_edge.assignments)
            for destination in edge.destinations:
                yield Use(destination.probability, guard, in_doubles=False)
                assignments += destination.assignments
            for each in assignments:
                is_real = each.variable.expression_variable.has_rational_type()
                yield Use(each.expression, guard, in_doubles=not is_real)
