"""Runs the stages of a layout, and picks the form that suits the room."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace

from backedge.layout.dense import arcs, is_dense
from backedge.layout.drawing import COMPACT, FORMS, Density, Drawing, Kind, Point, Route
from backedge.layout.glyphs import HOOKS
from backedge.layout.labels import Labeller
from backedge.layout.layers import build_layers
from backedge.layout.names import TERMINALS, name_cells
from backedge.layout.routing import Router
from backedge.layout.shapes import Node, width_of
from backedge.model.topology import Edge, EdgeKey, NodePath, Topology

_FRAME = 8
"""The columns that an open subgraph leaves for its frame, and for the edges that pass it."""
_MARKS = 12
"""The columns that a name leaves for its marks, and for the edges that pass it."""
_LONG_COUNT = len(" ×999")
_SHORTEST_NAME = 16
_SHORTER_NAMES = (26, 20, _SHORTEST_NAME)
_NARROWINGS = 2
_FEW_NODES, _MOST_SCREENS = 30, 1.5
"""A graph of more nodes than these, which is still wider than this many screens, is drawn as a dense one."""


@dataclass(frozen=True)
class Focus:
    """What the viewer attends to."""

    opened: Set[NodePath] = frozenset()
    """The subgraphs that show their nodes."""
    edges: Set[EdgeKey] = frozenset()
    selected: NodePath | None = None
    """A dense graph has only `edges`, and the edges of this node."""
    hooks: Mapping[NodePath, int] = field(default_factory=dict)
    """How much middleware each node is marked with."""
    root: NodePath = ()
    """The subgraph that is drawn in place of the whole."""
    long_counts: Set[NodePath] = frozenset()
    """The nodes that are given more room for their counts."""


def fit(topology: Topology, width: int, height: int, focus: Focus) -> Drawing:
    """Lay a graph out in the roomiest form that fits, or in the compact one if none does."""
    topology = topology.at(focus.root)
    # Trying the compact form first means that a large graph is laid out only once.
    compact = lay_out(topology, COMPACT, width, focus, focus.root)
    for limit in _SHORTER_NAMES if len(compact.boxes) <= _FEW_NODES else ():
        if compact.width > width and any(len(box.name) > limit for box in compact.boxes):
            compact = lay_out(topology, replace(COMPACT, name_width=limit), width, focus, focus.root)
    if compact.dense or compact.height > height:
        return compact
    for form in FORMS[:-1]:
        drawing = lay_out(topology, form, width, focus, focus.root)
        if drawing.width <= width and drawing.height <= height and drawing.wrapped <= compact.wrapped:
            return drawing
    return compact


def lay_out(topology: Topology, form: Density, width: int, focus: Focus, namespace: NodePath = ()) -> Drawing:
    """Lay a graph out in one form, within `width` columns if its nodes and lanes allow."""
    if not topology.nodes:
        return Drawing(form)
    nodes = {name: _node(topology, (*namespace, name), form, width, focus) for name in topology.nodes}
    attempts: list[Drawing] = []
    room = width
    while not is_dense(topology) and len(attempts) <= _NARROWINGS:
        fresh = {name: replace(node) for name, node in nodes.items()}
        if not (layering := build_layers(topology, fresh, room, form.gutter)):
            break
        router = Router(layering, form, width)
        corners = {edge: router.corners(edge) for edge in (*layering.chains, *layering.returns)}
        drawing = _drawing(topology, namespace, fresh.values(), corners, width)
        attempts.append(replace(drawing, wrapped=drawing.wrapped or layering.wrapped))
        # What lanes and bundles take is known only now. The next attempt leaves them that much, and wraps sooner.
        rows = [[v.left + v.right + 1 + form.gutter for v in layer if v.shape] for layer in layering.layers]
        widest = max((sum(row) - form.gutter for row in rows if len(row) > 1), default=0)
        if drawing.width <= width or not widest:
            break
        room = min(room, widest) - min(drawing.width - width, widest // 4)
    narrowest = min(attempts, key=lambda drawing: drawing.width, default=None)
    widest_node = max(map(width_of, nodes.values()))
    if narrowest and (len(nodes) <= _FEW_NODES or narrowest.width <= _MOST_SCREENS * max(width, widest_node)):
        return narrowest
    return _dense_drawing(topology, namespace, nodes, width, focus)


def _node(topology: Topology, path: NodePath, form: Density, width: int, focus: Focus) -> Node:
    name = path[-1]
    cells = name_cells(name, min(max(width - _MARKS, _SHORTEST_NAME), form.name_width))
    if name in TERMINALS:
        return Node(path, Kind.TERMINAL, cells, form)
    if hooks := focus.hooks.get(path):
        cells = (*cells, " ", HOOKS, *str(hooks))
    if name not in topology.subgraphs or path not in focus.opened:
        own = replace(form, tail=_LONG_COUNT) if path in focus.long_counts else form
        return Node(path, Kind.CLOSED if name in topology.subgraphs else Kind.PLAIN, cells, own)
    return Node(path, Kind.OPEN, cells, form, lay_out(topology.subgraphs[name], form, width - _FRAME, focus, path))


def _dense_drawing(
    topology: Topology, namespace: NodePath, nodes: Mapping[str, Node], width: int, focus: Focus
) -> Drawing:
    selected = focus.selected[-1] if focus.selected and focus.selected[:-1] == namespace else None
    edges = (edge for edge in topology.edges if selected in edge.link or (namespace, *edge.link) in focus.edges)
    drawing = _drawing(topology, namespace, nodes.values(), arcs(topology, nodes, edges, selected), width)
    # Nearly every node has a back-edge here, so only those that were taken have a count.
    labels = (label for label in drawing.labels if label.text or not focus.edges.isdisjoint(label.keys))
    return replace(drawing, labels=tuple(labels), dense=True)


def _drawing(
    topology: Topology, namespace: NodePath, placed: Iterable[Node], corners: Mapping[Edge, list[Point]], width: int
) -> Drawing:
    """Label the routes, fill the open subgraphs, and move everything so that the top left cell is (0, 0)."""
    nodes = sorted(placed, key=lambda node: (node.y, node.x))
    routes = [
        Route((namespace, *edge.link), edge, edge.link in topology.back_edges, _turns(points))
        for edge, points in corners.items()
    ]
    rects = [node.box.rect for node in nodes]
    points = [point for route in routes for point in route.corners]
    points += [point for rect in rects for point in ((rect.x, rect.y), (rect.right, rect.bottom))]
    labels = list(Labeller(routes, rects, range(min(points)[0], max(points)[0] + 1), width).labels())
    points += [(x, label.rect.y) for label in labels for x in (label.rect.x, label.rect.right)]

    boxes = []
    for node in nodes:
        boxes.append(node.box)
        if inner := node.inner:
            offset = (node.x - inner.axis, node.y + 2)
            boxes += (box.moved(*offset) for box in inner.boxes)
            routes += (route.moved(*offset) for route in inner.routes)
            labels += (label.moved(*offset) for label in inner.labels)
    left = min(points)[0]
    return Drawing(
        nodes[0].form,
        width=max(points)[0] - left + 1,
        height=max(y for _, y in points) + 1,
        axis=nodes[0].x - left,
        boxes=tuple(box.moved(-left, 0) for box in boxes),
        routes=tuple(route.moved(-left, 0) for route in routes),
        labels=tuple(label.moved(-left, 0) for label in labels),
        wrapped=any(node.inner.wrapped for node in nodes if node.inner),
        dense=any(node.inner.dense for node in nodes if node.inner),
    )


def _turns(points: list[Point]) -> tuple[Point, ...]:
    """The two ends of a line and its true corners."""
    turns = points[:1]
    for x, y in points[1:]:
        if len(turns) > 1 and (turns[-2][0] == turns[-1][0] == x or turns[-2][1] == turns[-1][1] == y):
            turns.pop()
        if (x, y) != turns[-1]:
            turns.append((x, y))
    return tuple(turns)
