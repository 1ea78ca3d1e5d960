"""Reads stored contents as plain values. What several values share is decoded once, and is the same object in each."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from operator import length_hint
from typing import cast
from weakref import WeakValueDictionary

from backedge.model import secrets
from backedge.model.codec import MAX_BYTES, decode, decode_extension, to_object
from backedge.model.values import Shared, Unknown, Value
from backedge.store.contents import DamagedError, Piece, read_bytes, read_pieces
from backedge.store.rows import Cell
from backedge.store.sqlite_file import SqliteFile

_MISSING = Unknown("damaged: part of it is no longer stored")
_TOO_LARGE = Unknown(f"larger than {MAX_BYTES // 2**20} MB")
_MAX_DEPTH = 32
_FEWEST_KEPT, _MOST_KEPT, _KEPT_BYTES = 8, 64, 64 * 2**20
_NEAR_PIECES, _SMALL_PIECE = 3, 8192

_Rows = dict[bytes, tuple[int, Piece]]
"""The size and the piece of values, by their digests."""


class ValueReader:
    """Keeps the values that were last asked for, and through them their parts. Any thread may call it."""

    def __init__(self, file: SqliteFile) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._alive: WeakValueDictionary[bytes, Shared] = WeakValueDictionary()
        self._recent: OrderedDict[bytes, Shared] = OrderedDict()
        self._recent_bytes = 0
        self._secrets = secrets.count()
        self._lists_secrets = False

    def learn_secrets(self) -> None:
        """Call it between fetching a row and decoding it: the writer lists a secret as it stores the row."""
        self._lists_secrets = self._lists_secrets or bool(self._file.columns("backedge_secrets"))
        if self._lists_secrets:
            for name, text in self._file.rows("SELECT CAST(name AS TEXT), CAST(text AS TEXT) FROM backedge_secrets"):
                secrets.add(name, text)

    def cell(self, cell: Cell) -> Value:
        cell = cell.shown or cell
        if not cell.is_digest:
            return decode(cell.encoding, cell.data)
        if cell.encoding == "msgpack":
            return self._roots([cell.data])[0].value
        try:
            return decode(cell.encoding, read_bytes(self._file, cell.data))
        except DamagedError:
            return _MISSING

    def piece(self, piece: Piece) -> Value:
        """Returns the value of a piece that is kept outside the table of contents, as a note is."""
        return _value(piece, [root.value for root in self._roots(piece.digests)] if piece.parts else ())

    def _roots(self, digests: Sequence[bytes]) -> list[Shared]:
        with self._lock:
            if self._secrets != secrets.count():
                self._secrets, self._recent_bytes = secrets.count(), 0
                self._alive.clear()
                self._recent.clear()
            roots = self._read(digests, {}, 0)
            for root in roots:
                self._keep(root)
        return roots

    def _keep(self, root: Shared) -> None:
        recent = self._recent
        if root.digest in recent:
            recent.move_to_end(root.digest)
            return
        recent[root.digest] = root
        self._recent_bytes += root.size
        while len(recent) > _MOST_KEPT or (self._recent_bytes > _KEPT_BYTES and len(recent) > _FEWEST_KEPT):
            self._recent_bytes -= recent.popitem(last=False)[1].size

    def _read(self, digests: Sequence[bytes], rows: _Rows, depth: int) -> list[Shared]:
        """`rows` holds the pieces that have been fetched for this value so far."""
        found = list(map(self._alive.get, digests))
        if all(found):
            return cast("list[Shared]", found)
        wanted = [digest for digest, shared in zip(digests, found, strict=True) if not shared and digest not in rows]
        if wanted:
            rows |= read_pieces(self._file, wanted) if depth else _read_with_new_parts(self._file, wanted)
        return [shared or self._build(digest, rows, depth) for digest, shared in zip(digests, found, strict=True)]

    def _build(self, digest: bytes, rows: _Rows, depth: int) -> Shared:
        if (shared := self._alive.get(digest)) is None:  # It may have been part of an earlier sibling.
            shared = self._alive[digest] = self._decode(digest, rows, depth)
        return shared

    def _decode(self, digest: bytes, rows: _Rows, depth: int) -> Shared:
        row = rows.pop(digest, None) if depth < _MAX_DEPTH else None
        if row is None or row[0] > MAX_BYTES:
            return Shared(_TOO_LARGE if row else _MISSING, digest, 0, (), is_joined=False)
        size, piece = row
        children = self._read(piece.digests, rows, depth + 1) if piece.parts else ()
        values, is_joined = [child.value for child in children], piece.is_joined
        # A few damaged rows could otherwise join into a list that fills the memory.
        if is_joined and sum(map(length_hint, values)) > size:
            return Shared(_MISSING, digest, 0, (), is_joined=False)
        return Shared(_value(piece, values), digest, size, children, is_joined=is_joined)


def _read_with_new_parts(file: SqliteFile, digests: Sequence[bytes]) -> _Rows:
    """Also reads the small pieces that were stored just before these, since a value's new parts are stored so.

    That makes one query of what would be one for each level of the value, however long a list has grown.
    """
    rows = file.rows(
        "SELECT near.digest, CAST(near.size AS INTEGER), CAST(near.parts AS BLOB), CAST(near.body AS BLOB)"
        " FROM backedge_contents wanted CROSS JOIN backedge_contents near"
        f" WHERE wanted.digest IN ({','.join('?' * len(digests))})"
        f" AND near.rowid BETWEEN wanted.rowid - {_NEAR_PIECES} AND wanted.rowid"
        f" AND (near.rowid = wanted.rowid OR length(near.body) < {_SMALL_PIECE})",
        digests,
    )
    return {digest: (size, Piece(parts, body)) for digest, size, parts, body in rows}


def _value(piece: Piece, parts: Sequence[Value]) -> Value:
    if piece.parts is None:
        return decode("msgpack", piece.body)
    try:
        value = piece.fill(parts, to_object, decode_extension)
    except (ValueError, TypeError):
        return _MISSING
    return secrets.mask(value) if secrets.found_in(piece.body) else value
