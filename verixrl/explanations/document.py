"""Explanations as JSON."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from verixrl.core.enclosure import Enclosure
from verixrl.explanations.assessment import Explanation
from verixrl.explanations.events import Tally
from verixrl.explanations.parts import Part
from verixrl.formats.documents import document, number

if TYPE_CHECKING:
    from verixrl.explanations.result import ExplainResult


def to_json(found: ExplainResult) -> str:
    caveat = found.caveat
    ranked = [_entry(each, found.method.exact) for each in found.ranked]
    content = {
        "model": found.model.name,
        "agent_reading": found.policy.reading,
        "fits": found.fits,
        "score": found.method.score,
        "habitual": found.habitual,
        "search": found.search,
        "candidates": found.candidates,
        "classes": found.classes,
        "space_size": found.space_size,
        "share_searched": found.share_searched,
        "richer_candidates": found.richer_candidates,
        "predicates": {name: each.expression for name, each in found.predicates.items()},
        "discovered": found.discovered,
        "explanations": ranked if found.explanations else [],
        "closest": [] if found.explanations else ranked,
        "episodes": found.episodes and len(found.episodes.logged),
        "parts": [_part(each, found.method.exact) for each in found.parts],
        "starts": [asdict(start) for start in found.starts],
        "storm": found.agreement and found.agreement.value,
        "storm_coverage": found.storm_coverage.value,
    }
    return document("explain", content | ({"estimated": caveat.content()} if caveat else {}))


def _share(value: Enclosure, tally: Tally | None, in_full: bool) -> dict[str, Any]:
    counts = {"tally": asdict(tally)} if tally else {}
    return {**number(value, in_full), **counts}


def _part(part: Part, in_full: bool) -> dict[str, Any]:
    return {
        "formula": part.formula,
        "english": part.english,
        "property": part.property,
        "agent": _share(part.agent, part.tally, in_full),
        "indifferent": number(part.indifferent, in_full),
    }


def _entry(explanation: Explanation, in_full: bool) -> dict[str, Any]:
    return {
        "formula": explanation.formula,
        "property": explanation.property,
        "english": explanation.english,
        "milestones": explanation.milestones,
        "scope": explanation.scope or None,
        "score": explanation.score,
        "divergence": explanation.divergence,
        "margin": explanation.margin,
        "explained": explanation.explained,
        "objection": explanation.objection or None,
        "satisfaction": _share(explanation.satisfaction, explanation.tally, in_full),
        "best_possible": number(explanation.best_possible, in_full),
        "gamma": explanation.gamma,
        "temperature": explanation.temperature,
        "tied": explanation.tied,
        "rivals": explanation.rivals,
        "ties": [asdict(tie) for tie in explanation.ties],
        "departures": [asdict(departure) for departure in explanation.departures],
    }
