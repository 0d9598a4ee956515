"""The map of where the risk arises, with the actions to change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from verixrl.core.arrays import Floats, Ints, first_largest
from verixrl.core.mdp import Mdp
from verixrl.repairs.blame import Blame, blame
from verixrl.repairs.properties import UnsplittableError
from verixrl.views.scenes.actions import arrows, mixtures
from verixrl.views.scenes.models import regions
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
    marks,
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
    listed = np.array(
        [each.number for each in ([contrast] if contrast else found.decisions)], np.int64
    )
    plane = Plane(model, listed)
    costly = listed[found.taken[listed] != found.better[listed]][:_MARKED]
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
        layers.append(marks(plane, "rings", "the state", INK, listed))

    def columns(states: Ints) -> dict[str, list[str]]:
        choices = {"agent's action": found.taken, "better action": found.better}
        return {name: action_names(model, each[states]) for name, each in choices.items()}

    return _scene(plane, "cost of the decision here", found.costs, columns, layers, listed)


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
    changed = np.array([each.number for each in found.changes], np.int64)
    plane = Plane(model, changed)
    layers = _actions(plane, before[changed], after[changed], "repaired action")

    def columns(states: Ints) -> dict[str, list[str]]:
        return {"before": mixtures(found.agent, states), "after": mixtures(found.policy, states)}

    return _scene(plane, "cost of the agent's decision here", costs, columns, layers, changed)


def _actions(plane: Plane, taken: Ints, better: Ints, label: str) -> list[Layer]:
    if not len(taken):
        return []
    states = plane.model.choice_states[taken]
    layers = [
        replace(arrows(plane, "agent's action", taken), colour=ALERT),
        marks(plane, "pointers", label, _BETTER, states, plane.headings(better)),
    ]
    if plane.is_shared:  # So that those in other slices can be found.
        layers.append(
            Layer("rings", "a decision to change, in some state", ALERT, plane.under(states))
        )
    return layers


def _scene(
    plane: Plane,
    label: str,
    costs: Floats,
    columns: Callable[[Ints], dict[str, list[str]]],
    layers: list[Layer],
    listed: Ints,
) -> Scene:
    shown = plane.shown(np.arange(plane.model.n_states), costs)
    layers = [*regions(plane, plane.model.labels, "region"), *layers]
    texts = figures(costs[shown])
    return Scene(
        plane,
        heat_of(label, shown, costs[shown], texts, among=np.ones(len(shown), bool)),
        Readout("costliest state", shown, {label: texts, **columns(shown)}),
        [Overlay("", INK, layers)] if layers else [],
        int(listed[0]) if len(listed) else next(iter(plane.model.initial)),
    )
