"""The map of where the risk arises, with the actions to change."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from verixrl.core.arrays import Floats, Ints, first_largest
from verixrl.core.mdp import Mdp
from verixrl.repairs.blame import Blame, blame
from verixrl.repairs.properties import UnsplittableError
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import (
    ALERT,
    COLOURS,
    INK,
    Layer,
    Overlay,
    Readout,
    Scene,
    action_names,
    figures,
    heat_of,
)

if TYPE_CHECKING:
    from verixrl.repairs.contrast import Contrast
    from verixrl.repairs.result import RepairResult

_BETTER, _OTHER = COLOURS[5], COLOURS[1]
_MARKED = 12
"""The costliest decisions that get marks."""


def blame_scene(model: Mdp, found: Blame, contrast: Contrast | None = None) -> Scene | None:
    if not model.coordinates:
        return None
    plane = Plane(model)
    costly = np.array([each.number for each in found.decisions[:_MARKED]], np.int64)
    layers = _actions(plane, found.taken[costly], found.better[costly], "better action")
    if found.loops:
        looping = np.concatenate([each.numbers for each in found.loops])
        layers.append(Layer("outline", "a loop", _OTHER, plane.under(looping)))
    if contrast:
        layers = [
            Layer("line", f"a run after {side.action}", colour, plane.tiles[numbers])
            for side, colour in ((contrast.own, ALERT), (contrast.instead, _BETTER))
            for numbers in [[step.number for step in side.run]]
        ]
        layers.append(Layer("rings", "the state", INK, plane.tiles[[contrast.number]], np.ones(1)))
    columns = {"agent's action": found.taken, "better action": found.better}
    return _scene(plane, "cost of the decisions here", found.costs, columns, layers)


def repair_scene(found: RepairResult) -> Scene | None:
    model = found.model
    if not model.coordinates:
        return None
    before, after = (
        first_largest(each.probabilities.ranks(), model.choice_start)
        for each in (found.agent, found.policy)
    )
    try:
        costs = blame(found.objective, found.agent).costs
    except UnsplittableError:
        costs = np.zeros(model.n_states)
    plane, changed = Plane(model), np.array([each.number for each in found.changes], np.int64)
    layers = _actions(plane, before[changed], after[changed], "repaired action")
    columns = {"before": before, "after": after}
    return _scene(plane, "cost of the agent's decisions here", costs, columns, layers)


def _actions(plane: Plane, taken: Ints, better: Ints, label: str) -> list[Layer]:
    """A tile shows the first of its states."""
    if not len(taken):
        return []
    tiles, first = np.unique(plane.tiles[plane.model.choice_states[taken]], return_index=True)
    if plane.is_shared:  # An action such as turning has no direction on the map.
        return [Layer("rings", "a decision to change", ALERT, tiles, np.ones(len(tiles)))]
    return [
        Layer("arrows", "agent's action", ALERT, tiles, plane.headings(taken[first])),
        Layer("pointers", label, _BETTER, tiles, plane.headings(better[first])),
    ]


def _scene(
    plane: Plane, label: str, costs: Floats, choices: dict[str, Ints], layers: list[Layer]
) -> Scene:
    states = np.arange(plane.model.n_states)
    totals, shown = plane.totals(states, costs), plane.foremost(states, costs)
    columns = {label: figures(totals)}
    columns |= {name: action_names(plane.model, each[shown]) for name, each in choices.items()}
    return Scene(
        plane,
        heat_of(label, shown, totals, columns[label], among=np.ones(len(shown), bool)),
        Readout("costliest state", shown, columns),
        [Overlay("", INK, layers)] if layers else [],
    )
