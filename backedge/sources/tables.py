"""The rows of LangGraph's checkpoint tables, whichever database holds them."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, Final, Literal, NamedTuple, Protocol

from backedge.model import ThreadQuery, Unknown, Value
from backedge.model.conventions import id_at
from backedge.store.keyring import Keyring

Order = Literal["newest", "oldest", "id"]

SORTABLE_ROWS: Final = 10_000
"""LangGraph's tables have no index by time. Up to this many checkpoints, sorting them all takes no time to speak of."""

THREAD_TS_LAYOUT: Final = (
    "has the `thread_ts` layout of LangGraph 0.1 and earlier, which Backedge does not read. "
    "It reads what the savers of LangGraph 0.2 and later write."
)


class CheckpointRow(NamedTuple):
    ns: str
    id: str
    parent_id: str | None
    metadata: dict[str, Any]
    """Empty where it cannot be read."""
    copied: Mapping[str, Value] | None = None
    """As `Entry.metadata`, once the source has masked it."""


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


class RawWrite(NamedTuple):
    task_id: str
    task_path: str
    idx: int
    channel: str
    encoding: str | None
    data: bytes | None


class RawCheckpoint(NamedTuple):
    """A checkpoint and its writes, as LangGraph's SQLite saver stores them."""

    encoding: str | None
    data: bytes | None
    metadata: bytes | None
    writes: Sequence[RawWrite]
    lost: int = 0
    """How many of its values had to give way to a placeholder."""


class HeadRow(NamedTuple):
    thread_id: str
    checkpoint_id: str
    raised: bool
    """Whether a task that started from it stored an interrupt or an error."""
    cursor: str
    """Continues the listing after this thread. Copies of a thread share their checkpoints' ids, so it names both."""


def bounds(query: ThreadQuery, count: int) -> dict[str, Any]:
    """A query as the parameters of SQL."""
    head, _, thread_id = (query.cursor or "").partition(" ")
    return {
        "text": query.text,
        "newer": id_at(query.newer_than) if query.newer_than else "",
        "older": id_at(query.older_than) if query.older_than else None,
        "head": head if query.cursor else None,
        "thread": thread_id if query.cursor else None,
        "count": count,
    }


class Tables(Protocol):
    """Read-only queries. Any thread may call them, and they fail with `BackedgeError`."""

    label: str
    keyring: Keyring
    """What `checkpoint` and `writes` return is masked with it."""

    def default_order(self) -> Order:
        """Newest first, unless a first page in that order would be slow."""

    def heads(self, query: ThreadQuery, count: int) -> Sequence[HeadRow]:
        """The newest root checkpoint of up to `count` threads. Applies all of the query but its status and limit."""

    def extent(self, thread_id: str) -> tuple[int, str]:
        """How many root checkpoints a thread has, and the id of the first."""

    def stamps(self, thread_ids: Collection[str] | None) -> Sequence[tuple[str, str, str]]:
        """The id, head and stamp of these threads, or of all. A stamp changes whenever its thread does."""

    def for_whole(self, thread_id: str) -> "Tables":
        """Tables for a reader who goes through one thread once. They may not show what is written later."""

    def checkpoints(self, thread_id: str, since: str) -> Sequence[CheckpointRow]:
        """Oldest first."""

    def write_outlines(self, thread_id: str, since: str) -> Sequence[WriteOutline]:
        """Each task's writes are in their order."""

    def checkpoint(self, thread_id: str, ns: str, checkpoint_id: str) -> dict[str, Any] | Unknown:
        """The decoded checkpoint, with all of its `channel_values`."""

    def writes(self, thread_id: str, ns: str, checkpoint_id: str) -> Sequence[WriteRow]:
        """Each task's writes are in their order."""

    def raw(self, thread_id: str, ns: str, checkpoint_id: str) -> RawCheckpoint | None:
        """Undecoded, and of any size. None if it is no longer stored."""

    def revision(self) -> Hashable: ...

    def close(self) -> None: ...
