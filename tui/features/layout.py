"""Chooses what the screen shows: tabs, zoom and theme."""

from dataclasses import dataclass
from typing import Any

from textual.app import App

from backedge.tui.commands import Feature, command
from backedge.tui.panels.graph import GraphPanel
from backedge.tui.panels.history import HistoryPane
from backedge.tui.panels.inspector import Inspector
from backedge.tui.panels.panels import Panels
from backedge.tui.themes import DARK, LIGHT, remember_theme


@dataclass
class Layout(Feature):
    TITLE = "Screen"

    graph: GraphPanel
    inspector: Inspector
    history: HistoryPane
    panels: Panels
    app: App[Any]

    @command("layout.tab", "1 2 3 4 5 6", "tab", "Show a tab of the inspector", numbered=True)
    def open_tab(self, index: int) -> None:
        if self.panels.zoomed is not self.inspector:
            self.panels.zoom(None)
        self.inspector.open_nth(index)

    @command("layout.focus", "tab", "next panel", "Move the focus to the next panel")
    def focus_next(self) -> None:
        self.panels.screen.focus_next()

    @command("layout.zoom", "z", "zoom", "Enlarge the focused panel, or bring the others back", footer=80)
    def zoom(self) -> None:
        focused = next((panel for panel in (self.graph, self.history) if panel.has_focus), self.inspector)
        self.panels.zoom(None if self.panels.zoomed else focused)

    @command("layout.graph", "g", "zoom the graph", "Enlarge the graph; on a narrow screen, show it")
    def zoom_graph(self) -> None:
        self.panels.zoom(None if self.panels.zoomed is self.graph else self.graph)

    @command("layout.theme", "T", "light or dark", "Switch between the light and dark themes", mode=None)
    def switch_theme(self) -> None:
        app = self.app
        theme = LIGHT if app.current_theme.dark else DARK
        app.theme = theme.name
        try:
            remember_theme(theme)
        except OSError as error:
            self.ui.tell(f"The theme cannot be kept for next time: {error}", "warning")
