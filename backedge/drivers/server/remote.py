"""One run on the server: created at most once, and followed across dropped connections."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from langgraph_sdk.schema import StreamPart

from backedge.errors import BackedgeError
from backedge.model.conventions import namespace_of, task_id_in
from backedge.model.messages import as_message
from backedge.model.protocol import Listener, Stored, TaskEnded, TaskStarted, Token
from backedge.sources.server.connection import Connection, Json, RejectedError, UnreachableError
from backedge.sources.server.ownership import MARK
from backedge.sources.server.states import error_text

_T = TypeVar("_T")

_FROM_THE_START = "-1"
_RETRY_SECONDS = 120.0
_LOOKS = 5
"""How often to look for what an unanswered request made, which the server may still be working on."""
_SLEEP_SECONDS = 0.4


class Retries:
    """Waits for a server to come back, until that has taken too long or the user gives up."""

    def __init__(self, given_up: threading.Event) -> None:
        self._given_up = given_up

    def retry(self, request: Callable[[], _T]) -> _T:
        """Sends a request that is safe to repeat until it is answered."""
        deadline = time.monotonic() + _RETRY_SECONDS
        while True:
            try:
                return request()
            except UnreachableError:
                if time.monotonic() > deadline or self.sleep():
                    raise

    def once(self, request: Callable[[], _T], look: Callable[[], _T | None], what: str) -> _T:
        """Sends a request that is not safe to repeat. If its answer is lost, `look` finds what it made."""
        try:
            return request()
        except UnreachableError as error:
            if error.unsent:
                raise
            lost = error
        for _ in range(_LOOKS):
            try:
                if (found := self.retry(look)) is not None:
                    return found
            except UnreachableError:
                raise BackedgeError(f"{lost} Whether the {what} arrived is not known. It was not sent again.") from None
            self.sleep()
        raise BackedgeError(f"{lost} The server shows no such {what}, and it was not sent again.")

    def sleep(self) -> bool:
        """Waits a moment, and says whether the user has given up."""
        return self._given_up.wait(_SLEEP_SECONDS)


class RemoteRun:
    def __init__(self, connection: Connection, retries: Retries, thread_id: str, run_id: str) -> None:
        self._connection, self._retries, self._thread_id, self._id = connection, retries, thread_id, run_id
        self.status = "pending"

    @classmethod
    def create(
        cls, connection: Connection, retries: Retries, thread_id: str, assistant_id: str, **fields: Json
    ) -> "RemoteRun":
        mark = str(uuid.uuid4())
        fields |= {"metadata": {**(fields.get("metadata") or {}), MARK: mark}, "multitask_strategy": "reject"}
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
            return next((run["run_id"] for run in runs if (run["metadata"] or {}).get(MARK) == mark), None)

        return cls(connection, retries, thread_id, retries.once(request, look, "run"))

    def events(self) -> Iterator[StreamPart]:
        """Yields each event once, until the run is over. `status` then says how it ended."""
        last_id, seen = _FROM_THE_START, set()
        while True:
            is_repeating = True
            with suppress(UnreachableError), self._connection.explained():
                for part in self._connection.client.runs.join_stream(self._thread_id, self._id, last_event_id=last_id):
                    # What happens as a stream is joined may come twice. Events of one millisecond share their id,
                    # so two equal tokens may look alike.
                    is_next_token = part.event.startswith("messages") and part.id == last_id and not is_repeating
                    mark = hash(repr(part))
                    is_repeating = mark in seen and bool(part.id) and not is_next_token
                    if not is_repeating:
                        seen.add(mark)
                        last_id = part.id or last_id
                        yield part
            self.status = self._retries.retry(self._status)
            if self.status not in ("pending", "running"):
                return
            if self._retries.sleep():
                self.cancel()

    def cancel(self) -> None:
        """What the run has stored stays. Any thread may call this."""
        with suppress(RejectedError):  # It has just ended by itself.
            self._connection.read(lambda client: client.runs.cancel(self._thread_id, self._id, action="interrupt"))

    def _status(self) -> str:
        return self._connection.read(lambda client: client.runs.get(self._thread_id, self._id)["status"])


class StreamReader:
    """Tells a front end what a run's stream shows."""

    def __init__(self, emit: Listener) -> None:
        self._emit = emit
        self._running: set[str] = set()
        self.ran: list[str] = []
        """The root graph's nodes that led to the latest checkpoint."""
        self._ending: list[str] = []
        self.error: str | None = None

    def handle(self, part: StreamPart) -> list[str] | None:
        """Returns the nodes that come next, where the root graph has just finished a step."""
        kind, _, ns = part.event.partition("|")
        data = part.data
        if kind == "error":
            self.error = error_text(data)
        elif kind == "messages":
            self._token(*data)
        elif kind == "tasks" and "result" not in data:
            self._running.add(data["id"])
            self._emit(TaskStarted(data["id"], (*namespace_of(ns), data["name"])))
            self._emit(Stored())  # The event of a checkpoint may come before it is stored.
        elif kind == "tasks":
            self._running.discard(data["id"])
            self._ending += [] if ns else [data["name"]]
            self._emit(TaskEnded(data["id"]))
        elif kind == "checkpoints":
            self._emit(Stored())
            if not ns and self._ending:
                self.ran, self._ending = self._ending, []
                return list(data["next"])
        return None

    def close(self) -> None:
        """A task that was cancelled has no event for its end."""
        while self._running:
            self._emit(TaskEnded(self._running.pop()))

    def _token(self, chunk: dict[str, object], metadata: dict[str, str]) -> None:
        # The stream also carries the whole messages that nodes return.
        if chunk.get("type") == "AIMessageChunk" and (message := as_message(chunk)) and message.text:
            task_id = task_id_in(metadata.get("langgraph_checkpoint_ns", ""))
            self._emit(Token(task_id, metadata.get("langgraph_node", ""), message.text))
