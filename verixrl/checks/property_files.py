"""PRISM's property files: constants, formulas, labels and properties, which may be named."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from lark import Token, Tree

from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.core.terms import Term
from verixrl.formats.files import read_text
from verixrl.logic.evaluation import Scope
from verixrl.logic.parsing import (
    MAX_LENGTH,
    MAX_NESTING,
    TermError,
    parse,
    parse_property,
    place_of,
)
from verixrl.prism.program import Declaration, given_value, in_order

_RULES = r"""
properties: (";" | constant | formula_definition | label_definition | entry)*
constant: _CONST [TYPE] NAME ["=" body]
formula_definition: _FORMULA NAME "=" body
label_definition: _LABEL LABEL "=" body
entry: [LABEL ":"] body
body: path
TYPE.2: /(int|double|bool)\b/
_CONST.2: /const\b/
_FORMULA.2: /formula\b/
_LABEL.2: /label\b/
"""


@dataclass(frozen=True)
class PropertyFile:
    path: Path
    definitions: tuple[Declaration, ...]
    """Each after those that it uses. A label or a named property keeps its quotes."""
    properties: tuple[tuple[int, str], ...]
    """Each one's line and text."""

    @classmethod
    def read(cls, path: Path) -> "PropertyFile":
        text = re.sub(r'("[^"\n]*")|//.*', r"\1", re.sub(r"\r\n?", "\n", read_text(path)))
        with located(path):
            statements = cast(Any, parse(text, "properties", None, _RULES)).children
        definitions, properties = [], []
        for statement in statements:
            *head, name, body = statement.children
            with located(path, statement.meta.line):
                value = body and parse_property(_text_of(body, text))
            if statement.data == "entry":
                properties.append((statement.meta.line, _text_of(statement, text)))
            if name is not None:
                kind = str(head[0] or "int") if head else "formula"
                definitions.append(Declaration(str(name), kind, value, place=place_of(name)))
        if not properties:
            raise InputError.at(
                path, None, """it has no property. Write one, as 'Pmax=? [F "goal"]'."""
            )
        with located(path):
            return cls(path, tuple(in_order(definitions)), tuple(properties))

    @property
    def open_constants(self) -> set[str]:
        return {each.name for each in self.definitions if each.value is None}

    def require_unused(self, term: Term) -> None:
        """Runs of an environment have no model to hold the file's definitions."""
        defined = {each.name.strip('"') for each in self.definitions if each.name}
        for name in sorted(defined & {each.name for each in term.walk()}):
            raise TermError(f"runs of an environment cannot use the file's {name}. Write it out")

    def added_to(self, mdp: Mdp, given: Mapping[str, Any]) -> Mdp:
        """The model, knowing the file's definitions too."""
        known = dict(mdp.definitions)
        taken = {*known, *(x.name for x in mdp.variables)}
        taken |= {f'"{name}"' for name in (*mdp.labels, "init", "deadlock")}
        extents: dict[str, tuple[int, int]] = {}
        for each in self.definitions:
            with located(self.path, each.place and each.place[0]):
                if each.name in taken:
                    raise TermError(f"the model already has {each.name}. Rename one")
                if each.value is None and each.name not in given:
                    raise TermError(f"no value for {each.name}. Pass `const` {each.name}=...")
                term = known[each.name] = each.value or given_value(each, given[each.name])
                parts = [extents.get("" if x.operands else str(x), (1, 0)) for x in term.walk()]
                size, depth = sum(x[0] for x in parts), term.depth + max(x[1] for x in parts)
                if size > MAX_LENGTH or depth > MAX_NESTING:
                    raise TermError(f"with its definitions written out, {each.name} is too long")
                extents[each.name] = size, depth
                if each.kind != "formula":
                    _require_type(each, term, known)
        return replace(mdp, definitions=known).with_origin(mdp.origin)


@contextmanager
def located(path: Path, line: int | None = None) -> Iterator[None]:
    """Put the errors of the block down to a line of the file."""
    try:
        yield
    except InputError as error:
        if line is None and isinstance(error, TermError) and error.place:
            line = error.place[0]
        raise InputError.at(path, line, f"{str(error).removesuffix('.')}.") from None


def _text_of(tree: Tree[Token], text: str) -> str:
    return text[tree.meta.start_pos : tree.meta.end_pos]


def _require_type(constant: Declaration, term: Term, known: Mapping[str, Term]) -> None:
    value = Scope(1, definitions=known).single(term)
    kinds = ("bool",) if isinstance(value, bool) else ("double", "int")[: 1 + (type(value) is int)]
    if constant.kind not in kinds:
        raise TermError(
            f"the constant {constant.name} must be of type {constant.kind}, unlike {term}"
        )
