"""The graph panel: shows a drawing, follows the run, and lets a person pick a node."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset, Region, Size, Spacing
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from backedge.layout import LEGEND, GraphMarks, NodePath
from backedge.layout.drawing import Drawing, Kind
from backedge.layout.faces import Span
from backedge.layout.fitting import Fitter
from backedge.model.topology import Topology
from backedge.tui.panels.graph_style import COMPONENT_CLASSES, CSS, CURSOR_CLASS, fill_class, ink_class
from backedge.tui.widgets.lines import refresh_rows

__all__ = ["LEGEND", "GraphPanel"]

_SIDEWAYS_STEP = 8
# What a node keeps free after its name, for a count of visits.
_COUNT_WIDTH = 4
# Kept in view around a followed node, so that the edges into it show too.
_CONTEXT = Spacing(2, 4, 2, 4)


class GraphPanel(ScrollView, can_focus=True, inherit_bindings=False):
    """Inherits no bindings, because a scroll view's would swallow the keys that scrub the history."""

    COMPONENT_CLASSES: ClassVar[set[str]] = COMPONENT_CLASSES
    DEFAULT_CSS = CSS
    ALLOW_SELECT = False

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, action, description, show=False, id=f"graph.{name}", tooltip=tooltip)
        for key, action, name, description, tooltip in (
            ("up", "move_cursor(-1)", "previous", "Previous node", "Move the cursor to the previous node"),
            ("down", "move_cursor(1)", "next", "Next node", "Move the cursor to the next node"),
            ("enter,space", "toggle_subgraph", "toggle", "Open or close", "Open or close the subgraph at the cursor"),
            ("shift+left", "pan(-1)", "left", "Scroll left", "Scroll the graph to the left"),
            ("shift+right", "pan(1)", "right", "Scroll right", "Scroll the graph to the right"),
            ("pageup", "page_up", "page_up", "Page up", "Scroll the graph up by a page"),
            ("pagedown", "page_down", "page_down", "Page down", "Scroll the graph down by a page"),
        )
    ]

    @dataclass
    class NodeClicked(Message):
        path: NodePath

    class SelectionMoved(Message):
        pass

    def __init__(self, *, name: str | None = None, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(name=name, id=id, classes=classes)
        self._fitter = Fitter(Topology())
        self._marks = GraphMarks()
        self._opened: frozenset[NodePath] = frozenset()
        self._cursor: NodePath | None = None
        self._fitted_to = Size()
        self._painted: dict[int, list[Span]] = {}
        self._canvas = self._fitter.fit(0, 0, self._opened)

    @property
    def drawing(self) -> Drawing:
        return self._canvas.drawing

    @property
    def selected(self) -> NodePath | None:
        """The node under the cursor. It is never START or END."""
        return self._cursor

    @selected.setter
    def selected(self, path: NodePath | None) -> None:
        self._cursor = self._selectable(path)
        self._scroll_to_node(self._cursor)
        self.refresh()
        self.post_message(self.SelectionMoved())

    def show(self, topology: Topology, marks: GraphMarks | None = None) -> None:
        """Draw a graph under a run's marks. With the same graph as before, this is only a repaint."""
        before, self._marks = self._marks, marks or GraphMarks()
        has_moved = _active(before) != _active(self._marks) or before.current != self._marks.current
        is_new_graph = topology != self._fitter.topology
        if is_new_graph:
            self._fitter = Fitter(topology)
        # While the run stands still, what the person has closed or scrolled to is left alone.
        if is_new_graph or has_moved:
            self._opened |= _holders([*self._marks.current, *self._marks.running])
            self._refit()
            self._follow()
        if before != self._marks:
            refresh_rows(self, [y for y in range(self.size.height) if self._painted.get(y) != self._spans(y)])

    def open(self, path: NodePath) -> None:
        """Show a subgraph's nodes inside it, opening the subgraphs that hold it too."""
        self._opened |= {path, *_holders([path])}
        self._refit()
        self._scroll_to_node(path)

    def close(self, path: NodePath) -> None:
        self._opened -= {path}
        self._refit()
        self._scroll_to_node(path)

    def render_line(self, y: int) -> Strip:
        self._painted[y] = spans = self._spans(y)
        strip = Strip(Segment(span.text, self._style_of(span)) for span in spans)
        # Rich's table of character widths may differ from Python's, and that must not shift the panel's border.
        return strip.adjust_cell_length(self.scrollable_content_region.width, self.rich_style)

    def on_resize(self) -> None:
        # Opening a subgraph is announced as a resize too, and must not send the view back to the run.
        if self._fitted_to != self._room:
            self._fitted_to = self._room
            self._refit()
            self._follow()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None:
            return
        cell = self._origin + offset
        box = self.drawing.box_at(*cell)
        if box is None or box.kind is Kind.TERMINAL:
            return
        self._cursor = box.path
        self.refresh()
        if box.is_on_toggle(*cell):
            self.action_toggle_subgraph()
        else:
            self.post_message(self.NodeClicked(box.path))

    def action_move_cursor(self, step: int) -> None:
        paths = [path for path, box in self.drawing.boxes.items() if box.kind is not Kind.TERMINAL]
        if self._cursor in paths:
            self.selected = paths[(paths.index(self._cursor) + step) % len(paths)]
        elif paths:
            # The cursor appears where the person is already looking.
            self.selected = self._selectable(self._followed) or paths[0 if step > 0 else -1]

    def action_toggle_subgraph(self) -> None:
        """On a node inside a subgraph, this closes that subgraph."""
        if self._cursor is None:
            return
        kind = self.drawing.boxes[self._cursor].kind
        if kind is Kind.CLOSED:
            self.open(self._cursor)
        elif kind is Kind.OPEN:
            self.close(self._cursor)
        elif holder := self._cursor[:-1]:
            self.close(holder)

    def action_pan(self, direction: int) -> None:
        self.scroll_to(x=self.scroll_x + direction * _SIDEWAYS_STEP, animate=False)

    @property
    def _room(self) -> Size:
        """Counts the space under scrollbars, or their coming and going would change the form."""
        return self.content_region.size

    @property
    def _origin(self) -> Offset:
        """The cell of the drawing at the panel's top left. It is negative where a small drawing is centred."""
        view = self.scrollable_content_region
        margin = Offset(max(view.width - self.drawing.width, 0) // 2, max(view.height - self.drawing.height, 0) // 2)
        return self.scroll_offset - margin

    @property
    def _followed(self) -> NodePath | None:
        """Of the active nodes, the innermost one that comes first in the drawing."""
        active = {self._visible(path) for path in _active(self._marks)}
        return max((path for path in self.drawing.boxes if path in active), key=len, default=None)

    def _spans(self, y: int) -> list[Span]:
        origin, width = self._origin, self.scrollable_content_region.width
        return self._canvas.row(origin.y + y, origin.x, width, self._marks, self._cursor)

    def _refit(self) -> None:
        before, self._canvas = self._canvas, self._fitter.fit(*self._room, self._opened)
        if self._canvas is not before:
            self._cursor = self._selectable(self._cursor)
            self.virtual_size = Size(self.drawing.width, self.drawing.height)
            self.refresh()
        # A scrollbar would cover the last name in a drawing that only just fits. The wheel and the keys still scroll.
        overhang = self.drawing.width - self._room.width
        self.styles.scrollbar_size_vertical = 0 if 0 <= overhang <= _COUNT_WIDTH else 1

    def _follow(self) -> None:
        self._scroll_to_node(self._followed or next(iter(self.drawing.boxes), None))

    def _scroll_to_node(self, path: NodePath | None) -> None:
        if path is None or path not in self.drawing.boxes or not self._fitted_to:
            return
        # The scrollbars must match a new drawing now, not after the next layout, or the scroll would be cut short.
        self._refresh_scrollbars()
        box = self.drawing.boxes[path]
        for area in (Region(*box.rect).grow(_CONTEXT), Region(*box.label)):
            self.scroll_to_region(area, animate=False, force=True, immediate=True)

    def _visible(self, path: NodePath | None) -> NodePath | None:
        """The node itself, or the closed subgraph that hides it."""
        while path and path not in self.drawing.boxes:
            path = path[:-1]
        return path or None

    def _selectable(self, path: NodePath | None) -> NodePath | None:
        path = self._visible(path)
        return None if path is None or self.drawing.boxes[path].kind is Kind.TERMINAL else path

    def _style_of(self, span: Span) -> Style:
        style = self.get_component_rich_style(ink_class(span.ink))
        if span.fill:
            style += self.get_component_rich_style(fill_class(span.fill)).background_style
        if span.cursor:
            style += self.get_component_rich_style(CURSOR_CLASS, partial=True)
        return style


def _active(marks: GraphMarks) -> frozenset[NodePath]:
    """The nodes that a person most wants to see."""
    return frozenset(marks.running or marks.failed or marks.waiting or marks.current or marks.upcoming)


def _holders(paths: Iterable[NodePath]) -> set[NodePath]:
    """Every subgraph that one of these nodes lies inside."""
    return {path[:depth] for path in paths for depth in range(1, len(path))}
