"""One run on the server: created at most once, and followed across dropped connections."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from langgraph_sdk.schema import StreamPart

from backedge.errors import BackedgeError
from backedge.sources.server.connection import Connection, Json, RejectedError, UnreachableError

_T = TypeVar("_T")

_MARK = "backedge_request"
_FROM_THE_START = "-1"
_PATIENCE_SECONDS = 120.0
_LOOKS = 5
"""How often to look for what an unanswered request made, which the server may still be working on."""
_PAUSE_SECONDS = 0.4


class Patience:
    """Waits for a server to come back, until that has taken too long or the user gives up."""

    def __init__(self, given_up: threading.Event) -> None:
        self._given_up = given_up

    def insist(self, request: Callable[[], _T]) -> _T:
        """For a request that is safe to repeat."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return request()
            except UnreachableError:
                if time.monotonic() > deadline or self.pause():
                    raise

    def once(self, request: Callable[[], _T], look: Callable[[], _T | None], what: str) -> _T:
        """For one that is not. If its answer is lost, `look` finds what it made; it is never sent again."""
        try:
            return request()
        except UnreachableError as error:
            if error.unsent:
                raise
            lost = error
        for _ in range(_LOOKS):
            try:
                if (found := self.insist(look)) is not None:
                    return found
            except UnreachableError:
                raise BackedgeError(f"{lost} Whether the {what} arrived is not known. It was not sent again.") from None
            self.pause()
        raise BackedgeError(f"{lost} The server shows no such {what}, and it was not sent again.")

    def pause(self) -> bool:
        """Says whether the user has given up."""
        return self._given_up.wait(_PAUSE_SECONDS)


class RemoteRun:
    def __init__(self, connection: Connection, patience: Patience, thread_id: str, run_id: str) -> None:
        self._connection, self._patience, self._thread_id, self._id = connection, patience, thread_id, run_id
        self.status = "pending"

    @classmethod
    def create(
        cls, connection: Connection, patience: Patience, thread_id: str, assistant_id: str, **fields: Json
    ) -> "RemoteRun":
        mark = str(uuid.uuid4())
        fields |= {"metadata": {**(fields.get("metadata") or {}), _MARK: mark}, "multitask_strategy": "reject"}
        fields |= {"stream_subgraphs": True, "stream_resumable": True}

        def request() -> str:
            return connection.write(lambda client: client.runs.create(thread_id, assistant_id, **fields)["run_id"])

        def look() -> str | None:
            try:
                runs = connection.read(lambda client: client.runs.list(thread_id))
            except RejectedError as error:
                if error.status != 404:  # The request was to create the thread too.
                    raise
                return None
            return next((run["run_id"] for run in runs if (run["metadata"] or {}).get(_MARK) == mark), None)

        return cls(connection, patience, thread_id, patience.once(request, look, "run"))

    def events(self) -> Iterator[StreamPart]:
        """Each one once, until the run is over. `status` then says how it ended."""
        last_id = _FROM_THE_START
        while True:
            with suppress(UnreachableError), self._connection.explained():
                for part in self._connection.client.runs.join_stream(self._thread_id, self._id, last_event_id=last_id):
                    last_id = part.id or last_id
                    yield part
            self.status = self._patience.insist(self._status)
            if self.status not in ("pending", "running"):
                return
            if self._patience.pause():
                self.cancel()

    def cancel(self) -> None:
        """What the run has stored stays. Any thread may call this."""
        with suppress(RejectedError):  # It has just ended by itself.
            self._connection.read(lambda client: client.runs.cancel(self._thread_id, self._id, action="interrupt"))

    def _status(self) -> str:
        return self._connection.read(lambda client: client.runs.get(self._thread_id, self._id)["status"])
