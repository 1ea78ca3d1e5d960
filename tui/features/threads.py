"""Opening stored threads."""

from backedge.model.protocol import Ability
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.threads import Filters, ThreadsDialog


class Threads(Feature):
    TITLE = "History"
    _dialog: ThreadsDialog | None = None

    def started(self) -> None:
        if Ability.RUN not in self.view.abilities and self.bench.opening.thread_id is None:
            self.bench.call_later(self._browse)

    @command("threads.list", "t ctrl+l", "threads", "List the stored threads, and open one", mode=None, footer=61)
    def browse(self) -> None:
        self._browse()

    def _browse(self) -> None:
        filters = self._dialog.filters if self._dialog else Filters()  # So that an inbox stays one.
        self._dialog = ThreadsDialog(self.bench.state.source, self.view.thread_id, filters)
        self.bench.ask(self._dialog, self._open)

    def _open(self, thread_id: str) -> None:
        self.control.open_thread(thread_id)
        self.bench.switch_to("thread")
