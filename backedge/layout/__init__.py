"""Lays out and draws a graph in terminal cells. It imports no Textual, Rich or LangGraph.

`arrange` runs the stages (layers, columns, routing, labels) and returns a `Drawing`, which is only geometry.
A `Canvas` paints its rows under a run's `GraphMarks`, so that nothing moves while a run goes on.
"""

from collections.abc import Iterator

from backedge.base.text import one_line
from backedge.layout.arrange import Focus, lay_out
from backedge.layout.canvas import Canvas, GraphMarks
from backedge.layout.drawing import COMPACT, ROOMY
from backedge.layout.flowchart import mermaid
from backedge.layout.glyphs import LEGEND
from backedge.layout.names import TERMINALS
from backedge.model.topology import NodePath, Topology

__all__ = ["LEGEND", "GraphMarks", "draw", "mermaid"]


def draw(topology: Topology, compact: bool = False, width: int = 80) -> str:
    """The graph at rest as plain text, with every subgraph open. Edges that are too dense to draw are listed."""
    levels = dict(_levels(topology, ()))
    drawing = lay_out(topology, COMPACT if compact else ROOMY, width, Focus(opened=levels.keys()))
    drawn = {route.key for route in drawing.routes}
    listed: dict[NodePath, list[str]] = {}
    for namespace, level in levels.items():
        for edge in level.edges:
            if (namespace, *edge.link) not in drawn:
                label = f" ({one_line(edge.label)})" if edge.label else ""
                listed.setdefault((*namespace, edge.source), []).append(_name(edge.target) + label)
    lines = [f"{'/'.join(map(_name, source))} → {', '.join(targets)}" for source, targets in listed.items()]
    return "\n".join([Canvas(drawing).text(GraphMarks()), *(["", "Too many edges to draw:", *lines] if lines else [])])


def _levels(topology: Topology, namespace: NodePath) -> Iterator[tuple[NodePath, Topology]]:
    yield namespace, topology
    for node, inner in topology.subgraphs.items():
        yield from _levels(inner, (*namespace, node))


def _name(node: str) -> str:
    return one_line(TERMINALS.get(node, node))
