"""Certificates of how often formulas are fulfilled.

The witnesses must fit the product that the auditor builds, which knows nothing of Spot's automata.
So that product is solved here, and its answer is checked against the one that was reported.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from verixrl.core.enclosure import Enclosure
from verixrl.core.errors import BugError, InputError
from verixrl.core.policy import Policy
from verixrl.core.terms import Term
from verixrl.logic.formulas import patrol_of
from verixrl.logic.predicates import Predicates
from verixrl.solvers import EXACT_LIMIT, reach_probability
from verixrl.theorems import auditor
from verixrl.theorems.certificates import Entry, agent_entry, certificate, model_entry, solved
from verixrl.theorems.tables import mdp_of


def formula_certificate(
    policy: Policy,
    predicates: Predicates,
    formulas: Sequence[tuple[Term, Enclosure, Enclosure]],
) -> str:
    """Each formula comes with the agent's chance of fulfilling it, and the best possible.

    The auditor knows no patrols, so the certificate only names them.
    """
    patrols = [str(formula) for formula, _, _ in formulas if patrol_of(formula)]
    if len(patrols) == len(formulas):
        raise InputError(
            f"the auditor cannot check a patrol such as {patrols[0]}. Leave out `certificate`."
        )
    model, agent = auditor.Model(model_entry(policy.model)), agent_entry(policy)
    everywhere = model.rows(model.states)
    chain = auditor.following(everywhere, agent["policy"])
    claims, entries = {}, []
    for rank, (formula, satisfaction, best) in enumerate(formulas, 1):
        if patrol_of(formula):
            continue
        states = {name: np.flatnonzero(predicates[name].states).tolist() for name in formula.names}
        entry: Entry = {
            "name": f"formula {rank}",
            "formula": _tree(formula),
            "predicates": {name: [predicates[name].expression, states[name]] for name in states},
        }
        truth = {name: set(members) for name, members in states.items()}
        for name, rows, reported in (
            ("satisfaction", chain, satisfaction),
            ("best possible", everywhere, best),
        ):
            entry[name], found = _solved_product(
                *auditor.product(model, rows, entry["formula"], truth), reported
            )
            if found.upper < reported.lower or reported.upper < found.lower:
                raise BugError(
                    f"two products disagree about {formula}: {reported.text(20)} with Spot's "
                    f"automaton, and {found.text(20)} without. This is a bug; please report it."
                )
            claims[f"{entry['name']}: {name}"] = found
        entries.append(entry)
    omitted = {"not certified": patrols} if patrols else {}
    return certificate(policy.model, claims, {"agent": agent, "formulas": entries, **omitted})


def _tree(formula: Term) -> Any:
    symbol = {"true": "&", "false": "|"}.get(formula.symbol, formula.symbol)
    return formula.name or (symbol, *map(_tree, formula.operands))


def _solved_product(
    live: auditor.Rows, start: dict[int, Fraction], won: set[int], reported: Enclosure
) -> tuple[Entry, Enclosure]:
    success, failure = len(live), len(live) + 1
    numbers = {place: number for number, place in enumerate(live)}
    numbers |= dict.fromkeys(won, success) | {auditor.LOST: failure}

    def outcomes(steps: Iterable[tuple[int, int]], one: int) -> dict[int, Fraction]:
        weights = Counter[int]()
        for place, weight in steps:
            weights[numbers[place]] += weight
        return {number: Fraction(weight, one) for number, weight in weights.items()}

    table = [
        [(Fraction(0), outcomes(steps, one)) for one, _, steps in row] for row in live.values()
    ]
    table += [[(Fraction(0), {end: Fraction(1)})] for end in (success, failure)]
    mdp = mdp_of(table, Fraction(0))
    # The graph alone shows a chance of 0 or 1 to be exact, at any size.
    exact = reported.is_exact and (len(live) <= EXACT_LIMIT or 0 < reported.lower < 1)
    solution = reach_probability(
        mdp, np.arange(len(live)), np.arange(mdp.n_states) == success, exact=exact
    )
    found = sum(
        (
            (solution.values[numbers[place]] if place in live else Enclosure.of(int(place in won)))
            * chance
            for place, chance in start.items()
        ),
        Enclosure.of(0),
    )
    return solved(mdp, solution), found
