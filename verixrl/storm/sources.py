"""A PRISM or JANI file as Storm parses it, with its constants set and its arithmetic watched."""

import functools
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import stormpy

from verixrl.core.errors import InputError
from verixrl.formats.files import read_text
from verixrl.storm.arithmetic import Arithmetic, Use
from verixrl.storm.descriptions import (
    Constants,
    Payments,
    assignments,
)
from verixrl.storm.jani_sources import jani_names, parse_jani
from verixrl.storm.prism_sources import parse_prism, prism_names
from verixrl.storm.terms import Term


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    model: Any
    """Storm's `PrismProgram` or `JaniModel`, with its constants substituted."""
    conditions: list[Any]
    """Storm's formula for each condition that was asked about."""
    payments: Mapping[str, Payments]
    """By reward structure."""
    rewards: list[str]
    """The names of the reward structures, in the file's order."""
    arithmetic: Arithmetic
    text: str
    pays_states: bool
    """If not, Storm's model lacks the rewards of states, and `state_reward` must give them."""

    @functools.cached_property
    def order(self) -> dict[str, int]:
        """The place of each variable among the declarations, which Storm sorts by type."""
        names = (jani_names if self.is_jani else prism_names)(self.text)
        return {name: place for place, name in enumerate(dict.fromkeys(names))}

    def state_reward(self, name: str) -> Term:
        return self.arithmetic.payment(self.payments[name]())

    @property
    def is_jani(self) -> bool:
        return isinstance(self.model, stormpy.io.JaniModel)


def open_source(path: Path, constants: Constants, conditions: Sequence[str] = ()) -> Source:
    sys.setrecursionlimit(10_000)  # A generated sum of a thousand terms is a tree that deep.
    text, arithmetic = read_text(path), Arithmetic(str(path))
    reader = parse_jani if path.suffix.lower() == ".jani" else parse_prism
    model, definitions, rewards, payments, pays = reader(
        text, path, assignments(constants), arithmetic
    )
    formulas = [_condition(condition, model, arithmetic) for condition in conditions]
    model, formulas = stormpy.instantiate_constants(model, definitions, formulas)
    return Source(path, model, formulas, payments, rewards, arithmetic, text, pays)


def _condition(text: str, model: Any, arithmetic: Arithmetic) -> Any:
    try:
        found = stormpy.parse_property(text, model)
    except RuntimeError:
        known = {each.name for each in model.expression_manager.get_variables()}
        words = re.findall(r"[^\W\d]\w*(?![\w(])", text)
        unknown = [word for word in words if word not in {*known, "true", "false"}]
        cause = (
            f"it has no variable, constant or formula {unknown[0]}. A label needs double quotes, "
            f"""and the whole property single ones: 'P=? [F "{unknown[0]}"]'."""
            if unknown
            else f"{text} is not a condition on its states. Compare numbers, and join conditions."
        )
        raise InputError.at(arithmetic.where, None, cause) from None
    if isinstance(formula := found.get_raw_formula(), stormpy.logic.AtomicExpressionFormula):
        for variable in formula.get_expression().get_variables():
            name = variable.name
            if name not in arithmetic.constants and name in _open_constants(model):
                raise InputError.at(arithmetic.where, None, f"{name} needs `const` {name}=...")
        arithmetic.watch([Use(formula.get_expression())])
    return found


def _open_constants(model: Any) -> set[str]:
    return {each.name for each in model.constants if not each.defined}
