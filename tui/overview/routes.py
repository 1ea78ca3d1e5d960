"""A graph that shows how often each edge was taken, and in which an edge can be chosen."""

from collections.abc import Callable, Mapping

from textual import events

from backedge.base.text import plural
from backedge.index.report import EdgeTotal
from backedge.layout import GraphMarks
from backedge.model import END, START
from backedge.model.topology import Edge, EdgeKey, NodePath, Topology
from backedge.model.wording import edge_text
from backedge.tui.panels.graph import GraphPanel

_ROUNDED = 1_000


class RouteGraph(GraphPanel):
    """Its cursor moves among the edges, the most taken first."""

    def __init__(self, choose: Callable[[EdgeKey], object], moved: Callable[[], object]) -> None:
        super().__init__()
        self._choose, self._moved = choose, moved
        self._edges: Mapping[EdgeKey, EdgeTotal] = {}
        self._edge: EdgeKey | None = None

    @property
    def caption(self) -> str:
        """Describes the edge under the cursor."""
        if self._edge is None:
            return ""
        total = self._edges[self._edge]
        return f"{edge_text(self._edge)}: {plural(total.count, 'time')} in {plural(total.threads, 'thread')}"

    def show_edges(self, edges: Mapping[EdgeKey, EdgeTotal]) -> None:
        self._edges = edges
        self._point_at(self._edge if self._edge in edges else None)

    def action_move_cursor(self, step: int) -> None:
        if keys := list(self._edges):
            self._point_at(edge := keys[(keys.index(self._edge) + step) % len(keys) if self._edge else 0])
            self.open(edge[0]) if edge[0] else self._redraw((edge[1],))
            self._moved()

    def action_toggle_subgraph(self) -> None:
        if self._edge:
            self._choose(self._edge)

    def on_focus(self) -> None:
        self.action_move_cursor(0)

    def on_click(self, event: events.Click) -> None:
        event.prevent_default()
        if (offset := event.get_content_offset(self)) is None:
            return
        x, y = self._origin + offset
        keys = [key for label in self.drawing.labels if label.rect.contains(x, y) for key in label.keys]
        keys += [route.key for route in self.drawing.routes if (x, y) in route.cells()]
        if keys:
            self._point_at(keys[0])
            self._choose(keys[0])

    def _point_at(self, edge: EdgeKey | None) -> None:
        self._edge = edge
        taken = {key: total.count * (total.count < _ROUNDED) for key, total in reversed([*self._edges.items()])}
        self.show(_topology(self._edges, ()), GraphMarks(taken=taken, lit={edge} if edge else set()))


def _topology(edges: Mapping[EdgeKey, EdgeTotal], namespace: NodePath) -> Topology:
    """An edge's label is its count. The drawing counts a back-edge itself, unless it would round."""
    depth = len(namespace)
    own = {key[1:]: total for key, total in edges.items() if key[0] == namespace}
    inner = {key[0][depth]: None for key in edges if len(key[0]) > depth and key[0][:depth] == namespace}
    links = sorted(own, key=lambda link: (own[link].back, link))
    names = dict.fromkeys([*(node for link in links for node in link), *inner])
    nodes = tuple(sorted(names, key=lambda node: (node != START, node == END)))
    back = Topology(nodes, tuple(Edge(*link) for link in links)).back_edges
    labelled = tuple(
        Edge(*link, label="" if link in back and own[link].count < _ROUNDED else f"{own[link].count:,}")
        for link in links
    )
    return Topology(nodes, labelled, {name: _topology(edges, (*namespace, name)) for name in inner})
