"""A server's threads, a page at a time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from itertools import count, islice

from backedge.explain.wording import headline
from backedge.model import Ending, Failure, GraphInfo, Status, Thread, ThreadPage, ThreadQuery
from backedge.model.thread import status_of
from backedge.server.assistants import Assistants
from backedge.server.connection import Connection, Json, RejectedError
from backedge.server.mirror import history
from backedge.server.snapshots import Snapshot, error_text

_PAGE = 100
_READERS = 4
_REMEMBERED = 2000
_COLUMNS: Json = ["thread_id", "status", "updated_at"]
_ORDERS: Json = {"newest": ("updated_at", "desc"), "oldest": ("updated_at", "asc"), "id": ("thread_id", "asc")}
_STATUSES: dict[str, Status] = {"idle": "finished", "interrupted": "paused", "error": "failed"}
_MAY_BE: dict[Status, set[str]] = {
    "paused": {"interrupted"},
    "failed": {"error"},
    "finished": {"idle", "error", "interrupted"},
    "unfinished": {"idle", "busy", "interrupted"},
}
"""The server's statuses under which a thread can have each of ours."""


@dataclass(frozen=True)
class Row:
    """What the server says of a thread without reading its checkpoints."""

    id: str
    status: str
    updated_at: datetime


def search(connection: Connection, **filters: Json) -> list[Row]:
    return connection.read(
        lambda client: [
            Row(row["thread_id"], row["status"], datetime.fromisoformat(str(row["updated_at"])))
            for row in client.threads.search(select=_COLUMNS, **filters)
        ]
    )


def ending_of(
    connection: Connection, row: Row, head: Snapshot, parent: Snapshot | None, graph: GraphInfo | None
) -> Ending | None:
    """What the server knows of how the last run ended, beyond what the head shows."""
    if row.status == "error":
        failed = next((Failure(task.error, node=task.node) for task in head.record.tasks if task.error), None)
        if failed is None:
            thread: Json = connection.read(lambda client: client.threads.get(row.id))
            failed = Failure(error_text(thread.get("error") or "The run failed, and the server does not say why."))
        return Ending("failed", failed)
    ran = {task.node for task in parent.entry.tasks} if parent and head.entry.kind == "loop" else set()
    stops = graph and (set(graph.interrupt_before) & set(head.next) or set(graph.interrupt_after) & ran)
    return Ending("paused") if row.status == "interrupted" and head.next and stops else None


class Listing:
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

    def _rows(self, query: ThreadQuery) -> Iterator[tuple[int, Row]]:
        """Those that may match, each with its offset."""
        sort_by, sort_order = _ORDERS[query.order]
        statuses = _MAY_BE[query.status] if query.status else set()
        status = next(iter(statuses)) if len(statuses) == 1 else None
        for start in count(int(query.cursor or 0), _PAGE):
            rows = search(
                self._connection, limit=_PAGE, offset=start, status=status, sort_by=sort_by, sort_order=sort_order
            )
            for offset, row in enumerate(rows, start):
                # A thread's row is written after its checkpoints, so an old row has none that are newer.
                if query.newer_than and row.updated_at < query.newer_than and row.status != "busy":
                    continue
                if query.text.lower() in row.id and (not statuses or row.status in statuses):
                    yield offset, row
            if len(rows) < _PAGE:
                return

    def _thread(self, row: Row) -> Thread | None:
        try:
            return self._read(row) if row.status == "busy" else self._remembered(row)
        except RejectedError as error:
            if error.status in (401, 403):
                raise
            status = _STATUSES.get(row.status, "unfinished")
            return Thread(row.id, status, 0, row.updated_at, title=f"cannot be read: {error}")

    def _read(self, row: Row) -> Thread | None:
        """The API does not count checkpoints, so this reads them all. None for a thread that has none."""
        snapshots = history(self._connection, row.id)
        head = first = next(snapshots, None)
        if head is None or first is None:
            return None
        total, parent = 1, None
        for first in snapshots:
            total += 1
            parent = first if first.entry.id == head.entry.parent_id else parent
        described, record = self._assistants.known(head.assistant_id), head.record
        ending = ending_of(self._connection, row, head, parent, described.graph if described else None)
        target = described.assistant.target if described else None
        status = "unfinished" if row.status == "busy" else status_of(record, ending)
        return Thread(row.id, status, total, record.created_at, head.next, target, headline(first.record.input))


def _in_time(moment: datetime | None, query: ThreadQuery) -> bool:
    if moment is None:
        return query.newer_than is None and query.older_than is None
    return (query.newer_than or moment) <= moment and (query.older_than is None or moment < query.older_than)
