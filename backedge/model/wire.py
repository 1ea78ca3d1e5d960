"""Commands, events and records as frames of msgpack, for the socket between Backedge and the probe.

A frame is its length in eight bytes, then a message's name and its fields. Only the protocol's classes are built.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, get_args

from backedge.errors import BackedgeError
from backedge.model.building import builder
from backedge.model.codec import Packed
from backedge.model.msgpack import header_size
from backedge.model.packing import fields_of, pack_exactly, unpack_exactly
from backedge.model.protocol import Command, Event, Leaving, Load, Opened, RunMessage, Watch
from backedge.model.records import Learned, PackedCheckpoint, PackedNote, PackedWrites, Record

_LENGTH_BYTES = 8
_WORTH_REMEMBERING = 256


@dataclass(frozen=True)
class Records(RunMessage):
    """Some records of a watched run, as its `RecordCodec` spells them."""

    items: list[Any]

    @property
    def secrets(self) -> list[tuple[str, str]]:
        """Those that the run says it has met, which can be read out of turn."""
        return [(name, text) for item in self.items if item[0] == "learned" for name, text in item[1]]


_KINDS = {each.__name__: each for each in (*get_args(Command), *get_args(Event), Load, Watch, Opened, Records, Leaving)}


def encode(message: object) -> bytes:
    try:
        body = pack_exactly((type(message).__name__, fields_of(message)))
    except TypeError as error:
        raise BackedgeError(f"A {error} cannot be sent to the graph's process. Give it as JSON.") from error
    return len(body).to_bytes(_LENGTH_BYTES, "big") + body


class Decoder:
    """Turns the bytes of one connection into messages. A frame that its sender never finishes is dropped."""

    def __init__(self) -> None:
        self._unread = bytearray()

    def feed(self, data: bytes) -> list[Any]:
        unread, messages = self._unread, []
        unread += data
        while (end := _LENGTH_BYTES + int.from_bytes(unread[:_LENGTH_BYTES], "big")) <= len(unread):
            messages.append(_decode(bytes(unread[_LENGTH_BYTES:end])))
            del unread[:end]
        return messages


def read_messages(receive: Callable[[int], bytes]) -> Iterator[Any]:
    """Yields what a socket's `recv` gives, until the other side ends."""
    decoder = Decoder()
    try:
        while data := receive(2**16):
            yield from decoder.feed(data)
    except OSError:
        return


def _decode(body: bytes) -> Any:
    try:
        name, fields = unpack_exactly(body)
        return builder(_KINDS[name])(fields)
    except (ValueError, TypeError, KeyError) as error:
        raise BackedgeError(f"A message between Backedge and its probe cannot be read: {error}") from error


class RecordCodec:
    """Spells one run's records for the wire, or reads them back. Each side has one, and sees every record in order.

    A value that begins with the last one in its place, as a conversation does, is sent as what it has gained.
    """

    def __init__(self) -> None:
        self._last: dict[Hashable, bytes] = {}

    def encode(self, records: Iterable[Record]) -> list[Any]:
        return [self._spelled(each) for each in records]

    def decode(self, items: Iterable[Any]) -> Iterator[Record]:
        return map(self._read, items)

    def _spelled(self, record: Record) -> Any:
        match record:
            case PackedNote(checkpoint_id, kind, fields, values, series):
                short = {name: self._shortened((series, name), data) for name, data in values.items()}
                return "note", checkpoint_id, kind, fields, short, series
            case PackedCheckpoint(ns, id_, parent_id, metadata, main, channels, notes, is_loaded):
                depth = ns.count(":")
                cells = {n: (each.encoding, self._shortened((depth, n), each.data)) for n, each in channels.items()}
                return "checkpoint", ns, id_, parent_id, metadata, main.data, cells, self.encode(notes), is_loaded
            case PackedWrites(ns, checkpoint_id, task_id, task_path, values, is_loaded):
                rows = [(index, channel, each.encoding, each.data) for index, channel, each in values]
                return "writes", ns, checkpoint_id, task_id, task_path, rows, is_loaded
        return "learned", record.secrets

    def _read(self, item: Any) -> Any:
        match item:
            case "note", checkpoint_id, kind, fields, short, series:
                values = {name: self._whole((series, name), data) for name, data in short.items()}
                return PackedNote(checkpoint_id, kind, fields, values, series)
            case "checkpoint", ns, id_, parent_id, metadata, main, cells, notes, is_loaded:
                depth = ns.count(":")
                channels = {n: Packed(encoding, self._whole((depth, n), data)) for n, (encoding, data) in cells.items()}
                notes = [*self.decode(notes)]
                return PackedCheckpoint(
                    ns, id_, parent_id, metadata, Packed("msgpack", main), channels, notes, is_loaded
                )
            case "writes", ns, checkpoint_id, task_id, task_path, rows, is_loaded:
                writes = [(index, channel, Packed(encoding, data)) for index, channel, encoding, data in rows]
                return PackedWrites(ns, checkpoint_id, task_id, task_path, writes, is_loaded)
        return Learned(item[1])

    def _shortened(self, place: Hashable, data: bytes) -> bytes | tuple[bytes, bytes]:
        if len(data) < _WORTH_REMEMBERING:
            return data
        last, self._last[place] = self._last.get(place), data
        start = header_size(data)
        if last and data.startswith(kept := memoryview(last)[header_size(last) :], start):
            return data[:start], data[start + len(kept) :]
        return data

    def _whole(self, place: Hashable, sent: Any) -> bytes:
        if isinstance(sent, bytes):
            data = sent
        else:
            last = self._last[place]
            data = b"".join((sent[0], memoryview(last)[header_size(last) :], sent[1]))
        if len(data) >= _WORTH_REMEMBERING:
            self._last[place] = data
        return data
