"""The report of `explain`."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from verixrl.explanations import text
from verixrl.explanations.assessment import Explanation
from verixrl.explanations.diagram import diagram
from verixrl.explanations.english import Words, english
from verixrl.explanations.scene import MAX_DRAWN, departure_states, explanations_scene
from verixrl.logic.formula_reading import read_formula
from verixrl.prism.writing.properties import Property, properties_text
from verixrl.storm.exports import chain_program
from verixrl.views.report.page import Page
from verixrl.views.report.state_table import StateTable
from verixrl.views.scenes.actions import mixtures
from verixrl.views.scenes.scene import figures

if TYPE_CHECKING:
    from verixrl.explanations.result import ExplainResult


_MAX_TIES = 200
_WEIGHTED = "divergence × share"


def page(found: ExplainResult) -> Page:
    # An agent with no preferences gives a search nothing to rank by.
    ranked = found.ranked if found.weights.any() or found.search == "given" else ()
    drawn = ranked[:MAX_DRAWN]
    return Page(
        package=__package__,
        template="explanations.html",
        name=found.model.name,
        model=found.model,
        agent=found.policy,
        scene=explanations_scene(found) if found.model.coordinates else None,
        files=partial(_files, found) if ranked and not found.episodes else None,
        content={
            "command": "explain",
            "found": found,
            "ranked": ranked,
            "drawn": drawn,
            "headline": text.headline(found),
            "notes": text.notes(found),
            "diagrams": [diagram(each.automaton) for each in drawn],
            "departures": [_departures(found, each) for each in drawn],
            "tie_summaries": [text.tie_summary(each) for each in drawn],
            "max_ties": _MAX_TIES,
            "in_english": lambda formula: english(
                *read_formula(found.model, formula, found.predicates)
            ),
            "condition": Words(found.predicates).condition,
        },
    )


def _departures(found: ExplainResult, explanation: Explanation) -> StateTable:
    states = departure_states(found.model, explanation)
    columns = {
        "agent": mixtures(found.policy, states),
        "formula": [each.formula_action for each in explanation.departures],
        "divergence": figures(explanation.state_divergences[states]),
        "share of the evidence": figures(found.weights[states]),
        _WEIGHTED: figures((found.weights * explanation.state_divergences)[states]),
    }
    return StateTable(found.model, states, columns, len(states), _WEIGHTED)


def _files(found: ExplainResult) -> dict[str, str]:
    """The agent's chain with each formula as a property of it, and each automaton."""
    program = chain_program(found.policy)
    questions = [
        Property(f"The chance of fulfilling {each.formula}", each.property, each.satisfaction)
        for each in found.ranked
    ]
    return {
        "agent.prism": program.portable_text(),
        "agent.props": properties_text(program, "agent.prism", questions),
        **{f"formula-{n}.hoa": each.automaton.hoa() for n, each in enumerate(found.ranked, 1)},
    }
