"""Chooses what the screen shows: tabs, zoom and theme."""

from dataclasses import dataclass
from typing import Any

from textual.app import App

from backedge.tui.commands import Feature, command, has_step
from backedge.tui.panels.graph import GraphPanel
from backedge.tui.panels.history import HistoryPane
from backedge.tui.panels.inspector import Inspector
from backedge.tui.panels.panels import Panels
from backedge.tui.tabs.tree import TreeTab
from backedge.tui.themes import DARK, LIGHT, remember_theme

_TREE_BESIDE_GRAPH = 120
"""On a narrower screen, the run tree takes the graph's place too."""


@dataclass
class Layout(Feature):
    TITLE = "Screen"

    graph: GraphPanel
    inspector: Inspector
    history: HistoryPane
    panels: Panels
    app: App[Any]

    @command("layout.tab", "1 2 3 4 5 6 7 8 9 0", "tab", "Show a tab of the inspector", numbered=True)
    def open_tab(self, index: int) -> None:
        if self.panels.zoomed is not self.inspector:
            self.panels.zoom(None)
        self.inspector.open_nth(index)

    @command(
        "layout.tree",
        "u",
        "run tree",
        "Show the agents and their calls as a tree, or leave it",
        when=has_step,
        footer=62,
    )
    def toggle_tree(self) -> None:
        if isinstance(self.inspector.tab, TreeTab):
            self.panels.zoom(None)
            self.inspector.open_nth(0)
        else:
            self.panels.zoom(self.inspector if self.app.size.width < _TREE_BESIDE_GRAPH else None)
            self.inspector.open_tab(TreeTab)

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
