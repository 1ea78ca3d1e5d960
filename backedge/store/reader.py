"""Reads stored contents as plain values. What several values share is decoded once, and is the same object in each."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from operator import length_hint

from backedge.model.codec import MAX_BYTES, decode_extension, to_object
from backedge.model.credentials import is_credential
from backedge.model.secrets import Secrets
from backedge.model.values import Shared, SharedTable, Unknown, Value
from backedge.store.contents import DamagedError, Piece, read_bytes, read_pieces
from backedge.store.rows import Cell
from backedge.store.sqlite_file import SqliteFile

_MISSING = Unknown("damaged: part of it is no longer stored")
_TOO_LARGE = Unknown(f"larger than {MAX_BYTES // 2**20} MB")
_MAX_DEPTH = 32
_FEWEST_KEPT, _MOST_KEPT, _KEPT_BYTES = 8, 256, 64 * 2**20
_PIECES_BEFORE, _PIECES_AFTER, _SMALL_PIECE, _MOST_ROWS = 8, 128, 8192, 1024

_Rows = dict[bytes, tuple[int, bytes | None, bytes]]
"""The size, parts and body of pieces, by their digests."""


class ValueReader:
    """Keeps the values that were last asked for, and through them their parts. Any thread may call it."""

    def __init__(self, file: SqliteFile) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._alive = SharedTable()
        self._rows: _Rows = {}
        """The pieces that have been fetched and not yet decoded."""
        self._recent: OrderedDict[bytes, Shared] = OrderedDict()
        self._recent_bytes = 0
        self._secrets = Secrets()
        self._version: Hashable = None
        """That of the secrets with which the kept values were masked."""

    def cell(self, cell: Cell, secrets: Secrets, name: str = "") -> Value:
        """`name` is that of the value's channel."""
        cell = cell.shown or cell
        if not cell.is_digest:
            return secrets.decode(cell.encoding, cell.data, name)
        if cell.encoding == "msgpack":
            value = self._roots([cell.data], secrets)[0].value
            return secrets.mask(value, name) if is_credential(name) else value
        try:
            return secrets.decode(cell.encoding, read_bytes(self._file, cell.data), name)
        except DamagedError:
            return _MISSING

    def piece(self, piece: Piece, secrets: Secrets) -> Value:
        """Returns the value of a piece that is kept outside the table of contents, as a note is."""
        return _value(
            piece, [root.value for root in self._roots(piece.digests, secrets)] if piece.parts else (), secrets
        )

    def _roots(self, digests: Sequence[bytes], secrets: Secrets) -> list[Shared]:
        with self._lock:
            self._secrets, roots = secrets, None
            while roots is None or self._version != secrets.version:  # One part may give away what another holds.
                if self._version != secrets.version:
                    self._version, self._recent_bytes, self._alive = secrets.version, 0, SharedTable()
                    self._recent.clear()
                roots = self._read(digests, 0)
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

    def _read(self, digests: Sequence[bytes], depth: int) -> list[Shared]:
        alive, found = self._alive, []
        for digest in digests:
            if (shared := alive.get(digest)) is None:
                if digest not in self._rows:
                    self._fetch(digest, digests, depth)
                alive.put(digest, shared := self._decode(digest, depth))
            found.append(shared)
        return found

    def _fetch(self, digest: bytes, siblings: Sequence[bytes], depth: int) -> None:
        rows = self._rows
        if depth == 0:
            if len(rows) > _MOST_ROWS:
                rows.clear()
            rows |= _read_around(self._file, digest)
        else:
            wanted = [each for each in siblings if each not in rows and not self._alive.get(each)]
            rows |= {key: (size, *piece) for key, (size, piece) in read_pieces(self._file, wanted).items()}

    def _decode(self, digest: bytes, depth: int) -> Shared:
        row = self._rows.pop(digest, None)
        if row is None or depth >= _MAX_DEPTH:
            return Shared(_MISSING, digest, 0, (), is_joined=False)
        size, parts, body = row
        if size > MAX_BYTES:
            return Shared(_TOO_LARGE, digest, 0, (), is_joined=False)
        if parts is None:
            return Shared(self._secrets.decode("msgpack", body), digest, size, (), is_joined=False)
        piece = Piece(parts, body)
        children = self._read(piece.digests, depth + 1)
        values, is_joined = [child.value for child in children], piece.is_joined
        # A few damaged rows could otherwise join into a list that fills the memory.
        if is_joined and sum(map(length_hint, values)) > size:
            return Shared(_MISSING, digest, 0, (), is_joined=False)
        return Shared(_value(piece, values, self._secrets), digest, size, children, is_joined=is_joined)


def _read_around(file: SqliteFile, digest: bytes) -> _Rows:
    """Reads a piece with the small ones stored around it: its new parts come just before, and the next steps after.

    That makes one query of what would be one for each level of each value, however long a list has grown.
    """
    rows = file.rows(
        "SELECT near.digest, CAST(near.size AS INTEGER), CAST(near.parts AS BLOB), CAST(near.body AS BLOB)"
        " FROM backedge_contents wanted CROSS JOIN backedge_contents near WHERE wanted.digest = ?"
        f" AND near.rowid BETWEEN wanted.rowid - {_PIECES_BEFORE} AND wanted.rowid + {_PIECES_AFTER}"
        f" AND (near.rowid = wanted.rowid OR length(near.body) < {_SMALL_PIECE})",
        (digest,),
    )
    return {row[0]: row[1:] for row in rows}


def _value(piece: Piece, parts: Sequence[Value], secrets: Secrets) -> Value:
    if piece.parts is None:
        return secrets.decode("msgpack", piece.body)
    try:
        value = piece.fill(parts, to_object, decode_extension)
    except (ValueError, TypeError):
        return _MISSING
    return secrets.mask(value) if secrets.may_be_in(piece.body) else value
