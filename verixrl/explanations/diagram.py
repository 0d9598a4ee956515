"""A formula's automaton as a picture."""

import textwrap
from dataclasses import dataclass
from typing import Any

import networkx

from verixrl.core.terms import Term
from verixrl.logic.automata import Automaton
from verixrl.views.figures.sheet import MUTED, sheet, svg_address
from verixrl.views.scenes.scene import INK

_MOST_LABELS, _LONGEST_LABEL = 6, 45
"""Beyond either, guards would cover each other, so the edges have numbers instead."""
_NODE_AREA = 1900


@dataclass(frozen=True)
class Diagram:
    address: str
    states: list[str]
    key: list[tuple[str, Term, str]]
    """Each edge's source, guard and target."""
    is_numbered: bool


def diagram(automaton: Automaton) -> Diagram:
    graph = automaton.to_networkx()
    graph.remove_edges_from(list(networkx.selfloop_edges(graph)))  # The caption stands for them.
    key = list(graph.edges(data="guard", default=""))
    roomy = len(key) <= _MOST_LABELS and all(len(guard) <= _LONGEST_LABEL for *_, guard in key)
    labels = {
        (source, target): textwrap.fill(guard, 18) if roomy else str(number)
        for number, (source, target, guard) in enumerate(key, 1)
    }
    places = networkx.shell_layout(graph, rotate=0, scale=-1)
    accepting = [name for name in graph if graph.nodes[name]["accepting"]]
    fills = ["#d6f0e7" if x in accepting else "#fbe3e0" if x == "violated" else "w" for x in graph]
    side = 1.7 + 0.4 * len(graph)
    with sheet(side, side * 1.2) as drawing:
        axes = drawing.add_subplot(xlim=(-1.45, 1.45), ylim=(-1.3, 1.3), frame_on=False)
        style: dict[str, Any] = {"node_size": _NODE_AREA, "connectionstyle": "arc3,rad=0.12"}
        networkx.draw_networkx(
            graph,
            places,
            node_color=fills,
            edgecolors=INK,
            edge_color=MUTED,
            font_size=8,
            ax=axes,
            **style,
        )
        networkx.draw_networkx_nodes(
            graph, places, accepting, 0.8 * _NODE_AREA, "none", edgecolors=INK, ax=axes
        )
        networkx.draw_networkx_edge_labels(
            graph,
            places,
            labels,
            0.42,
            font_size=8,
            font_family="monospace",
            rotate=False,
            ax=axes,
            **style,
        )
    names = automaton.state_names
    guards = {(names[edge.source], names[edge.target]): edge.guard for edge in automaton.edges()}
    edges = [(source, guards[source, target], target) for source, target, _ in key]
    return Diagram(svg_address(drawing), list(graph), edges, not roomy)
