"""Lists a source's threads. It is apart from `queries`, whose imports a listing must not wait for."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import Any

from backedge.base.paths import default_store
from backedge.model import Thread, ThreadQuery
from backedge.sources.address import names_a_file, open_database
from backedge.sources.base import Source, all_threads
from backedge.sources.database import DatabaseSource
from backedge.sources.lookup import LAST


def list_threads(source: Source, query: ThreadQuery, limit: int) -> Iterator[Thread]:
    """Yields up to `limit` of the threads that match, as they are read."""
    if isinstance(source, DatabaseSource):
        return islice(source.all_threads(query, expected=limit), limit)
    return islice(all_threads(source, replace(query, limit=min(limit, query.limit))), limit)


def names_starting(start: str, db: str | None) -> dict[str, Thread]:
    """Returns the names of recent threads that begin so. It reads only a file that exists, and never the network."""
    if not (default_store().is_file() if db is None else names_a_file(db)):
        return {}
    names: dict[str, Thread] = {}
    with closing(open_database(db)) as source:
        if LAST.startswith(start) and (newest := source.threads(ThreadQuery(limit=1)).threads):
            names[LAST] = newest[0]
        for thread in source.threads(ThreadQuery(start)).threads:
            for name in (thread.program_thread_id, thread.id):
                if name and name.startswith(start):
                    names.setdefault(name, thread)
    return names


def thread_json(thread: Thread) -> dict[str, Any]:
    return {
        "thread_id": thread.id,
        "status": thread.status,
        "checkpoints": thread.checkpoints,
        "updated_at": thread.updated_at.isoformat() if thread.updated_at else None,
        "next": list(thread.next),
        "program_thread_id": thread.program_thread_id,
    }
