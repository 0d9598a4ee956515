"""The map of a model alone, or with an agent's actions."""

from collections.abc import Mapping

import numpy as np

from verixrl.core.arrays import Mask
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.views.scenes.actions import mixtures, policy_arrows
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import (
    INK,
    Kind,
    Layer,
    Overlay,
    Readout,
    Scene,
)

_COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#56b4e9")
_TECHNICAL = ("start", "init", "terminated")
_MOSTLY = 0.9


def regions(
    plane: Plane,
    masks: Mapping[str, Mask],
    kind: Kind,
    wordings: Mapping[str, tuple[str, ...]] | None = None,
) -> list[Layer]:
    """The labels that a map can show: those that depend on the position, or nearly so."""
    layers: list[Layer] = []
    counts, colours = np.bincount(plane.tiles), iter(_COLOURS)
    for name, mask in masks.items():
        states = np.flatnonzero(mask)
        tiles = plane.under(states)
        shares = plane.totals(states, np.ones(len(states))) / counts[tiles]
        drawn = name in ("goal", plane.model.hazard) and name in plane.model.labels
        if len(tiles) and shares.min() >= _MOSTLY and not drawn and name not in _TECHNICAL:
            label = name if shares.min() == 1 else f"{name} (mostly)"
            note = (wordings or plane.model.wordings).get(name, [""])[0]
            layers.append(Layer(kind, label, next(colours, ""), tiles, note=note))
    return layers[: len(_COLOURS)]


def model_scene(mdp: Mdp, policy: Policy | None = None) -> Scene:
    plane, everything = Plane(mdp), np.arange(mdp.n_states)
    layers = regions(plane, mdp.labels, "region")
    readout = None
    if policy is not None:
        states = plane.shown(everything)
        layers.append(policy_arrows(plane, "agent's action", policy, states))
        readout = Readout("first state", states, {"agent's action": mixtures(policy, states)})
    overlays = [Overlay("", INK, layers)] if layers else []
    return Scene(plane, None, readout, overlays, next(iter(mdp.initial)))
