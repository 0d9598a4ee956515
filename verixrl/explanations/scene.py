"""The map of `explain`: where the agent and a formula disagree."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from verixrl.core.arrays import Floats, Ints
from verixrl.core.mdp import Mdp
from verixrl.explanations.assessment import Explanation
from verixrl.logic.predicates import truth_of
from verixrl.views.scenes.models import regions
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import (
    ALERT,
    INK,
    Layer,
    Overlay,
    Readout,
    Scene,
    action_names,
    figures,
)

if TYPE_CHECKING:
    from verixrl.explanations.result import ExplainResult


MAX_DRAWN = 10
_DISAGREEMENT = "#d55e00"
_LEAST_FULL_SCALE = 1.0
"""Nats. Without a floor, the best of fits would still be painted in full colour somewhere."""


def explanations_scene(found: ExplainResult, count: int = MAX_DRAWN) -> Scene:
    plane, counted = Plane(found.model), np.flatnonzero(found.weights)
    if not len(counted):
        return Scene(plane)
    weights = found.weights[counted]
    totals = plane.totals(counted, weights)
    means = [
        plane.totals(counted, weights * each.state_divergences[counted]) / totals
        for each in found.ranked[:count]
    ]
    full = max([_LEAST_FULL_SCALE, *(float(each.max()) for each in means)])
    places = regions(plane, truth_of(found.predicates), "outline")
    overlays = [
        _overlay(plane, found, place, mean, full, places) for place, mean in enumerate(means)
    ]
    return Scene(plane, None, None, overlays)


def departure_states(mdp: Mdp, explanation: Explanation) -> Ints:
    matches = ((mdp.valuations == each.state).all(axis=1) for each in explanation.departures)
    return np.array([match.argmax() for match in matches], np.int64)


def _overlay(
    plane: Plane, found: ExplainResult, place: int, means: Floats, full: float, places: list[Layer]
) -> Overlay:
    """A tile shows its worst departure if it has one, and otherwise the state that counts most."""
    mdp, explanation, counted = found.model, found.ranked[place], np.flatnonzero(found.weights)
    departures, rank = departure_states(mdp, explanation), found.weights.copy()
    rank[departures] = 2 + np.arange(len(departures))[::-1]
    states = counted[plane.foremost(counted, rank[counted])]
    tiles, worst = plane.tiles[states], states[np.isin(states, departures)]
    taken, wanted = found.agent_choices, explanation.formula_choices
    layers = [
        Layer(
            "fill",
            f"divergence, 0 to {full:.1f} nats",
            _DISAGREEMENT,
            tiles,
            np.clip(means / full, 0, 1),
        ),
        *places,
        Layer("arrows", "the agent's action", INK, tiles, plane.headings(taken[states])),
        Layer("rings", "largest departures", ALERT, plane.tiles[worst]),
        Layer(
            "pointers",
            "the formula's action there",
            ALERT,
            plane.tiles[worst],
            plane.headings(wanted[worst]),
        ),
    ]
    columns = {
        "agent's action": action_names(mdp, taken[states]),
        "formula's action": action_names(mdp, wanted[states]),
        "divergence": figures(explanation.state_divergences[states]),
        **({"mean on this tile": figures(means)} if plane.is_shared else {}),
        "share of the evidence": [
            f"{share:.2%}" for share in plane.totals(counted, found.weights[counted]).tolist()
        ],
    }
    return Overlay(str(place + 1), _DISAGREEMENT, layers, Readout("state shown", states, columns))
