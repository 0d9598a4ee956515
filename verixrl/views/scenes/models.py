"""The map of a model alone, or with an agent's actions."""

from collections.abc import Mapping

import numpy as np

from verixrl.core.arrays import Mask, first_largest
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import (
    INK,
    Kind,
    Layer,
    Overlay,
    Readout,
    Scene,
    action_names,
    figures,
)

_COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#56b4e9")
_TECHNICAL = ("start", "init", "terminated")
_MOSTLY = 0.9


def regions(plane: Plane, masks: Mapping[str, Mask], kind: Kind) -> list[Layer]:
    """The labels that a map can show: those that depend on the position, or nearly so."""
    layers: list[Layer] = []
    counts, colours = np.bincount(plane.tiles), iter(_COLOURS)
    for name, mask in masks.items():
        states = np.flatnonzero(mask)
        tiles = plane.under(states)
        shares = plane.totals(states, np.ones(len(states))) / counts[tiles]
        drawn = name in ("goal", "hole") and name in plane.model.labels
        if len(tiles) and shares.min() >= _MOSTLY and not drawn and name not in _TECHNICAL:
            label = name if shares.min() == 1 else f"{name} (mostly)"
            layers.append(Layer(kind, label, next(colours, ""), tiles))
    return layers[: len(_COLOURS)]


def model_scene(mdp: Mdp, policy: Policy | None = None) -> Scene:
    plane, everything = Plane(mdp), np.arange(mdp.n_states)
    layers = regions(plane, mdp.labels, "region")
    readout = None
    if policy is not None:
        moving = everything[~mdp.absorbing]
        states = moving[plane.foremost(moving, np.zeros(len(moving)))]
        choices = first_largest(policy.probabilities.ranks(), mdp.choice_start)[states]
        headings = plane.headings(choices)
        layers.append(Layer("arrows", "likeliest action", INK, plane.tiles[states], headings))
        columns = {
            "likeliest action": action_names(mdp, choices),
            "its probability": figures(policy.probabilities.take(choices).floats()),
        }
        readout = Readout("first state", states, columns)
    return Scene(plane, None, readout, [Overlay("", INK, layers)] if layers else [])
