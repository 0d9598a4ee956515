"""The figure of `explain`: where the leading formula misfits, and how the others compare."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verixrl.explanations.scene import explanations_scene
from verixrl.explanations.text import headline
from verixrl.views.figures.maps import add_map
from verixrl.views.figures.sheet import GREY, MUTED, add_headline, sheet
from verixrl.views.numbers import counted, percent
from verixrl.views.scenes.scene import colour

if TYPE_CHECKING:
    from verixrl.explanations.result import ExplainResult


_MAX_SHOWN = 5


def figure(found: ExplainResult) -> Figure:
    mapped = bool(found.model.coordinates)
    with sheet(3.9 if mapped else 1.2 + 0.55 * len(found.ranked[:_MAX_SHOWN])) as drawing:
        add_headline(drawing, headline(found))
        if mapped:
            add_map(drawing, drawing.add_subplot(1, 2, 1), explanations_scene(found, 1))
        _ranking(drawing.add_subplot(1, 1 + mapped, 1 + mapped), found)
    return drawing


def _ranking(axes: Axes, found: ExplainResult) -> None:
    shown = found.ranked[:_MAX_SHOWN]
    for place, each in enumerate(shown):
        leads = place == 0 and found.fits
        bars = axes.barh(place, each.divergence, 0.14, color=colour(0) if leads else GREY)
        axes.bar_label(bars, fmt="%.3f", padding=3, size=7)
        ties = f"; {counted(len(each.ties), 'tie')}" if each.ties else ""
        chances = f"fulfilled {percent(each.satisfaction)}, at best {percent(each.best_possible)}"
        formula = textwrap.fill(each.formula, 52)
        axes.text(0, place - 0.1, formula, family="monospace", size=7, va="bottom")
        axes.text(0, place + 0.11, chances + ties, color=MUTED, size=7, va="top")
    if scope := next((each.scope for each in shown if each.scope), ""):
        axes.set_title(textwrap.fill(scope, 60), size=7, color=MUTED, loc="left")
    widest = max((each.divergence for each in shown), default=0)
    axes.set(
        xlim=(0, 1.2 * widest if widest > 0 else 1),
        ylim=(max(len(shown), 1) - 0.5, -0.5),
        yticks=[],
        xlabel="divergence from the agent (estimate, nats a decision)",
    )
    axes.spines[["left", "top", "right"]].set_visible(False)
