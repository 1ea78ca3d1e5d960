"""The journal of a hosted run, which is also its graph's checkpointer: each step is stored before the next begins."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from backedge.errors import BackedgeError
from backedge.model import Ending, Rebuilt
from backedge.model.codec import Packed
from backedge.model.packing import pack
from backedge.model.protocol import Ended, Event, Listener, Revealed, Stored
from backedge.model.records import Learned, PackedNote, Record
from backedge.model.verdicts import Asked, Blocked
from backedge.probe.background import Ticker
from backedge.probe.host.saver import HostSaver
from backedge.probe.internals.loops import Loop, Saved
from backedge.probe.run.journal import Digests, Journal, LaterNote, Resumed, TaskWrites, digests_of
from backedge.probe.serde import SERIALIZER
from backedge.store.contents import writing
from backedge.store.saver import StoreSaver, config_of
from backedge.store.upkeep import purge
from backedge.store.writer import ThreadWriter

_FLUSHER = Ticker(0.1)
"""What a slow or hung node prints is on the screen, and safe from a kill, after this long."""


class StoreJournal(Journal):
    """Notes are gathered, and go ahead of the checkpoint that follows."""

    def __init__(self, saver: BaseCheckpointSaver[Any], writer: ThreadWriter, run_id: str, listener: Listener) -> None:
        """`writer` takes the notes, and the checkpoints too where the saver is Backedge's own."""
        self._saver, self._writer, self._thread_id = saver, writer, writer.thread_id
        self._run_id, self._listener = run_id, listener
        self._store = saver if isinstance(saver, StoreSaver) else StoreSaver(writer.file, SERIALIZER)
        self._lock = threading.RLock()
        self._gathered: list[Record] = []
        self._revealed = 0
        self.branch_id = ""
        """The checkpoint with which a fork or an edit began its branch."""
        self.has_stored = False
        self.error: Exception | None = None
        """What kept a task's writes from being stored. The run fails at its next checkpoint, as with any saver."""
        self.ended: Ended | None = None
        _FLUSHER.add(self._tick)

    def attach(self, loop: Loop, notes: Callable[[str], Sequence[LaterNote]]) -> Resumed | None:
        # A subgraph may have no checkpointer, or be given a thread of its own.
        if not (isinstance(loop.checkpointer, HostSaver) and loop.thread_id == self._thread_id):
            return None
        loop.divert_saves()
        if not loop.loaded_id:
            return None
        values = loop.loaded()[0].checkpoint["channel_values"]
        digests = {name: self._store.pack(value).digest for name, value in values.items()}
        return Resumed(digests, may_hold=not loop.is_nested and loop.loaded_id == self.branch_id)

    def save(self, loop: Loop, saved: Saved, notes: Sequence[LaterNote]) -> Digests:
        if self.error:  # The run must not carry on past the gap.
            raise self.error
        parent_id, checkpoint, metadata, new_versions = saved
        for note in notes:
            self.add(note)
        packed, values = self._add_derived(loop, checkpoint["id"]), checkpoint["channel_values"]
        with self._lock:
            if self._saver is self._store:
                self._commit(own := self._store.pack_checkpoint(loop.ns, parent_id, checkpoint, metadata))
                packed = {**own.channels, **packed}
            else:
                self._commit()
                self._saver.put(config_of(self._thread_id, loop.ns, parent_id), checkpoint, metadata, new_versions)
                packed |= {n: self._store.pack(values[n]) for n in new_versions if n in values and n not in packed}
                self._search(checkpoint["id"], packed)
        self.has_stored = True
        self._announce(checkpoint["id"])
        return digests_of(packed, new_versions)

    def save_writes(self, ns: str, checkpoint_id: str, task: TaskWrites, *, ends_step: bool) -> None:
        """Writes that end a step are stored with the checkpoint that is about to follow, which spares a commit."""
        try:
            if self._saver is not self._store:
                for channel, value in task.writes:
                    self._search(checkpoint_id, {channel: self._store.pack(value)})
                self._saver.put_writes(config_of(self._thread_id, ns, checkpoint_id), task.writes, task.id, task.path)
            elif ends_step:
                self._gathered += task.packed(ns, checkpoint_id, self._store.pack)
            else:
                self._commit(*task.packed(ns, checkpoint_id, self._store.pack))
        except Exception as error:  # This may be a future's callback, where an exception is only logged.
            self.error = error

    def reached(self, loop: Loop, checkpoint_id: str) -> None:
        self._add_derived(loop, checkpoint_id)
        self.flush()
        self._announce(checkpoint_id)

    def add(self, note: LaterNote | Learned) -> None:
        if isinstance(note, Learned):
            self._writer.secrets.learn(note.secrets)
        else:
            self._gathered.append(note() if callable(note) else note)

    def emit(self, event: Event | Callable[[], Event]) -> None:
        event = event() if callable(event) else event
        if isinstance(event, Asked):
            self.flush()
        self._reveal()
        self._listener(replace(event, thread_id=self._thread_id) if isinstance(event, Asked | Blocked) else event)

    def flush(self) -> None:
        try:
            self._commit()
        except BackedgeError as error:
            self.error = self.error or error

    def end(self, head_id: str, ending: Callable[[], Ending]) -> None:
        made, noted = ending(), False
        with suppress(BackedgeError):
            if head_id:
                self._commit(PackedNote.of(head_id, made))
                noted = True
            with self._lock, writing(self._writer.file) as contents:
                has_scrubbed = self._writer.scrub(contents)
            if has_scrubbed:
                purge(self._writer.file)
        self._reveal()
        self.ended = Ended(made, noted, run_id=self._run_id)
        self.close()

    def close(self) -> None:
        self.is_open = False
        _FLUSHER.discard(self._tick)
        with self._lock:
            self._gathered.clear()

    def _add_derived(self, loop: Loop, checkpoint_id: str) -> dict[str, Packed]:
        """Notes the values that LangGraph's own checkpoint lacks."""
        values: Mapping[str, Any] = loop.values() if loop.derived else {}
        packed = {name: self._store.pack(values[name]) for name in loop.derived if name in values}
        for name, value in packed.items():
            readable = value.shown or value
            data = readable.data if readable.encoding == "msgpack" else pack(value)
            self.add(PackedNote(checkpoint_id, Rebuilt.__name__, pack({"channel": name}), {"value": data}, name))
        return packed

    def _search(self, checkpoint_id: str, values: Mapping[str, Packed]) -> None:
        """Looks for secrets, which a note may hold too, and for the program's ids in what another saver stores."""
        with self._lock:
            for channel, value in values.items():
                self._writer.mask.state(channel, channel, value)
            if self._writer.sightings:
                self._writer.sightings.search(checkpoint_id, (each.data for each in values.values()))

    def _commit(self, *more: Record) -> bool:
        """Says whether there was anything to store. What was gathered and could not be stored is kept for later."""
        with self._lock:
            if not ((gathered := self._gathered[:]) or more):
                return False
            with writing(self._writer.file) as contents:
                self._writer.write(contents, [*gathered, *more])
            del self._gathered[: len(gathered)]
            return True

    def _announce(self, checkpoint_id: str) -> None:
        self.emit(Stored(checkpoint_id, run_id=self._run_id))

    def _reveal(self) -> None:
        if new := self._writer.secrets.own(self._revealed):
            self._revealed += len(new)
            self._listener(Revealed(tuple(new)))

    def _tick(self) -> None:
        with suppress(BackedgeError):  # The run meets the same trouble at its next checkpoint, and reports it.
            if self._commit() and self.is_open:
                self.emit(Stored(run_id=self._run_id))
