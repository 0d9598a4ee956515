"""What reading PRISM and reading JANI share: constants, model types and Storm's messages."""

import re
from collections.abc import Callable, Iterable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import stormpy

from verixrl.core.errors import InputError
from verixrl.core.rationals import fraction_text, rational
from verixrl.storm.arithmetic import Arithmetic
from verixrl.storm.terms import Constant

Constants = str | Mapping[str, Any] | None
Payments = Callable[[], Iterable[tuple[Any, Any]]]
"""Gives the guard and the value of each reward that is paid in a state, whatever the action."""
Parsed = tuple[Any, dict[str, Any], list[str], dict[str, Payments], bool]


def storms_words(error: Exception) -> str:
    """Storm's message on one line, without the name of its exception or of our copy of the file."""
    text = re.sub(r"^\w+Exception: |\S*model\.prism,? ?", "", str(error).strip())
    return " ".join(text.split()).rstrip("^. ")[:600]


def assignments(constants: Constants) -> dict[str, Any]:
    if not isinstance(constants, str):
        return dict(constants or {})
    given: dict[str, Any] = {}
    for part in filter(None, map(str.strip, constants.split(","))):
        name, equals, value = map(str.strip, part.partition("="))
        if not (name and equals) or name in given:
            raise InputError(f"`const` gives each constant once, as in N=2,p=0.5, not {part!r}.")
        given[name] = value
    return given


def set_constants(
    model: Any, given: dict[str, Any], needed: Callable[[str], bool], arithmetic: Arithmetic
) -> dict[str, Any]:
    """Storm's definition of each constant that the file leaves open."""
    types = {each.name: each.expression_variable for each in model.constants if not each.defined}
    for name in sorted(given.keys() - types.keys()):
        remedy = f"Its open constants are {', '.join(types)}." if types else "Leave it out."
        raise InputError.at(arithmetic.where, None, f"it leaves no constant {name} open. {remedy}")
    if missing := [name for name in types if name not in given and needed(name)]:
        example = ",".join(f"{name}=..." for name in missing)
        raise InputError.at(
            arithmetic.where, None, f"no value for {', '.join(missing)}. Pass `const` {example}"
        )
    definitions: dict[str, Any] = {}
    value: Constant
    for name, variable in types.items():
        if variable.has_boolean_type():
            word = str(given.get(name, False)).lower()
            if word not in ("true", "false"):
                raise InputError(f"the constant {name} must be true or false, not {word!r}.")
            definitions[name] = value = word == "true"
        else:
            value = rational(given.get(name, 0), f"the constant {name}")
            if not variable.has_integer_type():
                definitions[name] = stormpy.Rational(value)
            elif value.denominator == 1 and abs(value) < 2**63:
                definitions[name] = int(value)
            else:
                shown = fraction_text(Fraction(value))[:40]
                raise InputError(f"the constant {name} must be a 64-bit integer, not {shown}.")
        if name in given:
            arithmetic.set_constant(name, value)
    return definitions


def refuse_other_types(kind: str, path: Path) -> None:
    if kind not in ("mdp", "dtmc", "nondeterministic", "probabilistic"):
        raise InputError.at(path, None, f"its model type is {kind}. verixrl reads mdp and dtmc.")


def declared(owner: Any, attribute: str) -> Any:
    """A part of a declaration, or None if the declaration leaves it out."""
    try:
        expression = getattr(owner, attribute)
        return expression if str(expression) != "__storm::notinitialized__" else None
    except (RuntimeError, AttributeError):
        return None
