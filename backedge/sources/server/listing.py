"""A server's threads, a page at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from functools import lru_cache
from itertools import islice

from backedge.model import Status, Thread, ThreadPage, ThreadQuery
from backedge.model.thread import status_of
from backedge.model.wording import headline
from backedge.sources.server.api import ThreadRow, paged, search
from backedge.sources.server.assistants import Assistants
from backedge.sources.server.connection import Connection, Json, RejectedError
from backedge.sources.server.mirror import Mirror

_READERS = 4
_REMEMBERED = 2000
_ORDERS: Json = {"newest": ("updated_at", "desc"), "oldest": ("updated_at", "asc"), "id": ("thread_id", "asc")}
_STATUSES: dict[str, Status] = {"idle": "finished", "interrupted": "paused", "error": "failed"}
_MAY_BE: dict[Status, set[str]] = {
    "paused": {"interrupted"},
    "failed": {"error"},
    "finished": {"idle", "error", "interrupted"},
    "unfinished": {"idle", "busy", "interrupted"},
    "cut": set(),
}
"""The server's statuses under which a thread can have each of ours."""


class ThreadLister:
    def __init__(self, connection: Connection, assistants: Assistants) -> None:
        self._connection, self._assistants = connection, assistants
        self._remembered = lru_cache(_REMEMBERED)(self._read)

    def page(self, query: ThreadQuery) -> ThreadPage:
        """The cursor is the API's offset."""
        rows = self._rows(query)
        found: list[tuple[int, Thread]] = []
        with ThreadPoolExecutor(_READERS) as pool:
            while batch := list(islice(rows, query.limit + 1 - len(found))):
                threads = pool.map(self._thread, [row for _, row in batch])
                found += [
                    (offset, thread)
                    for (offset, _), thread in zip(batch, threads, strict=True)
                    if thread and query.status in (None, thread.status) and _in_time(thread.updated_at, query)
                ]
        cursor = str(found[-1][0]) if len(found) > query.limit else None
        return ThreadPage(tuple(thread for _, thread in found[: query.limit]), cursor)

    def _rows(self, query: ThreadQuery) -> Iterator[tuple[int, ThreadRow]]:
        """Those that may match, each with its offset."""
        sort_by, sort_order = _ORDERS[query.order]
        statuses = _MAY_BE[query.status] if query.status else set()
        status = next(iter(statuses)) if len(statuses) == 1 else None
        start, filters = int(query.cursor or 0), {"status": status, "sort_by": sort_by, "sort_order": sort_order}
        rows = paged(lambda offset, limit: search(self._connection, offset=offset, limit=limit, **filters), start)
        for offset, row in enumerate(rows, start):
            # A thread's row is written after its checkpoints, so an old row has none that are newer.
            if query.newer_than and row.updated_at < query.newer_than and row.status != "busy":
                continue
            if query.text.lower() in row.id and (not statuses or row.status in statuses):
                yield offset, row

    def _thread(self, row: ThreadRow) -> Thread | None:
        try:
            return self._read(row) if row.status == "busy" else self._remembered(row)
        except RejectedError as error:
            if error.status in (401, 403):
                raise
            status = _STATUSES.get(row.status, "unfinished")
            return Thread(row.id, status, 0, row.updated_at, title=f"cannot be read: {error}")

    def _read(self, row: ThreadRow) -> Thread | None:
        """The API does not count checkpoints, so this reads them all. None for a thread that has none."""
        copy = Mirror(self._connection, self._assistants, row.id, deep=False).update(row)
        if not copy.states:
            return None
        first, head = next(iter(copy.states.values())), copy.heads[""]
        described, checkpoint = self._assistants.known(head.assistant_id), head.checkpoint
        target = described.assistant.target if described else None
        status = "unfinished" if row.status == "busy" else status_of(checkpoint, copy.ending)
        if (status, row.status) == ("failed", "interrupted"):  # A task keeps its error when it is retried.
            status = "unfinished"
        title = headline(first.checkpoint.input)
        return Thread(row.id, status, len(copy.states), checkpoint.created_at, head.next, target, title)


def _in_time(moment: datetime | None, query: ThreadQuery) -> bool:
    if moment is None:
        return query.newer_than is None and query.older_than is None
    return (query.newer_than or moment) <= moment and (query.older_than is None or moment < query.older_than)
