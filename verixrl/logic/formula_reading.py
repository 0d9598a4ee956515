"""Reading a user's formula: a task or a patrol, and invariants, over predicates."""

from collections.abc import Mapping
from dataclasses import replace

from verixrl.core.mdp import Mdp
from verixrl.core.terms import CONNECTIVES, FALSE, TEMPORAL, TRUE, Term, predicate
from verixrl.logic import spot
from verixrl.logic.automata import Automaton
from verixrl.logic.formulas import patrol_of, task_of
from verixrl.logic.parsing import TermError, parse_formula, within
from verixrl.logic.predicates import (
    Predicate,
    Predicates,
    PredicateSource,
    named,
    read_predicates,
    scope_of,
)
from verixrl.logic.product import FormulaProduct, product

MAX_SYMBOLS = 400
MAX_EQUIVALENCES = 6
"""Each doubles the formula when negations are moved inside."""


def read_formula(mdp: Mdp, text: str, given: Predicates) -> tuple[Term, dict[str, Predicate]]:
    """The formula, and the predicates in it: given ones, labels, or expressions."""
    used: dict[str, Predicate] = {}
    booleans = [variable.name for variable in mdp.variables if variable.boolean]
    known = dict.fromkeys([*given, *mdp.labels, *booleans])

    def over_predicates(term: Term) -> Term:
        if term in (TRUE, FALSE) or term.symbol in CONNECTIVES | TEMPORAL:
            return Term(term.symbol, tuple(map(over_predicates, term.operands)))
        if term.symbol == "name" and term.name not in known:
            raise TermError(f"{term} is not a predicate; there are {', '.join(known) or 'none'}")
        found = given.get(term.name) or named(mdp, term.name or str(term))
        used[found.name] = found
        return predicate(found.name)

    with within("formula", text):
        if not text.strip():
            raise TermError("it is empty; write one such as F(goal) & G(!hole)")
        parsed = parse_formula(text)
        symbols = [part.symbol for part in parsed.walk()]
        if len(symbols) > MAX_SYMBOLS or symbols.count("<=>") > MAX_EQUIVALENCES:
            raise TermError(
                f"the limits are {MAX_SYMBOLS} symbols and {MAX_EQUIVALENCES} equivalences; "
                "define predicates"
            )
        formula = spot.negation_normal_form(over_predicates(parsed))
        for part in formula.conjuncts:
            if patrol_of(part) and task_of(formula):
                raise TermError(
                    f"{part} goes on for ever, and {task_of(formula)} ends; leave one of them out"
                )
            if part.symbol == "G" and part.operands[0].is_temporal and not patrol_of(part):
                raise TermError(
                    f"{part} is not an invariant or a patrol; write G(condition) or G(F(condition))"
                )
            if part.symbol != "G" and any(each.symbol == "G" for each in part.walk()):
                raise TermError(
                    f"{part} is not a task that can be completed; join G(condition) to it with &"
                )
    order = {name: place for place, name in enumerate(used)}
    return _as_typed(formula, order), {name: used[name] for name in used if name in formula.names}


def _as_typed(formula: Term, order: Mapping[str, int]) -> Term:
    """Spot sorts operands by when it first met them. Put them back, with invariants last."""
    operands = [_as_typed(operand, order) for operand in formula.operands]
    if formula.symbol in ("&", "|"):
        last = {x: x.symbol == "G" and not patrol_of(x) for x in operands}
        operands.sort(key=lambda x: (last[x], [order[n] for n in x.names], str(x)))
    return replace(formula, operands=tuple(operands))


def formula_product(mdp: Mdp, formula: str, predicates: PredicateSource = None) -> FormulaProduct:
    parsed, used = read_formula(mdp, formula, read_predicates(mdp, predicates or ()))
    return product(mdp, Automaton.of(parsed), scope_of(used, mdp.n_states))
