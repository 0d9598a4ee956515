"""Building a file's states exactly, within the limit on their number."""

import contextlib
import functools
import re
import time
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

import stormpy

from verixrl.core.errors import InputError
from verixrl.core.states import MAX_STATES
from verixrl.storm.descriptions import declared, storms_words
from verixrl.storm.isolation import Job, call_off_parent
from verixrl.storm.prism_sources import integer_variables
from verixrl.storm.sources import Source

_PATIENCE = 3
"""Seconds of building after which the states are counted too."""


def build(source: Source) -> Any:
    # Given a single formula, Storm would stop exploring wherever it holds.
    options = stormpy.BuilderOptions([*source.conditions, *stormpy.parse_properties("true; true")])
    options.set_build_all_labels()
    options.set_build_all_reward_models()
    options.set_build_state_valuations()
    options.set_build_choice_labels()
    has_unnamed = source.is_jani or source.model.number_of_unlabeled_commands != 0
    options.set_build_choice_origins(has_unnamed and source.model.model_type.name == "MDP")
    options.set_exploration_checks()  # Otherwise bad rows and out-of-range updates pass silently.
    try:
        with Job(functools.partial(_enforce_limit, source)):
            model = stormpy.build_model[stormpy.Rational](source.model, options=options)
    except RuntimeError as error:
        raise InputError.at(source.path, None, _explained(storms_words(error), source)) from None
    # Storm checks the signs of a PRISM command's probabilities, but not those of a JANI edge.
    entries = map(attrgetter("value"), model.transition_matrix)
    if source.is_jani and (least := min(entries)) < stormpy.Rational(0):
        raise InputError.at(source.path, None, f"an edge has the negative probability {least}.")
    valuations = model.state_valuations
    source.arithmetic.check_states(
        {
            each.name: functools.cache(functools.partial(valuations.get_values_states, each))
            for each in valuations.get_all_variables()
            if not each.has_rational_type()
        }
    )
    return model


def _enforce_limit(source: Source) -> None:
    """Only Storm's float builder can stop at a limit, so it counts beside a long build."""
    time.sleep(_PATIENCE)
    limits = stormpy.developer.ExplicitModelBuilderOptions[float]()
    limits.exploration_state_limit = MAX_STATES + 1
    description = stormpy.io.SymbolicModelDescription(source.model)
    make = stormpy.developer.make_explicit_model_builder[float]
    if make(description, stormpy.BuilderOptions(), None, limits).build().nr_states > MAX_STATES:
        call_off_parent()


def _explained(words: str, source: Source) -> str:
    if match := re.search(r"out-of-bounds value \((\S+)\) for the variable '(.*?)'", words):
        low, high = declared_ranges(source).get(match[2], ("", ""))
        return f"{words}, whose range is [{low}..{high}]. Guard the command, or widen the range."
    if "single initial state" in words:
        return "it has no initial state. Check that each initial value is within its range."
    if "sum to one" in words:
        return f"{words}. Make the sum exactly 1; 1/3 is exact, and 0.333 is not a third."
    if "any_cast" in words or "Exponent of power" in words:
        return (
            "a probability or reward has a logarithm or a root, which is inexact. Write a decimal."
        )
    return f"{words}."


def jani_variables(model: Any) -> Iterator[Any]:
    yield from model.global_variables
    for automaton in model.automata:
        yield from automaton.variables


def declared_ranges(source: Source) -> dict[str, tuple[int, int]]:
    if source.is_jani:
        ends = {
            each.expression_variable.name: (each.type, "lower_bound", "upper_bound")
            for each in jani_variables(source.model)
        }
    else:
        ends = {
            each.name: (each, "lower_bound_expression", "upper_bound_expression")
            for each in integer_variables(source.model)
        }
    ranges = {}
    for name, (owner, *attributes) in ends.items():
        low, high = (declared(owner, attribute) for attribute in attributes)
        with contextlib.suppress(RuntimeError, AttributeError):
            ranges[name] = low.evaluate_as_int(), high.evaluate_as_int()
    return ranges
