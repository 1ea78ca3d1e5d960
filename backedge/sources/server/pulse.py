"""Notices activity on a server, without ever making its caller wait for the network."""

import threading
import time
from collections.abc import Hashable

from backedge.errors import BackedgeError
from backedge.sources.server.api import search
from backedge.sources.server.connection import Connection

_INTERVAL_SECONDS = 1.0


class Pulse:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._last: Hashable = None
        self._due = 0.0
        self._asking = threading.Lock()

    def take(self) -> Hashable:
        """The last reading. Asks for a new one if that is due, so nothing is sent while nobody looks."""
        if time.monotonic() >= self._due and self._asking.acquire(blocking=False):
            threading.Thread(target=self._ask, name="backedge-pulse", daemon=True).start()
        return self._last

    def _ask(self) -> None:
        try:
            newest = search(self._connection, limit=1, sort_by="updated_at", sort_order="desc")
            # A thread's row does not change with each step, so while any run goes on there may be something new.
            busy = search(self._connection, limit=1, status="busy")
            self._last = (*newest, time.monotonic() if busy else None)
        except BackedgeError as error:
            self._last = str(error)  # The reader then asks for itself, and reports the failure.
        finally:
            self._due = time.monotonic() + _INTERVAL_SECONDS
            self._asking.release()
