"""A PRISM file as Storm parses it."""

import functools
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import stormpy

from verixrl.core.errors import InputError
from verixrl.storm.arithmetic import Arithmetic, Use
from verixrl.storm.descriptions import (
    Parsed,
    Payments,
    declared,
    refuse_other_types,
    set_constants,
    storms_words,
)
from verixrl.storm.text import parse

MAX_NESTING = 200
_COMMENT = re.compile(r"//[^\r\n]*")
_MODEL_TYPE = re.compile(
    r"\b(mdp|dtmc|nondeterministic|probabilistic|ctmc|stochastic|ctmdp|ma|pomdp|pta|popta|smg|csg)\b"
)
FORMULA = re.compile(r"\bformula\s+(\w+)\s*=([^;]*);")
_REWARDS = re.compile(r'\brewards\b\s*(?:"(\w*)")?(.*?)\bendrewards\b', re.DOTALL)
_REWARD = re.compile(r"\s*(\[[^\]]*\])?([^;]*);")


def prism_names(text: str) -> list[str]:
    return re.findall(r"\b(\w+)\s*:\s*(?:\[|bool\b|int\b)", _COMMENT.sub("", text))


def parse_prism(text: str, path: Path, given: dict[str, Any], arithmetic: Arithmetic) -> Parsed:
    text = _COMMENT.sub("", re.sub(r"\r\n?", "\n", text))
    kind = _MODEL_TYPE.search(re.sub(r'"\w*"', "", text))
    refuse_other_types(kind[0] if kind else "mdp", path)
    _check_nesting(text, path)
    try:
        program = parse(text if kind else f"mdp {text}")  # PRISM's default.
    except RuntimeError as error:
        raise _syntax_error(storms_words(error), text, path) from None
    definitions = set_constants(
        program, given, lambda name: len(re.findall(rf"\b{name}\b", text)) > 1, arithmetic
    )
    for each in program.constants:
        if each.defined:
            arithmetic.define_constant(each.name, each.definition)
    expression_of = _expression_parser(program.expression_manager)
    arithmetic.define_formulas(dict(FORMULA.findall(text)), expression_of)
    arithmetic.watch(_prism_uses(program))

    def parsed(item: str) -> tuple[Any, Any]:
        # The guard ends at the first colon that no `?` is waiting for.
        parts = item.split(":")
        end = next(n for n in range(1, len(parts)) if "".join(parts[:n]).count("?") < n)
        return expression_of(":".join(parts[:end])), expression_of(":".join(parts[end:]))

    payments: dict[str, Payments] = {}
    for name, body in _REWARDS.findall(text):
        items = _REWARD.findall(body)
        for guard, value in (parsed(item) for _, item in items if arithmetic.is_delicate(item)):
            arithmetic.watch([Use(guard), Use(value, guard, in_doubles=False)])
        of_states = [item for action, item in items if not action]
        payments.setdefault(name, functools.partial(map, parsed, of_states))
    return program, definitions, [each.name for each in program.reward_models], payments, True


def _check_nesting(text: str, path: Path) -> None:
    """Storm's parser recurses, and would overflow its stack."""
    depth = 0
    for match in re.finditer(r"[()]", re.sub(r"\([^()\n]*\)", "", text)):
        depth += 1 if match[0] == "(" else -1
        if depth >= MAX_NESTING:
            line = match.string.count("\n", 0, match.start()) + 1
            raise InputError.at(path, line, f"more than {MAX_NESTING} nested parentheses. Flatten.")


def _syntax_error(words: str, text: str, path: Path) -> InputError:
    if not (place := re.match(r"(?:Parsing error at|Error in line) (\d+)(?::\d+)?: ", words)):
        return InputError.at(path, None, f"{words}.")
    line, cause = int(place[1]), words[place.end() :].removesuffix(", here:")
    if "<expression>" in cause:
        cause += ". Check that each name is declared and that the types fit"
        if re.search(r"!\s*\w+\s*[<>=]", "".join(text.splitlines()[line - 1 : line])):
            cause += "; Storm reads !x=1 as (!x)=1, so write !(x=1)"
    return InputError.at(path, line, f"{cause}.")


def _expression_parser(manager: Any) -> Callable[[str], Any]:
    parser = stormpy.developer.storage.ExpressionParser(manager)
    parser.set_identifier_mapping({v.name: v.get_expression() for v in manager.get_variables()})
    return lambda text: parser.parse_from_string(text.strip(), False)


def integer_variables(program: Any) -> Iterator[Any]:
    yield from program.global_integer_variables
    for module in program.modules:
        yield from module.integer_variables


def _prism_uses(program: Any) -> Iterator[Use]:
    if program.has_initial_states_expression:
        yield Use(program.initial_states_expression)
    for variable in integer_variables(program):
        for each in ("lower_bound", "upper_bound", "initial_value"):
            if (expression := declared(variable, f"{each}_expression")) is not None:
                yield Use(expression)
    yield from (Use(label.expression) for label in program.labels)
    for module in program.modules:
        for command in module.commands:
            yield Use(guard := command.guard_expression)
            for update in command.updates:
                yield Use(update.probability_expression, guard, in_doubles=False)
                yield from (Use(each.expression, guard) for each in update.assignments)
