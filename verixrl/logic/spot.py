"""The only importer of Spot. No Spot object leaves this module."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from verixrl.core.errors import InputError
from verixrl.core.terms import FALSE, TRUE, Term, joined, predicate
from verixrl.logic.formulas import until
from verixrl.logic.parsing import TermError

_LOCK = threading.RLock()  # Spot's decision diagrams are global state.
_MISSING = (
    "formulas need the Spot library, which is not installed. On Linux x86-64, run "
    "`pip install spottl`; elsewhere, `conda install -c conda-forge spot`. "
    "The PyPI package named `spot` is unrelated."
)
_SPOT_NAMES = {"!": "Not", "&": "And", "|": "Or", "=>": "Implies", "<=>": "Equiv"}
_OPERATORS = {"Not": "!", "And": "&", "Or": "|", "F": "F", "G": "G", "X": "X", "U": "U"}


@dataclass(frozen=True)
class Edge:
    source: int
    guard: Term
    target: int


def require() -> Any:
    try:
        import spot
    except ImportError:
        raise InputError(_MISSING) from None
    if not hasattr(spot, "translate"):
        raise InputError(_MISSING)
    return spot


def negation_normal_form(formula: Term) -> Term:
    """The same, with negation only on predicates."""
    spot = require()
    with _LOCK:
        return _ours(spot.negative_normal_form(_spots(formula)))


def translate(formula: Term) -> tuple[int, list[int], list[Edge]]:
    """A complete deterministic automaton that accepts by the greatest priority being odd.

    Its first state, each state's priority, and its edges.
    """
    spot = require()
    with _LOCK:
        parsed = _spots(formula)
        options = "parity max odd", "deterministic", "complete", "sbacc", "colored"
        found = spot.translate(parsed, *options)
        if not spot.is_deterministic(found):  # To Spot it is only a preference.
            raise InputError(f"Spot finds no deterministic automaton for {formula}. Simplify it.")
        priorities = [found.state_acc_sets(n).max_set() - 1 for n in range(found.num_states())]
        edges = [
            Edge(each.src, _ours(spot.bdd_to_formula(each.cond, found.get_dict())), each.dst)
            for each in found.edges()
        ]
        return found.get_init_state_number(), priorities, edges


def hoa(title: str, states: Sequence[str], accepting: Iterable[int], edges: Iterable[Edge]) -> str:
    """The automaton in the Hanoi Omega-Automata format. State 0 is the first."""
    spot, marked = require(), set(accepting)
    with _LOCK:
        automaton = spot.make_twa_graph()
        automaton.set_buchi()
        automaton.prop_state_acc(True)
        automaton.new_states(len(states))
        for edge in edges:
            for name in edge.guard.names:
                automaton.register_ap(name)
            guard = spot.formula_to_bdd(str(edge.guard), automaton.get_dict(), automaton)
            automaton.new_edge(edge.source, edge.target, guard, [0] * (edge.source in marked))
        automaton.merge_edges()
        automaton.set_name(title)
        automaton.set_state_names(list(states))
        return f"{automaton.to_str('hoa')}\n"


def simplified(condition: Term) -> Term:
    """A short equivalent of a condition."""
    spot = require()
    with _LOCK:
        options = spot.tl_simplifier_options()
        options.boolean_to_isop = True
        shortest = _ours(spot.tl_simplifier(options).simplify(_spots(condition)))
        return min(shortest, negation_normal_form(condition), key=lambda each: len(str(each)))


def _spots(term: Term) -> Any:
    make, operands = require().formula, list(map(_spots, term.operands))
    if not operands:
        return make.ap(term.name) if term.name else make.tt() if term == TRUE else make.ff()
    first, last = (None if end is None else int(end.number) for end in term.steps)
    if first is None:
        operator = getattr(make, _SPOT_NAMES.get(term.symbol, term.symbol))
        return operator(operands) if term.symbol in "&|" else operator(*operands)
    hold, goal = operands
    unrolled = make.U(hold, goal) if last is None else goal
    for step in reversed(range(first if last is None else last)):
        unrolled = make.And([hold, make.X(unrolled)])
        unrolled = unrolled if step < first else make.Or([goal, unrolled])
    return unrolled


def _ours(formula: Any) -> Term:
    kind = formula.kindstr()
    if kind == "ap":
        return predicate(formula.ap_name())
    if kind in ("tt", "ff"):
        return TRUE if kind == "tt" else FALSE
    operands = tuple(_ours(operand) for operand in formula)
    if kind == "M":
        return until(operands[1], joined("&", operands))
    if kind not in _OPERATORS:
        raise TermError(
            f"it needs the operator {kind}, which no finite episode can complete; write a task "
            "with F, U and X, and invariants as G(condition)"
        )
    return Term(_OPERATORS[kind], operands)
