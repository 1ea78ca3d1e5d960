"""Lays out and draws a graph in terminal cells. Pure: it imports no Textual, Rich or LangGraph.

`arrange` runs the stages (layers, ordering, columns, ports, tracks) and returns a `Drawing`, which is only geometry.
A `Canvas` paints its rows under a run's `GraphMarks`, so that nothing moves while a run goes on.
"""

from backedge.layout.arrange import lay_out
from backedge.layout.canvas import Canvas
from backedge.layout.flowchart import mermaid
from backedge.layout.forms import COMPACT, ROOMY
from backedge.layout.glyphs import LEGEND
from backedge.layout.marks import EdgeKey, GraphMarks, NodePath
from backedge.model.topology import Topology

__all__ = ["LEGEND", "EdgeKey", "GraphMarks", "NodePath", "draw", "mermaid"]


def draw(topology: Topology, compact: bool = False) -> str:
    """The graph at rest as plain text, with every subgraph open."""
    return Canvas(lay_out(topology, COMPACT if compact else ROOMY, _subgraph_paths(topology))).text(GraphMarks())


def _subgraph_paths(topology: Topology) -> set[NodePath]:
    return {(node, *path) for node, inner in topology.subgraphs.items() for path in ((), *_subgraph_paths(inner))}
