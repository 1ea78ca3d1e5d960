"""Tells another program's threads from Backedge's own, and keeps the copies that their forks go to."""

from pathlib import Path

from backedge.base.paths import is_default_store
from backedge.history.thread import History
from backedge.model import START, Edited, Entry, TaskRun
from backedge.model.checkpoint import CALLER
from backedge.model.copies import Copy
from backedge.sources.address import open_database
from backedge.sources.base import Source
from backedge.sources.database import DatabaseSource


class Copies:
    """The copies that one session has made."""

    def __init__(self) -> None:
        self._made: dict[str, Copy] = {}
        self._histories: dict[str, History] = {}
        self._store: Source | None = None

    def open(self, original: History, copy_id: str) -> tuple[Copy, History]:
        """Reads a copy that a driver has just made."""
        source = original.source
        if is_in_store := isinstance(source, DatabaseSource):
            source = self._store = self._store or open_database(None)
        history = self._histories[copy_id] = History.open(source, copy_id)
        copy = self._made[copy_id] = Copy(copy_id, original.thread_id, is_in_store)
        return copy, history

    def get(self, thread_id: str) -> Copy | None:
        return self._made.get(thread_id)

    def history(self, thread_id: str) -> History | None:
        """Returns a copy's history, which was first read before its fork began."""
        return self._histories.get(thread_id)

    def close(self) -> None:
        if self._store:
            self._store.close()


def is_anothers(history: History) -> bool:
    """Says whether a program may depend on a thread's head. Only a thread that Backedge alone has run is its own."""
    source, outlines = history.source, history.timeline.outlines
    if not isinstance(source, DatabaseSource):
        from backedge.sources.server.ownership import is_backedges  # The SDK is slow to import.

        return not is_backedges(source, history.thread_id)
    if not outlines or is_default_store(Path(source.label)):
        return False
    roots = [outline.entry for outline in outlines.values() if not outline.entry.ns]
    return history.launch_at(roots[0].id) is None or not all(_was_watched(history, entry) for entry in roots)


def _was_watched(history: History, entry: Entry) -> bool:
    """Says whether Backedge's notes account for a checkpoint, and for the tasks that started from it."""
    notes = history.notes(entry.id)
    if entry.kind == "update" and not any(isinstance(note, Edited) for note in notes):
        return False
    if entry.kind == "loop" and not _led_on(history, entry):
        return False
    has_tasks = any(task.node not in (START, CALLER) for task in entry.tasks)
    return not has_tasks or any(isinstance(note, TaskRun) for note in notes)


def _led_on(history: History, entry: Entry) -> bool:
    """Says whether Backedge ran the step that made a checkpoint, and did not only ask a question in it."""
    parent = history.timeline.outlines.get(entry.parent_id or "")
    if parent is None or parent.entry.step + 1 != entry.step:  # Steps are missing, as under durability="exit".
        return False
    tries = (note for note in history.notes(parent.entry.id) if isinstance(note, TaskRun))
    return any(task.node == START for task in parent.entry.tasks) or any(
        each.outcome != "interrupted" for each in tries
    )
