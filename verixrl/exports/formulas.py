"""A user's formula on a model: its product, and what `export` writes for it."""

from dataclasses import dataclass, replace

from verixrl.core.enclosure import Enclosure
from verixrl.core.mdp import Mdp
from verixrl.core.names import identifier
from verixrl.logic.formula_reading import formula_product
from verixrl.logic.formulas import patrol_of, scope_note
from verixrl.logic.predicates import PredicateSource
from verixrl.logic.satisfaction import chance


@dataclass(frozen=True)
class FormulaFiles:
    model: Mdp
    """The product, with labels for the states in which the formula is decided.

    For a patrol, `fulfilled` marks the end of each round.
    """
    hoa: str
    meaning: str
    path: str
    """The PRISM path formula over those labels whose best probability is `value`."""
    value: Enclosure


def formula_files(
    mdp: Mdp, formula: str, predicates: PredicateSource = None, *, exact: bool = False
) -> FormulaFiles:
    found = formula_product(mdp, formula, predicates)
    won, lost = (identifier(name, mdp.labels) for name in ("fulfilled", "violated"))
    fulfilled, path = found.won, f'F "{won}"' if found.automaton.has_task else f'G !"{lost}"'
    if patrol_of(found.automaton.formula):
        fulfilled, path = found.priorities % 2 == 1, f'G (F "{won}")'
    return FormulaFiles(
        replace(found.model, labels={**found.model.labels, won: fulfilled, lost: found.lost}),
        found.automaton.hoa(),
        f"The best chance of fulfilling {found.automaton.formula}"
        + ", where G ends with the task" * bool(scope_note(found.automaton.formula)),
        path,
        chance(found, exact or None).value,
    )
