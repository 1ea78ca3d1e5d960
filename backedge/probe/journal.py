"""Gathers a run's notes, and stores them in batches."""

import threading
from collections.abc import Callable

from backedge.errors import BackedgeError
from backedge.model import Note
from backedge.store.notebook import Notebook

_FLUSH_SECONDS = 0.1
"""What a slow or hung node prints is on the screen, and safe from a kill, after this long."""


class Journal:
    """Any thread may call it."""

    def __init__(self, notebook: Notebook, thread_id: str, on_flush: Callable[[], None]) -> None:
        self._notebook, self._thread_id, self._on_flush = notebook, thread_id, on_flush
        self._lock = threading.Lock()
        self._unsaved: list[tuple[str, Note]] = []
        self._closed = threading.Event()
        threading.Thread(target=self._flush_often, name="journal", daemon=True).start()

    def add(self, checkpoint_id: str, note: Note) -> None:
        self._unsaved.append((checkpoint_id, note))

    def flush(self) -> bool:
        """Says whether there was anything to store. Notes that could not be stored are kept for the next try."""
        with self._lock:
            if count := len(self._unsaved):
                self._notebook.add(self._thread_id, self._unsaved[:count])
                del self._unsaved[:count]
        return count > 0

    def close(self) -> None:
        self._closed.set()

    def _flush_often(self) -> None:
        while not self._closed.wait(_FLUSH_SECONDS):
            try:
                if self.flush():
                    self._on_flush()
            except BackedgeError:
                continue  # The run meets the same trouble at its next checkpoint, and reports it.
