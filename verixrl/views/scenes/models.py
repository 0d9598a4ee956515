"""The map of a model alone, or with an agent's actions."""

import numpy as np

from verixrl.core.arrays import first_largest
from verixrl.core.mdp import Mdp
from verixrl.core.policy import Policy
from verixrl.views.map_picture import colour
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import INK, Layer, Overlay, Readout, Scene, action_names, figures

_MAX_LABELS = 6
_LANDMARKS = ("start", "init", "goal", "hole")


def model_scene(mdp: Mdp, policy: Policy | None = None) -> Scene:
    """A label is shown where it depends on the position alone."""
    plane, everything = Plane(mdp), np.arange(mdp.n_states)
    layers: list[Layer] = []
    for name, mask in mdp.labels.items():
        tiles = plane.under(everything[mask])
        placed = len(tiles) and not np.isin(plane.tiles[~mask], tiles).any()
        if placed and name not in _LANDMARKS and len(layers) < _MAX_LABELS:
            layers.append(Layer("region", name, colour(len(layers)), tiles))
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
