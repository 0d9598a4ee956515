"""The figure of `options` and `verify`: the corridors on the map, and their numbers."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from verixrl.corridors.options import Option
from verixrl.corridors.scene import options_scene
from verixrl.corridors.text import bound_text, in_simulator
from verixrl.views.figures.maps import LEGIBLE_TILES, MapAxes, add_key
from verixrl.views.figures.sheet import MUTED, TEXT_WIDTH, sheet
from verixrl.views.numbers import percent
from verixrl.views.scenes.scene import Layer, Scene, colour

if TYPE_CHECKING:
    from verixrl.corridors.result import CorridorResult


_MAX_SHOWN = 6
_MAX_COLUMNS = 3


def figure(found: CorridorResult) -> Figure:
    """A small map gets a panel for each option; a large one has them all on it."""
    options = found.options[:_MAX_SHOWN]
    if not found.model.coordinates:
        drawing = numbers_figure(options)
        drawing.suptitle(found.model.name)
        return drawing
    scene = options_scene(found, _MAX_SHOWN)
    small = max(scene.plane.height, scene.plane.width) <= LEGIBLE_TILES
    panels = len(options) if small and options else 1
    columns = min(panels, _MAX_COLUMNS)
    rows, beside = math.ceil(panels / columns), bool(options) and columns < _MAX_COLUMNS
    inches = {1: 3.4, 2: 2.05, 3: 2.0}[columns]
    shape = min(scene.plane.height / scene.plane.width, 1)
    row_height = max(inches * shape + 0.65, 2.2 if beside else 0)
    below = 0.6 + 0.5 * len(options) if options and not beside else 0
    with sheet(rows * row_height + below + 0.5) as drawing:
        grid = drawing.add_gridspec(
            rows + bool(below),
            columns + beside,
            height_ratios=[row_height] * rows + [below] * bool(below),
            width_ratios=[inches] * columns + [5.9 - inches * columns] * beside,
        )
        places = [drawing.add_subplot(grid[divmod(place, columns)]) for place in range(panels)]
        maps = [MapAxes(axes, scene, inches) for axes in places]
        if small and options:
            layers = _each_alone(maps, scene, options)
        else:
            layers = _all_together(maps[0], scene)
            places[0].set_title(found.model.name)
        for each in maps:
            each.landmarks()
        if options:
            _numbers(drawing.add_subplot(grid[0, -1] if beside else grid[-1, :]), options)
        add_key(drawing, scene, layers, _number_key() if options else [])
    return drawing


def numbers_figure(options: Sequence[Option]) -> Figure:
    shown = options[:_MAX_SHOWN]
    with sheet(0.9 + 0.5 * len(shown), TEXT_WIDTH / 2) as drawing:
        _numbers(drawing.add_subplot(), shown)
        drawing.legend(handles=_number_key(), loc="outside lower center", ncols=2)
    return drawing


def _each_alone(maps: Sequence[MapAxes], scene: Scene, options: Sequence[Option]) -> list[Layer]:
    drawn, in_words = [], len({option.description for option in options}) == len(options)
    for place, (panel, overlay, option) in enumerate(
        zip(maps, scene.overlays, options, strict=True)
    ):
        # The first option's differences are from the reference, which has no panel to compare.
        omitted = ("line", "rings") if place == 0 and len(options) > 1 else ("line",)
        layers = [layer for layer in overlay.layers if layer.kind not in omitted]
        panel.draw(layers)
        words = option.description if in_words else option.route
        panel.axes.set_title(textwrap.fill(f"{option.name}: {words}", 30, max_lines=2))
        if place % _MAX_COLUMNS:
            panel.axes.set_ylabel("")
        drawn += layers
    return drawn


def _all_together(panel: MapAxes, scene: Scene) -> list[Layer]:
    regions, lines, ends, forks = (
        [layer for overlay in scene.overlays for layer in overlay.layers if layer.kind == kind]
        for kind in ("region", "line", "ends", "forks")
    )
    panel.draw([*regions[::-1], *lines[::-1], *ends[::-1], *forks])
    for overlay in scene.overlays:
        if overlay.name_tile is not None:
            panel.name(overlay.name_tile, overlay.name, overlay.colour)
    return [*regions, *lines, *ends, *forks]


def _numbers(axes: Axes, options: Sequence[Option]) -> None:
    """A row for each option: its chance of completing the corridor, and the bound on that."""
    for place, option in enumerate(options):
        bound, success, hue = float(option.success_bound), float(option.success), colour(place)
        axes.plot([bound, success], [place] * 2, color=hue, lw=1.5)
        axes.plot(bound, place, "o", color=hue, mfc="white", ms=5, clip_on=False, zorder=3)
        axes.plot(success, place, "o", color=hue, ms=6, clip_on=False, zorder=3)
        timely = option.reaches_goal_in_time
        arrival = {"is on time": timely} if timely else {"reaches goal": option.reaches_goal}
        shares = {**arrival, "value": option.kept}
        first = ", ".join(f"{what} {percent(share)}" for what, share in shares.items() if share)
        if option.simulator_success:
            first = f"{in_simulator(option)} in the simulator"
        for text, rise, shade in (
            (f"{option.name} {first}", 9, None),
            (
                f"completes {percent(option.success)}, bound {bound_text(option.success_bound)}",
                -9,
                MUTED,
            ),
        ):
            axes.annotate(
                text,
                (0, place),
                (2, rise),
                xycoords=axes.get_yaxis_transform(),
                textcoords="offset points",
                va="center",
                size=7.5 if shade is None else 7,
                color=shade,
            )
    lowest = min(float(option.success_bound) for option in options)
    axes.set(
        xlim=(max(0, min(0.99, 1 - 1.15 * (1 - lowest))), 1),
        ylim=(len(options) - 0.5, -0.5),
        yticks=[],
        xlabel="chance of completing the corridor",
    )
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.locator_params("x", nbins=4)
    axes.spines[["left", "top", "right"]].set_visible(False)


def _number_key() -> list[Artist]:
    return [
        Line2D([], [], ls="", marker="o", ms=5, color=MUTED, mfc=face, label=label)
        for face, label in ((MUTED, "completes corridor"), ("white", "Theorem 15 bound"))
    ]
