"""Opens stored threads, and copies a thread's id."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textual.app import App
from textual.message import Message

from backedge.sources.base import Source
from backedge.tui.commands import Feature, command, has_step
from backedge.tui.opening import Opening
from backedge.tui.panels.start import StartPanel
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.screen import ScreenState

if TYPE_CHECKING:
    from backedge.tui.overview.screen import Browsing


@dataclass
class Threads(Feature):
    TITLE = "History"

    control: ScreenControl
    opening: Opening
    source: Source
    app: App[Any]
    state: ScreenState
    _browsing: "Browsing | None" = None

    def started(self) -> None:
        if not self.view.abilities and self.opening.thread_id is None:
            self.app.call_later(self.browse)

    @command("threads.list", "t ctrl+l", "threads", "Show the overview of all threads", mode=None, footer=61)
    def browse(self) -> None:
        # A screen that opens on one thread need not wait for these imports.
        from backedge.index.filter_line import term
        from backedge.index.summary import Criteria
        from backedge.service.overview import Overview, Wanted
        from backedge.tui.overview.screen import Browsing, OverviewScreen

        if self._browsing is None:
            terms = ["is:watched"] if self.view.watched else [term("bad", each) for each in self.opening.bad]
            self._browsing = Browsing(Overview(self.source, Criteria(self.state.prices)), Wanted(" ".join(terms)))
        self.ui.ask(OverviewScreen(self.source, self._browsing, lambda: self.state.view), lambda at: self._open(*at))

    @command("threads.copy_id", "Y", "thread id", "Show and copy the thread's whole id", when=has_step)
    def copy_id(self) -> None:
        if thread_id := self.view.thread_id:
            self.app.copy_to_clipboard(thread_id)
            self.ui.tell(f"Sent the thread's id to the clipboard: {thread_id}")

    def handle_message(self, message: Message) -> None:
        if isinstance(message, StartPanel.Chosen) and message.thread_id:
            self._open(message.thread_id)

    def _open(self, thread_id: str, checkpoint_id: str | None = None) -> None:
        self.state.runs.choose(thread_id) if self.view.watched else self.control.open_thread(thread_id)
        if checkpoint_id:
            self.state.cursor.go_to(checkpoint_id)
        self.ui.switch_to("thread")
