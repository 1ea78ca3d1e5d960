"""Masks one thread's records on their way into a store."""

from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from backedge.model import LogLine, TaskRun
from backedge.model.checksums import checksums_in
from backedge.model.codec import Packed
from backedge.model.conventions import ERROR
from backedge.model.msgpack import header_size, list_header, repack, unpack_inert, without_header
from backedge.model.notes import Checksums
from backedge.model.records import Learned, PackedCheckpoint, PackedNote, PackedWrites, Record
from backedge.model.secrets import Secrets
from backedge.model.streams import StreamMask, mask_chunks

_WORTH_REMEMBERING = 1024
_NO_CHUNKS = repack({"chunks": []})[1:]
_CUSTOM = repack({"stream": "custom"})[1:]
_SHORTEST_HELD = 4


class _Masked(NamedTuple):
    clear: bytes
    masked: bytes
    version: Hashable


def masked_chunks(answer: bytes, secrets: Secrets) -> bytes | None:
    """Returns a call's answer masked, if a secret is spread over its chunks."""
    if _NO_CHUNKS in answer or not isinstance(fields := unpack_inert(answer), dict):
        return None
    return secrets.mask_packed(repack(fields)) if mask_chunks(fields.get("chunks", []), secrets) else None


class RecordMask:
    """Notes are always masked. States and writes are too, unless a graph must be able to go on from them."""

    def __init__(self, secrets: Secrets, *, keeps_states: bool) -> None:
        self.secrets, self.keeps_states = secrets, keeps_states
        self.kept: set[tuple[str, str]] = set()
        """The name and text of each secret that was left in a state."""
        self._checksums: dict[tuple[str, str], set[str]] = {}
        """By checkpoint and task, those that have yet to be noted."""
        self._last: dict[Hashable, _Masked] = {}
        self._custom: dict[str, tuple[StreamMask, PackedNote]] = {}

    def mask(self, records: Iterable[Record]) -> list[Record]:
        """A secret that one of the records gives away is masked in those before it too."""
        records = list(records)
        learned = (secret for each in records if isinstance(each, Learned) for secret in each.secrets)
        self.secrets.learn(learned, are_given=True)
        before = self.secrets.version
        masked = [*map(self._record, records)]
        if self.secrets.version != before:
            masked = [*map(self._record, records)]
        return [*(each for record in masked for each in self._with_custom_joined(record)), *self._take_checksums()]

    def state(self, place: Hashable, channel: str, value: Packed, author: tuple[str, str] | None = None) -> Packed:
        """Returns a channel's value or a write as it is to be stored. A write's `author` is a checkpoint and a task."""
        readable = value.shown or value
        if readable.encoding == "msgpack":
            masked = Packed("msgpack", self.growing(place, readable.data, channel))
        elif readable.encoding in ("bytes", "bytearray"):
            clear = self.secrets.mask(readable.data, channel)
            masked = Packed(readable.encoding, clear if isinstance(clear, bytes) else clear.encode())
        else:
            masked = readable
        if masked.data is readable.data:
            return value
        if author and channel != ERROR and readable.encoding == "msgpack":
            self._checksums.setdefault(author, set()).update(checksums_in(readable.data, self.secrets, channel))
        if self.keeps_states and channel != ERROR:  # An error often quotes a key, and nothing resumes from its text.
            self.kept.update(self.secrets.found_in(readable.data))
            return value
        return masked

    def _record(self, record: Record) -> Record:
        match record:
            case PackedNote():
                return self._note(record)
            case PackedWrites(values=values):
                author = None if record.is_loaded else (record.checkpoint_id, record.task_id)
                written = [(at, name, self.state(None, name, each, author)) for at, name, each in values]
                return record._replace(values=written)
            case PackedCheckpoint(ns, channels=channels, notes=notes):
                depth = ns.count(":")
                masked = {name: self.state((depth, name), name, each) for name, each in channels.items()}
                return record._replace(channels=masked, notes=[*map(self._note, notes)])
        return record

    def _note(self, note: PackedNote) -> PackedNote:
        values = {name: self.growing((note.series, name), data, "") for name, data in note.values.items()}
        if answer := note.values.get("answer"):
            values["answer"] = masked_chunks(answer, self.secrets) or values["answer"]
        if values.get("prompt") is not note.values.get("prompt") and note.series.endswith(" model"):
            author = note.checkpoint_id, unpack_inert(note.fields)["task_id"]
            self._checksums.setdefault(author, set()).update(checksums_in(note.values["prompt"], self.secrets))
        return note._replace(fields=self.secrets.mask_packed(note.fields), values=values)

    def _take_checksums(self) -> list[PackedNote]:
        taken, self._checksums = self._checksums, {}
        return [PackedNote.of(at, Checksums(task, (*sorted(sums),))) for (at, task), sums in taken.items() if sums]

    def _with_custom_joined(self, record: Record) -> Iterator[Record]:
        """A node that writes tokens to the custom stream may spread a secret over several lines of its log."""
        if isinstance(record, PackedNote) and record.kind == LogLine.__name__ and _CUSTOM in record.fields:
            fields = unpack_inert(record.fields)
            stream, _ = self._custom.get(fields["task_id"]) or (StreamMask(self.secrets, _SHORTEST_HELD), record)
            self._custom[fields["task_id"]] = stream, record
            if (text := stream.feed(fields["text"])) or not fields["text"]:
                yield record._replace(fields=repack(fields | {"text": text}))
            return
        if self._custom and isinstance(record, PackedNote) and record.kind == TaskRun.__name__:
            ended = self._custom.pop(unpack_inert(record.fields)["task_id"], None)
            if ended and (text := ended[0].flush()):
                yield ended[1]._replace(fields=repack(unpack_inert(ended[1].fields) | {"text": text}))
        yield record

    def growing(self, place: Hashable, data: bytes, name: str) -> bytes:
        """Masks msgpack. Of a list that has grown since it was last in its place, only the new items are searched."""
        if place is None or len(data) < _WORTH_REMEMBERING:
            return self.secrets.mask_packed(data, name)
        last, version = self._last.get(place), self.secrets.version
        masked = self._grown(last, data, name) if last and last.version == version else None
        masked = masked or self.secrets.mask_packed(data, name)
        self._last[place] = _Masked(data, masked, version)
        return masked

    def _grown(self, last: _Masked, data: bytes, name: str) -> bytes | None:
        if data == last.clear:
            return data if last.masked is last.clear else last.masked
        (length, items), (old_length, old_items) = without_header(data), without_header(last.clear)
        if not (0 < old_length < length and data.startswith(old_items, header_size(data))):
            return None
        new = list_header(length - old_length) + items[len(old_items) :]
        if (masked := self.secrets.mask_packed(new, name)) is new and last.masked is last.clear:
            return data
        return b"".join([list_header(length), without_header(last.masked)[1], without_header(masked)[1]])
