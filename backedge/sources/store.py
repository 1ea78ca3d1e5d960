"""Reads a file that Backedge made, whose rows may be LangGraph's own or may point to shared contents."""

from collections.abc import Mapping, Sequence
from typing import Any

from backedge.model import Unknown, Value
from backedge.model.codec import MAX_BYTES, decode
from backedge.sources.sqlite import SqliteTables
from backedge.sources.tables import HeadRow, RawCheckpoint, WriteRow
from backedge.store.reader import ValueReader
from backedge.store.rows import SHARED, Row
from backedge.store.sqlite_file import SqliteFile

_AT = "thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
_DAMAGED = Unknown("damaged")


class StoreTables(SqliteTables):
    def __init__(self, file: SqliteFile, reader: ValueReader) -> None:
        super().__init__(file)
        self._store, self._reader = file, reader

    def idle(self, heads: Sequence[HeadRow]) -> Mapping[str, tuple[int, bytes, bytes]]:
        found = super().idle(heads)
        self._reader.learn_secrets()
        return found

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
        from backedge.sources.unsharing import unshared  # Only an export needs it, and msgspec is slow to import.

        raw = super().raw(thread_id, ns, checkpoint_id)
        self._reader.learn_secrets()
        return raw and unshared(raw, self._store, self._reader)

    def _value(self, encoding: str | None, data: bytes | None) -> Value:
        if encoding != SHARED:
            return decode(encoding, data)
        return self._reader.cell(row.main) if (row := Row.load(data)) else _DAMAGED
