"""Turns the store's shared rows into LangGraph's standard ones, for an export."""

from collections.abc import Callable
from typing import NamedTuple

from backedge.model import Unknown
from backedge.model.codec import READABLE
from backedge.model.packing import pack, spliced
from backedge.model.secrets import Secrets
from backedge.sources.tables import RawCheckpoint
from backedge.store.contents import ByteReader, DamagedError
from backedge.store.reader import ValueReader
from backedge.store.rows import SHARED, Cell, SharedRow

_DAMAGED = Unknown("damaged")


class StandardValue(NamedTuple):
    """A value in an encoding that can be part of a standard checkpoint."""

    encoding: str
    data: bytes
    is_placeholder: bool


def unshared(raw: RawCheckpoint, standard: Callable[[Cell | None], StandardValue]) -> RawCheckpoint:
    writes, lost = [], 0
    for write in raw.writes:
        if write.encoding == SHARED:
            row = SharedRow.load(write.data)
            encoding, data, is_lost = standard(row.main if row else None)
            write, lost = write._replace(encoding=encoding, data=data), lost + is_lost
        writes.append(write)
    raw = raw._replace(writes=writes, lost=lost)
    return _standard_checkpoint(raw, standard) if raw.encoding == SHARED else raw


def _standard_checkpoint(raw: RawCheckpoint, standard: Callable[[Cell | None], StandardValue]) -> RawCheckpoint:
    row = SharedRow.load(raw.data)
    main = standard(row.main if row else None)
    if not isinstance(fields := spliced(main.encoding, main.data), dict):
        return raw._replace(encoding="msgpack", data=pack(_DAMAGED), lost=raw.lost + 1)
    values = {name: standard(cell) for name, cell in (row.channels if row else {}).items()}
    fields["channel_values"] = {
        name: data if encoding in ("bytes", "bytearray") else spliced(encoding, data)
        for name, (encoding, data, _) in values.items()
    }
    lost = raw.lost + sum(value.is_placeholder for value in (main, *values.values()))
    return raw._replace(encoding="msgpack", data=pack(fields), lost=lost)


def standard_value(contents: ByteReader, reader: ValueReader, cell: Cell | None) -> StandardValue:
    try:
        if cell and (cell.shown or cell.encoding in READABLE):
            encoding, data, is_digest, _ = cell.shown or cell
            return StandardValue(encoding, contents.read(data) if is_digest else data, cell.shown is not None)
    except DamagedError:
        pass
    placeholder = reader.cell(cell, Secrets()) if cell and cell.encoding not in READABLE else _DAMAGED
    return StandardValue("msgpack", pack(placeholder), is_placeholder=True)
