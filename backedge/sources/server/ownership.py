"""Tells the threads that Backedge made on a server from those of its other clients, and copies one."""

from typing import cast

from backedge.model.conventions import COPY_OF
from backedge.sources.base import Source
from backedge.sources.server.api import paged
from backedge.sources.server.connection import Connection, Json
from backedge.sources.server.source import ServerSource

MARK = "backedge_request"
"""A key in the metadata of each run and thread that Backedge creates."""


def is_backedges(source: Source, thread_id: str) -> bool:
    """Says whether Backedge created a thread, and has started every run on it."""
    assert isinstance(source, ServerSource)
    read = source.connection.read

    def runs(offset: int, limit: int) -> list[Json]:
        return read(lambda client: list(client.runs.list(thread_id, offset=offset, limit=limit)))

    if not _mark_of(read(lambda client: client.threads.get(thread_id))):
        return False
    # Another client's run inherits the thread's mark, which is that of its first run or, for a copy, its own id.
    marks = [thread_id, *map(_mark_of, paged(runs))]
    return all(marks) and len(set(marks)) == len(marks)


def copy_thread(connection: Connection, thread_id: str) -> str:
    """Has the server copy a thread with all its checkpoints, and returns the copy's id."""
    # The SDK says that this request returns nothing, but passes on the new thread.
    copy_id = connection.write(lambda client: str(cast(Json, client.threads).copy(thread_id)["thread_id"]))
    connection.read(lambda client: client.threads.update(copy_id, metadata={MARK: copy_id, COPY_OF: thread_id}))
    return copy_id


def _mark_of(record: Json) -> str:
    return str((record.get("metadata") or {}).get(MARK, ""))
