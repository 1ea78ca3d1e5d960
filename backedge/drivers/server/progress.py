"""Tells a front end what a run's stream shows."""

from langgraph_sdk.schema import StreamPart

from backedge.model.conventions import namespace_of
from backedge.model.messages import as_message
from backedge.model.protocol import Listener, Stored, TaskEnded, TaskStarted, Token
from backedge.sources.server.snapshots import error_text


class Progress:
    def __init__(self, emit: Listener) -> None:
        self._emit = emit
        self._running: set[str] = set()
        self.ran: list[str] = []
        """The root graph's nodes that led to the latest checkpoint."""
        self._ending: list[str] = []
        self.error: str | None = None

    def hear(self, part: StreamPart) -> list[str] | None:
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
            task_id = metadata.get("langgraph_checkpoint_ns", "").rpartition(":")[2]
            self._emit(Token(task_id, metadata.get("langgraph_node", ""), message.text))
