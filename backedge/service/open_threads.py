"""Turns the thread ids that requests take into histories."""

from backedge.debugger.copies import Copies
from backedge.history.thread import History
from backedge.model.thread import new_thread_id
from backedge.sources.base import Source

_KEPT = 4


class OpenThreads:
    """The threads that a session has used most lately, each as it was when it was last refreshed.

    A client and the service share one `History` of a thread, so a request acts on the head that the client saw.
    """

    def __init__(self, source: Source, copies: Copies) -> None:
        self._source, self._copies = source, copies
        self._histories: dict[str, History] = {}

    def get(self, thread_id: str) -> History:
        """Returns a thread, and reads it only if it is not open."""
        history = self._copies.history(thread_id) or self._histories.get(thread_id)
        return self._keep(history) if history else self.open(thread_id)

    def open(self, thread_id: str, *, may_be_new: bool = False) -> History:
        """Reads a thread afresh."""
        if copied := self._copies.history(thread_id):
            copied.refresh()
        return self._keep(copied or History.open(self._source, thread_id, may_be_new=may_be_new))

    def create(self, thread_id: str | None = None) -> History:
        """Opens an empty thread, by default under a new id. Nothing is stored until a run begins on it."""
        return self._keep(History(self._source, thread_id or new_thread_id()))

    def _keep(self, history: History) -> History:
        self._histories.pop(history.thread_id, None)
        self._histories[history.thread_id] = history
        if len(self._histories) > _KEPT:
            del self._histories[next(iter(self._histories))]
        return history
