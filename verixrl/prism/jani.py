"""From JANI to a `Program`."""

import json
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from verixrl.core.rationals import rational
from verixrl.core.terms import TRUE, Term, constant
from verixrl.logic.parsing import TermError
from verixrl.prism.program import (
    Branch,
    Command,
    Declaration,
    Module,
    Payment,
    Program,
    Synchronisation,
)

Json = Any
Names = Mapping[str, Term]

_BINARY = {"∨": "|", "∧": "&", "⇒": "=>", "≠": "!=", "≤": "<=", "≥": ">=", "%": "mod"} | {
    symbol: symbol for symbol in ("=", "<", ">", "+", "*", "/", "pow", "log", "min", "max")
}
_UNARY = {"¬": "!", "floor": "floor", "ceil": "ceil", "abs": "abs"}
_TYPES = {"int": "int", "bool": "bool", "real": "double"}
_ZERO = constant(0)


def parse_jani(text: str) -> Program:
    def number(literal: str) -> Fraction | int:
        value = rational(literal, "a number")
        return value.numerator if value.denominator == 1 else value

    try:
        document = json.loads(text, parse_float=number, parse_constant=number)
        if not isinstance(document, dict) or "jani-version" not in document:
            raise TermError('this is not a JANI model: it has no "jani-version"')
        return _Reader(document, len(text)).program()
    except json.JSONDecodeError as error:
        raise TermError(f"this is not JSON: {error.msg}", (error.lineno, error.colno)) from None
    except TermError:
        raise
    except KeyError as error:
        raise TermError(f"this is not valid JANI: {str(error)[:80]} is missing") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise TermError(f"this is not valid JANI: {str(error)[:200].rstrip('.')}") from None


def _unsupported(what: str) -> TermError:
    return TermError(f"verixrl does not read {what[:120]}")


def _text(name: Json) -> str:
    if not isinstance(name, str) or not name:
        raise TypeError(f"expected a name, not {name!r}")
    return name


def _name(name: Json) -> Term:
    return Term("name", name=_text(name))


class _Reader:
    def __init__(self, document: Json, length: int) -> None:
        self.document, self.length = document, length
        self.definitions: list[Declaration] = []
        self.variables: list[Declaration] = []
        self.functions: dict[str, tuple[Json, Names]] = {}
        self.transient: dict[str, tuple[Declaration, list[Term]]] = {}
        """With each location that gives one a value, and that value."""
        self.initial: list[Term] = []
        self.rewards: list[str] = []

    def program(self) -> Program:
        document, system = self.document, self.document["system"]
        if document["type"] not in ("mdp", "dtmc"):
            raise TermError(f"its model type is {document['type']}. verixrl reads mdp and dtmc")
        self._declare(document, "")
        shared = list(self.transient)
        self.rewards = [name for name in shared if self.transient[name][0].kind != "bool"]
        for each in document.get("constants", []):
            value = self._term(each["value"], {}) if "value" in each else None
            self.definitions.append(self._declared(each, _text(each["name"]), value, {}))
        if any(each.get("input-enable") for each in system["elements"]):
            raise _unsupported("input-enable")
        named = {each["name"]: each for each in document["automata"]}
        automata = [named[each["automaton"]] for each in system["elements"]]
        scopes = [self._declare(each, f"{_text(each['name'])}_") for each in automata]
        modules = tuple(map(self._module, automata, scopes))
        for name, (declared, cases) in self.transient.items():
            if declared.value is None or (name in self.rewards and declared.value != _ZERO):
                raise _unsupported(f"a transient variable such as {name}, unless it starts at 0")
            value = Term("?", (*cases, declared.value)) if cases else declared.value
            self.definitions.append(Declaration(name, "formula", value))
        return Program(
            is_chain=document["type"] == "dtmc",
            definitions=tuple(self.definitions),
            variables=tuple(self.variables),
            modules=modules,
            synchronisations=_synchronisations(system, modules),
            initial=Term("&", (TRUE, *self.initial)),
            labels={name: _name(name) for name in shared if name not in self.rewards},
            rewards=tuple(self.rewards),
            payments=tuple(enumerate(map(_name, self.rewards))),
            length=self.length,
        )

    def _declare(self, owner: Json, prefix: str) -> Names:
        """The variables and functions of the model, or of an automaton, whose name they take."""
        names = {x["name"]: _name(prefix + x["name"]) for x in owner.get("variables", [])}
        self.functions |= {_text(x["name"]): (x, names) for x in owner.get("functions", [])}
        for each in owner.get("variables", []):
            value = self._term(each["initial-value"], names) if "initial-value" in each else None
            declared = self._declared(each, prefix + each["name"], value, names)
            if each.get("transient"):
                self.transient[declared.name] = declared, []
            elif declared.kind == "double":
                raise _unsupported(f"real variables such as {declared.name}")
            else:
                self.variables.append(declared)
        self.initial.append(self._term(owner.get("restrict-initial", {"exp": True})["exp"], names))
        return names

    def _declared(self, part: Json, name: str, value: Term | None, names: Names) -> Declaration:
        kind = part["type"] if isinstance(part["type"], dict) else {"base": part["type"]}
        if kind.get("kind", "bounded") != "bounded" or kind["base"] not in _TYPES:
            raise _unsupported(f"the type {kind.get('kind', kind.get('base'))}")
        ends = ("lower-bound", "upper-bound")
        low, high = (self._term(kind[end], names) if end in kind else None for end in ends)
        return Declaration(name, _TYPES[kind["base"]], value, (low, high))

    def _module(self, automaton: Json, names: Names) -> Module:
        places = {each["name"]: place for place, each in enumerate(automaton["locations"])}
        here = _name(f"_loc_{automaton['name']}")
        at = {name: Term("=", (here, constant(place))) for name, place in places.items()}
        if len(places) > 1 or not self.variables:
            bounds = _ZERO, constant(len(places) - 1)
            self.variables.append(Declaration(here.name, "int", None, bounds))
        else:
            self.definitions.append(Declaration(here.name, "int", _ZERO))
        starts = [at[name] for name in automaton["initial-locations"]]
        self.initial.append(Term("|", (constant(False), *starts)))
        for location in automaton["locations"]:
            for target, value in self._assignments(location.get("transient-values", []), names):
                self.transient[target.name][1].extend((at[location["name"]], value))

        def command(edge: Json) -> Command:
            if "rate" in edge:
                raise _unsupported("rates")
            branches, payments = [], list[Payment]()
            for each in edge["destinations"]:
                chance = self._term(each.get("probability", {"exp": 1})["exp"], names)
                made = [*edge.get("assignments", []), *each.get("assignments", [])]
                moves = [(here, constant(places[each["location"]]))]
                updates = moves if len(places) > 1 else []
                for target, value in self._assignments(made, names):
                    if target.name in self.rewards:
                        cases = Term("=", (chance, _ZERO)), _ZERO, Term("*", (chance, value))
                        payments.append((self.rewards.index(target.name), Term("?", cases)))
                    elif target.name not in self.transient:
                        updates.append((target, value))
                branches.append(Branch(chance, tuple(updates)))
            guard = self._term(edge.get("guard", {"exp": True})["exp"], names)
            guard = Term("&", (at[edge["location"]], *guard.conjuncts))
            return Command(edge.get("action", ""), guard, tuple(branches), tuple(payments))

        actions = ["", *(_text(each["name"]) for each in self.document.get("actions", []))]
        order = {action: place for place, action in enumerate(actions)}
        edges = sorted(
            automaton["edges"], key=lambda x: (places[x["location"]], order[x.get("action", "")])
        )
        return Module(automaton["name"], tuple(map(command, edges)))

    def _assignments(self, parts: Json, names: Names) -> list[tuple[Term, Term]]:
        if len({each.get("index", 0) for each in parts} | {0}) > 1:
            raise _unsupported("assignments with an index")
        return [
            (names.get(_text(x["ref"])) or _name(x["ref"]), self._term(x["value"], names))
            for x in parts
        ]

    def _term(self, part: Json, names: Names) -> Term:
        if isinstance(part, str):
            return names.get(part) or _name(part)
        if isinstance(part, int | Fraction):
            return constant(part)
        if "op" not in part:
            raise _unsupported(f"the expression {part}")
        match op := part["op"]:
            case "∨" | "∧" | "+":  # Generated files have long chains of one operator.
                operands, pending = [], [part]
                while pending:
                    if isinstance(each := pending.pop(), dict) and each.get("op") == op:
                        pending += each["right"], each["left"]
                    else:
                        operands.append(self._term(each, names))
                return Term(_BINARY[op], tuple(operands))
            case "ite":
                when, then, rest = (self._term(part[key], names) for key in ("if", "then", "else"))
                return Term("?", (when, then, *(rest.operands if rest.symbol == "?" else [rest])))
            case "call":
                return self._call(part["function"], [self._term(x, names) for x in part["args"]])
            case "sgn":
                value = self._formula("sgn", self._term(part["exp"], names))
                above, below = (Term(symbol, (value, _ZERO)) for symbol in "><")
                return Term("?", (above, constant(1), below, constant(-1), _ZERO))
            case "trc":
                value = self._formula("trc", self._term(part["exp"], names))
                up, down = (Term(symbol, (value,)) for symbol in ("ceil", "floor"))
                return Term("?", (Term("<", (value, _ZERO)), up, down))
            case _ if op in _UNARY:
                return Term(_UNARY[op], (self._term(part["exp"], names),))
            case _ if op in _BINARY or op == "-":
                left, right = self._term(part["left"], names), self._term(part["right"], names)
                right = Term("-", (right,)) if op == "-" else right
                return Term(_BINARY.get(op, "+"), (left, right))
        raise _unsupported(f"the operator {op}")

    def _call(self, name: str, arguments: Sequence[Term]) -> Term:
        function, names = self.functions[name]
        if isinstance(function, Term):
            return function
        parameters = (each["name"] for each in function["parameters"])
        given = {x: self._formula(x, value) for x, value in zip(parameters, arguments, strict=True)}
        value = self._formula(name, self._term(function["body"], {**names, **given}))
        if not given:
            self.functions[name] = value, names
        return value

    def _formula(self, about: str, value: Term) -> Term:
        """A name for a term that is used several times, so that it is not copied."""
        if len(self.definitions) > self.length:
            raise TermError("with its functions written out, it exceeds the limit in length")
        name = f"{about}#{len(self.definitions)}"
        self.definitions.append(Declaration(name, "formula", value))
        return _name(name)


def _synchronisations(system: Json, modules: Sequence[Module]) -> tuple[Synchronisation, ...]:
    found = [Synchronisation("", ((index, ""),)) for index in range(len(modules))]
    if "syncs" not in system and len(modules) == 1:
        actions = dict.fromkeys(each.action for each in modules[0].commands if each.action)
        found += (Synchronisation(action, ((0, action),)) for action in actions)
    for each in system.get("syncs", []):
        pairs = zip(range(len(modules)), each["synchronise"], strict=True)
        participants = tuple((index, _text(name)) for index, name in pairs if name is not None)
        result = _text(each["result"]) if each.get("result") else ""
        found += [Synchronisation(result, participants)] * bool(participants)
    return tuple(found)
