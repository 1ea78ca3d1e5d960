"""Deletes whole threads past a retention age. Nothing else in this package changes a user's checkpoints."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Literal

from backedge.base.progress import counted
from backedge.model import Thread, ThreadQuery
from backedge.model.conventions import id_at
from backedge.sources.address import index_key, is_postgres, notes_path, open_database, origin_of
from backedge.sources.base import Source, all_threads
from backedge.sources.leftovers import Leftovers
from backedge.store.derived import forget_threads
from backedge.store.items import writer_of
from backedge.store.sqlite_file import SqliteFile
from backedge.store.upkeep import Upkeep, delete_notes, delete_thread, shrink, sweep

Wait = Literal["answer", "breakpoint"]


def idle_threads(source: Source, cutoff: datetime) -> Iterator[Thread]:
    """Those with no checkpoint since `cutoff`, in any subgraph. One whose age cannot be read is not among them."""
    for thread in counted("Finding idle threads", all_threads(source, ThreadQuery(older_than=cutoff, order="id"))):
        if thread.updated_at and not source.index(thread.id, id_at(cutoff)):
            yield thread


def possible_wait(source: Source, thread: Thread) -> Wait | None:
    """Says what a listed thread might wait for, whatever its status, erring towards yes.

    A task keeps an old error when it is retried, and a note of how a run ended stays when the application goes on from
    there. So this spares every thread for which LangGraph's `get_state` lists an interrupt.
    """
    if thread.status == "paused":
        return "answer"
    entries = source.index(thread.id, id_at(thread.updated_at) if thread.updated_at else "")
    heads = {entry.ns: entry for entry in entries}
    if "" in heads and any(task.interrupted and not task.finished for task in heads[""].tasks):
        return "answer"
    if thread.status == "failed":
        # A subgraph's breakpoint stores nothing in the graphs above, whose error may be an old one or a sibling's.
        inner = [entry for ns, entry in heads.items() if ns and not any(task.failed for task in entry.tasks)]
        return "breakpoint" if any(source.checkpoint(thread.id, entry).next for entry in inner) else None
    is_uncertain = thread.status == "finished" and "" in heads and source.checkpoint(thread.id, heads[""]).may_lead_on
    return "breakpoint" if thread.status == "unfinished" or is_uncertain else None


def delete_threads(address: str, threads: list[Thread], cutoff: datetime) -> Iterator[Thread]:
    """Yields each thread once it is gone, with its notes and stored items. One that has moved on since stays."""
    origin = origin_of(address)
    with ExitStack() as resources:
        path = notes_path(address, origin)
        store = resources.enter_context(closing(Upkeep(path))) if path else None
        delete: Callable[[str, str], bool]
        if is_postgres(address):
            from backedge.sources import postgres

            delete = partial(postgres.delete_thread, resources.enter_context(closing(postgres.PostgresLink(address))))
        elif origin or store is None:
            file = resources.enter_context(closing(SqliteFile(Path(address), writable=True)))
            delete = partial(delete_thread, file)
        else:
            delete = store.delete_thread
        leftovers = Leftovers()
        with closing(open_database(address)) as source:
            periods = {thread.id: leftovers.periods(source, thread) for thread in counted("Reading threads", threads)}
        resources.callback(forget_threads, index_key(address), [each.id for each in threads])
        for thread in counted("Deleting threads", threads):
            if delete(thread.id, id_at(cutoff)):
                leftovers.remove(writer_of(address, origin, thread.id), periods[thread.id], cutoff)
                if store and origin:
                    store.run(delete_notes, origin, thread.id)
                yield thread
        if store:
            store.run(sweep)
            store.run(shrink)
        leftovers.erase()
