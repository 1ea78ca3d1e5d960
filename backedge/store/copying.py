"""Copies stored contents to another file, masked. A piece that many values share is read and searched once."""

from collections import OrderedDict
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import xxhash

from backedge.model.credentials import is_credential
from backedge.model.masks import masks_in
from backedge.model.msgpack import inert, list_header, repack, unpack_inert, without_header
from backedge.model.secrets import Secrets
from backedge.store.contents import ContentWriter, DamagedError, Piece, read_bytes, read_pieces
from backedge.store.rows import SEND_HEAD
from backedge.store.sqlite_file import SqliteFile

_SMALL = 8192
"""A value of up to so many bytes is put together and masked whole."""
_KEPT_BYTES, _KEPT_PIECES = 64 * 2**20, 64
_HOLDERS = (b"headers", b"credentials")
"""Under these, more names count as a credential's."""


class Copied(NamedTuple):
    digest: bytes
    masks: frozenset[str] = frozenset()
    """The names of those that stand in it."""
    head: bytes | None = None
    """Its first bytes, if masking has changed it."""


class _Survey(NamedTuple):
    may_hold_secret: bool
    masks: frozenset[str]


class _Masked(NamedTuple):
    data: bytes | None
    """None where masking changes nothing."""
    masks: frozenset[str]


class ContentCopier:
    """Its methods raise `DamagedError` for a value that is not whole."""

    def __init__(self, file: SqliteFile, target: ContentWriter) -> None:
        self.file, self._target = file, target
        self._row = lru_cache(_KEPT_PIECES)(self._read_row)
        self._copied: set[bytes] = set()
        self._secrets = Secrets()
        self._version: Hashable = None
        self._surveys: dict[bytes, _Survey] = {}
        self._results: dict[tuple[bytes, str], Copied] = {}
        self._clean: set[tuple[bytes, str]] = set()
        self._recent: OrderedDict[Hashable, _Masked] = OrderedDict()
        self._recent_bytes = 0

    def use(self, secrets: Secrets) -> None:
        """Sets what is masked. Whatever these learn from now on may be missed until this is called again."""
        self._secrets = secrets
        if self._version != secrets.version:
            self._version, self._recent_bytes = secrets.version, 0
            for cache in (self._surveys, self._results, self._clean, self._recent):
                cache.clear()

    def copy(self, digest: bytes) -> Copied:
        try:
            self._copy(digest)
        except RecursionError as error:
            raise DamagedError(self.file) from error
        return Copied(digest)

    def copy_masked(self, digest: bytes, name: str) -> Copied:
        """`name` is what the value, which is msgpack, stands under."""
        key = digest, name if is_credential(name) or is_credential("key", name) else ""  # No other name matters.
        if (result := self._results.get(key)) is None:
            try:
                result = self._results[key] = self._copy_list(*key) or self._copy_value(*key)
            except (ValueError, TypeError, RecursionError) as error:
                raise DamagedError(self.file) from error
        return result

    def _copy_value(self, digest: bytes, name: str) -> Copied:
        data, masks = self._masked(digest, name)
        if data is None:
            return self.copy(digest)._replace(masks=masks)
        return Copied(self._target.put(data), masks, data[:SEND_HEAD])

    def _copy_list(self, digest: bytes, name: str) -> Copied | None:
        """A long list that masking changes is stored stretch by stretch, and only hashed as a whole."""
        size, piece = self._row(digest)
        if size <= _SMALL or not piece.is_joined:
            return None
        if not (parts := self._masked_parts(piece, name)) or not (segments := _list_segments(parts)):
            return None
        stretches, hashed = [self.copy_masked(each, name) for each in piece.digests], xxhash.xxh3_128()
        for each in segments:
            hashed.update(each)
        masked = piece._replace(parts=b"".join(each.digest for each in stretches))
        self._target.add(hashed.digest(), sum(map(len, segments)), masked)
        head = b"".join(each[:SEND_HEAD] for each in segments)[:SEND_HEAD]
        return Copied(hashed.digest(), frozenset().union(*(each.masks for each in stretches)), head)

    def _read_row(self, digest: bytes) -> tuple[int, Piece]:
        if (row := read_pieces(self.file, [digest]).get(digest)) is None:
            raise DamagedError(self.file)
        return row

    def _copy(self, digest: bytes) -> None:
        if digest not in self._copied:
            size, piece = self._row(digest)
            for part in piece.digests:
                self._copy(part)
            self._target.add(digest, size, piece)
            self._copied.add(digest)

    def _survey(self, digest: bytes) -> _Survey:
        if (survey := self._surveys.get(digest)) is None:
            _, piece = self._row(digest)
            parts = [self._survey(each) for each in piece.digests]
            may_hold = any(each.may_hold_secret for each in parts) or self._secrets.may_be_in(piece.body)
            masks = frozenset(masks_in(piece.body)).union(*(each.masks for each in parts))
            survey = self._surveys[digest] = _Survey(may_hold, masks)
        return survey

    def _masked(self, digest: bytes, name: str) -> _Masked:
        survey, key = self._survey(digest), (digest, name)
        if key in self._clean or not (survey.may_hold_secret or is_credential(name)):
            return _Masked(None, survey.masks)
        if (masked := self._recall(key)) is None:
            masked = self._mask(digest, name)
            if masked.data is None:
                self._clean.add(key)
            else:
                self._keep(key, masked)
        return masked

    def _mask(self, digest: bytes, name: str) -> _Masked:
        size, piece = self._row(digest)
        if size <= _SMALL or piece.parts is None or not (piece.is_joined or self._has_plain_names(piece, name)):
            data = self._bytes(digest)
            masked = self._secrets.mask_packed(data, name)
            return _Masked(None if masked == data else masked, frozenset(masks_in(masked)))
        name = name if piece.is_joined else ""
        masks = self._survey(digest).masks.union(*(self._masked(each, name).masks for each in piece.digests))
        return _Masked(_filled(piece, parts) if (parts := self._masked_parts(piece, name)) else None, masks)

    def _masked_parts(self, piece: Piece, name: str) -> list[bytes] | None:
        """Returns None if masking changes none of them."""
        parts = [(each, self._masked(each, name).data) for each in piece.digests]
        return [data or self._bytes(each) for each, data in parts] if any(data for _, data in parts) else None

    def _has_plain_names(self, piece: Piece, name: str) -> bool:
        """Says whether a piece holds no secret itself, and no name that would make one of a part."""
        lower = piece.body.lower()
        return not (name or any(each in lower for each in _HOLDERS) or self._secrets.may_be_in(piece.body))

    def _bytes(self, digest: bytes) -> bytes:
        if (known := self._recall(digest)) and known.data:
            return known.data
        size, piece = self._row(digest)
        if size <= _SMALL or piece.parts is None:
            data = read_bytes(self.file, digest)
        elif sum(self._row(each)[0] - 5 for each in piece.digests) > size:  # A header takes up to five bytes.
            raise DamagedError(self.file)
        else:
            data = _filled(piece, [*map(self._bytes, piece.digests)])
        self._keep(digest, _Masked(data, frozenset()))
        return data

    def _recall(self, key: Hashable) -> _Masked | None:
        if key in self._recent:
            self._recent.move_to_end(key)
        return self._recent.get(key)

    def _keep(self, key: Hashable, value: _Masked) -> None:
        self._recent[key] = value
        self._recent_bytes += len(value.data or b"")
        while self._recent_bytes > _KEPT_BYTES:
            self._recent_bytes -= len(self._recent.popitem(last=False)[1].data or b"")


def _list_segments(stretches: Sequence[bytes]) -> list[bytes | memoryview] | None:
    """Returns the bytes of the list that these make, without copying them. Returns None for those of a dict."""
    lengths, items = zip(*map(without_header, stretches), strict=True)
    return [list_header(sum(lengths)), *items] if all(lengths) else None


def _filled(piece: Piece, parts: Sequence[bytes]) -> bytes:
    """Returns the value of a piece that has these in its holes."""
    if piece.is_joined and (segments := _list_segments(parts)):
        return b"".join(segments)
    return repack(piece.fill(map(unpack_inert, parts), lambda code, body: inert(code, repack(body)), inert))
