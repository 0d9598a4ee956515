"""Reading a user's formula. Names are quoted first: Spot alone would read Goal as G(oal)."""

import itertools
import re
from collections.abc import Mapping
from typing import NoReturn

from verixrl.core.errors import InputError
from verixrl.core.mdp import Mdp
from verixrl.ltl import spot
from verixrl.ltl.formulas import Formula
from verixrl.ltl.predicates import Predicate, Predicates, named

MAX_TOKENS = 400
MAX_NESTING = 40
MAX_EQUIVALENCES = 6

_TOKEN = re.compile(r'"[^"]*"|\w+|<->|<=>|->|=>|&&|\|\||<>|\[\]|\S')
_PREFIXES = re.compile(r"[FGX]+")
_EQUIVALENCES = {"<->", "<=>", "xor", "^"}
_CONNECTIVES = {"U", "R", "W", "M", "&", "&&", "|", "||", "->", "=>", *_EQUIVALENCES}
_SYMBOLS = {"(", ")", "!", "~", "<>", "[]", "true", "false", "0", "1", *_CONNECTIVES}
_SPELLINGS = {"and": "&", "or": "|", "not": "!", "∧": "&", "\u2228": "|", "¬": "!"}
_SPELLINGS |= {"true": "true", "false": "false"}


def read_formula(
    mdp: Mdp, text: str, predicates: Predicates
) -> tuple[Formula, dict[str, Predicate]]:
    """The formula, and the predicates in it: given ones, labels, or quoted expressions."""

    def fail(cause: str) -> NoReturn:
        raise InputError.within("formula", text, cause) from None

    tokens: list[str] = _TOKEN.findall(text)
    depth = max(itertools.accumulate((x == "(") - (x == ")") for x in tokens), default=0)
    if not tokens:
        fail("it is empty; write one such as F(goal) & G(!hole)")
    if len(tokens) > MAX_TOKENS or depth > MAX_NESTING:
        fail(f"the limits are {MAX_TOKENS} symbols and {MAX_NESTING} levels; define predicates")
    if sum(token in _EQUIVALENCES for token in tokens) > MAX_EQUIVALENCES:
        fail(f"the limit is {MAX_EQUIVALENCES} equivalences; define a predicate for them")
    booleans = [variable.name for variable in mdp.variables if variable.boolean]
    known = dict.fromkeys([*predicates, *mdp.labels, *booleans])
    used: dict[str, Predicate] = {}
    spelled: list[str] = []
    for token, following in zip(tokens, [*tokens[1:], ")"], strict=True):
        if _is_predicate(token, spelled[-1] if spelled else "(", following, known):
            name = token.strip('"')
            predicate = predicates[name] if name in predicates else named(mdp, name)
            used[predicate.name] = predicate
            spelled.append(f'"{predicate.name}"')
        elif token in _SYMBOLS or _PREFIXES.fullmatch(token) or token.lower() in _SPELLINGS:
            spelled.append(_SPELLINGS.get(token.lower(), token))
        elif token.isidentifier() and following not in ("<", ">", "="):
            fail(f"{token} is not a predicate; there are {', '.join(known) or 'none'}")
        else:
            fail(f'unexpected {token!r}; put a comparison in quotes, as in F("row >= 3")')
    try:
        formula = spot.parse(" ".join(spelled))
    except spot.UnreadableError as error:
        fail(str(error))
    for part in formula.conjuncts:
        if part.operator == "G" and not part.operands[0].is_condition:
            fail(f"{part} is not an invariant; G takes a condition without F, G, X or U")
        if part.operator != "G" and any(each.operator == "G" for each in part.parts()):
            fail(f"{part} is not a task that can be completed; join G(condition) to it with &")
    order = {name: place for place, name in enumerate(used)}
    return _as_typed(formula, order), {name: used[name] for name in used if name in formula.names}


def _is_predicate(token: str, previous: str, following: str, known: Mapping[str, None]) -> bool:
    """A predicate may be called F or U: what stands beside it tells it from the operator."""
    if len(token) > 1 and token[0] == '"':
        return True
    if token not in known:
        return False
    after_operand = previous[0] in '")'
    before_operand = following != ")" and following not in _CONNECTIVES
    return not (
        (token in _CONNECTIVES and after_operand) or (_PREFIXES.fullmatch(token) and before_operand)
    )


def _as_typed(formula: Formula, order: Mapping[str, int]) -> Formula:
    """Spot sorts operands by when it first met them. Put them back, with invariants last."""
    operands = [_as_typed(operand, order) for operand in formula.operands]
    if formula.operator in ("&", "|"):
        operands.sort(key=lambda x: (x.operator == "G", [order[n] for n in x.names], str(x)))
    return Formula(formula.operator, tuple(operands), formula.name)
