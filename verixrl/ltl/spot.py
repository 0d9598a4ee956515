"""The only importer of Spot. No Spot object leaves this module."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from verixrl.core.errors import InputError
from verixrl.ltl.formulas import FALSE, TRUE, Formula, atom, joined, until

_LOCK = threading.RLock()  # Spot's decision diagrams are global state.
_MISSING = (
    "formulas need the Spot library, which is not installed. On Linux x86-64, run "
    "`pip install spottl`; elsewhere, `conda install -c conda-forge spot`. "
    "The PyPI package named `spot` is unrelated."
)
_OPERATORS = {"Not": "!", "And": "&", "Or": "|", "F": "F", "G": "G", "X": "X", "U": "U"}


@dataclass(frozen=True)
class Edge:
    source: int
    guard: Formula
    target: int


class UnreadableError(Exception):
    """Spot's reason for refusing a text, or the operator in it that verixrl does not have."""


def require() -> Any:
    try:
        import spot
    except ImportError:
        raise InputError(_MISSING) from None
    if not hasattr(spot, "translate"):
        raise InputError(_MISSING)
    return spot


def parse(text: str) -> Formula:
    """The formula, with negation only on predicates."""
    spot = require()
    with _LOCK:
        try:
            parsed = spot.formula(text)
        except Exception as error:  # SyntaxError in Spot 2.13, and its own class in 2.16.
            lines = (line for line in str(error).splitlines() if line[:1].isalpha())
            reasons = dict.fromkeys(x for x in lines if not x.startswith(("treating", "ignoring")))
            raise UnreadableError("; ".join(reasons) or "syntax error") from None
        return _ours(spot.negative_normal_form(parsed))


def translate(formula: Formula) -> tuple[int, list[bool], list[Edge]]:
    """A complete deterministic Büchi automaton: its first state, which accept, and its edges."""
    spot = require()
    with _LOCK:
        automaton = spot.translate(str(formula), "Buchi", "deterministic", "complete", "sbacc")
        if not spot.is_deterministic(automaton):  # To Spot it is only a preference.
            raise InputError(f"Spot finds no deterministic automaton for {formula}. Simplify it.")
        accepting = [automaton.state_is_accepting(n) for n in range(automaton.num_states())]
        return automaton.get_init_state_number(), accepting, _edges(automaton)


def translate_to_parity(text: str) -> tuple[int, list[int], list[Edge], bool]:
    """A complete deterministic automaton that accepts by the greatest priority being odd.

    Its first state, each state's priority, its edges, and whether the formula is co-safe.
    """
    spot = require()
    with _LOCK:
        formula = spot.formula(text)
        options = "parity max odd", "deterministic", "complete", "sbacc", "colored"
        found = spot.translate(formula, *options)
        priorities = [found.state_acc_sets(n).max_set() - 1 for n in range(found.num_states())]
        is_cosafe = bool(spot.mp_class(formula) in "BG")
        return found.get_init_state_number(), priorities, _edges(found), is_cosafe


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


def simplified(condition: Formula) -> Formula:
    """A short equivalent of a condition."""
    spot = require()
    with _LOCK:
        options = spot.tl_simplifier_options()
        options.boolean_to_isop = True
        shortest = _ours(spot.tl_simplifier(options).simplify(spot.formula(str(condition))))
        return min(shortest, parse(str(condition)), key=lambda each: len(str(each)))


def _edges(automaton: Any) -> list[Edge]:
    guard_of, names = require().bdd_to_formula, automaton.get_dict()
    return [
        Edge(each.src, _ours(guard_of(each.cond, names)), each.dst) for each in automaton.edges()
    ]


def _ours(formula: Any) -> Formula:
    kind = formula.kindstr()
    if kind == "ap":
        return atom(formula.ap_name())
    if kind in ("tt", "ff"):
        return TRUE if kind == "tt" else FALSE
    operands = tuple(_ours(operand) for operand in formula)
    if kind == "M":
        return until(operands[1], joined("&", operands))
    if kind not in _OPERATORS:
        raise UnreadableError(
            f"it needs the operator {kind}, which no finite episode can complete; write a task "
            "with F, U and X, and invariants as G(condition)"
        )
    return Formula(_OPERATORS[kind], operands)
