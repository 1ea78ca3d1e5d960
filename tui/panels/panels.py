"""Lays the panels out for the mode, the zoom and the size of the terminal."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget

from backedge.showcase import Showcase
from backedge.tui.commands import Mode
from backedge.tui.panels.banner import Banner
from backedge.tui.panels.graph import GraphPanel
from backedge.tui.panels.history import HistoryPane
from backedge.tui.panels.inspector import Inspector
from backedge.tui.panels.start import StartPanel
from backedge.tui.state.view import View

_NARROW = 70
"""Below this width, the graph and the inspector take turns."""
_SHORT = 18


class Panels(Vertical):
    DEFAULT_CSS = "Panels { height: 1fr; }"

    def __init__(
        self, graph: GraphPanel, start: StartPanel, inspector: Inspector, banner: Banner, history: HistoryPane
    ) -> None:
        super().__init__()
        self._graph, self._start, self._inspector = graph, start, inspector
        self._banner, self._history = banner, history
        self.side = Vertical(start, banner, inspector, id="side")
        self._row = Horizontal(graph, self.side, id="panels")
        self._is_starting = False
        self.zoomed: Widget | None = None

    def compose(self) -> ComposeResult:
        yield from (self._row, self._history)

    def show(self, view: View, mode: Mode, showcase: Showcase | None) -> None:
        self._is_starting = mode == "start"
        self._graph.show(view.topology, view.marks)
        self._history.show(view)
        self._banner.show(view, showcase)
        if self._is_starting:
            self._start.show(view, showcase)
        else:
            self._inspector.show(view)
        self._arrange()

    def zoom(self, panel: Widget | None) -> None:
        """Gives one panel the whole screen or, with None, brings the others back."""
        self.zoomed = panel
        self._arrange()
        if panel is self._graph:
            self.screen.set_focus(self._graph)
        elif not self._graph.display and panel is not self._history:
            self._inspector.take_focus()

    def on_resize(self) -> None:
        self._arrange()

    def _arrange(self) -> None:
        width, height = self.app.size
        zoomed, starting = self.zoomed, self._is_starting
        self.screen.set_class(height < _SHORT, "-short")
        self._graph.display = zoomed is self._graph or (zoomed is None and width >= _NARROW)
        self._start.display = starting
        self._inspector.display = self._history.display = not starting
        self._banner.display = not starting and zoomed is None and self._banner.news is not None
        self._history.set_class(zoomed is self._history, "-zoomed")
        self.side.display = zoomed is not self._graph
        self._row.display = zoomed is not self._history
        self._row.set_class(zoomed is self._graph, "-alone")
