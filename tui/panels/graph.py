"""The graph panel: shows a drawing, follows the run, and lets a person pick a node."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import ClassVar, NamedTuple

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset, Region, Size, Spacing
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.timer import Timer

from backedge.history.agents import TOOLS
from backedge.layout import GraphMarks
from backedge.layout.arrange import Focus, fit
from backedge.layout.canvas import Canvas, Span
from backedge.layout.drawing import COMPACT, Drawing, Kind, Point
from backedge.layout.glyphs import STATUS, Role
from backedge.model.topology import NodePath, Topology
from backedge.project.error_log import message_of
from backedge.tui.textual_private import refresh_scrollbars
from backedge.tui.widgets.lines import refresh_rows

_SIDEWAYS_STEP = 8
_CONTEXT = Spacing(3, 4, 3, 4)
"""What is kept in view around a followed node, so that its edges show too."""
_SMALL = 40
"""A graph with no more nodes and edges than this is laid out within a frame, so it need not blink in from a thread."""
_MOST_TAKEN = 24
"""How many of the edges taken a dense graph shows."""
_PULSE_FRAMES, _FRAME_SECONDS = 15, 1 / 30
_RIGHT_BUTTON = 3
_LEAST_WIDTH = 22
_BORDER, _PADDING = 2, 2


class _Request(NamedTuple):
    """All that a layout depends on."""

    topology: Topology
    room: Size
    focus: Focus
    modest_width: int = 0


class Allowance(NamedTuple):
    """The most room that the drawing may take. The panel is no wider than what it does take."""

    room: Size
    modest_width: int
    """A graph that can be drawn in this width is, although a roomier form would fit."""
    root: NodePath
    """The subagent that is drawn in place of the whole graph, which has no room to open it."""


class GraphPanel(ScrollView, can_focus=True, inherit_bindings=False):
    """Inherits no bindings, because a scroll view's would swallow the keys that scrub the history."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {
        *(f"graph--{role.value}" for role in Role),
        *(f"graph--{status.value}-fill" for status in STATUS),
        "graph--cursor",
    }
    DEFAULT_CSS = """
    GraphPanel {
        background: $background;
        color: $foreground;
        scrollbar-size: 1 1;

        & > .graph--edge { color: $foreground 45%; }
        & > .graph--back-edge { color: $text-accent 45%; }
        & > .graph--label { color: $foreground 60%; text-style: italic; }
        &:light > .graph--edge { color: $foreground 55%; }
        &:light > .graph--back-edge { color: $text-accent 60%; }
        &:light > .graph--label { color: $foreground 70%; }
        & > .graph--taken { color: $text-primary; }
        & > .graph--taken-back { color: $text-accent 75%; }
        & > .graph--lit { color: $text-success; text-style: bold; }
        & > .graph--lit-back { color: $text-accent; text-style: bold; }
        & > .graph--pulse { color: $foreground; text-style: bold; }
        & > .graph--other { color: $foreground; text-style: bold; }

        & > .graph--terminal { color: $foreground 65%; }
        & > .graph--idle { color: $foreground 75%; }
        & > .graph--visited { color: $text-primary; }
        & > .graph--upcoming { color: $foreground; text-style: bold; }
        & > .graph--current { color: $text-success; text-style: bold; }
        & > .graph--running { color: $text-success; text-style: bold; }
        & > .graph--waiting { color: $text-warning; text-style: bold; }
        & > .graph--failed { color: $text-error; text-style: bold; }
        & > .graph--breakpoint { color: $text-error; }
        & > .graph--flag { color: $text-warning; text-style: bold; }

        & > .graph--visited-fill { background: $primary 15%; }
        & > .graph--upcoming-fill { background: $foreground 14%; }
        & > .graph--current-fill { background: $success 25%; }
        & > .graph--running-fill { background: $success 25%; }
        & > .graph--waiting-fill { background: $warning 25%; }
        & > .graph--failed-fill { background: $error 25%; }

        & > .graph--cursor { text-style: underline; }
        &:focus > .graph--cursor { text-style: reverse; }
    }
    """
    ALLOW_SELECT = False

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key, action, description, show=False, id=f"graph.{name}", tooltip=tooltip)
        for key, action, name, description, tooltip in (
            ("up", "move_cursor(-1)", "previous", "Previous node", "Move the cursor to the previous node"),
            ("down", "move_cursor(1)", "next", "Next node", "Move the cursor to the next node"),
            ("enter", "toggle_subgraph", "toggle", "Open or close", "Open or close the subgraph at the cursor"),
            ("shift+left", "pan(-1)", "left", "Scroll left", "Scroll the graph to the left"),
            ("shift+right", "pan(1)", "right", "Scroll right", "Scroll the graph to the right"),
            ("pageup", "page_up", "page_up", "Page up", "Scroll the graph up by a page"),
            ("pagedown", "page_down", "page_down", "Page down", "Scroll the graph down by a page"),
        )
    ]

    class SelectionMoved(Message):
        """A key or a click has selected another node."""

    @dataclass
    class BreakpointRequested(Message):
        """A node was double-clicked or right-clicked."""

        path: NodePath

    @dataclass
    class _LaidOut(Message, bubble=False):
        request: _Request
        canvas: Canvas

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._topology, self._marks = Topology(), GraphMarks()
        self._opened: frozenset[NodePath] = frozenset()
        self._entered: set[NodePath] = set()
        """Besides those that a person opened, the subgraphs that are open for as long as the run is inside."""
        self._long_counts: frozenset[NodePath] = frozenset()
        """A node keeps the room that its count once needed, so that scrubbing does not move it."""
        self._cursor: NodePath | None = None
        self._canvas = Canvas(Drawing(COMPACT))
        self._drawn = _Request(self._topology, Size(), Focus())
        self._allowance: Allowance | None = None
        self._seen_size = Size()
        self._laying_out = False
        self._sought: NodePath | None = None
        """The node to scroll to, once the drawing is up to date."""
        self._painted: dict[int, list[Span]] = {}
        self._built: tuple[tuple[object, ...], list[list[Span]]] = ((), [])
        self._looks: dict[tuple[object, ...], Style] = {}
        """The styles of spans. Textual forgets its own at every refresh."""
        self._pulse: list[set[Point]] = []
        """The cells that the pulse covers in this frame, and in each that is to come."""
        self._pulse_timer: Timer | None = None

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
        self._redraw(self._cursor)
        self.post_message(self.SelectionMoved())

    def show(self, topology: Topology, marks: GraphMarks | None = None) -> None:
        """Draw a graph under a run's marks. With the same graph as before, this is only a repaint."""
        before, marks = self._marks, marks or GraphMarks()
        is_new_graph = topology != self._topology
        if not is_new_graph and marks == before:
            return
        self._topology, self._marks = topology, marks
        self._long_counts = (frozenset() if is_new_graph else self._long_counts) | marks.long_counts
        # While the run stands still, what the person has closed or scrolled to is left alone.
        has_moved = is_new_graph or (_active(before), before.current) != (_active(marks), marks.current)
        if has_moved:
            self._entered = _holders([*marks.current, *marks.running])
        self._redraw(self._followed if has_moved else None)
        if (before.lit, before.taken) != (marks.lit, marks.taken):
            self._start_pulse()

    @property
    def root(self) -> NodePath:
        """The subgraph that is drawn in place of the whole graph, if any is."""
        return self._drawn.focus.root

    @property
    def wanted_width(self) -> int:
        """With its border."""
        return min(max(self.drawing.width + _PADDING, _LEAST_WIDTH), self._room.width) + _BORDER

    def allow(self, allowance: Allowance | None) -> None:
        """With None, the panel has the size that its parent gives it."""
        if allowance != self._allowance:
            self._allowance = allowance
            self._redraw(self._followed)
            self._take_width()

    def open(self, path: NodePath) -> None:
        """Show a subgraph's nodes inside it, opening the subgraphs that hold it too."""
        self._opened |= {path, *_holders([path])}
        self._redraw(path)

    def close(self, path: NodePath) -> None:
        self._opened -= {path}
        self._entered -= {path}
        self._redraw(path)

    def render_lines(self, crop: Region) -> list[Strip]:
        self._rows()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        rows = self._built[1]
        self._painted[y] = spans = rows[y] if y < len(rows) else []
        strip = Strip(Segment(span.text, self._style_of(span)) for span in spans)
        # Rich's table of character widths may differ from Python's, and that must not shift the panel's border.
        return strip.adjust_cell_length(self.scrollable_content_region.width, self._style_of(Span("", Role.LABEL)))

    def notify_style_update(self) -> None:
        self._looks = {}
        super().notify_style_update()

    def on_resize(self) -> None:
        # A new drawing is announced as a resize too, and must not send the view back to the run.
        is_resized, self._seen_size = self.content_region.size != self._seen_size, self.content_region.size
        self._redraw(self._followed if is_resized else None)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        cell = self._origin + offset
        box = self._canvas.box_at(*cell)
        if box is None or box.kind is Kind.TERMINAL:
            return
        # The view does not scroll, so that a second click finds the same node.
        self._cursor = box.path
        self._redraw()
        self.post_message(self.SelectionMoved())
        if box.is_on_toggle(*cell):
            self.action_toggle_subgraph()
        elif event.chain == 2 or event.button == _RIGHT_BUTTON:
            self.post_message(self.BreakpointRequested(box.path))

    def action_move_cursor(self, step: int) -> None:
        paths = [box.path for box in self.drawing.boxes if box.kind is not Kind.TERMINAL]
        if self._cursor in paths:
            self.selected = paths[(paths.index(self._cursor) + step) % len(paths)]
        elif paths:
            # The cursor appears where the person is already looking.
            self.selected = self._selectable(self._followed) or paths[0 if step > 0 else -1]

    def action_toggle_subgraph(self) -> None:
        """On a node inside a subgraph, this closes that subgraph."""
        if self._cursor is None:
            return
        kind = self._canvas.boxes[self._cursor].kind
        if kind is Kind.CLOSED:
            self.open(self._cursor)
        elif kind is Kind.OPEN:
            self.close(self._cursor)
        elif holder := self._cursor[:-1]:
            self.close(holder)

    def action_pan(self, direction: int) -> None:
        self.scroll_to(x=self.scroll_x + direction * _SIDEWAYS_STEP, animate=False)

    def _redraw(self, sought: NodePath | None = None) -> None:
        """Bring the drawing up to date, now or in a thread, and then scroll to a node."""
        self._sought = sought or self._sought
        request = self._request()
        if request == self._drawn:
            self._scroll_to_sought()
        elif request.room and not self._laying_out:
            if _size(request.topology, {request.focus.root, *request.focus.opened} - {()}) <= _SMALL:
                self._adopt(request, _canvas_for(request))
            else:
                self._laying_out = True
                self.run_worker(partial(self._lay_out, request), "layout", thread=True)
        self._repaint()

    def _request(self) -> _Request:
        entered, root = self._entered, self._allowance.root if self._allowance else ()
        if self._allowance and self._allowance.modest_width:
            entered = {path for path in entered if path[-1] != TOOLS}
        focus = Focus(self._opened | entered, hooks=self._marks.hooks, root=root, long_counts=self._long_counts)
        if self.drawing.dense:
            latest = islice(reversed([*self._marks.taken]), _MOST_TAKEN)
            focus = replace(focus, edges=frozenset({*latest, *self._marks.lit}), selected=self._cursor)
        return _Request(self._topology, self._room, focus, self._allowance.modest_width if self._allowance else 0)

    def _lay_out(self, request: _Request) -> None:
        try:
            canvas = _canvas_for(request)
        except Exception as error:  # A run may be live, and must not end because a drawing failed.
            self.notify(message_of(error), severity="error", markup=False)
            canvas = Canvas(Drawing(COMPACT))
        self.post_message(self._LaidOut(request, canvas))

    def on_graph_panel__laid_out(self, message: _LaidOut) -> None:
        self._laying_out = False
        self._adopt(message.request, message.canvas)

    def _adopt(self, request: _Request, canvas: Canvas) -> None:
        # A selection changes a dense graph's edges, and that is no reason to pulse again.
        is_pulse_due = bool(self._pulse) or request.focus.edges != self._drawn.focus.edges
        self._drawn, self._canvas, self._pulse = request, canvas, []
        self._cursor = self._selectable(self._cursor)
        self._take_width()
        self.virtual_size = Size(self.drawing.width, self.drawing.height + self.drawing.dense)
        # A scrollbar would cover the edge of a drawing that only just fits. The wheel and the keys still scroll.
        self.styles.scrollbar_size_vertical = int(self.drawing.width != request.room.width)
        self.refresh()
        # The scrollbars must match the new drawing now, not after the next refresh, or a scroll would be cut short.
        refresh_scrollbars(self)
        self._redraw()
        if is_pulse_due:
            self._start_pulse()

    def _take_width(self) -> None:
        self.styles.width = self.wanted_width if self._allowance else None

    def _scroll_to_sought(self) -> None:
        if self._sought is None or not self._room:
            return
        path, self._sought = self._visible(self._sought), None
        if box := self._canvas.boxes.get(path or ()):
            for area in (Region(*box.rect).grow(_CONTEXT), Region(*box.title).grow((0, 0, self.drawing.dense, 0))):
                self.scroll_to_region(area, animate=False, force=True, immediate=True)

    def _start_pulse(self) -> None:
        """Send a pulse along each back-edge that the shown step takes. The timer lives only as long as the pulse."""
        routes = (self._canvas.routes.get(key) for key in self._marks.lit)
        ways = [list(route.cells())[:-1] for route in routes if route and route.back]
        is_wanted = bool(ways) and self.is_mounted and self.app.animation_level == "full"
        frames = range(_PULSE_FRAMES if is_wanted else 0)
        self._pulse = [{way[len(way) * frame // _PULSE_FRAMES] for way in ways if way} for frame in frames]
        if self._pulse and not self._pulse_timer:
            self._pulse_timer = self.set_interval(_FRAME_SECONDS, self._advance_pulse)
        self._repaint()

    def _advance_pulse(self) -> None:
        del self._pulse[:1]
        if not self._pulse and self._pulse_timer:
            self._pulse_timer.stop()
            self._pulse_timer = None
        self._repaint()

    def _repaint(self) -> None:
        refresh_rows(self, [y for y, spans in enumerate(self._rows()) if self._painted.get(y) != spans])

    def _rows(self) -> list[list[Span]]:
        """Returns the rows in view, which are built once for each state of the panel."""
        size, pulse = self.scrollable_content_region.size, self._pulse[0] if self._pulse else ()
        if (basis := (self._canvas, size, self.scroll_offset, self._marks, self._cursor, pulse)) != self._built[0]:
            x, top = self._origin
            ys = range(top, top + size.height)
            rows = [self._canvas.row(y, x, size.width, self._marks, self._cursor, pulse) for y in ys]
            if self.drawing.dense and rows:
                rows[-1] = [Span(self._density_note().center(size.width), Role.LABEL)]
            self._built = basis, rows
        return self._built[1]

    def _density_note(self) -> str:
        if (taken := len(self._marks.taken)) > _MOST_TAKEN:
            return f"Dense: {_MOST_TAKEN} of {taken} taken, and selected"
        return "Dense: taken and selected edges only"

    @property
    def _room(self) -> Size:
        """Counts the space under scrollbars, or their coming and going would change the form."""
        return self._allowance.room if self._allowance else self.content_region.size

    @property
    def _origin(self) -> Offset:
        """The cell of the drawing at the panel's top left. It is negative where a small drawing is centred."""
        (width, height), drawing = self.scrollable_content_region.size, self.drawing
        spare = max(width - drawing.width, 0)
        # The spine is what is centred, as far as there is room, so that nodes stay put when edges come and go.
        margin = Offset(min(max(width // 2 - drawing.axis, 0), spare), max(height - drawing.height, 0) // 2)
        return self.scroll_offset - margin

    @property
    def _followed(self) -> NodePath | None:
        """Of the active nodes, the innermost one that comes first in the graph. With none, the first node."""
        active = sorted(_active(self._marks), key=self._reading_order)
        return max(active, key=len) if active else self._topology.nodes[:1] or None

    def _reading_order(self, path: NodePath) -> tuple[int, int]:
        box = self._canvas.boxes.get(path)
        return (box.rect.y, box.rect.x) if box else (self.drawing.height, 0)

    def _visible(self, path: NodePath | None) -> NodePath | None:
        """The node itself, or the closed subgraph that hides it."""
        while path and path not in self._canvas.boxes:
            path = path[:-1]
        return path or None

    def _selectable(self, path: NodePath | None) -> NodePath | None:
        path = self._visible(path)
        return None if path is None or self._canvas.boxes[path].kind is Kind.TERMINAL else path

    def _style_of(self, span: Span) -> Style:
        if (style := self._looks.get(span[1:])) is not None:
            return style
        style = self.get_component_rich_style(f"graph--{span.role.value}")
        if span.fill:
            style += self.get_component_rich_style(f"graph--{span.fill.value}-fill").background_style
        if span.cursor:
            style += self.get_component_rich_style("graph--cursor", partial=True)
        self._looks[span[1:]] = style
        return style


def _canvas_for(request: _Request) -> Canvas:
    topology, (width, height), focus, modest_width = request
    if modest_width:
        modest = fit(topology, modest_width, height, focus)
        if modest.width <= modest_width and modest.height <= height and not (modest.wrapped or modest.dense):
            return Canvas(modest)
    return Canvas(fit(topology, width, height, focus))


def _size(topology: Topology, opened: Iterable[NodePath]) -> int:
    return sum(len(level.nodes) + len(level.edges) for level in map(topology.at, ((), *opened)))


def _active(marks: GraphMarks) -> frozenset[NodePath]:
    """The nodes that a person most wants to see."""
    return frozenset(marks.running or marks.failed or marks.waiting or marks.current or marks.upcoming)


def _holders(paths: Iterable[NodePath]) -> set[NodePath]:
    """Every subgraph that one of these nodes lies inside."""
    return {path[:depth] for path in paths for depth in range(1, len(path))}
