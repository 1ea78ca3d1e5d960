"""Reads a file that Backedge made, whose rows may be LangGraph's own or may point to shared contents."""

from backedge.model import Unknown, Value
from backedge.model.secrets import Secrets
from backedge.sources.sqlite import SqliteTables
from backedge.sources.tables import RawCheckpoint
from backedge.sources.unsharing import StandardValue, standard_value, unshared
from backedge.store.contents import ByteReader
from backedge.store.keyring import Keyring
from backedge.store.reader import ValueReader
from backedge.store.rows import SHARED, Cell, SharedRow
from backedge.store.sqlite_file import SqliteFile

_DAMAGED = Unknown("damaged")


class StoreTables(SqliteTables):
    def __init__(self, file: SqliteFile, reader: ValueReader) -> None:
        super().__init__(file, Keyring(file))
        self._reader, self._bytes = reader, ByteReader(file)

    def raw(self, thread_id: str, ns: str, checkpoint_id: str) -> RawCheckpoint | None:
        raw = self.stored(thread_id, ns, checkpoint_id)
        return raw and unshared(raw, self.standard)

    def stored(self, thread_id: str, ns: str, checkpoint_id: str) -> RawCheckpoint | None:
        """Is `raw`, but leaves shared rows as they are."""
        return super().raw(thread_id, ns, checkpoint_id)

    def standard(self, cell: Cell | None) -> StandardValue:
        """Returns a value's bytes, or a placeholder where those could not be read elsewhere."""
        return standard_value(self._bytes, self._reader, cell)

    def _decode_checkpoint(self, encoding: str | None, data: bytes | None, secrets: Secrets) -> Value:
        if encoding != SHARED or data is None:
            return secrets.decode(encoding, data)
        if (row := SharedRow.load(data)) is None or not isinstance(main := self._reader.cell(row.main, secrets), dict):
            return _DAMAGED
        return {
            **main,
            "channel_values": {name: self._reader.cell(cell, secrets, name) for name, cell in row.channels.items()},
        }

    def _decode(self, encoding: str | None, data: bytes | None, secrets: Secrets, channel: str) -> Value:
        if encoding != SHARED:
            return secrets.decode(encoding, data, channel)
        return self._reader.cell(row.main, secrets, channel) if (row := SharedRow.load(data)) else _DAMAGED
