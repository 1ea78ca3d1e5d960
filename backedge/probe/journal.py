"""Stores one run's checkpoints, writes and notes. Notes are gathered, and go ahead of the checkpoint that follows."""

import _thread
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver

from backedge.errors import BackedgeError
from backedge.model import Note, Rebuilt
from backedge.model.codec import Packed
from backedge.model.conventions import RESUME
from backedge.probe.internals.loops import Saved, Writes
from backedge.probe.serde import SERIALIZER
from backedge.store.notebook import Notebook
from backedge.store.saver import StoreSaver, learn_secrets

_FLUSH_SECONDS = 0.1
"""What a slow or hung node prints is on the screen, and safe from a kill, after this long."""


def in_background(function: Callable[[], None]) -> None:
    """Starts a thread that `threading.enumerate` does not list, since a program may count or join its threads."""
    _thread.start_new_thread(function, ())


class Journal:
    """Any thread may call it."""

    def __init__(self, saver: BaseCheckpointSaver[Any], notebook: Notebook, thread_id: str) -> None:
        self.saver, self.notebook, self.thread_id = saver, notebook, thread_id
        self._packer = saver if isinstance(saver, StoreSaver) else StoreSaver(notebook.file, SERIALIZER)
        self._lock = threading.RLock()
        self._unsaved: list[tuple[str, Note]] = []
        self._unsaved_writes: list[tuple[str, str, Writes, str, str]] = []
        self._closed = threading.Event()

    def add(self, checkpoint_id: str, note: Note) -> None:
        self._unsaved.append((checkpoint_id, note))

    def add_derived(self, checkpoint_id: str, values: Mapping[str, Any]) -> dict[str, Packed]:
        packed = {name: self._packer.pack(value) for name, value in values.items()}
        self._unsaved.extend([(checkpoint_id, Rebuilt(name, value)) for name, value in packed.items()])
        return packed

    def digests(self, values: Mapping[str, Any]) -> dict[str, Hashable]:
        return {name: self._packer.pack(value).digest for name, value in values.items()}

    def save(self, ns: str, saved: Saved, derived: Mapping[str, Any]) -> Mapping[str, Hashable]:
        """Returns a digest of each channel that was written. `derived` holds the values that the checkpoint lacks."""
        parent_id, checkpoint, metadata, new_versions = saved
        address, values = self.address(ns, parent_id), checkpoint["channel_values"]
        packed = self.add_derived(checkpoint["id"], derived)
        with self._lock:
            if isinstance(self.saver, StoreSaver):
                with self._flushing():
                    packed = self.saver.save(address, checkpoint, metadata) | packed
            else:
                self.flush()
                self.saver.put(address, checkpoint, metadata, new_versions)
                packed |= {n: self._packer.pack(values[n]) for n in new_versions if n in values and n not in packed}
        # An untracked value is never stored, so it counts as changed whenever it is written.
        return {name: packed[name].digest if name in packed else version for name, version in new_versions.items()}

    def save_writes(self, ns: str, checkpoint_id: str, writes: Writes, task_id: str, task_path: str = "") -> None:
        if not isinstance(self.saver, StoreSaver):  # That one looks for secrets by itself.
            for _, value in writes:
                learn_secrets(self._packer.pack(value))
        address = self.address(ns, checkpoint_id)
        self.saver.put_writes(address, writes, task_id, task_path)
        # Among other writes, a task's later answers would not replace its first, as `SqliteSaver` has it.
        if isinstance(self.saver, StoreSaver) and (answers := [write for write in writes if write[0] == RESUME]):
            self.saver.put_writes(address, answers[-1:], task_id, task_path)

    def keep_writes(self, ns: str, checkpoint_id: str, writes: Writes, task_id: str, task_path: str) -> None:
        """Saves them with the checkpoint that is about to follow, which spares a commit."""
        if isinstance(self.saver, StoreSaver):
            packed = [(channel, self.saver.pack(value)) for channel, value in writes]
            self._unsaved_writes.append((ns, checkpoint_id, packed, task_id, task_path))
        else:
            self.save_writes(ns, checkpoint_id, writes, task_id, task_path)

    def save_pending(self, ns: str, checkpoint_id: str, pending: Iterable[tuple[str, str, Any]]) -> None:
        """Stores writes as a checkpointer gives them back, each with its task's id."""
        by_task = defaultdict(list)
        for task_id, channel, value in pending:
            by_task[task_id].append((channel, value))
        for task_id, writes in by_task.items():
            self.save_writes(ns, checkpoint_id, writes, task_id)

    def address(self, ns: str, checkpoint_id: str | None) -> RunnableConfig:
        """It holds nothing of the run's config, which a saver would copy into the checkpoint's metadata."""
        return {"configurable": {"thread_id": self.thread_id, "checkpoint_ns": ns, "checkpoint_id": checkpoint_id}}

    def flush(self) -> bool:
        """Says whether there was anything to store. Notes that could not be stored are kept for the next try."""
        with self._lock:
            if not (self._unsaved or self._unsaved_writes):
                return False
            with self._flushing():
                return True

    def flush_often(self, on_flush: Callable[[], None]) -> None:
        """Goes on until `close`."""
        while not self._closed.wait(_FLUSH_SECONDS):
            with suppress(BackedgeError):  # The run meets the same trouble at its next checkpoint, and reports it.
                if self.flush():
                    on_flush()

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._unsaved.clear()
            self._unsaved_writes.clear()

    @contextmanager
    def _flushing(self) -> Iterator[None]:
        """Stores what has been gathered, in one commit with whatever is stored inside. The caller holds the lock."""
        notes, writes = self._unsaved[:], self._unsaved_writes[:]
        with self.notebook.file.transaction():
            for each in writes:
                self.save_writes(*each)
            if notes:
                self.notebook.add(self.thread_id, notes)
            yield
        del self._unsaved[: len(notes)], self._unsaved_writes[: len(writes)]
