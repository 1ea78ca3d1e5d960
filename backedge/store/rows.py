"""What a row of type `shared` holds in place of a serialized checkpoint or write, and what a note's row holds."""

from collections.abc import Iterator, Mapping
from typing import Any, Final, NamedTuple

import ormsgpack

from backedge.model.codec import Packed
from backedge.model.conventions import ERROR, SENDS
from backedge.model.msgpack import repack
from backedge.store.contents import ContentWriter, Piece, read_bytes
from backedge.store.sqlite_file import SqliteFile

SHARED: Final = "shared"
AT: Final = "thread_id = ? AND checkpoint_ns = ? AND checkpoint_id = ?"
"""Selects one checkpoint, or its writes."""
INLINE_BYTES: Final = 512
"""A shorter value stays in its row."""
INLINE_VERSIONS: Final = 4096
"""A checkpoint's table of versions changes at every step, so only a large graph's has anything to share."""
SEND_HEAD: Final = 300


class Cell(NamedTuple):
    """One value of a row."""

    encoding: str
    data: bytes
    """The value's bytes, or their digest."""
    is_digest: bool = False
    shown: "Cell | None" = None
    """The same value for a reader that runs no code, where the encoding is one such as pickle."""

    @classmethod
    def write(cls, contents: ContentWriter, packed: Packed, inline: int = INLINE_BYTES) -> "Cell":
        shown = cls.write(contents, packed.shown) if packed.shown else None
        if len(packed.data) < inline:
            return cls(packed.encoding, bytes(packed.data), False, shown)
        return cls(packed.encoding, contents.put(bytes(packed.data)), True, shown)

    def read(self, file: SqliteFile) -> tuple[str, bytes]:
        return self.encoding, read_bytes(file, self.data) if self.is_digest else self.data


class SharedRow(NamedTuple):
    main: Cell
    """A write's value, or a checkpoint without its channels' values."""
    channels: Mapping[str, Cell]

    def dump(self, head: bytes = b"") -> bytes:
        """`head` comes first, so that SQL can tell a `Send`'s node from the row alone."""
        return repack([head, _listed(self.main), {name: _listed(cell) for name, cell in self.channels.items()}])

    @classmethod
    def of_write(cls, contents: ContentWriter, channel: str, value: Packed) -> tuple[str, bytes]:
        """Returns the type and the value of a write's row. A short one is as LangGraph's own saver has it."""
        if (len(value.data) < INLINE_BYTES or channel == ERROR) and not value.shown:
            return value.encoding, value.data
        head = (value.shown or value).data[:SEND_HEAD] if channel in (SENDS, ERROR) else b""
        return SHARED, cls(Cell.write(contents, value), {}).dump(head)

    @classmethod
    def load(cls, data: bytes | None) -> "SharedRow | None":
        """Returns None for a damaged row."""
        try:
            _, main, channels = ormsgpack.unpackb(data or b"")
            return cls(_cell(*main), {name: _cell(*cell) for name, cell in channels.items()})
        except (ValueError, TypeError, AttributeError):
            return None

    @staticmethod
    def head_of(data: bytes) -> bytes:
        """Returns what `dump` was given, for a row that loads."""
        return head if isinstance(head := ormsgpack.unpackb(data)[0], bytes) else b""

    def digests(self) -> Iterator[bytes]:
        for cell in (self.main, *self.channels.values()):
            yield from (each.data for each in (cell, cell.shown) if each and each.is_digest)


def note_body(piece: Piece) -> bytes:
    return repack([*piece])


def note_piece(body: bytes) -> Piece | None:
    """Returns None for a damaged body, and for one of format 1, which is JSON."""
    try:
        parts, data = ormsgpack.unpackb(body)
    except (ValueError, TypeError):
        return None
    return Piece(parts, data) if isinstance(parts, bytes | None) and isinstance(data, bytes) else None


def _listed(cell: Cell) -> list[Any]:
    return [cell.encoding, cell.data, cell.is_digest, *([_listed(cell.shown)] if cell.shown else ())]


def _cell(encoding: object, data: object, is_digest: object, shown: Any = None) -> Cell:
    if not (isinstance(encoding, str) and isinstance(data, bytes)):
        raise TypeError("not a cell")
    return Cell(encoding, data, bool(is_digest), _cell(*shown[:3]) if shown else None)
