"""The map of `check`: the property's value from each state, and the violating path."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from verixrl.core.arrays import Ints, first_largest
from verixrl.solvers.graph import reachable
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
    heat_of,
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


def choices_of(found: CheckResult) -> tuple[str, Ints] | None:
    """What to call the choices behind the values, and those choices."""
    if (agent := found.policy) is not None:
        return "agent's action", first_largest(
            agent.probabilities.ranks(), agent.model.choice_start
        )
    if found.optimal_choices is not None and found.model.n_choices > found.model.n_states:
        return "optimal action", found.optimal_choices
    return None


def check_scene(found: CheckResult) -> Scene | None:
    mdp, states = found.model, valued_states(found)
    if not mdp.coordinates:
        return None
    plane = Plane(mdp)
    if found.estimates is None or not len(states):
        return Scene(plane)
    values, layers = found.estimates[states], []
    shown = states[plane.foremost(states, -values)]
    label = "mean value on the tile" if plane.is_shared else "value from here"
    means = plane.totals(states, values) / plane.totals(states, np.ones(len(states)))
    columns = {"value from here": figures(found.estimates[shown], 6), label: figures(means, 6)}
    going = np.where(mdp.absorbing[states], 0.0, 1.0)
    if found.violation:
        path = plane.tiles[[step.number for step in found.violation.steps]]
        layers += [
            Layer("region", "likeliest violating path", _PATH_COLOUR, np.unique(path)),
            Layer("crosses", "the violation is certain", ALERT, path[-1:], np.ones(1)),
        ]
    if named := choices_of(found):
        name, choices = named
        columns[name] = action_names(mdp, choices[shown])
        if not plane.is_shared:  # One state's arrow would misrepresent the others.
            moving = shown[~mdp.absorbing[shown]]
            headings = plane.headings(choices[moving])
            layers.append(Layer("arrows", name, INK, plane.tiles[moving], headings))
    return Scene(
        plane,
        heat_of(label, shown, means, columns[label], among=plane.totals(states, going) > 0),
        Readout("least valued state", shown, columns),
        [Overlay("", INK, layers)] if layers else [],
    )
