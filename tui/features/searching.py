"""Finding a value or a node anywhere in a thread's history."""

from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.search import Found, SearchDialog
from backedge.tui.tabs.diff import DiffTab
from backedge.tui.tabs.state import StateTab


class Searching(Feature):
    TITLE = "History"

    _last: Found | None = None

    @command(
        "history.search",
        "slash",
        "search",
        "Search the values and node names of every branch",
        when=lambda view: bool(view.line),
        footer=60,
    )
    def search(self) -> None:
        if (history := self.cursor.history) and history.thread_id == self.view.thread_id:
            self.bench.ask(SearchDialog(history, self.view, self._last), self._go_to)

    def _go_to(self, found: Found) -> None:
        self._last, match = found, found.match
        self.cursor.go_to(match.outline.entry.id)
        if match.place == "state":
            self.bench.inspector.reveal(StateTab, match.outline.entry.id, match.path)
        else:
            self.bench.inspector.open_tab(DiffTab)
