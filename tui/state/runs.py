"""Chooses which of a watched program's runs is shown."""

from backedge.service.session import Session
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.mailbox import Mailbox, intent


class RunChooser:
    """Follows the newest run, but never leaves one that is being stepped or whose past the user is reading."""

    def __init__(self, mailbox: Mailbox, session: Session, cursor: Cursor) -> None:
        self.mailbox = mailbox
        self.follows_newest = True
        self._threads, self._control, self._cursor = session.threads, session.control, cursor
        self._newest: str | None = None
        """The thread to turn to, as soon as the shown one may be left."""

    @intent
    def choose(self, thread_id: str | None) -> None:
        """Stays on one thread or, with None, follows the newest run again."""
        self.follows_newest = thread_id is None
        if chosen := thread_id or next((run.thread_id for run in self._control.newest_runs()), None):
            self._newest = None
            self._show(chosen)

    def note_beginning(self, thread_id: str) -> None:
        self._newest = thread_id

    def catch_up(self) -> None:
        """A held run comes before the newest, since the program waits for it."""
        shown = self._cursor.history and self._control.live_run(self._cursor.history.thread_id)
        is_stepped = shown and (shown.holds or shown.stride.depth >= 0)
        if is_stepped or not (self.follows_newest and self._cursor.following):
            return
        held = (run.thread_id for run in self._control.newest_runs() if run.holds and run.origin)
        if thread_id := next(held, None):
            self._show(thread_id)
        elif self._newest:
            self._show(self._newest)
            self._newest = None

    def _show(self, thread_id: str) -> None:
        if self._cursor.thread_id == thread_id:
            self._cursor.follow()
        else:
            self._cursor.show(self._threads.open(thread_id, may_be_new=True))
