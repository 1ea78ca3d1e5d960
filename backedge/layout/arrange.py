"""Runs the stages of the layered layout, and turns their result into a drawing."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from itertools import pairwise

from backedge.layout.columns import assign_columns
from backedge.layout.drawing import LEAD, TOGGLE, Box, Drawing, Kind, Point, Rect, Route
from backedge.layout.forms import Form
from backedge.layout.layers import Chain, Layer, Vertex, add_elbows, build_layers
from backedge.layout.marks import NodePath
from backedge.layout.names import TERMINALS, Cells, name_cells
from backedge.layout.ordering import order_layers
from backedge.layout.ports import assign_ports, span_needed
from backedge.layout.tracks import assign_tracks
from backedge.model.topology import Topology

# Columns between a node's outer edge and what it holds: a border or bracket, and a space.
_INSET = 2


@dataclass(frozen=True)
class _Content:
    """What a node has to make room for."""

    kind: Kind
    name: Cells
    label_width: int
    inner: Drawing | None


def lay_out(
    topology: Topology, form: Form, opened: Set[NodePath] = frozenset(), namespace: tuple[str, ...] = ()
) -> Drawing:
    """Place a graph, with the subgraphs in `opened` drawn inside their nodes."""
    layers, chains = build_layers(topology)
    order_layers(layers)
    add_elbows(layers)
    contents = {node: _content(topology, (*namespace, node), form, opened) for node in topology.nodes}
    nodes = [(vertex, vertex.node) for layer in layers for vertex in layer if vertex.node is not None]
    for vertex, node in nodes:
        _size(vertex, contents[node], form)
    assign_columns(layers, form.gutter)
    gap_tops = _assign_rows(layers, form)

    boxes: dict[NodePath, Box] = {}
    routes = [_route(chain, gap_tops, namespace) for chain in chains]
    right = max((x + 1 for route in routes for x, _ in route.cells), default=0)
    bottom = max((y + 1 for route in routes for _, y in route.cells), default=0)
    for vertex, node in nodes:
        content = contents[node]
        rect = Rect(vertex.x, vertex.y, vertex.width, vertex.height)
        label = Rect(rect.x + (rect.width - content.label_width) // 2, _label_row(vertex), content.label_width, 1)
        boxes[*namespace, node] = Box((*namespace, node), content.kind, content.name, rect, label)
        right, bottom = max(right, rect.x + rect.width), max(bottom, rect.y + rect.height)
        if inner := content.inner:
            dx, dy = rect.x + (rect.width - inner.width) // 2, label.y + 1
            boxes.update((path, _moved_box(box, dx, dy)) for path, box in inner.boxes.items())
            routes.extend(_moved_route(route, dx, dy) for route in inner.routes)
    return Drawing(form, right, bottom, boxes, tuple(routes))


def _content(topology: Topology, path: NodePath, form: Form, opened: Set[NodePath]) -> _Content:
    node = path[-1]
    name = name_cells(node, form.name_width)
    if node in TERMINALS:
        return _Content(Kind.TERMINAL, name, len(name), None)
    width = LEAD + len(name) + form.tally_width
    if node not in topology.subgraphs:
        return _Content(Kind.PLAIN, name, width, None)
    if path not in opened:
        return _Content(Kind.CLOSED, name, width + TOGGLE, None)
    return _Content(Kind.OPEN, name, width + TOGGLE, lay_out(topology.subgraphs[node], form, opened, path))


def _size(vertex: Vertex, content: _Content, form: Form) -> None:
    ports, inner = span_needed(vertex), content.inner
    if content.kind is Kind.TERMINAL:
        vertex.width = max(content.label_width + 2 * _INSET, ports + 2)
        vertex.port_span = (1, vertex.width - 2)
    elif form.boxed or inner:
        # An odd width has a middle column, so that a lone edge meets the box dead centre.
        vertex.width = (max(content.label_width, ports, inner.width if inner else 0) + 2 * _INSET) | 1
        vertex.height = 3 + (inner.height if inner else 0)
        vertex.port_span = (_INSET, vertex.width - 1 - _INSET)
    elif ports <= LEAD + len(content.name):
        # Without a box, edges must meet what is always visible, and the tally may be blank.
        vertex.width = content.label_width
        vertex.port_span = (0, LEAD + len(content.name) - 1)
    else:
        # Brackets will show how far this node reaches.
        vertex.width = max(content.label_width, ports) + 2
        vertex.port_span = (1, vertex.width - 2)


def _assign_rows(layers: list[Layer], form: Form) -> dict[int, int]:
    """Stack the layers and route the gaps between them. Returns the first row of the gap below each rank."""
    gap_tops = {}
    y = 0
    for layer in layers:
        for vertex in layer:
            vertex.y = y
        y = gap_tops[layer[0].rank] = y + max(vertex.height for vertex in layer)
        y += assign_tracks(assign_ports(layer), form.stem)
    return gap_tops


def _label_row(vertex: Vertex) -> int:
    return vertex.y + (vertex.height > 1)


def _route(chain: Chain, gap_tops: dict[int, int], namespace: tuple[str, ...]) -> Route:
    first, last = chain[0], chain[-1]
    underside = first.upper.y + first.upper.height - 1
    corners = _side_entry(first.upper) or [(first.top, underside)]
    corners += [(x, gap_tops[hop.upper.rank] + row) for hop in chain for x, row in hop.turns]
    corners += _side_entry(last.lower)[::-1] or [(last.bottom, underside if last.upper.loop is last else last.lower.y)]
    source_port, *cells, target_port = _walk(corners[::-1] if first.back else corners)
    return Route(namespace, first.edge, first.back, source_port, tuple(cells), target_port)


def _side_entry(elbow: Vertex) -> list[Point]:
    """The port on the side of an elbow's node, and the elbow's corner. Nothing for any other vertex."""
    node = elbow.beside
    if node is None:
        return []
    row = _label_row(node)
    return [(node.x if elbow.x < node.x else node.x + node.width - 1, row), (elbow.x, row)]


def _walk(corners: list[Point]) -> Iterator[Point]:
    for (x, y), (to_x, to_y) in pairwise(corners):
        if y == to_y:
            yield from ((column, y) for column in range(x, to_x, 1 if to_x > x else -1))
        else:
            yield from ((x, row) for row in range(y, to_y, 1 if to_y > y else -1))
    yield corners[-1]


def _moved_box(box: Box, dx: int, dy: int) -> Box:
    rect, label = (area._replace(x=area.x + dx, y=area.y + dy) for area in (box.rect, box.label))
    return replace(box, rect=rect, label=label)


def _moved_route(route: Route, dx: int, dy: int) -> Route:
    source, *cells, target = ((x + dx, y + dy) for x, y in (route.source_port, *route.cells, route.target_port))
    return replace(route, source_port=source, cells=tuple(cells), target_port=target)
