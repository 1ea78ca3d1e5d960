"""Undoes and redoes a body's compression. A body is stored plain, so that it can be read and masked."""

import gzip
import importlib
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple


class _Coding(NamedTuple):
    decode: Callable[[bytes, int], bytes]
    """Takes the start of a stream too, and may stop at so many bytes."""
    encode: Callable[[bytes], bytes]


def codings_in(header: str) -> list[str]:
    """Returns the compressions that a `Content-Encoding` names, in the order in which they were applied."""
    return [name for each in header.lower().split(",") if (name := each.strip()) in _CODINGS]


def decoded(data: bytes, codings: list[str], most: int) -> bytes:
    """Raises each library's own error for damaged data."""
    for name in reversed(codings):
        data = _CODINGS[name].decode(data, most)
    return data


def encoded(data: bytes, codings: list[str]) -> bytes:
    for name in codings:
        data = _CODINGS[name].encode(data)
    return data


def _gunzip(data: bytes, most: int) -> bytes:
    plain = bytearray()
    while data.startswith(b"\x1f\x8b") and len(plain) < most:  # Several members may follow each other.
        member = zlib.decompressobj(16 + zlib.MAX_WBITS)
        plain += member.decompress(data, most)
        data = member.unused_data
    if data and not plain:
        raise zlib.error("not gzip")
    return bytes(plain)


def _inflate(data: bytes, most: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(data, most)
    except zlib.error:  # Some servers leave out zlib's header.
        return zlib.decompressobj(-zlib.MAX_WBITS).decompress(data, most)


def _brotli() -> Any:
    try:
        return importlib.import_module("brotli")
    except ImportError:
        return importlib.import_module("brotlicffi")


def _zstandard() -> Any:
    return importlib.import_module("zstandard")


_GZIP = _Coding(_gunzip, partial(gzip.compress, compresslevel=6, mtime=0))
_CODINGS = {
    "gzip": _GZIP,
    "x-gzip": _GZIP,
    "deflate": _Coding(_inflate, zlib.compress),
    "br": _Coding(
        lambda data, _: _brotli().Decompressor().process(data), lambda data: _brotli().compress(data, quality=4)
    ),
    "zstd": _Coding(
        lambda data, most: _zstandard().ZstdDecompressor().stream_reader(data, read_across_frames=True).read(most),
        lambda data: _zstandard().compress(data),
    ),
}
