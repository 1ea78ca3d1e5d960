"""Decides whether a stored thread might be waiting for a person, erring towards yes."""

from typing import Literal

from backedge.model import Thread
from backedge.model.conventions import id_at
from backedge.sources.base import Source

Wait = Literal["answer", "breakpoint"]


def possible_wait(source: Source, thread: Thread) -> Wait | None:
    """Says what a listed thread might wait for, whatever its status.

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
        # A subgraph that was retried may have gone on to a breakpoint, which stores nothing in the graph above.
        inner = [entry for ns, entry in heads.items() if ns]
        if any(task.failed for entry in inner for task in entry.tasks):
            return None
        return "breakpoint" if any(source.checkpoint(thread.id, entry).next for entry in inner) else None
    return "breakpoint" if thread.status == "unfinished" else None
