"""The listings that a server pages, such as its threads and a thread's history."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import count
from typing import TypeVar

from backedge.errors import BackedgeError
from backedge.sources.server.connection import Connection, Json, RejectedError
from backedge.sources.server.states import ServerCheckpoint, parse_state

_T = TypeVar("_T")

LARGEST_PAGE = 100
_COLUMNS: Json = ["thread_id", "status", "updated_at"]
_UNREADABLE_IN_A_ROW = 3


@dataclass(frozen=True)
class ThreadRow:
    """What the server says of a thread without reading its checkpoints."""

    id: str
    status: str
    updated_at: datetime

    @classmethod
    def of(cls, thread: Json) -> "ThreadRow":
        return cls(thread["thread_id"], thread["status"], datetime.fromisoformat(str(thread["updated_at"])))


def search(connection: Connection, **filters: Json) -> list[ThreadRow]:
    return connection.read(lambda client: list(map(ThreadRow.of, client.threads.search(select=_COLUMNS, **filters))))


def paged(read: Callable[[int, int], list[_T]], start: int = 0) -> Iterator[_T]:
    """Yields the items of a listing. `read` takes an offset and a limit."""
    for offset in count(start, LARGEST_PAGE):
        yield from (page := read(offset, LARGEST_PAGE))
        if len(page) < LARGEST_PAGE:
            return


def history(
    connection: Connection, thread_id: str, ns: str = "", *, size: int = LARGEST_PAGE
) -> Iterator[ServerCheckpoint]:
    """Yields one namespace's checkpoints, newest first, in pages that grow from `size`."""
    oldest_id = None
    while True:
        try:
            found = _page(connection, thread_id, ns, size, oldest_id)
        except RejectedError as error:
            if ns or error.status != 400 or not (found := _step_by_step(connection, thread_id)):
                raise
            yield from (state for state in found if oldest_id is None or state.entry.id < oldest_id)
            return
        if oldest_id and found and found[0].entry.id >= oldest_id:
            raise BackedgeError(f"{connection.label} does not page a thread's history. Is it an old release?")
        yield from found
        if len(found) < size:
            return
        size, oldest_id = min(size * 4, LARGEST_PAGE), found[-1].entry.id


def _page(connection: Connection, thread_id: str, ns: str, size: int, before: str | None) -> list[ServerCheckpoint]:
    """The Python server reads `before` as a config, the JavaScript one as an id, and their schema as a checkpoint."""
    states = partial(_states, connection, thread_id, ns, limit=size)
    if not before or connection.pages_by_id:
        return states(before=before)
    try:
        return states(before={"checkpoint_id": before, "configurable": {"checkpoint_id": before}})
    except RejectedError as refusal:
        if refusal.status in (400, 422):
            with suppress(RejectedError):
                found, connection.pages_by_id = states(before=before), True
                return found
        raise


def _step_by_step(connection: Connection, thread_id: str) -> list[ServerCheckpoint]:
    """A server refuses a whole page for one state that fails the graph's own validation. This gets the others."""
    found: list[ServerCheckpoint] = []
    refusals = 0
    for step in count(-1):
        try:
            states = _states(connection, thread_id, "", limit=LARGEST_PAGE, metadata={"step": step})
            refusals = 0
        except RejectedError:
            states, refusals = [], refusals + 1
        found += states
        if not states and refusals in (0, _UNREADABLE_IN_A_ROW):
            break
    return sorted(found, key=lambda state: state.entry.id, reverse=True)


def _states(connection: Connection, thread_id: str, ns: str, **filters: Json) -> list[ServerCheckpoint]:
    checkpoint: Json = {"checkpoint_ns": ns} if ns else None
    return connection.read(
        lambda client: list(map(parse_state, client.threads.get_history(thread_id, checkpoint=checkpoint, **filters)))
    )
