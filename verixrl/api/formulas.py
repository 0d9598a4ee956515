"""A user's formula on a model: its product, and what `export --formula` writes."""

from dataclasses import dataclass, replace

from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp
from verixrl.formats.prism.syntax import identifier
from verixrl.logic.automata import Automaton
from verixrl.logic.formula_reading import read_formula
from verixrl.logic.predicates import PredicateSource, read_predicates, scope_of
from verixrl.logic.product import FormulaProduct, product
from verixrl.ltl.satisfaction import chance


@dataclass(frozen=True)
class FormulaFiles:
    mdp: Mdp
    """The product, with labels for the states in which the formula is decided."""
    hoa: str
    meaning: str
    path: str
    """The PRISM path formula over those labels whose best probability is `value`."""
    value: Enclosure


def formula_product(mdp: Mdp, formula: str, predicates: PredicateSource = None) -> FormulaProduct:
    parsed, used = read_formula(mdp, formula, read_predicates(mdp, predicates or ()))
    return product(mdp, Automaton.of(parsed), scope_of(used, mdp.n_states))


def formula_files(
    mdp: Mdp, formula: str, predicates: PredicateSource = None, *, exact: bool = False
) -> FormulaFiles:
    found = formula_product(mdp, formula, predicates)
    won, lost = (identifier(name, mdp.labels) for name in ("fulfilled", "violated"))
    return FormulaFiles(
        replace(found.mdp, labels={**found.mdp.labels, won: found.won, lost: found.lost}),
        found.automaton.hoa(),
        f"The best chance of fulfilling {found.automaton.formula}",
        f'F "{won}"' if found.automaton.has_task else f'G !"{lost}"',
        chance(found, exact or None).value,
    )
