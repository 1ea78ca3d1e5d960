"""Keeps each long value once, under the digest of its bytes, as a tree whose branches other values can share.

A piece's body is the value's msgpack with holes where its long parts were. A long list or dict is cut into stretches of
16, 256, 4,096… items, so adding an item makes one new piece at each level.
"""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, Final, NamedTuple

import ormsgpack
import xxhash

from backedge.errors import BackedgeError
from backedge.model.msgpack import FIRST_OWN_EXTENSION, inert, list_header, repack, unpack, unpack_inert, without_header
from backedge.store.sqlite_file import SqliteFile, insert_rows

DIGEST_BYTES: Final = 16
_LONG = 128
"""A part of fewer bytes stays inside its piece."""
_WORTH_ASKING = 4096
"""A shorter value gets no query of its own: to split it again costs about as much."""
_BRANCHES = 16
_MAX_DEPTH = 24
"""What is nested deeper is kept whole."""

# Our msgpack extensions: the next part; the next so many parts, joined; and one of LangGraph's, with holes in it.
_HOLE, _JOINED, _OPENED = range(FIRST_OWN_EXTENSION, FIRST_OWN_EXTENSION + 3)
_A_HOLE = ormsgpack.Ext(_HOLE, b"")
_WHOLE: Final = object()

_START_BYTES, _MOST_HINTS = 256, 10_000
_stretch_hints: dict[tuple[int, bytes], tuple[int, bytes]] = {}
"""The size and digest of stretches, by their length and first bytes. It is a hint, and is checked before use."""

_digest = xxhash.xxh3_128_digest


class Piece(NamedTuple):
    parts: bytes | None
    """The digests of what fills its holes, in order. None where the body is the whole value."""
    body: bytes

    @property
    def digests(self) -> list[bytes]:
        parts = self.parts or b""
        return [parts[start : start + DIGEST_BYTES] for start in range(0, len(parts), DIGEST_BYTES)]

    @property
    def is_joined(self) -> bool:
        return self.parts is not None and self.body[:2] == b"\xd4%c" % _JOINED

    def fill(self, parts: Iterable[Any], opened: Callable[[int, Any], Any], closed: Callable[[int, bytes], Any]) -> Any:
        """Unpacks the body with `parts` in its holes. The functions make objects, from unpacked and packed bodies."""
        return unpack(self.body, ext_hook=partial(_fill, iter(parts), opened, closed))


def _fill(
    parts: Iterator[Any], opened: Callable[[int, Any], Any], closed: Callable[[int, bytes], Any], code: int, data: bytes
) -> Any:
    if code == _HOLE:
        return next(parts)
    if code == _OPENED:
        return opened(*unpack(data, ext_hook=partial(_fill, parts, opened, closed)))
    if code != _JOINED:
        return closed(code, data)
    first, *others = islice(parts, data[0])
    joined = first.copy()
    for stretch in others:
        if type(stretch) is not type(first):
            raise ValueError("a stretch is missing")
        (joined.extend if isinstance(joined, list) else joined.update)(stretch)
    return joined


def _divisible(data: bytes) -> Any:
    """Returns `_WHOLE` for bytes that could not be put together again exactly."""
    try:
        value = unpack_inert(data)
        return value if repack(value) == data else _WHOLE
    except (ValueError, TypeError):
        return _WHOLE


@contextmanager
def writing(file: SqliteFile) -> Iterator["ContentWriter"]:
    """Opens a transaction, at whose end the pieces that were put are inserted together."""
    with file.transaction() as connection:
        yield (contents := ContentWriter(connection))
        contents.flush()


class ContentWriter:
    """Writes within one transaction. It asks the file what is stored, so a `prune` elsewhere cannot mislead it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._new_rows: list[tuple[bytes, int, bytes | None, bytes]] = []
        """Each piece comes after its parts."""
        self._stored: set[bytes] = set()

    def put(self, data: bytes) -> bytes:
        """Stores any bytes, and returns their digest."""
        return self._put(data, None, 0)

    def flush(self) -> None:
        """Inserts the pieces that were put, so that they can be read."""
        insert_rows(self.connection, "INSERT OR IGNORE INTO backedge_contents", self._new_rows)
        self._new_rows.clear()

    def expect(self, values: Iterable[bytes]) -> None:
        """Asks in one query which of these are stored, so that `put` need not split the short ones to find out."""
        self._has(*(_digest(data) for data in values if len(data) < _WORTH_ASKING))

    def put_fields(self, fields: Mapping[str, bytes], stored: Mapping[str, bytes] | None = None) -> Piece:
        """Stores the long ones of a dict's packed values, and returns the piece that the dict is.

        `stored` gives the digests of more values, which are in the file already.
        """
        parts = [*(self.put(data) for data in fields.values() if len(data) >= _LONG), *(stored or {}).values()]
        hollow = {name: _A_HOLE if len(data) >= _LONG else unpack_inert(data) for name, data in fields.items()}
        return Piece(b"".join(parts) or None, repack(hollow | dict.fromkeys(stored or (), _A_HOLE)))

    def add(self, digest: bytes, size: int, piece: Piece) -> None:
        """Takes a piece whose parts it has."""
        self._new_rows.append((digest, size, *piece))
        self._stored.add(digest)

    def _has(self, *digests: bytes) -> bool:
        if unknown := [each for each in digests if each not in self._stored]:
            query = f"SELECT digest FROM backedge_contents WHERE digest IN ({','.join('?' * len(unknown))})"
            self._stored.update(digest for (digest,) in self.connection.execute(query, unknown))
        return self._stored.issuperset(digests)

    def _put(self, data: bytes, value: Any, depth: int) -> bytes:
        digest = _digest(data)
        if not (digest in self._stored or (len(data) >= _WORTH_ASKING and self._has(digest))):
            self.add(digest, len(data), self._split(data, value, depth))
        return digest

    def _put_stretch(self, stretch: list[Any] | dict[Any, Any], depth: int) -> bytes:
        digest = self._put(data := repack(stretch), stretch, depth)
        length, items = without_header(data)
        if length % _BRANCHES == 0 and isinstance(stretch, list):
            if len(_stretch_hints) > _MOST_HINTS:
                _stretch_hints.clear()
            start = _START_BYTES if len(items) >= _START_BYTES else _BRANCHES
            _stretch_hints[length, bytes(items[:start])] = len(items), digest
        return digest

    def _split(self, data: bytes, value: Any, depth: int) -> Piece:
        """`value` is `data` unpacked, where the caller has that."""
        if depth >= _MAX_DEPTH or not data:
            return Piece(None, data)
        if value is None and (piece := self._split_known_list(data, depth + 1)):
            return piece
        parts: list[bytes] = []
        hollow = self._hollow(_divisible(data) if value is None else value, parts, depth + 1)
        return Piece(b"".join(parts), repack(hollow)) if parts else Piece(None, data)

    def _split_known_list(self, data: bytes, depth: int) -> Piece | None:
        """Finds the stretches of a list that has grown by hashing, which is far quicker than unpacking it."""
        length, items = without_header(data)
        if length <= _BRANCHES or not data.startswith(list_header(length)):
            return None
        width, parts = _width(length), []
        while length > width:
            size, digest = _stretch_hints.get((width, bytes(items[:_START_BYTES]))) or _stretch_hints.get(
                (width, bytes(items[:_BRANCHES])), (0, b"")
            )
            hashed = xxhash.xxh3_128(list_header(width))
            hashed.update(items[:size])
            if hashed.digest() != digest:
                return None
            parts.append(digest)
            length, items = length - width, items[size:]
        if not self._has(*parts):
            return None
        rest = list_header(length) + items
        if (piece := self._split_known_list(rest, depth + 1)) is None:
            if (value := _divisible(rest)) is _WHOLE:
                return None
            piece = self._split(rest, value, depth)
        parts.append(_digest(rest))
        self.add(parts[-1], len(rest), piece)
        return Piece(b"".join(parts), repack(ormsgpack.Ext(_JOINED, bytes([len(parts)]))))

    def _hollow(self, value: Any, parts: list[bytes], depth: int) -> Any:
        if isinstance(value, ormsgpack.Ext):
            code, body = unpack(repack(value), ext_hook=lambda *extension: extension)
            inner = _divisible(body)
            if inner is _WHOLE or isinstance(inner, ormsgpack.Ext):
                return value
            return ormsgpack.Ext(_OPENED, repack([code, self._hollow(inner, parts, depth)]))
        if not isinstance(value, list | dict):
            return value
        if len(value) > _BRANCHES:
            stretches = _stretches(value)
            parts += [self._put_stretch(stretch, depth) for stretch in stretches]
            return ormsgpack.Ext(_JOINED, bytes([len(stretches)]))
        items = self._hollow_items(value if isinstance(value, list) else [*value.values()], parts, depth)
        return items if isinstance(value, list) else dict(zip(value, items, strict=True))

    def _hollow_items(self, items: list[Any], parts: list[bytes], depth: int) -> list[Any]:
        long = {index: data for index, data in enumerate(map(repack, items)) if len(data) >= _LONG}
        if not long:
            return items
        if len(long) == 1 and depth < _MAX_DEPTH:
            ((index, data),) = long.items()
            if len(data) < _WORTH_ASKING and _is_wrapper(items[index]):
                return [*items[:index], self._hollow(items[index], parts, depth + 1), *items[index + 1 :]]
        elif sum(map(len, long.values())) >= _WORTH_ASKING:
            self.expect(long.values())
        parts += [self._put(data, items[index], depth) for index, data in long.items()]
        return [_A_HOLE if index in long else item for index, item in enumerate(items)]


def _is_wrapper(value: Any) -> bool:
    """A short object, list or dict that is its parent's only long part stays in the parent's piece."""
    return isinstance(value, ormsgpack.Ext) or (isinstance(value, list | dict) and len(value) <= _BRANCHES)


def _width(length: int) -> int:
    width = _BRANCHES
    while width * _BRANCHES < length:
        width *= _BRANCHES
    return width


def _stretches(value: list[Any] | dict[Any, Any]) -> Sequence[Any]:
    width = _width(len(value))
    if isinstance(value, list):
        return [value[start : start + width] for start in range(0, len(value), width)]
    items = iter(value.items())
    return [dict(islice(items, width)) for _ in range(0, len(value), width)]


def read_pieces(file: SqliteFile, digests: Sequence[bytes]) -> dict[bytes, tuple[int, Piece]]:
    """Returns the size and the piece of each of these values that is stored."""
    rows = file.rows(
        "SELECT digest, CAST(size AS INTEGER), CAST(parts AS BLOB), CAST(body AS BLOB) FROM backedge_contents"
        f" WHERE digest IN ({','.join('?' * len(digests))})",
        digests,
    )
    return {digest: (size, Piece(parts, body)) for digest, size, parts, body in rows}


class DamagedError(BackedgeError):
    """A stored value cannot be put together."""

    def __init__(self, file: SqliteFile) -> None:
        super().__init__(f"{file.path} is damaged: part of a stored value is missing or has changed.")


class ByteReader:
    """Puts stored values together. It keeps their parts for a while, since the next step's value shares most."""

    _KEPT_BYTES = 32 * 2**20

    def __init__(self, file: SqliteFile) -> None:
        self._file = file
        self._built: dict[bytes, tuple[int, Any]] = {}
        """The size and the value of each part, by its digest."""
        self._bytes = 0

    def read(self, digest: bytes) -> bytes:
        """Returns the very bytes that were put."""
        if self._bytes > self._KEPT_BYTES:
            self._built, self._bytes = {}, 0
        try:
            size, piece = read_pieces(self._file, [digest])[digest]
            data = piece.body if piece.parts is None else repack(self._build(size, piece))
        except (KeyError, ValueError, TypeError, RecursionError) as error:
            raise DamagedError(self._file) from error
        if _digest(data) != digest:
            raise DamagedError(self._file)
        return data

    def _build(self, size: int, piece: Piece) -> Any:
        if piece.parts is None:
            return unpack_inert(piece.body)
        built, digests = self._built, piece.digests
        missing = [each for each in digests if each not in built]
        found = read_pieces(self._file, missing) if missing else {}
        if sum((built.get(each) or found[each])[0] - 5 for each in digests) > size:  # A header takes up to five bytes.
            raise ValueError("the parts outweigh the whole")
        for each, row in found.items():
            if each not in built:
                built[each] = row[0], self._build(*row)
                self._bytes += row[0]
        parts = (built[each][1] for each in digests)
        return piece.fill(parts, lambda code, body: inert(code, repack(body)), inert)


def read_bytes(file: SqliteFile, digest: bytes) -> bytes:
    return ByteReader(file).read(digest)
