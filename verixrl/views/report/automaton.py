"""The geometry of a formula's automaton. Its template draws it as SVG.

Points are complex numbers. The states lie on an ellipse, clockwise from the first on the left.
"""

import cmath
import math
import re
import textwrap
from dataclasses import dataclass
from itertools import combinations

from verixrl.logic.automata import Automaton
from verixrl.logic.spot import Edge

RADIUS = 33
_LINE_LENGTH, _MAX_LINES = 20, 3


@dataclass(frozen=True)
class Node:
    name: str
    at: complex
    accepting: bool


@dataclass(frozen=True)
class Arrow:
    path: str
    at: complex
    label: list[str]

    @property
    def reach(self) -> complex:
        """From the middle of the label to its corner."""
        return complex(3.7 * max(map(len, self.label)) + 2, 7.5 * len(self.label) + 1)


@dataclass(frozen=True)
class Diagram:
    box: str
    nodes: list[Node]
    arrows: list[Arrow]
    key: list[tuple[str, str, str]]
    """If the arrows have numbers for want of room: each one's source, guard and target."""
    radius: int = RADIUS


def diagram(automaton: Automaton) -> Diagram:
    edges, names = automaton.edges(), automaton.state_names
    used = sorted({0, *(edge.source for edge in edges), *(edge.target for edge in edges)})
    reach = max(120, 30 * len(used))
    turns = {state: cmath.rect(-1, math.tau * at / len(used)) for at, state in enumerate(used)}
    places = {state: complex(1.45 * reach * z.real, reach * z.imag) for state, z in turns.items()}
    pairs = {(edge.source, edge.target) for edge in edges}

    def arrow(edge: Edge, label: list[str]) -> Arrow:
        start, end = places[edge.source], places[edge.target]
        if edge.source == edge.target:
            return _loop(start, label)
        return _link(start, end, (edge.target, edge.source) in pairs, label)

    arrows = [arrow(edge, _lines(str(edge.guard))) for edge in edges]
    if not (roomy := _legible(arrows)):
        arrows = [arrow(edge, [str(number)]) for number, edge in enumerate(edges, 1)]
    won = automaton.undecided
    nodes = [
        Node(names[state], at, state == won if automaton.has_task else state <= won)
        for state, at in places.items()
    ]
    key = [(names[edge.source], str(edge.guard), names[edge.target]) for edge in edges]
    return Diagram(_box(nodes, arrows), nodes, arrows, [] if roomy else key)


def _legible(arrows: list[Arrow]) -> bool:
    """Whether the labels are small, and none covers another."""
    small = all(
        len(each.label) <= _MAX_LINES and max(map(len, each.label)) <= _LINE_LENGTH
        for each in arrows
    )
    gaps = ((one.at - other.at, one.reach + other.reach) for one, other in combinations(arrows, 2))
    return small and all(
        abs(gap.real) > need.real or abs(gap.imag) > need.imag for gap, need in gaps
    )


def _lines(guard: str) -> list[str]:
    """Broken only outside parentheses."""
    glued = re.sub(r"\([^()]*\)", lambda found: found[0].replace(" ", "\N{NO-BREAK SPACE}"), guard)
    return textwrap.wrap(glued, _LINE_LENGTH, break_long_words=False)


def _loop(at: complex, label: list[str]) -> Arrow:
    out = 1j if at.imag > 1 else -1j
    corners = (
        at + out * cmath.rect(RADIUS * distance, angle)
        for distance, angle in ((1, -0.45), (2.4, -0.45), (2.4, 0.45), (1.05, 0.45))
    )
    return Arrow(_path("C", *corners), at + out * (1.85 * RADIUS + 4 + 7 * len(label)), label)


def _link(start: complex, end: complex, bent: bool, label: list[str]) -> Arrow:
    """Arrows both ways between two states bend apart."""
    bend = (start + end) / 2 + 0.25j * bent * (start - end)
    first, last = (z + 1.05 * RADIUS * (bend - z) / abs(bend - z) for z in (start, end))
    # Off the middle, where the diagonals of the ellipse cross.
    label_at = 0.4**2 * first + 2 * 0.4 * 0.6 * bend + 0.6**2 * last
    return Arrow(_path("Q", first, bend, last), label_at, label)


def _path(curve: str, *points: complex) -> str:
    first, *rest = (f"{point.real:.0f},{point.imag:.0f}" for point in points)
    return f"M{first} {curve}{' '.join(rest)}"


def _box(nodes: list[Node], arrows: list[Arrow]) -> str:
    extents = [(node.at, complex(RADIUS + 28, RADIUS + 4)) for node in nodes] + [
        (arrow.at, arrow.reach + 4j) for arrow in arrows
    ]
    corners = [at + side * half for at, half in extents for side in (-1, 1)]
    across, down = [z.real for z in corners], [z.imag for z in corners]
    width = max(max(across) - min(across), 380)
    return f"{min(across):.0f} {min(down):.0f} {width:.0f} {max(down) - min(down):.0f}"
