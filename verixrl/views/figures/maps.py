"""A scene's ground and layers on Matplotlib axes."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.legend_handler import HandlerTuple
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.views.figures.sheet import MUTED
from verixrl.views.scenes.plane import ANTICLOCKWISE, CLOCKWISE, Ground
from verixrl.views.scenes.scene import HOLE, INK, SHADES, WALL, Layer, Scene

LEGIBLE_TILES = 32
"""A map with a longer side has no room for a mark on each tile."""
_RAMP = LinearSegmentedColormap.from_list("ground", SHADES)
_Sample = Artist | tuple[Artist, ...]
_ARROW = Path([(-1, 0), (1, 0), (0.3, 0.4), (0.3, -0.4), (1, 0)])
_TURNS = {ANTICLOCKWISE: "↺", CLOCKWISE: "↻"}
_CORNER = 0.3
"""How far from a tile's centre a mark stands, along each axis, to leave an arrow clear."""
_HEADED = 0.15
"""A less likely action is a line without a head."""
_MAX_NUMBERS = 25
_MARKERS: dict[str, str | Path] = {
    "ends": "D",
    "arrows": _ARROW,
    "pointers": ">",
    "rings": "o",
    "crosses": "x",
    "forks": "1",
}


class MapAxes:
    def __init__(self, axes: Axes, scene: Scene, inches: float) -> None:
        """`inches` is about the length of the map's longer side."""
        self.axes, self.scene, self.plane = axes, scene, scene.plane
        longest = max(self.plane.height, self.plane.width)
        self.detailed = longest <= LEGIBLE_TILES
        self.side = min(72 * inches / longest, 24)
        """A tile's side, in points."""
        self._slice = scene.opening
        self._crowded: Ints = np.zeros(0, np.int64)
        self._ground()

    def draw(self, layers: Iterable[Layer]) -> list[Layer]:
        """Gives the part of the layers that is in the slice shown."""
        drawn = [layer for layer in map(self._sliced, layers) if len(layer.tiles)]
        for layer in drawn:
            if layer.kind == "arrows" and self.detailed:
                self._crowded = np.union1d(self._crowded, layer.tiles)
            if layer.kind == "crosses" and self.detailed:
                self._crowded = np.union1d(
                    self._crowded, np.intersect1d(layer.tiles, self.plane.goals)
                )
        for layer in drawn:
            getattr(self, f"_{layer.kind}")(layer)
        return drawn

    def landmarks(self) -> None:
        plane = self.plane
        for tiles, letter, face, text in (
            (plane.starts if plane.marks_starts else plane.starts[:0], "S", "white", INK),
            (plane.goals, "G", INK, "white"),
        ):
            many = len(tiles) > 8
            size = max(0.72 * self.side, 8) * (0.65 if np.isin(tiles, self._crowded).any() else 1)
            self.axes.scatter(
                *self._clear(tiles, -1, -1),
                s=(0.5 * self.side if many else size) ** 2,
                facecolors=face,
                edgecolors=text,
                linewidths=0.6,
                clip_on=False,
                zorder=6,
            )
            for x, y in zip(*self._clear(tiles[: 0 if many else None], -1, -1), strict=True):
                self.axes.text(
                    x,
                    y,
                    letter,
                    color=text,
                    size=0.65 * size,
                    weight="bold",
                    ha="center",
                    va="center_baseline",
                    zorder=7,
                )
        self._pieces()

    def name(self, tile: int, text: str, colour: str) -> None:
        badge = {"boxstyle": "circle,pad=0.2", "fc": colour, "ec": "white", "lw": 0.6}
        x, y = self._centres(np.array([tile]))
        self.axes.text(
            x[0], y[0], text, size=7, weight="bold", ha="center", va="center", bbox=badge, zorder=8
        )

    def _pieces(self) -> None:
        if self._slice is None:
            return
        values = self.plane.slices.values[self._slice]
        box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": INK, "lw": 0.6}
        for piece in self.plane.slices.pieces:
            down, across = piece.columns
            if down is not None and across is not None and not values[piece.absent].any():
                place = values[across], values[down]
                self.axes.annotate(piece.name, place, size=6, ha="center", va="center", bbox=box)

    def _in_slice(self, states: Ints) -> Mask:
        return np.asarray((self.plane.slices.of[states] == self._slice) | (self._slice is None))

    def _sliced(self, layer: Layer) -> Layer:
        """With all slices at once, a tile whose states may act differently gets no arrow."""
        if layer.states is None or layer.kind == "path":
            return layer
        kept = self._in_slice(layer.states)
        if layer.kind == "arrows":
            counts = np.bincount(
                self.plane.tiles[np.unique(layer.states[kept])], None, len(self.plane.ground)
            )
            kept &= counts[layer.tiles] == 1
        return replace(
            layer,
            tiles=layer.tiles[kept],
            amounts=None if layer.amounts is None else layer.amounts[kept],
            chances=None if layer.chances is None else layer.chances[kept],
        )

    def _clear(self, tiles: Ints, right: int, down: int) -> tuple[Floats, Floats]:
        """The centres or, where those are taken, a corner."""
        (x, y), shift = self._centres(tiles), _CORNER * np.isin(tiles, self._crowded)
        return x + right * shift, y + down * shift

    def _centres(self, tiles: Ints) -> tuple[Floats, Floats]:
        plane = self.plane
        down, across = (
            low + (place + 0.5) * plane.block - 0.5
            for low, place in zip(plane.lows, np.divmod(tiles, plane.width), strict=True)
        )
        return across, down

    def _image(self, colours: Floats) -> None:
        plane = self.plane
        top, left = (low - 0.5 for low in plane.lows)
        extent = left, left + plane.width * plane.block, top + plane.height * plane.block, top
        pixels = colours.reshape(plane.height, plane.width, 4)
        self.axes.imshow(pixels, extent=extent, interpolation="none")

    def _discs(self, tiles: Ints, diameter: float, **style: object) -> None:
        size = diameter * self.plane.block
        centres = np.column_stack(self._centres(tiles))
        discs = EllipseCollection(
            size, size, 0, units="xy", offsets=centres, offset_transform=self.axes.transData
        )
        discs.set(zorder=3, **style)
        self.axes.add_collection(discs, autolim=False)

    def _ground(self) -> None:
        plane, heat, axes = self.plane, self.scene.heat, self.axes
        shades = np.zeros(len(plane.ground))
        if heat:
            kept = self._in_slice(heat.states)
            states, ones = heat.states[kept], np.ones(np.count_nonzero(kept))
            shades[plane.under(states)] = plane.totals(states, heat.shades[kept]) / plane.totals(
                states, ones
            )
        colours = np.array(_RAMP(shades))
        colours[plane.ground == Ground.WALL] = to_rgba(WALL)
        holes = np.flatnonzero(plane.ground == Ground.HOLE)
        if self.detailed:
            self._discs(holes, 0.74, facecolor=HOLE)
        else:
            colours[holes] = to_rgba(HOLE)
        self._image(colours)
        axes.autoscale(False)
        where = (
            ""
            if self._slice is None
            else "\n" + textwrap.fill(f"with {plane.slices.describe(self._slice)}", 40, max_lines=3)
        )
        axes.set(ylabel=plane.axes[0], xlabel=plane.axes[1] + where)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        if not plane.axes[0]:
            axes.set_yticks([])

    def _tint(self, layer: Layer, opacity: Floats | float) -> None:
        colours = np.tile(to_rgba(layer.colour, 0), (len(self.plane.ground), 1))
        colours[layer.tiles, 3] = opacity
        self._image(colours)

    def _region(self, layer: Layer) -> None:
        self._tint(layer, 0.14 if self.detailed else 0.45)
        if self.detailed:
            self._outline(layer)

    def _outline(self, layer: Layer) -> None:
        plane = self.plane
        inside = np.isin(np.arange(len(plane.ground)), layer.tiles).reshape(-1, plane.width)
        padded, edges = np.pad(inside, 1), []
        for down, right in ((-1, 0), (1, 0), (0, -1), (0, 1)):
            beyond = np.roll(padded, (-down, -right), (0, 1))[1:-1, 1:-1]
            middles = np.column_stack(self._centres(np.flatnonzero(inside & ~beyond)))
            middles += np.array([right, down]) * plane.block / 2
            along = np.array([down, right]) * plane.block / 2
            edges += list(np.stack([middles - along, middles + along], axis=1))
        outline = LineCollection(edges, colors=layer.colour, linewidths=1.3, capstyle="round")
        outline.set(clip_on=False, zorder=3)
        self.axes.add_collection(outline, autolim=False)

    def _fill(self, layer: Layer) -> None:
        self._tint(layer, 0.85 * np.asarray(layer.amounts, float))

    def _ends(self, layer: Layer) -> None:
        self.axes.scatter(
            *self._centres(layer.tiles),
            s=max(0.36 * self.side, 2.5) ** 2,
            marker="D",
            facecolors=layer.colour,
            edgecolors=INK,
            linewidths=0.4,
            zorder=4,
        )

    def _line(self, layer: Layer) -> None:
        casing = [withStroke(linewidth=2.2, foreground=INK)]
        self.axes.plot(*self._centres(layer.tiles), color=layer.colour, lw=1.4, path_effects=casing)

    def _path(self, layer: Layer) -> None:
        x, y = self._centres(layer.tiles)
        x, y = x - _CORNER * self.detailed, y + _CORNER * self.detailed
        self.axes.plot(x, y, color=layer.colour, lw=1.4, zorder=5)
        steps = np.unique(layer.tiles, return_index=True)[1]
        every = math.ceil(len(steps) / (_MAX_NUMBERS if self.detailed else 6))
        box = {"boxstyle": "round,pad=0.15", "fc": "white", "ec": layer.colour, "lw": 0.6}
        for step in np.sort(steps)[::every].tolist():
            self.axes.text(
                x[step], y[step], str(step), size=5, ha="center", va="center", bbox=box, zorder=8
            )

    def _forks(self, layer: Layer) -> None:
        casing = [withStroke(linewidth=2.4, foreground="white")]
        size, places = max(0.45 * self.side, 7) ** 2, self._clear(layer.tiles, 1, -1)
        self.axes.scatter(
            *places, size, layer.colour, marker="1", linewidths=1, path_effects=casing, zorder=8
        )

    def _arrows(self, layer: Layer) -> None:
        if not self.detailed:
            return
        headings, (x, y) = np.asarray(layer.amounts), self._centres(layer.tiles)
        chances = np.ones(len(x)) if layer.chances is None else layer.chances
        for place in np.flatnonzero(np.isin(headings, list(_TURNS)) & (chances >= 0.5)):
            turn = _TURNS[headings[place]]
            self.axes.text(x[place], y[place], turn, size=0.6 * self.side, ha="center", va="center")
        straight = ~np.isin(headings, list(_TURNS))
        length = np.where(chances < 1, 0.46 * np.sqrt(chances), 0.52) * (headings >= 0)
        across, down = (length * part(headings * math.pi / 4) for part in (np.cos, np.sin))
        outward = (chances < 1) / 2
        faint = straight & (chances < _HEADED) & (headings >= 0)
        spokes = np.array([[x, x + across], [y, y + down]])[:, :, faint]
        self.axes.plot(*spokes, color=layer.colour, lw=0.5, zorder=4)
        straight &= ~faint
        self.axes.quiver(
            *(each[straight] for each in (x + outward * across, y + outward * down, across, down)),
            angles="xy",
            scale_units="xy",
            scale=1,
            units="xy",
            width=0.05,
            headwidth=5,
            headlength=5,
            headaxislength=4.2,
            minlength=2,
            pivot="middle",
            color=layer.colour,
            zorder=4,
        )

    def _pointers(self, layer: Layer) -> None:
        for x, y, heading in zip(
            *self._centres(layer.tiles), np.asarray(layer.amounts), strict=True
        ):
            if heading in _TURNS:
                style: dict[str, Any] = {"size": 0.45 * self.side, "ha": "center", "va": "center"}
                self.axes.text(
                    x + _CORNER, y - _CORNER, _TURNS[heading], color=layer.colour, **style
                )
                continue
            angle, reach = heading * math.pi / 4, 0.47 * (heading >= 0)
            self.axes.plot(
                x + reach * math.cos(angle),
                y + reach * math.sin(angle),
                marker=(3, 0, -90 - 45 * heading) if heading >= 0 else ".",
                markersize=max(0.36 * self.side, 2),
                markeredgewidth=0,
                color=layer.colour,
                zorder=5,
            )

    def _rings(self, layer: Layer) -> None:
        width = min(0.8, self.side / 8)
        for colour, thickness in (("white", 1.8 * width), (layer.colour, width)):
            self._discs(layer.tiles, 0.82, facecolor="none", edgecolor=colour, linewidth=thickness)

    def _crosses(self, layer: Layer) -> None:
        sizes = max(0.45 * self.side, 3) * (0.3 + 0.7 * np.asarray(layer.amounts, float))
        self.axes.scatter(
            *self._clear(layer.tiles, 1, 1),
            s=sizes**2,
            marker="x",
            color=layer.colour,
            linewidths=0.8,
            path_effects=[withStroke(linewidth=1.6, foreground="white")],
            zorder=5,
        )


def add_map(figure: Figure, axes: Axes, scene: Scene) -> None:
    """Half a page's width of map, with all of the scene's marks and their key."""
    panel = MapAxes(axes, scene, 2.8)
    layers = panel.draw(layer for overlay in scene.overlays for layer in overlay.layers)
    panel.landmarks()
    add_key(figure, scene, layers, [])


def add_key(figure: Figure, scene: Scene, layers: Sequence[Layer], extra: list[Artist]) -> None:
    """One entry for each kind of mark. Marks in several colours are shown in grey."""
    entries: dict[str, _Sample] = {}
    for layer in layers:
        if len(layer.tiles) and layer.label not in entries:
            alike = {other.colour for other in layers if other.label == layer.label}
            entries[layer.label] = _sample(layer, layer.colour if len(alike) == 1 else MUTED)
    key: dict[str, Any] = {}  # Matplotlib's stubs omit the tuples that its legends take.
    if heat := scene.heat:
        ramp = tuple(Patch(fc=shade, lw=0) for shade in _RAMP(np.linspace(0, 1, 8)))
        key[f"{heat.label}, {heat.ends[0]} to {heat.ends[1]}"] = ramp
    if Ground.HOLE in scene.plane.ground:
        key[scene.plane.model.hazard] = Line2D([], [], ls="", marker="o", color=HOLE)
    key |= entries | {str(artist.get_label()): artist for artist in extra}
    if key:
        figure.legend(
            list(key.values()),
            list(key),
            handler_map={tuple: HandlerTuple(ndivide=None, pad=0)},
            loc="outside lower center",
            ncols=min(4, math.ceil(len(key) / 2)),
            handlelength=1.6,
            columnspacing=1.5,
        )


def _sample(layer: Layer, colour: str) -> _Sample:
    if layer.kind == "fill":
        return tuple(Patch(fc=to_rgba(colour, each), lw=0) for each in np.linspace(0.05, 0.85, 8))
    if layer.kind in ("region", "outline"):
        return Patch(fc=to_rgba(colour, 0.14 * (layer.kind == "region")), ec=colour, lw=0.8)
    if layer.kind in ("line", "path"):
        return Line2D([], [], color=colour)
    return Line2D(
        [],
        [],
        ls="",
        marker=_MARKERS[layer.kind],
        markersize=6 if layer.kind in ("rings", "arrows") else 4,
        markerfacecolor="none" if layer.kind == "rings" else colour,
        color=colour,
    )
