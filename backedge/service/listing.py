"""Lists a source's threads. It is apart from `queries`, whose imports a listing must not wait for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from backedge.model import Thread, ThreadQuery
from backedge.sources.base import Source, all_threads
from backedge.sources.database import DatabaseSource


def list_threads(source: Source, query: ThreadQuery, limit: int) -> Iterator[Thread]:
    """Yields up to `limit` of the threads that match, as they are read."""
    if isinstance(source, DatabaseSource):
        return islice(source.all_threads(query, expected=limit), limit)
    return islice(all_threads(source, replace(query, limit=min(limit, query.limit))), limit)


def thread_json(thread: Thread) -> dict[str, Any]:
    return {
        "thread_id": thread.id,
        "status": thread.status,
        "checkpoints": thread.checkpoints,
        "updated_at": thread.updated_at.isoformat() if thread.updated_at else None,
        "next": list(thread.next),
        "program_thread_id": thread.program_thread_id,
    }
