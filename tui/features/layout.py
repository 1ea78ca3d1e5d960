"""Choosing what the screen shows: tabs, zoom and theme."""

from backedge.tui.commands import Feature, command
from backedge.tui.themes import DARK, LIGHT, remember_theme


class Layout(Feature):
    TITLE = "Screen"

    @command("layout.tab", "1 2 3 4 5 6 7 8 9", "tab", "Show a tab of the inspector", takes_key=True)
    def open_tab(self, key: str) -> None:
        if self.bench.zoomed is not self.bench.inspector:
            self.bench.zoom(None)
        self.bench.inspector.open_nth(int(key) - 1)

    @command("layout.focus", "tab", "next panel", "Move the focus to the next panel")
    def focus_next(self) -> None:
        self.bench.focus_next()

    @command("layout.zoom", "z", "zoom", "Enlarge the focused panel, or bring the others back", footer=80)
    def zoom(self) -> None:
        bench = self.bench
        focused = next((panel for panel in (bench.graph, bench.history) if panel.has_focus), bench.inspector)
        bench.zoom(None if bench.zoomed else focused)

    @command("layout.graph", "g", "zoom the graph", "Enlarge the graph; on a narrow screen, show it")
    def zoom_graph(self) -> None:
        self.bench.zoom(None if self.bench.zoomed is self.bench.graph else self.bench.graph)

    @command("layout.theme", "T", "light or dark", "Switch between the light and dark themes", mode=None)
    def switch_theme(self) -> None:
        app = self.bench.app
        theme = LIGHT if app.current_theme.dark else DARK
        app.theme = theme.name
        try:
            remember_theme(theme)
        except OSError as error:
            self.bench.tell(f"The theme cannot be kept for next time: {error}", "warning")
