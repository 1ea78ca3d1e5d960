"""Stores the calls that a command makes outside any node, each on the thread that is nearest to it in time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from backedge.drivers.masking import EventMask
from backedge.model.msgpack import repack, unpack_inert
from backedge.model.notes import OutsideCall
from backedge.model.packing import pack
from backedge.model.protocol import Ended, Event, Opened
from backedge.model.records import Learned, PackedNote, Record
from backedge.model.secrets import Secrets, given
from backedge.model.verdicts import Asked, Blocked
from backedge.model.wire import RecordCodec, Records
from backedge.store.contents import ContentWriter
from backedge.store.writer import ThreadWriter

MOST_WAITING_BYTES = 256 * 2**20
"""So much may wait for the command's first run. A replay stops any call past it, as one that has no answer."""
_THIS_MACHINE = ("localhost", "127.", "::", "0.0.0.0")


@dataclass
class _Open:
    codec: RecordCodec = field(default_factory=RecordCodec)
    secrets: Secrets = field(default_factory=lambda: Secrets(given()))


class OutsideCalls:
    """Only the intake's thread calls it."""

    def __init__(self, command_started_at: float) -> None:
        self.own_ports: set[int] = set()
        """Those that the command has bound. A replay must really call them, since that may start a run."""
        self._fields = pack({"command_started_at": command_started_at})
        self._open: dict[str, _Open] = {}
        self._waiting: list[Record] = []
        self._waiting_bytes = 0
        self._place: tuple[ThreadWriter, str] | None = None

    def claims(self, message: Any) -> bool:
        return message.is_outside if isinstance(message, Opened) else getattr(message, "run_id", "") in self._open

    def take(self, message: Any) -> list[Event]:
        """Returns the events to pass on."""
        call = self._open.setdefault(message.run_id, _Open())
        match message:
            case Records(items):
                call.secrets.learn(message.secrets)
                self._keep([*call.codec.decode(items)])
            case Ended():
                del self._open[message.run_id]
            case Asked() | Blocked():
                return EventMask(call.secrets)(message)
        return []

    def follow(self, writer: ThreadWriter, checkpoint_id: str) -> None:
        """Says where the command has last stored a step."""
        self._place = writer, checkpoint_id

    def write(self, contents: ContentWriter) -> None:
        if self._place and self._waiting:
            (writer, checkpoint_id), records = self._place, self._waiting
            self._waiting, self._waiting_bytes = [], 0
            writer.write(contents, self._notes(records, checkpoint_id))

    def _keep(self, records: list[Record]) -> None:
        if self._waiting_bytes < MOST_WAITING_BYTES:
            self._waiting += records
            notes = (each for each in records if isinstance(each, PackedNote))
            self._waiting_bytes += sum(len(data) for each in notes for data in (each.fields, *each.values.values()))

    def _notes(self, records: list[Record], checkpoint_id: str) -> Iterator[Record]:
        for record in records:
            if isinstance(record, Learned):
                yield record
            elif isinstance(record, PackedNote) and not self._is_own(call := _fields_of(record)):
                yield PackedNote(checkpoint_id, OutsideCall.__name__, self._fields, {"call": repack(call)})

    def _is_own(self, call: dict[str, Any]) -> bool:
        address = urlsplit(call["arguments"]["url"] if call["kind"] == "http" else "")
        port = address.netloc.rpartition(":")[2]
        return (address.hostname or "").startswith(_THIS_MACHINE) and port.isdigit() and int(port) in self.own_ports


def _fields_of(note: PackedNote) -> dict[str, Any]:
    fields: dict[str, Any] = unpack_inert(note.fields)
    return fields | {name: unpack_inert(data) for name, data in note.values.items()}
