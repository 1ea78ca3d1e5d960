"""Searches every branch of a thread for a value or a node, as the text is typed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input, Static

from backedge.base.text import one_line, plural
from backedge.history.search import Match, search
from backedge.history.thread import History
from backedge.history.wording import full_label
from backedge.model.wording import path_text
from backedge.tui.commands import Feature, command, has_step
from backedge.tui.dialogs.base import Dialog
from backedge.tui.panels.inspector import Inspector
from backedge.tui.reading import Reader
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, INFO, MUTED, STRONG, joined, marked, styled
from backedge.tui.tabs.conversation import ConversationTab
from backedge.tui.tabs.diff import DiffTab
from backedge.tui.tabs.state import StateTab
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

_MOST_MATCHES = 1_000


class Found(NamedTuple):
    text: str
    match: Match


class SearchDialog(Dialog[Found]):
    DEFAULT_CSS = """
    SearchDialog {
        Input, Input:focus { margin: 0 1; background: $background; }
        #count { height: 1; padding: 0 1; }
    }
    """
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", id="field.rows.up"),
        Binding("down", "move(1)", id="field.rows.down"),
        Binding("pageup", "page(-1)", priority=True, id="field.rows.page_up"),
        Binding("pagedown", "page(1)", priority=True, id="field.rows.page_down"),
    ]

    def __init__(self, history: History, view: View, last: Found | None) -> None:
        """Given what was chosen last time, it opens with that text, and the cursor on that match."""
        super().__init__("Search this thread", [Hint("enter", "go to the step"), Hint("down", "move")])
        self._history, self._view, self._wanted = history, view, last.match if last else None
        shown = {outline.entry.id for outline in view.line}
        self._elsewhere = {
            outline.entry.id: index
            for index, branch in enumerate(view.branches)
            for outline in branch.outlines
            if outline.entry.id not in shown
        }
        others = (each for branch in view.branches for each in branch.outlines if each.entry.id in self._elsewhere)
        self._outlines = [*view.line, *others]
        self._text = last.text if last else ""
        self._line = Input(self._text, placeholder="A value or a node's name", compact=True)
        self._count = Static(id="count")
        self._list = RowView()
        self._list.can_focus = False
        self._reader = Reader[Match](self, self._paint)
        self._goes_to_first = False

    def compose_body(self) -> ComposeResult:
        yield self._line
        yield self._count
        yield self._list

    def on_input_changed(self) -> None:
        if self._line.value != self._text:
            self._text, self._wanted = self._line.value, None
        self._goes_to_first = False
        self._reader.read(search(self._history, self._outlines if self._text else (), self._text))

    def on_input_submitted(self) -> None:
        if (row := self._list.current) and row.action:
            row.action()
        else:
            self._goes_to_first = not self._reader.progress.done

    def action_move(self, by: int) -> None:
        self._wanted = None
        self._list.action_move(by)

    def action_page(self, by: int) -> None:
        self._wanted = None
        self._list.action_page(by)

    def _paint(self) -> None:
        reader = self._reader
        matches, is_cut = reader.found[:_MOST_MATCHES], len(reader.found) > _MOST_MATCHES
        if is_cut:
            reader.stop()
        count = f"The first {_MOST_MATCHES:,} matches" if is_cut else plural(len(matches), "match", "matches")
        progress = reader.progress.of(len(self._outlines))
        self._count.update(joined([(count, MUTED), (progress, ACCENT)]) if self._text else "")
        self.show_error(reader.progress.problem)
        self._list.set_rows(partial(self._rows, matches))
        if self._wanted in matches:
            self._list.move_to(matches.index(self._wanted))
            self._wanted = None
        elif self._list.current is None:
            self._list.move_to(0)
        if self._goes_to_first and matches:
            self.finish(Found(self._text, matches[0]))

    def _rows(self, matches: list[Match]) -> Iterator[Row]:
        for index, match in enumerate(matches):
            action = partial(self.finish, Found(self._text, match))
            yield Row(partial(self._describe, match), key=(self._text, index), lines=2, hang=2, action=action)

    def _describe(self, match: Match) -> Content:
        entry, branch = match.outline.entry, self._elsewhere.get(match.outline.entry.id)
        start = match.excerpt.lower().find(self._text.lower())
        excerpt = marked(match.excerpt, [(start, start + len(self._text))] if start >= 0 else [])
        produced_by = full_label(entry, match.outline.flow.nodes)
        place = path_text(match.path) if match.place == "state" else f"{match.place} {path_text(match.path)}".strip()
        facts = [
            (f"branch {branch + 1}" if branch is not None else "", ACCENT),
            (f"step {entry.step:,}", INFO),
            (one_line(produced_by, 40), STRONG),
            (one_line(place, 60), MUTED),
        ]
        return styled(joined(facts), "  ", excerpt)


@dataclass
class Searching(Feature):
    TITLE = "History"

    cursor: Cursor
    inspector: Inspector
    _last: Found | None = None

    @command(
        "history.search",
        "slash",
        "search",
        "Search the values, prompts, replies and node names of every branch",
        when=has_step,
        footer=60,
    )
    def search(self) -> None:
        if history := self.view.thread:
            self.ui.ask(SearchDialog(history, self.view, self._last), self._go_to)

    def _go_to(self, found: Found) -> None:
        self._last, match = found, found.match
        self.cursor.go_to(match.outline.entry.id)
        if match.place == "state":
            self.inspector.reveal(StateTab, match.outline.entry.id, match.path)
        elif match.call_id:
            self.inspector.find(ConversationTab).seek_call(match.call_id, opens=match.place == "prompt")
            self.inspector.open_tab(ConversationTab)
        else:
            self.inspector.open_tab(DiffTab)
