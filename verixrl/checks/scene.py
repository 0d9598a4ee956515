"""The map of `check`: the property's value from each state, and the violating path."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from verixrl.core.arrays import Ints
from verixrl.core.policy import Policy
from verixrl.solvers.graph import reachable
from verixrl.views.scenes.actions import mixtures, policy_arrows
from verixrl.views.scenes.models import regions
from verixrl.views.scenes.plane import Plane
from verixrl.views.scenes.scene import (
    ALERT,
    INK,
    Overlay,
    Readout,
    Scene,
    figures,
    heat_of,
    marks,
)

if TYPE_CHECKING:
    from verixrl.checks.result import CheckResult


_PATH_COLOUR = "#d55e00"


def valued_states(found: CheckResult) -> Ints:
    if found.estimates is None:
        return np.zeros(0, np.int64)
    # An agent's table need not say what it does where it never comes.
    followed = found.model if found.policy is None else found.policy.chain()
    return np.flatnonzero(reachable(followed) & ~np.isnan(found.estimates))


def policy_of(found: CheckResult) -> tuple[str, Policy] | None:
    """What to call the actions behind the values, and their policy."""
    if found.policy is not None:
        return "agent's action", found.policy
    if found.optimal_choices is not None and found.model.n_choices > found.model.n_states:
        return "optimal action", Policy.taking(found.model, found.optimal_choices)
    return None


def check_scene(found: CheckResult) -> Scene | None:
    mdp, valued = found.model, valued_states(found)
    if not mdp.coordinates:
        return None
    steps = found.violation.steps if found.violation else ()
    path = np.array([step.number for step in steps], np.int64)
    plane, focus = Plane(mdp, path), int(path[0]) if steps else next(iter(mdp.initial))
    layers, heat, readout = regions(plane, mdp.labels, "region"), None, None
    states = plane.shown(valued, np.isin(valued, path[-1:]).astype(float))
    if found.estimates is not None and len(states):
        values, label = found.estimates[states], "value from here"
        columns = {label: figures(values, 6)}
        if named := policy_of(found):
            columns[named[0]] = mixtures(named[1], states)
            layers.append(policy_arrows(plane, *named, states))
        heat = heat_of(label, states, values, columns[label], among=~mdp.absorbing[states])
        readout = Readout("state shown", states, columns)
    if steps:
        layers += [
            marks(plane, "path", "likeliest violating path", _PATH_COLOUR, path),
            marks(plane, "crosses", "the violation is certain", ALERT, path[-1:], np.ones(1)),
        ]
    return Scene(plane, heat, readout, [Overlay("", INK, layers)] if layers else [], focus)
