"""The journal of a watched run. It serializes each step at once, and leaves the rest to the link's thread."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

from backedge.model import Ending
from backedge.model.codec import Packed
from backedge.model.protocol import Ended, Event, Held, Opened, Stored, TaskEnded, TaskStarted, Token
from backedge.model.records import Learned, PackedCheckpoint, PackedNote, PackedWrites
from backedge.model.wire import RecordCodec, Records, encode
from backedge.probe.background import now
from backedge.probe.internals.loops import Loop, Saved
from backedge.probe.run.journal import (
    Digests,
    Journal,
    LaterNote,
    Resumed,
    TaskWrites,
    by_task,
    digests_of,
    fault_reason,
    fault_remark,
)
from backedge.probe.serde import SERIALIZER
from backedge.probe.watch.link import Link

FELL_BEHIND = "Backedge stopped reading, and no more steps could wait."
_RECORDS = (PackedNote, PackedCheckpoint, PackedWrites, Learned)


class SentJournal(Journal):
    def __init__(self, link: Link, opening: Opened, on_close: Callable[[str, str], None]) -> None:
        """`on_close` is given the run's id once its end has been sent, with a reason if the journal has cut it."""
        self._link, self._run_id, self._on_close = link, opening.run_id, on_close
        self._opening: Opened | None = opening
        self._is_outside = opening.is_outside
        self._codec: RecordCodec | None = RecordCodec()
        """None once the run's last frame has been made."""

    def attach(self, loop: Loop, notes: Callable[[str], Sequence[LaterNote]]) -> Resumed | None:
        loop.copy_saves()
        if not loop.loaded_id:
            return None
        saved, pending = loop.loaded()
        digests = self.adopt(loop.ns, saved, pending, notes(loop.loaded_id))
        return Resumed(digests, may_hold=not loop.is_nested)

    def adopt(self, ns: str, saved: Saved, pending: Iterable[Any], notes: Sequence[LaterNote]) -> Digests:
        """Sends a checkpoint that the program's checkpointer gave. Backedge keeps what it does not have yet."""
        found = _packed_checkpoint(ns, saved, notes)._replace(is_loaded=True)
        writes = [task.packed(ns, found.id, _packed)[0]._replace(is_loaded=True) for task in by_task(pending)]
        self._put([found, *writes], _size_of(found))  # They must arrive together.
        return {name: value.digest for name, value in found.channels.items()}

    def save(self, loop: Loop, saved: Saved, notes: Sequence[LaterNote]) -> Digests:
        self._put(record := _packed_checkpoint(loop.ns, saved, notes), _size_of(record))
        return digests_of(record.channels, saved.new_versions)

    def save_writes(self, ns: str, checkpoint_id: str, task: TaskWrites, *, ends_step: bool) -> None:
        for each in task.packed(ns, checkpoint_id, _written):
            self._put(each, sum(len(value.data) for _, _, value in each.values))

    def reached(self, loop: Loop, checkpoint_id: str) -> None:
        self._put(Stored(checkpoint_id, run_id=self._run_id))

    def add(self, note: LaterNote | Learned) -> None:
        if self.is_open:  # A secret must reach Backedge before the program prints it.
            self._link.put(self, note, is_urgent=isinstance(note, Learned) and self._opening is None)

    def emit(self, event: Event | Callable[[], Event]) -> None:
        if self.is_open:
            self._link.put(self, event, is_urgent=isinstance(event, Held) or callable(event))

    def flush(self) -> None:
        self._link.flush()

    def end(self, head_id: str, ending: Callable[[], Ending]) -> None:
        if self.is_open:
            self._put(lambda: Ended(ending(), run_id=self._run_id))
            self.is_open = False
            if not self._is_outside:
                self._link.flush()

    def frames(self, items: list[Any]) -> list[bytes]:
        if self._codec is None:
            return []
        if self._link.is_full:
            return self._cut(FELL_BEHIND)
        opening, self._opening = [encode(self._opening)] if self._opening else [], None
        try:
            return opening + self._frames(self._codec, items)
        except Exception as error:
            with suppress(Exception):
                opening.append(encode(fault_remark(error)()))
            return opening + self._cut(fault_reason(error))

    def _frames(self, codec: RecordCodec, items: list[Any]) -> list[bytes]:
        records: list[Any] = []
        events: list[Any] = []
        for item in (_made(each) for group in items for each in (group if type(group) is list else [group])):
            if isinstance(item, PackedCheckpoint):
                item = item._replace(notes=[*map(_made, item.notes)])
            (records if isinstance(item, _RECORDS) else events).append(item)
        frames = [encode(Records(codec.encode(records), run_id=self._run_id))] if records else []
        frames += map(encode, _without_past_tasks(events))
        if any(isinstance(each, Ended) for each in events):
            self._close("")
        return frames

    def _cut(self, reason: str) -> list[bytes]:
        """Backedge never hears of a run of which nothing was sent."""
        self._close(reason)
        return [] if self._opening else [encode(Ended(Ending("stopped", at=now(), cut=reason), run_id=self._run_id))]

    def _close(self, reason: str) -> None:
        self.is_open, self._codec = False, None
        self._on_close(self._run_id, reason)

    def _put(self, item: object, size: int = 0) -> None:
        if self.is_open:
            self._link.put(self, item, size)


def _packed_checkpoint(ns: str, saved: Saved, notes: Any) -> PackedCheckpoint:
    """Every channel is packed, whatever its version: a node may have changed a value in place."""
    parent_id, checkpoint, metadata, _ = saved
    channels = {name: _packed(value) for name, value in checkpoint["channel_values"].items()}
    main = _packed({**checkpoint, "channel_values": {}})
    return PackedCheckpoint(ns, checkpoint["id"], parent_id, metadata, main, channels, notes)


def _size_of(checkpoint: PackedCheckpoint) -> int:
    return sum(len(value.data) for value in checkpoint.channels.values())


def _packed(value: Any, *, is_written: bool = False) -> Packed:
    encoding, data = SERIALIZER.dumps_typed(value, is_written=is_written)
    return Packed(encoding, bytes(data))  # A bytearray is handed back as it is.


def _written(value: Any) -> Packed:
    return _packed(value, is_written=True)


def _made(item: Any) -> Any:
    return item() if callable(item) else item


def _without_past_tasks(events: list[Any]) -> list[Any]:
    """Leaves out the tasks that both start and end among these events, and stream nothing: none would be seen."""
    kept: dict[int, Any] = {}
    starts: dict[str, int] = {}
    for index, event in enumerate(events):
        start = starts.pop(event.task_id, None) if isinstance(event, TaskEnded | Token) else None
        if isinstance(event, TaskStarted):
            starts[event.task_id] = index
        if isinstance(event, TaskEnded) and start is not None:
            del kept[start]
        else:
            kept[index] = event
    return [*kept.values()]
