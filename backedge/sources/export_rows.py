"""Makes an export's rows from a source's: masked, and either standard or sharing their contents."""

import json
from collections.abc import Mapping
from typing import Any

from backedge.model import Unknown
from backedge.model.codec import Packed, decode, decode_metadata
from backedge.model.conventions import OWN_METADATA
from backedge.model.masks import MASKED_KEY, mask_for, masks_in
from backedge.model.msgpack import repack
from backedge.model.packing import pack, spliced
from backedge.model.secrets import Secrets
from backedge.sources.store import StoreTables
from backedge.sources.tables import RawCheckpoint, RawWrite
from backedge.store.contents import ContentWriter, DamagedError
from backedge.store.copying import ContentCopier
from backedge.store.rows import INLINE_VERSIONS, SHARED, Cell, SharedRow

_Stored = tuple[str | None, bytes | None]
"""The type and the value of a row."""


class StandardRows:
    """Makes one thread's rows as LangGraph's saver does."""

    def __init__(self, secrets: Secrets | None) -> None:
        """With no `secrets`, nothing is masked."""
        self.secrets = secrets
        self.lost = 0
        """How many values gave way to a placeholder."""
        self.masks: set[str] = set()
        """The names of what is masked in states and writes."""
        self.settings: set[str] = set()
        """The names of what is masked in metadata."""

    def convert(self, raw: RawCheckpoint) -> RawCheckpoint:
        self.lost += raw.lost
        metadata, writes = self._metadata(raw.metadata), []
        for write in raw.writes:
            encoding, data = self._write(write)
            writes.append(write._replace(encoding=encoding, data=data))
        return RawCheckpoint(*self._checkpoint(raw.encoding, raw.data), metadata, writes)

    def _checkpoint(self, encoding: str | None, data: bytes | None) -> _Stored:
        return self._value(encoding, data, "")

    def _write(self, write: RawWrite) -> _Stored:
        return self._value(write.encoding, write.data, write.channel)

    def _value(self, encoding: str | None, data: bytes | None, channel: str) -> _Stored:
        if not data or self.secrets is None:
            return encoding, data
        try:
            masked = _mask(encoding, data, channel, self.secrets)
        except (ValueError, TypeError):  # Pickled, encrypted or damaged: it can be searched, but not changed.
            if not (found := self.secrets.found_in(data)):
                return encoding, data
            self.lost += 1
            self.masks.update(name for name, _ in found)
            return "msgpack", pack(Unknown("left out of the export, since it held a secret"))
        self.masks |= masks_in(masked)  # It may have come masked, from a server or an earlier export.
        if masked == data:
            return encoding, data
        return "msgpack" if encoding == "json" else encoding, masked

    def _metadata(self, data: bytes | None) -> bytes | None:
        """Other savers, and format 1, copy the config there. Any of its text may be a key, whatever it is called."""
        if (secrets := self.secrets) is None:
            return data
        metadata = decode_metadata(data)
        if not metadata:
            return None if data and secrets.found_in(data) else data
        if isinstance(
            writes := metadata.get("writes"), dict
        ):  # Only its keys are needed, to name an older file's nodes.
            metadata["writes"] = dict.fromkeys(writes)
        own = (*OWN_METADATA, MASKED_KEY, *["writes"] * isinstance(writes, dict))
        config = {key: value for key, value in metadata.items() if key not in own and isinstance(value, str | dict)}
        config = {key: value for key, value in config.items() if not key.startswith(("ls_", "lc_", "langgraph_"))}
        secrets.learn_settings(config)
        self.settings.update(f"config {key}" for key in config)
        return metadata_row(secrets.mask(metadata) | dict.fromkeys(config, mask_for("config")))


class CompactRows(StandardRows):
    """Makes them as Backedge's store does. Rows that are so already are never put together."""

    def __init__(
        self, secrets: Secrets | None, contents: ContentWriter, store: tuple[StoreTables, ContentCopier] | None
    ) -> None:
        """`store` is given where the source is one."""
        super().__init__(secrets)
        self._contents, self._store = contents, store
        self._whole: dict[tuple[Cell, str], Cell] = {}
        """The long values that are no msgpack, or are damaged, as they were written."""

    def _checkpoint(self, encoding: str | None, data: bytes | None) -> _Stored:
        if encoding == SHARED and self._store:
            if (row := SharedRow.load(data)) is None:
                return "msgpack", self._packed(None, "").data
            cells = {name: self._cell(cell, name) for name, cell in row.channels.items()}
            return SHARED, SharedRow(self._cell(row.main, ""), cells).dump()
        encoding, data = super()._checkpoint(encoding, data)
        fields = spliced(encoding, data) if encoding == "msgpack" else None
        if not (isinstance(fields, dict) and isinstance(values := fields.get("channel_values"), dict)):
            return encoding, data
        main = Cell.write(self._contents, Packed("msgpack", repack(fields | {"channel_values": {}})), INLINE_VERSIONS)
        cells = {name: Cell.write(self._contents, Packed("msgpack", repack(each))) for name, each in values.items()}
        return SHARED, SharedRow(main, cells).dump()

    def _write(self, write: RawWrite) -> _Stored:
        if write.encoding != SHARED or not self._store:
            encoding, data = super()._write(write)
            if not (encoding and data):
                return encoding, data
            return SharedRow.of_write(self._contents, write.channel, Packed(encoding, data))
        cell = row.main if (row := SharedRow.load(write.data)) else None
        if cell and (copied := self._copied(cell, write.channel)):
            head = SharedRow.head_of(write.data or b"")
            return SHARED, SharedRow(copied[0], {}).dump(head and (copied[1] or head))
        return SharedRow.of_write(self._contents, write.channel, self._packed(cell, write.channel))

    def _cell(self, cell: Cell, name: str) -> Cell:
        if copied := self._copied(cell, name):
            return copied[0]
        if (written := self._whole.get((cell, name))) is None:
            written = Cell.write(self._contents, self._packed(cell, name), INLINE_VERSIONS)
            if cell.is_digest:
                self._whole[cell, name] = written
        return written

    def _copied(self, cell: Cell, name: str) -> tuple[Cell, bytes | None] | None:
        """Copies a long value piece by piece, where it can. Also returns its first bytes, if those have changed."""
        readable = cell.shown or cell
        if not (self._store and readable.is_digest and readable.encoding == "msgpack"):
            return None
        parts = self._store[1]
        try:
            copied = parts.copy_masked(readable.data, name) if self.secrets else parts.copy(readable.data)
        except DamagedError:
            return None
        self.masks |= copied.masks
        self.lost += cell.shown is not None
        return readable._replace(data=copied.digest), copied.head

    def _packed(self, cell: Cell | None, name: str) -> Packed:
        assert self._store
        value = self._store[0].standard(cell)
        self.lost += value.is_placeholder
        encoding, data = self._value(value.encoding, value.data, name)
        return Packed(encoding or "", data or b"")


def _mask(encoding: str | None, data: bytes, channel: str, secrets: Secrets) -> bytes:
    if encoding == "msgpack":
        return secrets.mask_packed(data, channel)
    if encoding not in ("json", "bytes", "bytearray") or isinstance(value := decode(encoding, data), Unknown):
        raise ValueError("cannot be read")
    if (masked := secrets.mask(value, channel)) is value:
        return data
    return pack(masked) if encoding == "json" else masked.encode() if isinstance(masked, str) else bytes(masked)


def metadata_row(metadata: Mapping[str, Any]) -> bytes:
    return json.dumps(metadata).encode()
