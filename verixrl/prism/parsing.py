"""From PRISM's language to a `Program`, by models.lark."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

from lark import Token, v_args

from verixrl.core.terms import FALSE, TRUE, Term, constant
from verixrl.logic.parsing import TermBuilder, TermError, parse, place_of
from verixrl.prism.program import (
    Branch,
    Command,
    Declaration,
    Module,
    Payment,
    Program,
    Synchronisation,
    by_name,
    in_order,
)

_RULES = Path(__file__).with_name("models.lark").read_text(encoding="utf-8")
_COMPARISON = re.compile(r"(\w+)(\W+)(\d+)")
Updates = tuple[tuple[Term, Term], ...]


class _Module(NamedTuple):
    name: Token
    variables: list[Declaration]
    commands: list[Command]


class _Copy(NamedTuple):
    name: Token
    original: Token
    renaming: dict[str, str]


def parse_prism(text: str) -> Program:
    parts = defaultdict(list)
    text = re.sub(r"\r\n?", "\n", text)
    for kind, part in cast(list[tuple[str, Any]], parse(text, "model", _Builder, _RULES)):
        parts[kind].append(part)
    for kind in ("model type", "init block"):
        for again in parts[kind][1:]:
            raise TermError(f"this is a second {kind}. Keep one", again.place)
    by_name(Declaration(each.name, "", None, place=place_of(each.name)) for each in parts["module"])
    by_name(
        Declaration(name, "", None, place=place_of(name)) for name, _ in parts["rewards"] if name
    )
    definitions = in_order(parts["definition"])
    originals = {each.name: each for each in parts["module"] if isinstance(each, _Module)}
    modules = [
        originals.get(x.name) or _renamed(x, originals, definitions) for x in parts["module"]
    ]
    _check_owners(modules, parts["global"])
    variables = [*parts["global"], *(each for module in modules for each in module.variables)]
    if not parts["init block"]:
        variables = [replace(each, value=each.value or _default(each)) for each in variables]
    for each in (each for each in variables if each.value and parts["init block"]):
        raise TermError(f"the init block gives the starts. Remove {each.name}'s init", each.place)
    synchronisations = _synchronisations(modules)
    payments = _payments(parts["rewards"], {"", *(each.action for each in synchronisations)})
    paying = {each.participants[0] for each in synchronisations}
    return Program(
        is_chain=any(each.name in ("dtmc", "probabilistic") for each in parts["model type"]),
        definitions=tuple(parts["definition"]),
        variables=tuple(variables),
        modules=tuple(
            Module(
                str(module.name),
                tuple(
                    replace(x, payments=payments[x.action]) if (index, x.action) in paying else x
                    for x in module.commands
                ),
            )
            for index, module in enumerate(modules)
        ),
        synchronisations=synchronisations,
        initial=next(iter(parts["init block"]), TRUE),
        labels={name[1:-1]: x.value or TRUE for name, x in by_name(parts["label"]).items()},
        rewards=tuple(name[1:-1] if name else "" for name, _ in parts["rewards"]),
        payments=payments[None],
        length=len(text),
    )


def _default(variable: Declaration) -> Term:
    return FALSE if variable.kind == "bool" else variable.bounds[0] or constant(0)


def _synchronisations(modules: Sequence[_Module]) -> tuple[Synchronisation, ...]:
    """An unnamed command runs alone. An action needs every module that has it."""
    users: dict[str, list[tuple[int, str]]] = {"": []}
    for index, module in enumerate(modules):
        for action in dict.fromkeys(command.action for command in module.commands):
            users.setdefault(action, []).append((index, action))
    alone = [Synchronisation("", (user,)) for user in users.pop("")]
    return (*alone, *(Synchronisation(action, tuple(each)) for action, each in users.items()))


def _payments(
    structures: Sequence[tuple[Token | None, Sequence[tuple[str | None, Term]]]], actions: set[str]
) -> dict[str | None, tuple[Payment, ...]]:
    """By action, or None for states."""
    found: dict[str | None, list[Payment]] = {action: [] for action in (None, *actions)}
    for index, (_, items) in enumerate(structures):
        for action, amount in items:
            if action not in found:
                raise TermError(f"no command has the action {action}", amount.place)
            found[action].append((index, amount))
    return {action: tuple(each) for action, each in found.items()}


def _check_owners(modules: Sequence[_Module], shared: Sequence[Declaration]) -> None:
    for module in modules:
        own = {each.name for each in (*module.variables, *shared)}
        for branch in (branch for command in module.commands for branch in command.branches):
            for target in (target for target, _ in branch.updates if target.name not in own):
                cause = f"{target} is neither global nor a variable of module {module.name}"
                raise TermError(cause, target.place)


def _renamed(
    copy: _Copy, originals: Mapping[Token, _Module], definitions: Sequence[Declaration]
) -> _Module:
    """As in PRISM, the renaming reaches into the formulas that the module uses."""
    place, new = place_of(copy.name), copy.renaming
    if copy.original not in originals:
        raise TermError(f"there is no module {copy.original} with commands of its own", place)
    original = originals[copy.original]
    for each in (each for each in original.variables if each.name not in new):
        raise TermError(f"{copy.name} must rename the variable {each.name}", place)
    meanings = {old: Term("name", name=name, place=place) for old, name in new.items()}
    for each in definitions:
        if each.kind == "formula" and each.value and each.name not in new:
            meanings[each.name] = each.value.substituted(meanings)

    def renamed(term: Term | None) -> Term | None:
        return term and term.substituted(meanings)

    def branch(old: Branch) -> Branch:
        updates = ((x.substituted(meanings), y.substituted(meanings)) for x, y in old.updates)
        return Branch(old.probability.substituted(meanings), tuple(updates))

    variables = [
        Declaration(new[x.name], x.kind, renamed(x.value), (*map(renamed, x.bounds),), place)  # type: ignore[arg-type]
        for x in original.variables
    ]
    commands = [
        replace(
            each,
            action=new.get(each.action, each.action),
            guard=each.guard.substituted(meanings),
            branches=tuple(map(branch, each.branches)),
        )
        for each in original.commands
    ]
    return _Module(copy.name, variables, commands)


@v_args(inline=True)
class _Builder(TermBuilder):
    """One method for each rule. What stands at the top of a file comes with its kind."""

    def model(self, *parts: object) -> list[object]:
        return [("global", each) if isinstance(each, Declaration) else each for each in parts]

    def MODEL_TYPE(self, token: Token) -> object:
        return "model type", self.name(token)

    def UNSUPPORTED(self, token: Token) -> None:
        cause = f"its model type is {token}. verixrl reads mdp and dtmc"
        if token == "system":
            cause = "verixrl does not read system ... endsystem. Synchronise by the actions' names"
        raise TermError(cause, place_of(token))

    def comparison(self, token: Token) -> Term:
        (name, symbol, number), place = _COMPARISON.findall(token)[0], place_of(token)
        sides = Term("name", name=name, place=place), Term("number", number=int(number))
        return Term(symbol, sides, place=place)

    def constant(self, kind: Token | None, name: Token, value: Term | None) -> object:
        spelled = "double" if kind in ("prob", "rate") else str(kind or "int")
        return "definition", Declaration(str(name), spelled, value, place=place_of(name))

    def formula_definition(self, name: Token, value: Term) -> object:
        return "definition", Declaration(str(name), "formula", value, place=place_of(name))

    def label_definition(self, name: Token, value: Term) -> object:
        if name in ('"init"', '"deadlock"'):
            raise TermError(f"the label {name} is built in. Choose another name", place_of(name))
        return "label", Declaration(str(name), "bool", value, place=place_of(name))

    def initial(self, condition: Term) -> object:
        return "init block", condition

    def module(self, name: Token, *parts: Declaration | Command) -> object:
        variables = [each for each in parts if isinstance(each, Declaration)]
        return "module", _Module(name, variables, [x for x in parts if isinstance(x, Command)])

    def copy(self, name: Token, original: Token, *names: Token) -> object:
        renaming = dict(zip(map(str, names[::2]), map(str, names[1::2]), strict=True))
        if 2 * len(renaming) < len(names):
            raise TermError(f"{name} renames one name twice", place_of(name))
        return "module", _Copy(name, original, renaming)

    def variable(self, name: Token, kind: Token | tuple[Term, Term], value: Term | None) -> object:
        if kind == "double":
            raise TermError(f"{name} needs a range such as [0..9], int or bool", place_of(name))
        if isinstance(kind, Token):
            return Declaration(str(name), str(kind), value, place=place_of(name))
        return Declaration(str(name), "int", value, kind, place_of(name))

    def bounds(self, low: Term, high: Term) -> tuple[Term, Term]:
        return low, high

    def action(self, bracket: Token, name: Token | None) -> Token:
        return Token.new_borrow_pos("NAME", name or "", bracket)

    def command(self, action: Token, guard: Term, *rest: Token | Branch) -> Command:
        branches = tuple(each for each in rest if isinstance(each, Branch))
        return Command(str(action), guard, branches, place=place_of(action))

    def certain(self, updates: Updates) -> Branch:
        return Branch(constant(1), updates)

    def branch(self, probability: Term, updates: Updates) -> Branch:
        return Branch(probability, updates)

    def updates(self, *parts: Token | tuple[Term, Term]) -> Updates:
        if isinstance(parts[0], Token) and parts[0] == "false":
            raise TermError("an update is true, or as in (x'=1)", place_of(parts[0]))
        return tuple(each for each in parts if isinstance(each, tuple))

    def update(self, name: Token, value: Term) -> tuple[Term, Term]:
        return self.name(name), value

    def rewards(self, name: Token | None, *items: tuple[str | None, Term]) -> object:
        return "rewards", (name, items)

    def reward(self, action: Token | None, guard: Term, amount: Term) -> tuple[str | None, Term]:
        return action, Term("?", (guard, amount, constant(0)), place=guard.place)
