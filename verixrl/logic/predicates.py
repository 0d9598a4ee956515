"""The predicates that formulas speak of: a model's labels, or expressions with a name."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from verixrl.core.arrays import Mask
from verixrl.core.errors import InputError
from verixrl.core.lists import top_level_parts
from verixrl.core.mdp import Mdp
from verixrl.logic.evaluation import Scope, states_where

PredicateSource = str | Iterable[str] | Mapping[str, str] | None
"""`goal,near=row<3`, a list of such entries, or a mapping from name to expression."""

_DEFINITION = re.compile(r"([^\W\d]\w*)\s*(?::=?|=(?![=>]))(.*)", re.DOTALL)


@dataclass(frozen=True, eq=False)
class Predicate:
    name: str
    expression: str
    states: Mask
    wording: tuple[str, ...] | None = None
    """As in `Mdp.wordings`."""


Predicates = Mapping[str, Predicate]


def read_predicates(mdp: Mdp, source: PredicateSource) -> dict[str, Predicate]:
    """The predicates that the user names; by default, every label."""
    if source is None:
        technical = ("unvisited", "terminated") if mdp.estimate else ()
        return {name: named(mdp, name) for name in mdp.labels if name not in technical}
    found: dict[str, Predicate] = {}
    for predicate in _entries(mdp, source):
        if found.setdefault(predicate.name, predicate).expression != predicate.expression:
            raise InputError(f"the predicate {predicate.name} is defined twice. Rename one.")
    return found


def named(mdp: Mdp, text: str) -> Predicate:
    """A label, or an expression that serves as its own name."""
    if (label := text.strip('"')) in mdp.labels:
        expression = label if label.isidentifier() else f'"{label}"'
        return Predicate(_writable(label), expression, mdp.labels[label], mdp.wordings.get(label))
    states = states_where(mdp, text)
    return Predicate(_writable(" ".join(text.replace('"', "").split())), text, states)


def truth_of(predicates: Predicates) -> dict[str, Mask]:
    return {name: predicate.states for name, predicate in predicates.items()}


def scope_of(predicates: Predicates, states: int) -> Scope:
    return Scope(states, labels=truth_of(predicates))


def _entries(mdp: Mdp, source: str | Iterable[str] | Mapping[str, str]) -> Iterator[Predicate]:
    if isinstance(source, Mapping):
        yield from (_defined(mdp, name, text) for name, text in source.items())
        return
    variables = {variable.name for variable in mdp.variables}
    for text in [source] if isinstance(source, str) else source:
        for entry in top_level_parts(text, ",;"):
            definition = _DEFINITION.fullmatch(entry)
            if definition and definition[1] not in variables and entry not in mdp.labels:
                yield _defined(mdp, definition[1], definition[2])
            else:
                yield named(mdp, entry)


def _defined(mdp: Mdp, name: str, expression: str) -> Predicate:
    return Predicate(_writable(name), expression.strip(), states_where(mdp, expression))


def _writable(name: str) -> str:
    if not name or not name.isprintable() or set(name) & set('"\\'):
        raise InputError(
            f"a predicate cannot be called {name!r}: use printable characters other than "
            "quotation marks and backslashes."
        )
    return name
