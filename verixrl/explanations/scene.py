"""The map of `explain`: where the agent and a formula disagree."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from verixrl.core.arrays import Floats, Ints
from verixrl.core.mdp import Mdp
from verixrl.explanations.assessment import Explanation
from verixrl.logic.predicates import truth_of
from verixrl.views.scenes.actions import mixtures, policy_arrows
from verixrl.views.scenes.models import regions
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import (
    ALERT,
    Layer,
    Overlay,
    Readout,
    Scene,
    action_names,
    figures,
    marks,
)

if TYPE_CHECKING:
    from verixrl.explanations.result import ExplainResult


MAX_DRAWN = 10
_DISAGREEMENT = "#d55e00"
_LEAST_FULL_SCALE = 1.0
"""Nats. Without a floor, the best of fits would still be painted in full colour somewhere."""


def explanations_scene(found: ExplainResult, count: int = MAX_DRAWN) -> Scene:
    counted = np.flatnonzero(found.weights)
    listed = [departure_states(found.model, each) for each in found.ranked[:count]]
    first = np.concatenate([*listed, [found.weights.argmax()]])
    plane = Plane(found.model, first)
    if not len(counted):
        return Scene(plane)
    weights = found.weights[counted]
    totals = plane.totals(counted, weights)
    means = [
        plane.totals(counted, weights * each.state_divergences[counted]) / totals
        for each in found.ranked[:count]
    ]
    full = max([_LEAST_FULL_SCALE, *(float(each.max()) for each in means)])
    wordings = {name: each.wording for name, each in found.predicates.items() if each.wording}
    places = regions(plane, truth_of(found.predicates), "outline", wordings)
    overlays = [
        _overlay(plane, found, place, mean, full, places) for place, mean in enumerate(means)
    ]
    return Scene(plane, None, None, overlays, int(first[0]))


def departure_states(mdp: Mdp, explanation: Explanation) -> Ints:
    matches = ((mdp.valuations == each.state).all(axis=1) for each in explanation.departures)
    return np.array([match.argmax() for match in matches], np.int64)


def _overlay(
    plane: Plane, found: ExplainResult, place: int, means: Floats, full: float, places: list[Layer]
) -> Overlay:
    """A block of positions shows its worst departure, or else the state that counts most."""
    mdp, explanation, counted = found.model, found.ranked[place], np.flatnonzero(found.weights)
    departures, rank = departure_states(mdp, explanation), found.weights.copy()
    rank[departures] = 2 + np.arange(len(departures))[::-1]
    states = plane.shown(counted, rank[counted])
    worst, wanted = states[np.isin(states, departures)], explanation.formula_choices
    layers = [
        Layer(
            "fill",
            f"{'mean ' * plane.is_shared}divergence, 0 to {full:.1f} nats",
            _DISAGREEMENT,
            plane.under(counted),
            np.clip(means / full, 0, 1),
        ),
        *places,
        policy_arrows(plane, "agent's action", found.policy, states),
        marks(plane, "rings", "largest departures", ALERT, worst),
        marks(
            plane,
            "pointers",
            "the formula's action there",
            ALERT,
            worst,
            plane.headings(wanted[worst]),
        ),
    ]
    tile_means = means[np.searchsorted(plane.under(counted), plane.tiles[states])]
    columns = {
        "agent's action": mixtures(found.policy, states),
        "formula's action": action_names(mdp, wanted[states]),
        "divergence": figures(explanation.state_divergences[states]),
        **({"mean on the whole tile": figures(tile_means)} if plane.is_shared else {}),
        "share of the evidence": figures(found.weights[states]),
    }
    return Overlay(str(place + 1), _DISAGREEMENT, layers, Readout("state shown", states, columns))
