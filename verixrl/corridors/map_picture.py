"""A terminal picture of a map with its options. Colour only repeats what the characters say."""

import math
from collections.abc import Sequence

import numpy as np
from rich.columns import Columns
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from verixrl.core.arrays import Ints, Mask, distinct
from verixrl.core.mdp import Mdp
from verixrl.corridors.options import Option
from verixrl.views.scenes.plane import Plane, eighths
from verixrl.views.scenes.scene import colour

_ARROWS = np.array(list("→↘↓↙←↖↑↗o"))
_PANEL_LIMIT = 36
_MAX_COLUMNS, _MAX_LINES = 96, 48


class MapPicture:
    """A small map gets a panel for each option; a large one is scaled down, with all on it."""

    def __init__(self, mdp: Mdp, options: Sequence[tuple[int, Option]], via: bool) -> None:
        """Each option comes with its place in the table, which sets its colour.

        With `via`, a policy acts differently once it has passed, so each part has its own panel.
        """
        self.parts = {"": np.ones(mdp.n_states, bool)}
        if via:
            passed = mdp.valuations[:, -1].astype(bool)
            self.parts = {", before passing": ~passed, ", after passing": passed}
        self.model, self.options, self.plane = mdp, options, Plane(mdp)
        (self.height, self.width), self.tiles = self.plane.spans, self.plane.positions

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if max(self.height, self.width) <= _PANEL_LIMIT and 2 * self.width <= options.max_width:
            panels = [
                self._panel(place, option, part)
                for place, option in self.options
                for part, states in self.parts.items()
                if states[option.local.corridor.interior].any()
            ] or [self._panel(0, None, "")]
            yield Columns(panels, padding=(1, 4))
            key = "arrows: the local policy   * terminal   · outside   " if self.options else ""
            yield Text(f"{key}S start   G goal   H {self.model.hazard}   # wall", style="dim")
        else:
            columns = min(options.max_width, _MAX_COLUMNS)
            scale = max(math.ceil(self.width / columns), math.ceil(self.height / (2 * _MAX_LINES)))
            yield self._overview(2 * scale, scale)
            key = "arrows: a run with no setback   a, b: that option's corridor   + shared   "
            yield Text(
                f"{key if self.options else ''}S start   G goal   # : mostly or partly walls and "
                f"holes   one character is {2 * scale}×{scale} tiles",
                style="dim",
            )

    def _panel(self, place: int, option: Option | None, part: str) -> Text:
        canvas = _Canvas((self.height, self.width), "#", (1, 1))
        canvas.put(self.tiles, "·", "dim")
        if option is not None:
            local = option.local
            # Where several states share a tile, show the one that the agent visits most.
            order = np.argsort(local.flow.visits, kind="stable")
            order = order[self.parts[part][local.corridor.interior[order]]]
            terminal = local.corridor.terminal[self.parts[part][local.corridor.terminal]]
            arrows = _ARROWS[self.plane.headings(local.solution.choices[order])].tolist()
            canvas.put(self.tiles[local.corridor.interior[order]], arrows, colour(place))
            canvas.put(self.tiles[terminal], "*", f"bold {colour(place)}")
        canvas.put(self.tiles[self.model.labelled(self.model.hazard)], "H", "")
        self._landmarks(canvas)
        title = Text(f"{option.name}{part}\n", f"bold {colour(place)}") if option else Text()
        return title + canvas.text(" ")

    def _overview(self, rows: int, columns: int) -> Text:
        shape = math.ceil(self.height / rows), math.ceil(self.width / columns)
        canvas = _Canvas(shape, " ", (rows, columns))
        heights = np.minimum(self.height - rows * np.arange(shape[0]), rows)
        widths = np.minimum(self.width - columns * np.arange(shape[1]), columns)
        free = np.zeros(shape)
        open_tiles = distinct(
            self.tiles[~self.model.labelled(self.model.hazard)] @ np.array([self.width, 1])
        )
        np.add.at(free, (open_tiles // self.width // rows, open_tiles % self.width // columns), 1)
        blocked = 1 - free / np.outer(heights, widths)
        canvas.characters[blocked >= 0.25], canvas.characters[blocked >= 0.5] = ":", "#"
        canvas.styles[:] = "dim"
        covered = np.zeros(shape, bool)
        for place, option in self.options:
            mine = canvas.mask(self.tiles[option.local.corridor.states]) & (blocked < 0.5)
            canvas.characters[mine], canvas.styles[mine] = option.name[0].lower(), colour(place)
            canvas.characters[mine & covered], canvas.styles[mine & covered] = "+", ""
            covered |= mine
        for place, option in reversed(self.options):
            run = self.tiles[option.local.path]
            ahead = run[np.minimum(np.arange(len(run)) + rows, len(run) - 1)] - run
            arrows = _ARROWS[eighths(ahead)].tolist()
            canvas.put(run, arrows, f"bold {colour(place)}")
        self._landmarks(canvas)
        return canvas.text("")

    def _landmarks(self, canvas: "_Canvas") -> None:
        canvas.put(self.tiles[self.model.labelled("goal")], "G", "bold")
        canvas.put(self.tiles[list(self.model.initial)], "S", "bold")


class _Canvas:
    def __init__(self, shape: tuple[int, int], background: str, scale: tuple[int, int]) -> None:
        self.characters = np.full(shape, background)
        self.styles = np.full(shape, "dim", object)
        self.scale = scale

    def put(self, tiles: Ints, characters: str | list[str], style: str) -> None:
        places = tuple((tiles // self.scale).T)
        self.characters[places], self.styles[places] = characters, style

    def mask(self, tiles: Ints) -> Mask:
        marked = np.zeros(self.characters.shape, bool)
        marked[tuple((tiles // self.scale).T)] = True
        return marked

    def text(self, gap: str) -> Text:
        lines = (
            Text(gap).join(map(Text, characters, styles))
            for characters, styles in zip(self.characters.tolist(), self.styles, strict=True)
        )
        return Text("\n", no_wrap=True).join(lines)
