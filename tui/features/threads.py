"""Opens stored threads, and copies a thread's id."""

from dataclasses import dataclass
from typing import Any

from textual.app import App
from textual.message import Message

from backedge.sources.base import Source
from backedge.tui.commands import Feature, command, has_step
from backedge.tui.dialogs.threads import Filters, ThreadsDialog
from backedge.tui.opening import Opening
from backedge.tui.panels.start import StartPanel
from backedge.tui.state.control import ScreenControl


@dataclass
class Threads(Feature):
    TITLE = "History"

    control: ScreenControl
    opening: Opening
    source: Source
    app: App[Any]
    _dialog: ThreadsDialog | None = None

    def started(self) -> None:
        if not self.view.abilities and self.opening.thread_id is None:
            self.app.call_later(self.browse)

    @command("threads.list", "t ctrl+l", "threads", "List the stored threads, and open one", mode=None, footer=61)
    def browse(self) -> None:
        filters = self._dialog.filters if self._dialog else Filters()  # So that an inbox stays one.
        self._dialog = ThreadsDialog(self.source, self.view.thread_id, filters)
        self.ui.ask(self._dialog, self._open)

    @command("threads.copy_id", "Y", "thread id", "Show and copy the thread's whole id", when=has_step)
    def copy_id(self) -> None:
        if thread_id := self.view.thread_id:
            self.app.copy_to_clipboard(thread_id)
            self.ui.tell(f"Sent the thread's id to the clipboard: {thread_id}")

    def handle_message(self, message: Message) -> None:
        if isinstance(message, StartPanel.Chosen) and message.thread_id:
            self._open(message.thread_id)

    def _open(self, thread_id: str) -> None:
        self.control.open_thread(thread_id)
        self.ui.switch_to("thread")
