"""The figure of `check`: the value from each state, and the agent beside other policies."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verixrl.checks.scene import check_scene, valued_states
from verixrl.checks.text import headline, quantity_text
from verixrl.core.arrays import Floats
from verixrl.views.figures.maps import add_map
from verixrl.views.figures.sheet import GREY, add_headline, sheet
from verixrl.views.scenes.scene import colour

if TYPE_CHECKING:
    from verixrl.checks.result import CheckResult


def figure(found: CheckResult) -> Figure:
    scene, values = check_scene(found), np.zeros(0)
    if found.estimates is not None:
        values = found.estimates[valued_states(found)]
    charted = found.minimum is not None or bool(np.isfinite(values).any())
    columns = bool(scene) + charted
    with sheet(3.8 if scene else 2.4 if charted else 0.4) as drawing:
        add_headline(drawing, headline(found))
        if scene:
            add_map(drawing, drawing.add_subplot(1, columns, 1), scene)
        if found.minimum is not None:
            _comparison(drawing.add_subplot(1, columns, columns), found)
        elif charted:
            _histogram(drawing.add_subplot(1, columns, columns), values)
    return drawing


def _comparison(axes: Axes, found: CheckResult) -> None:
    rows = (
        ("the greatest of any policy", found.maximum, GREY),
        ("this agent", found.quantity, colour(0)),
        ("the least of any policy", found.minimum, GREY),
    )
    for place, (name, value, shade) in enumerate(rows):
        assert value is not None
        axes.barh(place, 0 if isinstance(value, float) else float(value), 0.16, color=shade)
        text = textwrap.fill(f"{name}: {quantity_text(value)}", 55)
        axes.text(0, place - 0.12, text, size=7.5, transform=axes.get_yaxis_transform())
    axes.set(ylim=(2.5, -0.6), yticks=[])
    axes.spines[["left", "top", "right"]].set_visible(False)


def _histogram(axes: Axes, values: Floats) -> None:
    finite = values[np.isfinite(values)]
    infinite = f"; {len(values) - len(finite):,} infinite" * (len(finite) < len(values))
    # Values that differ only by rounding would make bins too narrow for floats.
    axes.hist(finite.round(9), 30, color=colour(0))
    axes.set(xlabel=f"value of a reachable state (estimate{infinite})", ylabel="states")
    axes.locator_params("y", integer=True)
    axes.spines[["top", "right"]].set_visible(False)
