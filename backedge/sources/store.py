"""Reads a file that Backedge made, whose rows may be LangGraph's own or may point to shared contents."""

from collections.abc import Sequence
from typing import Any

import msgspec

from backedge.model import Unknown, Value
from backedge.model.codec import MAX_BYTES, READABLE, decode
from backedge.sources.encoder import encode, spliced
from backedge.sources.sqlite import SqliteTables
from backedge.sources.tables import RawCheckpoint, WriteRow
from backedge.store.contents import DamagedError
from backedge.store.reader import ValueReader
from backedge.store.rows import SHARED, Cell, Row
from backedge.store.sqlite_file import SqliteFile

_AT = "thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
_DAMAGED = Unknown("damaged")


class StoreTables(SqliteTables):
    def __init__(self, file: SqliteFile, reader: ValueReader) -> None:
        super().__init__(file)
        self._store, self._reader = file, reader

    def checkpoint(self, thread_id: str, ns: str, checkpoint_id: str) -> dict[str, Any] | Unknown:
        rows = self._store.rows(
            f"SELECT CASE type WHEN '{SHARED}' THEN CAST(checkpoint AS BLOB) END FROM checkpoints WHERE {_AT}",
            (thread_id, ns, checkpoint_id),
        )
        self._reader.learn_secrets()
        if not rows or rows[0][0] is None:
            return super().checkpoint(thread_id, ns, checkpoint_id)
        if (row := Row.load(rows[0][0])) is None or not isinstance(main := self._reader.cell(row.main), dict):
            return _DAMAGED
        return {**main, "channel_values": {name: self._reader.cell(cell) for name, cell in row.channels.items()}}

    def writes(self, thread_id: str, ns: str, checkpoint_id: str) -> Sequence[WriteRow]:
        rows = self._store.rows(
            "SELECT CAST(task_id AS TEXT), CAST(task_path AS TEXT), CAST(channel AS TEXT), type,"
            f" CASE WHEN length(value) <= {MAX_BYTES} THEN CAST(value AS BLOB) END"
            f" FROM writes WHERE {_AT} ORDER BY task_id, idx",
            (thread_id, ns, checkpoint_id),
        )
        self._reader.learn_secrets()
        return [WriteRow(task, path, channel, self._value(kind, data)) for task, path, channel, kind, data in rows]

    def raw(self, thread_id: str, ns: str, checkpoint_id: str) -> RawCheckpoint | None:
        raw = super().raw(thread_id, ns, checkpoint_id)
        self._reader.learn_secrets()
        if raw is None:
            return None
        writes, lost = [], 0
        for write in raw.writes:
            if write.encoding == SHARED:
                row = Row.load(write.data)
                encoding, data, is_lost = self._standard(row.main if row else None)
                write, lost = write._replace(encoding=encoding, data=data), lost + is_lost
            writes.append(write)
        raw = raw._replace(writes=writes, lost=lost)
        return self._standard_checkpoint(raw) if raw.encoding == SHARED else raw

    def _value(self, encoding: str | None, data: bytes | None) -> Value:
        if encoding != SHARED:
            return decode(encoding, data)
        return self._reader.cell(row.main) if (row := Row.load(data)) else _DAMAGED

    def _standard_checkpoint(self, raw: RawCheckpoint) -> RawCheckpoint:
        row = Row.load(raw.data)
        _, main, is_lost = self._standard(row.main if row else None)
        try:
            fields: dict[str, Any] = msgspec.msgpack.decode(main, type=dict[str, msgspec.Raw])
        except msgspec.DecodeError:
            return raw._replace(encoding="msgpack", data=encode(_DAMAGED), lost=raw.lost + 1)
        values = {name: self._standard(cell) for name, cell in (row.channels if row else {}).items()}
        fields["channel_values"] = {
            name: data if encoding in ("bytes", "bytearray") else spliced(encoding, data)
            for name, (encoding, data, _) in values.items()
        }
        lost = raw.lost + is_lost + sum(is_lost for _, _, is_lost in values.values())
        return raw._replace(encoding="msgpack", data=encode(fields), lost=lost)

    def _standard(self, cell: Cell | None) -> tuple[str, bytes, bool]:
        """Returns a value in an encoding that can be part of a standard checkpoint, and whether it is a placeholder."""
        try:
            if cell and (cell.shown or cell.encoding in READABLE):
                return *(cell.shown or cell).read(self._store), cell.shown is not None
        except DamagedError:
            pass
        return "msgpack", encode(self._reader.cell(cell) if cell and cell.encoding not in READABLE else _DAMAGED), True
