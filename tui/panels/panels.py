"""Lays the panels out for the mode, the zoom and the size of the terminal."""

from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Static

from backedge.base.text import one_line
from backedge.model.loading import Loading
from backedge.model.topology import NodePath
from backedge.project.showcase import Showcase
from backedge.tui.commands import Mode
from backedge.tui.panels.banner import Banner
from backedge.tui.panels.graph import Allowance, GraphPanel
from backedge.tui.panels.history import HistoryPane
from backedge.tui.panels.inspector import Inspector
from backedge.tui.panels.start import StartPanel
from backedge.tui.state.view import View
from backedge.tui.styles import MUTED, WARNING, joined
from backedge.tui.widgets.notices import NoticeBar
from backedge.tui.widgets.row_view import RowView

_NARROW = 70
"""Below this width, the graph and the inspector take turns."""
_NARROW_FOR_SAMPLES = 110
"""Below this width, the samples take the graph's room, so that each can be read."""
_SHORT = 18
_GRAPH_SHARE, _GRAPH_WIDTH = 0.44, 40
"""The graph may take this share of the width, and this many columns in any case."""
_MODEST_SHARE, _MODEST_WIDTH = 0.25, 24
"""The same, for a graph that can do with less and stands beside a conversation."""
_BORDER = 2


class Panels(Vertical):
    DEFAULT_CSS = "Panels { height: 1fr; #setup { height: auto; max-height: 3; padding: 0 1; } }"

    def __init__(
        self, graph: GraphPanel, start: StartPanel, inspector: Inspector, banner: Banner, history: HistoryPane
    ) -> None:
        super().__init__(classes="-with-side")
        self._graph, self._start, self._inspector = graph, start, inspector
        self._banner, self._history = banner, history
        self._setup = Static(id="setup")
        self.side = Vertical(start, banner, inspector, self._setup, NoticeBar(), id="side")
        self._row = Horizontal(graph, self.side, id="panels")
        self._is_starting = self._has_messages = False
        self._subagent: NodePath = ()
        self.zoomed: Widget | None = None

    def compose(self) -> ComposeResult:
        yield from (self._row, self._history, NoticeBar())

    def show(self, view: View, mode: Mode, showcase: Showcase | None) -> None:
        self._is_starting, self._has_messages = mode == "start", view.has_messages
        self._subagent = view.subagent if not self._is_starting and view.drawn.at(view.subagent).nodes else ()
        self._history.show(view)
        self._graph.show(view.drawn, view.marks)
        self._banner.show(view, showcase)
        if self._is_starting:
            self._start.show(view, showcase)
        else:
            self._inspector.show(view)
        if (setup := _setup(view.loading, is_bundled=showcase is not None)) != self._setup.content:
            self._setup.update(setup)
        self._arrange()

    def zoom(self, panel: Widget | None) -> None:
        """Gives one panel the whole screen or, with None, brings the others back."""
        self.zoomed = panel
        self._arrange()
        if panel is self._graph:
            self.screen.set_focus(self._graph)
        elif not self._graph.display and panel is not self._history and not self._is_starting:
            self._inspector.take_focus()

    @on(Inspector.Opened)
    @on(RowView.CursorMoved)
    def _make_room_for_inspector(self) -> None:
        if not self._is_starting:
            self._banner.make_brief()
            self._arrange()

    def on_resize(self) -> None:
        self._arrange()
        self.call_after_refresh(self._arrange)  # The side has its new size only then.

    def _arrange(self) -> None:
        width, height = self.app.size
        zoomed, starting = self.zoomed, self._is_starting
        least = _NARROW_FOR_SAMPLES if starting and self._start.has_samples else _NARROW
        self.screen.set_class(height < _SHORT, "-short")
        self._graph.display = zoomed is self._graph or (zoomed is None and width >= least)
        self._start.display = starting
        self._inspector.display = self._history.display = not starting
        summary = self._banner.summary
        is_repeated = summary and summary.is_outcome and self._has_messages and self._inspector.shows_conversation
        self._banner.display = not starting and zoomed is None and summary is not None and not is_repeated
        self._history.set_class(zoomed is self._history, "-zoomed")
        self.side.display = zoomed is not self._graph
        self._setup.display = bool(self._setup.content) and height >= _SHORT
        self.set_class(zoomed in (None, self._inspector), "-with-side")
        is_banner_alone = self._banner.display and height >= _SHORT and self._banner.needs_all_of(self.side.size)
        self.side.set_class(is_banner_alone, "-banner-alone")
        self._row.display = zoomed is not self._history
        self._graph.allow(None if zoomed is self._graph else self._allowance(width))

    def _allowance(self, width: int) -> Allowance:
        """It leaves the history all that it may need, or the graph would change its form while scrubbing."""
        height = self.size.height - (0 if self._is_starting else self._history.greatest_height)
        room = Size(max(int(width * _GRAPH_SHARE), _GRAPH_WIDTH) - _BORDER, max(height - _BORDER, 0))
        modest = max(int(width * _MODEST_SHARE), _MODEST_WIDTH) if self._has_messages else 0
        return Allowance(room, modest, self._subagent)


def _setup(loading: Loading, *, is_bundled: bool) -> Content:
    """Says how the graph does not run as it would by itself, and which Python runs it."""
    python = "" if is_bundled else loading.python.replace(f"{Path.home()}/", "~/")
    return joined([*((f"! {one_line(each)}", WARNING) for each in loading.badges), (one_line(python), MUTED)])
