"""The figures of `why`, `repair` and `compare`: a map beside a chart."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from verixrl.checks.outcomes import Quantity
from verixrl.core.enclosure import Enclosure
from verixrl.views.figures.maps import add_map
from verixrl.views.figures.sheet import GREY, MUTED, add_headline, sheet
from verixrl.views.numbers import percent, state_text
from verixrl.views.scenes.scene import ALERT, Scene, colour

if TYPE_CHECKING:
    from verixrl.repairs.result import CompareResult, RepairResult, WhyResult

Bar = tuple[str, Quantity, str]
"""A caption, a length and a colour."""

_BARS = 8
_NAMED_AGENTS = 12


def figure(headline: str | None, scene: Scene | None, chart: Callable[[Axes], None]) -> Figure:
    with sheet(3.8 if scene else 2.8) as drawing:
        if headline:
            add_headline(drawing, headline)
        if scene:
            add_map(drawing, drawing.add_subplot(1, 2, 1), scene)
        axes = drawing.add_subplot(1, 2, 2) if scene else drawing.add_subplot()
        axes.spines[["top", "right"]].set_visible(False)
        chart(axes)
    return drawing


def why_chart(found: WhyResult, axes: Axes) -> None:
    if pair := found.contrast:
        bars = [
            (f'"{label}" after {side.action}: {percent(chance)}', chance, shade)
            for label in list(pair.own.labels)[: _BARS // 2]
            for side, shade in ((pair.own, ALERT), (pair.instead, colour(5)))
            if isinstance(chance := side.labels[label], Enclosure)
        ]
        return _bars(axes, bars, "chance of meeting the label")
    bars = [
        (f"{state_text(each.state)}: {each.action}, {remark}", each.cost, ALERT)
        for each in found.decisions[:_BARS]
        for remark in [f"not {each.better}" if each.better else "at every step"]
    ]
    return _bars(axes, bars, f"cost, of a gap of {found.gap.text(3)}")


def repair_chart(found: RepairResult, axes: Axes) -> None:
    second = ("after", found.after) if found.best is None else ("at best", found.best)
    bars: list[Bar] = [
        (f"the property {when}: {found.objective.text(each)}", each, shade)
        for (when, each), shade in ((("before", found.before), GREY), (second, colour(5)))
    ]
    if found.goal and found.changes and found.objective.kind == "probability":
        sides = zip(("before", "after"), found.goal, (GREY, colour(5)), strict=True)
        bars += [(f"the goal {when}: {percent(each)}", each, shade) for when, each, shade in sides]
    _bars(axes, bars, "probability" if found.objective.kind == "probability" else "reward")


def comparison_chart(found: CompareResult, axes: Axes) -> None:
    points = {
        place: each
        for place, result in enumerate(found.results, 1)
        if isinstance(
            each := result.value if result.quantity is None else result.quantity, Enclosure
        )
    }
    margins = [float(each.upper - each.lower) / 2 for each in points.values()]
    axes.errorbar(list(points), list(map(float, points.values())), margins, fmt="o-", c=colour(5))
    for name, limit in found.limits.items():
        if isinstance(limit, Enclosure):
            axes.axhline(float(limit), color=MUTED, ls="--", lw=0.8)
            where = axes.get_yaxis_transform()
            axes.text(0.01, float(limit), name, color=MUTED, va="bottom", transform=where)
    axes.set(ylabel=textwrap.shorten(found.query, 50), xlim=(0.5, len(found.names) + 0.5))
    axes.margins(y=0.1)
    if len(found.names) <= _NAMED_AGENTS:
        paths = list(map(PurePath, found.names))
        together = len({path.parent for path in paths}) == 1
        names = [(path.name if together else str(path))[-20:] for path in paths]
        axes.set_xticks(range(1, len(names) + 1), names, rotation=30, ha="right")
    else:
        axes.set(xlabel="agent, in the order given")


def _bars(axes: Axes, bars: Sequence[Bar], label: str) -> None:
    for place, (caption, length, shade) in enumerate(bars):
        axes.barh(place, 0 if isinstance(length, float) else float(length), 0.3, color=shade)
        axes.text(0.01, place - 0.22, caption, size=7.5, transform=axes.get_yaxis_transform())
    axes.set(ylim=(max(len(bars), 4) - 0.5, -0.8), yticks=[], xlabel=label)
    axes.spines["left"].set_visible(False)
