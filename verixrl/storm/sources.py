"""A PRISM or JANI file as Storm parses it, with its constants set and its arithmetic watched."""

import functools
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import stormpy

from verixrl.core.errors import InputError
from verixrl.core.rationals import fraction_text, rational
from verixrl.formats.files import read_text
from verixrl.formats.jani import read_document
from verixrl.formats.prism.terms import Constant, Term
from verixrl.storm.arithmetic import Arithmetic, Use
from verixrl.storm.text import parse

Constants = str | Mapping[str, Any] | None
Payments = Callable[[], Iterable[tuple[Any, Any]]]
"""Gives the guard and the value of each reward that is paid in a state, whatever the action."""
_Parsed = tuple[Any, dict[str, Any], list[str], dict[str, Payments], bool]

MAX_NESTING = 200

_COMMENT = re.compile(r"//[^\r\n]*")
_MODEL_TYPE = re.compile(
    r"\b(mdp|dtmc|nondeterministic|probabilistic|ctmc|stochastic|ctmdp|ma|pomdp|pta|popta|smg|csg)\b"
)
_FORMULA = re.compile(r"\bformula\s+(\w+)\s*=([^;]*);")
_REWARDS = re.compile(r'\brewards\b\s*(?:"(\w*)")?(.*?)\bendrewards\b', re.DOTALL)
_REWARD = re.compile(r"\s*(\[[^\]]*\])?([^;]*);")
_DEFINITION = "definition of "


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
        if self.is_jani:
            names = re.findall(r'"name"\s*:\s*"([^"]*)"', self.text)
        else:
            names = re.findall(r"\b(\w+)\s*:\s*(?:\[|bool\b|int\b)", _COMMENT.sub("", self.text))
        return {name: place for place, name in enumerate(dict.fromkeys(names))}

    def state_reward(self, name: str) -> Term:
        return self.arithmetic.payment(self.payments[name]())

    @property
    def is_jani(self) -> bool:
        return isinstance(self.model, stormpy.io.JaniModel)


def open_source(path: Path, constants: Constants, conditions: Sequence[str] = ()) -> Source:
    sys.setrecursionlimit(10_000)  # A generated sum of a thousand terms is a tree that deep.
    text, arithmetic = read_text(path), Arithmetic(str(path))
    reader = _jani if path.suffix.lower() == ".jani" else _prism
    model, definitions, rewards, payments, pays = reader(
        text, path, _assignments(constants), arithmetic
    )
    formulas = [_condition(condition, model, arithmetic) for condition in conditions]
    model, formulas = stormpy.instantiate_constants(model, definitions, formulas)
    return Source(path, model, formulas, payments, rewards, arithmetic, text, pays)


def storms_words(error: Exception) -> str:
    """Storm's message on one line, without the name of its exception or of our copy of the file."""
    text = re.sub(r"^\w+Exception: |\S*model\.prism,? ?", "", str(error).strip())
    return " ".join(text.split()).rstrip("^. ")[:600]


def _assignments(constants: Constants) -> dict[str, Any]:
    if not isinstance(constants, str):
        return dict(constants or {})
    given: dict[str, Any] = {}
    for part in filter(None, map(str.strip, constants.split(","))):
        name, equals, value = map(str.strip, part.partition("="))
        if not (name and equals) or name in given:
            raise InputError(f"--const gives each constant once, as in N=2,p=0.5, not {part!r}.")
        given[name] = value
    return given


def _set_constants(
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
            arithmetic.where, None, f"no value for {', '.join(missing)}. Pass --const {example}"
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
                raise InputError.at(arithmetic.where, None, f"{name} needs --const {name}=...")
        arithmetic.watch([Use(formula.get_expression())])
    return found


def _open_constants(model: Any) -> set[str]:
    return {each.name for each in model.constants if not each.defined}


def _refuse_other_types(kind: str, path: Path) -> None:
    if kind not in ("mdp", "dtmc", "nondeterministic", "probabilistic"):
        raise InputError.at(path, None, f"its model type is {kind}. verixrl reads mdp and dtmc.")


def _prism(text: str, path: Path, given: dict[str, Any], arithmetic: Arithmetic) -> _Parsed:
    text = _COMMENT.sub("", re.sub(r"\r\n?", "\n", text))
    kind = _MODEL_TYPE.search(re.sub(r'"\w*"', "", text))
    _refuse_other_types(kind[0] if kind else "mdp", path)
    _check_nesting(text, path)
    try:
        program = parse(text if kind else f"mdp {text}")  # PRISM's default.
    except RuntimeError as error:
        raise _syntax_error(storms_words(error), text, path) from None
    definitions = _set_constants(
        program, given, lambda name: len(re.findall(rf"\b{name}\b", text)) > 1, arithmetic
    )
    for each in program.constants:
        if each.defined:
            arithmetic.define_constant(each.name, each.definition)
    expression_of = _expression_parser(program.expression_manager)
    arithmetic.define_formulas(dict(_FORMULA.findall(text)), expression_of)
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


def declared(owner: Any, attribute: str) -> Any:
    """A part of a declaration, or None if the declaration leaves it out."""
    try:
        expression = getattr(owner, attribute)
        return expression if str(expression) != "__storm::notinitialized__" else None
    except (RuntimeError, AttributeError):
        return None


def _jani(text: str, path: Path, given: dict[str, Any], arithmetic: Arithmetic) -> _Parsed:
    document: dict[str, Any] = read_document(text, path) | {"properties": []}
    _refuse_other_types(str(document.get("type")), path)
    model = _parsed_jani(document, path)
    definitions = _set_constants(model, given, lambda name: text.count(f'"{name}"') > 1, arithmetic)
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
