"""Works on msgpack without building the objects in it."""

from collections.abc import Callable
from functools import partial
from typing import Any, Final

import ormsgpack

FIRST_OWN_EXTENSION: Final = 125
"""The store keeps the extensions from this one on for itself."""

repack: Callable[[Any], bytes] = partial(ormsgpack.packb, option=ormsgpack.OPT_NON_STR_KEYS)
unpack: Callable[..., Any] = partial(ormsgpack.unpackb, option=ormsgpack.OPT_NON_STR_KEYS)


def unpack_inert(data: bytes) -> Any:
    """Unpacks msgpack but leaves its objects packed, so that `repack` gives the bytes back."""
    return unpack(data, ext_hook=inert)


def inert(code: int, data: bytes) -> ormsgpack.Ext:
    if code >= FIRST_OWN_EXTENSION:
        raise ValueError("a serializer uses one of the store's extensions")
    return ormsgpack.Ext(code, data)


def list_header(length: int) -> bytes:
    """Returns the bytes that begin a msgpack list."""
    if length < 16:
        return bytes([0x90 + length])
    return b"\xdc" + length.to_bytes(2, "big") if length < 2**16 else b"\xdd" + length.to_bytes(4, "big")


def header_size(data: bytes) -> int:
    """Returns how many bytes come before the items of a list. Anything else is taken to have a header of one."""
    return 3 if data[0] == 0xDC else 5 if data[0] == 0xDD else 1


def without_header(data: bytes) -> tuple[int, memoryview]:
    """Returns the length of a msgpack list, and the bytes of its items. Anything else has a length of 0."""
    kind, start = data[0], header_size(data)
    length = int.from_bytes(data[1:start], "big") if start > 1 else kind - 0x90 if 0x90 <= kind < 0xA0 else 0
    return length, memoryview(data)[start:]
