"""Lays out a graph that has too many edges to draw: its nodes in a column, and a few edges as arcs beside it.

The nodes stay where they are, whichever edges are drawn. Edges that lead down are on the left, and back-edges on the
right. An edge leaves from under its source, and comes in at the side of its target.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from backedge.layout.drawing import Point
from backedge.layout.layers import flow_order
from backedge.layout.shapes import Node
from backedge.model.topology import Edge, Topology

_EDGES_PER_NODE = 2.5
_FEW_EDGES = 15
_PITCH = 2


def is_dense(topology: Topology) -> bool:
    return len(topology.edges) > max(_FEW_EDGES, _EDGES_PER_NODE * len(topology.nodes))


def arcs(
    topology: Topology, nodes: Mapping[str, Node], edges: Iterable[Edge], selected: str | None
) -> dict[Edge, list[Point]]:
    """Place the nodes, and return the corners of these edges."""
    y = 0
    for name in flow_order(nodes, (edge.link for edge in topology.edges if edge.link not in topology.back_edges)):
        nodes[name].place(0, y)
        y += nodes[name].height + 1

    # The selected node's edges share lanes. Those lie outermost, where no other edge meets them.
    lanes: defaultdict[tuple[int, Edge | bool], list[Edge]] = defaultdict(list)
    for edge in edges:
        side = 1 if edge.link in topology.back_edges else -1
        lanes[side, edge.source == selected if edge.link.count(selected) == 1 else edge].append(edge)

    def rows(edges: list[Edge]) -> range:
        ends = [y for edge in edges for y in (_under(nodes[edge.source]), nodes[edge.target].side(1)[1])]
        return range(min(ends), max(ends) + 1)

    nearest = {-1: max(node.left for node in nodes.values()) + 3, 1: max(node.right for node in nodes.values()) + 3}
    used: defaultdict[tuple[int, int], int] = defaultdict(int)
    corners = {}
    for (side, _), shared in sorted(lanes.items(), key=lambda lane: (isinstance(lane[0][1], bool), len(rows(lane[1])))):
        depth = max(used[side, y] for y in rows(shared))
        used.update(((side, y), depth + 1) for y in rows(shared))
        x = side * (nearest[side] + _PITCH * depth)
        for edge in shared:
            y, port = _under(nodes[edge.source]), nodes[edge.target].side(side)
            corners[edge] = [(0, y - 1), (0, y), (x, y), (x, port[1]), port]
    return corners


def _under(node: Node) -> int:
    return node.y + node.height
