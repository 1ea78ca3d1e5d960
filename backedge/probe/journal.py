"""Stores one run's checkpoints, writes and notes. Notes are gathered, and go ahead of the checkpoint that follows."""

import atexit
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from backedge.errors import BackedgeError
from backedge.model import Note, Rebuilt
from backedge.model.codec import Packed
from backedge.model.conventions import RESUME
from backedge.probe.bursts import Pace
from backedge.probe.internals.loops import Saved, Writes
from backedge.probe.serde import SERIALIZER
from backedge.store.notebook import Notebook
from backedge.store.saver import PackedCheckpoint, PackedWrites, StoreSaver, config_of, learn_secrets

_behind: set["Journal"] = set()
"""The journals in which steps of a burst are waiting."""


class Journal:
    """Any thread may call it."""

    def __init__(self, saver: BaseCheckpointSaver[Any], notebook: Notebook, thread_id: str) -> None:
        self.saver, self.notebook, self.thread_id = saver, notebook, thread_id
        self._store = saver if isinstance(saver, StoreSaver) else StoreSaver(notebook.file, SERIALIZER)
        self._lock = threading.RLock()
        self._notes: list[tuple[str, Note]] = []
        self._writes: list[PackedWrites] = []
        self._checkpoints: list[PackedCheckpoint] = []
        self._announcements: dict[str, Callable[[], None]] = {}
        """For each namespace, what to call once the last of its waiting checkpoints is stored."""
        self._pace = Pace()

    def add(self, checkpoint_id: str, note: Note) -> None:
        self._notes.append((checkpoint_id, note))

    def add_derived(self, checkpoint_id: str, values: Mapping[str, Any]) -> dict[str, Packed]:
        packed = {name: self._store.pack(value) for name, value in values.items()}
        self._notes.extend([(checkpoint_id, Rebuilt(name, value)) for name, value in packed.items()])
        return packed

    def digests(self, values: Mapping[str, Any]) -> dict[str, Hashable]:
        return {name: self._store.pack(value).digest for name, value in values.items()}

    def save(self, ns: str, saved: Saved, derived: Mapping[str, Any]) -> Mapping[str, Hashable]:
        """Returns a digest of each channel that was written. `derived` holds the values that the checkpoint lacks."""
        parent_id, checkpoint, metadata, new_versions = saved
        packed, values = self.add_derived(checkpoint["id"], derived), checkpoint["channel_values"]
        with self._lock:
            if self.saver is self._store:
                self._commit(own := self._pack(ns, saved))
                packed = own.channels | packed
            else:
                self.flush()
                self.saver.put(config_of(self.thread_id, ns, parent_id), checkpoint, metadata, new_versions)
                packed |= {n: self._store.pack(values[n]) for n in new_versions if n in values and n not in packed}
        return _digests(packed, new_versions)

    def save_copy(self, ns: str, saved: Saved, announce: Callable[[], None]) -> Mapping[str, Hashable]:
        """Is `save` for a checkpoint that the program never reads back, and so may wait in a burst."""
        packed = self._pack(ns, saved)
        with self._lock:
            self._checkpoints.append(packed)
            self._announcements[ns] = announce
            _behind.add(self)
            if not self._pace.may_wait():
                self._commit()
                self._pace.committed()
        return _digests(packed.channels, saved.new_versions)

    def save_writes(
        self, ns: str, checkpoint_id: str, writes: Writes, task_id: str, task_path: str = "", *, ends_step: bool = False
    ) -> None:
        """Writes that end a step are stored with the checkpoint that is about to follow, which spares a commit."""
        if self.saver is not self._store:
            for _, value in writes:
                learn_secrets(self._store.pack(value))
            self.saver.put_writes(config_of(self.thread_id, ns, checkpoint_id), writes, task_id, task_path)
            return
        packed = [self._store.pack_writes((self.thread_id, ns, checkpoint_id), writes, task_id, task_path)]
        # Among other writes, a task's later answers would not replace its first, as `SqliteSaver` has it.
        if answers := [write for write in packed[0].values if write[0] == RESUME]:
            packed.append(packed[0]._replace(values=answers[-1:]))
        if ends_step:
            self._writes += packed
        else:
            self.catch_up()
            self._store.store(packed)

    def save_pending(self, ns: str, checkpoint_id: str, pending: Iterable[tuple[str, str, Any]]) -> None:
        """Stores writes as a checkpointer gives them back, each with its task's id."""
        by_task = defaultdict(list)
        for task_id, channel, value in pending:
            by_task[task_id].append((channel, value))
        for task_id, writes in by_task.items():
            self.save_writes(ns, checkpoint_id, writes, task_id)

    def flush(self) -> bool:
        """Says whether there was anything to store. What could not be stored is kept for the next try."""
        with self._lock:
            if not (self._notes or self._writes or self._checkpoints):
                return False
            self._commit()
            return True

    def is_behind(self) -> bool:
        """Says whether steps of a burst are waiting to be stored."""
        return bool(self._checkpoints)

    def catch_up(self) -> None:
        if self.is_behind():
            self.flush()

    def close(self) -> None:
        with self._lock:
            _behind.discard(self)
            for gathered in (self._notes, self._writes, self._checkpoints, self._announcements):
                gathered.clear()

    def _pack(self, ns: str, saved: Saved) -> PackedCheckpoint:
        key = self.thread_id, ns, saved.checkpoint["id"]
        return self._store.pack_checkpoint(key, saved.parent_id, saved.checkpoint, saved.metadata)

    def _commit(self, *checkpoints: PackedCheckpoint) -> None:
        """Stores what has been gathered, and these with it. The caller holds the lock."""
        notes, writes = self._notes[:], self._writes[:]
        with self.notebook.file.transaction():
            if writes or checkpoints or self._checkpoints:
                self._store.store(writes, [*self._checkpoints, *checkpoints])
            if notes:
                self.notebook.add(self.thread_id, notes)
        del self._notes[: len(notes)], self._writes[: len(writes)], self._checkpoints[:]
        _behind.discard(self)
        announcements, self._announcements = self._announcements, {}
        for announce in announcements.values():
            announce()


def _digests(packed: Mapping[str, Packed], new_versions: Mapping[str, Hashable]) -> dict[str, Hashable]:
    """An untracked value is never stored, so it counts as changed whenever it is written."""
    return {name: packed[name].digest if name in packed else version for name, version in new_versions.items()}


def catch_up_all() -> None:
    """Stores the waiting steps of every run in this process."""
    for journal in list(_behind):
        with suppress(BackedgeError):  # A run meets the same trouble at its next checkpoint, and reports it.
            journal.catch_up()


# A run may be left unfinished at exit, and a parent may leave by `os._exit` once it has forked.
atexit.register(catch_up_all)
os.register_at_fork(before=catch_up_all, after_in_child=_behind.clear)
