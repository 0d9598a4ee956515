"""A map as data: shaded ground, and layers of marks over it. Its numbers are floats."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from verixrl.core.arrays import Floats, Ints, Mask
from verixrl.core.mdp import Mdp
from verixrl.solvers import Values
from verixrl.views.scenes.plane import Plane

# The ground has no strong hue, so that the marks' colours stand out for every reader.
# From Okabe and Ito's palette for colour-blind readers.
COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#0072b2")

INK, WALL, HOLE, ALERT = "#1c2330", "#39414f", "#11151c", "#b3261e"
SHADES = ("#fffefa", "#b5ae9c")

Kind = Literal[
    "region",
    "outline",
    "fill",
    "ends",
    "arrows",
    "pointers",
    "rings",
    "crosses",
    "line",
    "path",
    "forks",
]


@dataclass(frozen=True, eq=False)
class Layer:
    kind: Kind
    label: str
    colour: str
    tiles: Ints
    amounts: Floats | Ints | None = None
    """For each tile: a strength from 0 to 1 or, for arrows and pointers, a heading."""
    states: Ints | None = None
    """If given, each mark is true of one state only, and is drawn only in that state's slice."""
    chances: Floats | None = None
    """For the arrows of a stochastic agent."""
    note: str = ""
    """Follows the label where there is room."""


@dataclass(frozen=True, eq=False)
class Readout:
    """What pointing at a tile says about the states on it."""

    title: str
    """What to call the state that stands for a block of positions."""
    states: Ints
    columns: Mapping[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Run:
    tiles: Ints
    ending: Literal["succeeded", "fell out", "still going"]


@dataclass(frozen=True, eq=False)
class Overlay:
    """One of the things that the reader chooses between, such as an option."""

    name: str
    colour: str
    layers: Sequence[Layer]
    readout: Readout | None = None
    runs: Sequence[Run] = ()
    name_tile: int | None = None
    """Where to write its name, so that colour alone never tells it from the others."""


@dataclass(frozen=True, eq=False)
class Heat:
    """A quantity that shades the ground."""

    label: str
    states: Ints
    shades: Floats
    """From 0 to 1, for each of `states`."""
    ends: tuple[str, str]
    """The quantity at shades 0 and 1."""


@dataclass(frozen=True, eq=False)
class Scene:
    plane: Plane
    heat: Heat | None = None
    readout: Readout | None = None
    overlays: Sequence[Overlay] = field(default_factory=tuple)
    focus: int | None = None
    """The state that is shown first."""

    @property
    def opening(self) -> int | None:
        """The focus's slice. None, for all slices at once, if that leaves most tiles blank."""
        plane = self.plane
        readouts = [self.readout, *(overlay.readout for overlay in self.overlays[:1])]
        if self.focus is None or not plane.slices.variables:
            return None
        states = next((each.states for each in readouts if each), np.arange(plane.model.n_states))
        number = int(plane.slices.of[self.focus])
        covered = plane.under(states[plane.slices.of[states] == number])
        return number if 2 * len(covered) > len(plane.under(states)) else None


def marks(
    plane: Plane,
    kind: Kind,
    label: str,
    colour: str,
    states: Ints,
    amounts: Floats | Ints | None = None,
) -> Layer:
    """Marks that are true of these states, and not of the others on their tiles."""
    return Layer(kind, label, colour, plane.tiles[states], amounts, states)


def figures(numbers: Floats, digits: int = 3) -> list[str]:
    return [f"{number:.{digits}g}" for number in (numbers + 0.0).tolist()]


def value_figures(values: Values) -> list[str]:
    """Six digits of each value, even of one that is too small for a float."""
    texts = figures(values.estimates(), 6)
    logarithms = values.logarithms() / math.log(10)
    for place in np.flatnonzero(np.isfinite(logarithms) & (logarithms < -300) & (values.lower > 0)):
        exponent = math.floor(logarithms[place])
        texts[place] = f"{10 ** (logarithms[place] - exponent):.6g}e{exponent}"
    return texts


def action_names(mdp: Mdp, choices: Ints) -> list[str]:
    """Nothing for a state that absorbs, where the action is arbitrary."""
    names = np.array([*mdp.actions, ""], object)
    idle = mdp.absorbing[mdp.choice_states[choices]]
    return list(names[np.where(idle, -1, mdp.choice_actions[choices])])


def heat_of(
    label: str,
    states: Ints,
    numbers: Floats,
    texts: Sequence[str],
    *,
    among: Mask,
    logarithms: Floats | None = None,
) -> Heat:
    """The scale spans the numbers `among` the marked ones: the 0 of a hole would flatten it.

    Given `logarithms`, it uses them where a linear scale would leave most of the map blank.
    """
    scale = numbers
    if logarithms is not None and numbers.min() >= 0:
        among = among & np.isfinite(logarithms)
        if among.any() and np.median(logarithms[among]) < logarithms.max() - math.log(20):
            scale, label = logarithms, f"{label} (log scale)"
    spanned = scale[among & np.isfinite(scale)]
    varied = len(spanned) and np.ptp(spanned) > 1e-9 * np.abs(spanned).max()
    finite = np.flatnonzero(np.isfinite(scale) & (among | (not varied)))
    if not len(finite):
        return Heat(label, states, np.ones(len(states)), (texts[0], texts[0]))
    low, high = finite[scale[finite].argmin()], finite[scale[finite].argmax()]
    # Rounding errors in a constant must not look like a pattern.
    shades = (scale - scale[low]) / (max(scale[high] - scale[low], 1e-6 * abs(scale[high])) or 1)
    ends = (
        "≤ " * (texts[int(scale.argmin())] != texts[low]) + texts[low],
        "≥ " * (texts[int(scale.argmax())] != texts[high]) + texts[high],
    )
    return Heat(label, states, np.clip(np.nan_to_num(shades), 0, 1), ends)


def strengths(amounts: Floats) -> Floats:
    """From 0 to 1. The square root keeps one large amount from hiding all the others."""
    return np.sqrt(amounts / (amounts.max(initial=0) or 1))


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]
