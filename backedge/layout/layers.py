"""Puts nodes into layers, and cuts each edge into hops from one layer to the next.

These are the working structures of the layout: each later stage fills in more of them.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise

from backedge.model.topology import END, START, Edge, Topology


@dataclass(eq=False, slots=True)
class Vertex:
    """A node, or a placeholder that keeps one column of a layer free for an edge."""

    rank: int
    node: str | None = None
    beside: Vertex | None = None
    """For an elbow, the placeholder where a back-edge turns sideways: the node that it turns into."""
    above: list[Hop] = field(default_factory=list)
    below: list[Hop] = field(default_factory=list)
    loop: Hop | None = None
    order: int = 0
    x: int = 0
    y: int = 0
    width: int = 1
    height: int = 1
    port_span: tuple[int, int] = (0, 0)
    """The first and last column where an edge may attach, counted from `x`."""


@dataclass(eq=False, slots=True)
class Hop:
    """The part of an edge between two layers. It always points down, whichever way its edge does."""

    upper: Vertex
    lower: Vertex
    edge: Edge
    back: bool
    top: int = 0
    bottom: int = 0
    """With `top`, the columns of the two ports. A self-loop has both on the underside of its node."""
    turns: list[tuple[int, int]] = field(default_factory=list)
    """Its corners, as (column, row within the gap)."""


Layer = list[Vertex]
Chain = list[Hop]
"""The hops of one edge, from the top down."""


def build_layers(topology: Topology) -> tuple[list[Layer], list[Chain]]:
    ranks = _ranks(topology)
    layers: list[Layer] = [[] for _ in range(max(ranks.values(), default=-1) + 1)]
    vertices = {node: Vertex(ranks[node], node) for node in topology.nodes}
    for vertex in vertices.values():
        layers[vertex.rank].append(vertex)

    chains = []
    for edge in topology.edges:
        back = edge.link in topology.back_edges
        upper, lower = sorted((vertices[edge.source], vertices[edge.target]), key=lambda vertex: vertex.rank)
        if upper is lower:
            upper.loop = Hop(upper, upper, edge, back)
            chains.append([upper.loop])
            continue
        placeholders = [Vertex(rank) for rank in range(upper.rank + 1, lower.rank)]
        for placeholder in placeholders:
            layers[placeholder.rank].append(placeholder)
        chain = [Hop(*ends, edge, back) for ends in pairwise([upper, *placeholders, lower])]
        for hop in chain:
            hop.upper.below.append(hop)
            hop.lower.above.append(hop)
        chains.append(chain)
    return [layer for layer in layers if layer], chains


def _ranks(topology: Topology) -> dict[str, int]:
    """The longest path to each node. Nodes that nothing leads to stand below START, and such an END stands last."""
    sources: dict[str, list[str]] = {node: [] for node in topology.nodes}
    for edge in topology.edges:
        if edge.link not in topology.back_edges:
            sources[edge.target].append(edge.source)
    ranks: dict[str, int] = {}
    for node in TopologicalSorter(sources).static_order():
        ranks[node] = max((ranks[source] + 1 for source in sources[node]), default=int(node != START))
    if END in ranks and not any(END in edge.link for edge in topology.edges):
        ranks[END] = max(ranks.values()) + 1
    return ranks


def add_elbows(layers: list[Layer]) -> None:
    """Move long back-edges to the sides of their nodes, where they read as loops and need no rows of their own.

    Only the outermost edge of a face moves, so this adds no crossing.
    """
    for layer in layers:
        widened: Layer = []
        for vertex in layer:
            left, right = _elbow(vertex, 0), _elbow(vertex, -1)
            widened.extend(member for member in (left, vertex, right) if member)
        layer[:] = widened
        number(layer)


def _elbow(vertex: Vertex, outermost: int) -> Vertex | None:
    if vertex.node is None:
        return None
    for face in (vertex.below, vertex.above):
        # An edge that is alone on its face has no side to prefer.
        if len(face) < 2:
            continue
        hop = face[outermost]
        far_end = hop.lower if face is vertex.below else hop.upper
        if hop.back and far_end.node is None:
            face.remove(hop)
            if face is vertex.below:
                hop.upper = Vertex(vertex.rank, beside=vertex, below=[hop])
                return hop.upper
            hop.lower = Vertex(vertex.rank, beside=vertex, above=[hop])
            return hop.lower
    return None


def number(layer: Layer) -> None:
    for order, vertex in enumerate(layer):
        vertex.order = order
