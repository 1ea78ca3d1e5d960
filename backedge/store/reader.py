"""Reads stored contents as plain values. What several values share is decoded once, and is the same object in each."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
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
        return _value(piece, self._roots(piece.digests) if piece.parts else ())

    def _roots(self, digests: Sequence[bytes]) -> list[Shared]:
        with self._lock:
            if self._secrets != secrets.count():
                self._secrets, self._recent_bytes = secrets.count(), 0
                self._alive.clear()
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
        found = {digest: shared for digest in digests if (shared := self._alive.get(digest))}
        if len(found) < len(digests):
            wanted = [digest for digest in dict.fromkeys(digests) if digest not in found]
            rows = read_pieces(self._file, wanted) if depth < _MAX_DEPTH else {}
            for digest in wanted:
                shared = self._alive.get(digest) or self._build(digest, rows.get(digest), depth)
                found[digest] = self._alive[digest] = shared
        return [found[digest] for digest in digests]

    def _build(self, digest: bytes, row: tuple[int, Piece] | None, depth: int) -> Shared:
        if row is None or row[0] > MAX_BYTES:
            return Shared(_TOO_LARGE if row else _MISSING, digest, 0, (), is_joined=False)
        size, piece = row
        children = self._read(piece.digests, depth + 1) if piece.parts else ()
        # A few damaged rows could otherwise join into a list that fills the memory.
        if piece.is_joined and sum(len(each.value) for each in children if isinstance(each.value, list)) > size:
            return Shared(_MISSING, digest, 0, (), is_joined=False)
        return Shared(_value(piece, children), digest, size, children, is_joined=piece.is_joined)


def _value(piece: Piece, children: Sequence[Shared]) -> Value:
    if piece.parts is None:
        return decode("msgpack", piece.body)
    try:
        value = piece.fill([child.value for child in children], to_object, decode_extension)
    except (ValueError, TypeError):
        return _MISSING
    return secrets.mask(value) if secrets.found_in(piece.body) else value
