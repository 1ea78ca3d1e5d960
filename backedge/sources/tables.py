"""The rows of LangGraph's checkpoint tables, whichever database holds them."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from backedge.model import ThreadQuery, Unknown, Value


class CheckpointRow(NamedTuple):
    ns: str
    id: str
    parent_id: str | None
    metadata: dict[str, Any]
    """Empty where it cannot be read."""


class WriteOutline(NamedTuple):
    checkpoint_id: str
    task_id: str
    task_path: str
    channel: str
    head: bytes | None
    """The first bytes of the value, for `Send`s and errors only."""


class WriteRow(NamedTuple):
    task_id: str
    task_path: str
    channel: str
    value: Value


class HeadRow(NamedTuple):
    thread_id: str
    checkpoint_id: str
    cursor: str
    """Continues the listing after this thread."""


class Tables(Protocol):
    """Read-only queries. Any thread may call them, and they fail with `BackedgeError`."""

    label: str

    def heads(self, query: ThreadQuery) -> Iterator[HeadRow]:
        """Each thread's newest root checkpoint, lazily. Applies all of the query but its status and limit."""

    def extent(self, thread_id: str) -> tuple[int, str]:
        """How many root checkpoints a thread has, and the id of the first."""

    def checkpoints(self, thread_id: str, since: str) -> Sequence[CheckpointRow]:
        """Oldest first."""

    def write_outlines(self, thread_id: str, since: str) -> Sequence[WriteOutline]:
        """Each task's writes are in their order."""

    def checkpoint(self, thread_id: str, ns: str, checkpoint_id: str) -> dict[str, Any] | Unknown:
        """The decoded checkpoint, with all of its `channel_values`."""

    def writes(self, thread_id: str, ns: str, checkpoint_id: str) -> Sequence[WriteRow]:
        """Each task's writes are in their order."""

    def revision(self) -> Hashable: ...

    def close(self) -> None: ...
