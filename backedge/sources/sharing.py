"""Decodes each message of another program's thread once, although every later checkpoint holds a copy of it."""

import xxhash

from backedge.model import Value
from backedge.model.codec import decode_extension
from backedge.model.values import Shared

_MESSAGE = b"langchain_core.messages"
_KEPT_BYTES = 2 * 2**20


class SharedMessages:
    """An `ObjectDecoder` that gives the same object for the same message. Any thread may call it."""

    def __init__(self) -> None:
        self._recent: dict[bytes, Shared] = {}
        self._older: dict[bytes, Shared] = {}
        self._bytes = 0

    def __call__(self, code: int, data: bytes) -> Value:
        if (shared := self._recent.get(data)) is not None:
            return shared.value
        if _MESSAGE not in data[:32]:
            return decode_extension(code, data)
        if self._bytes > _KEPT_BYTES:
            self._older, self._recent, self._bytes = self._recent, {}, 0
        shared = self._older.get(data) or Shared(
            decode_extension(code, data), xxhash.xxh3_128_digest(data), len(data), (), is_joined=False
        )
        self._recent[data] = shared
        self._bytes += len(data)
        return shared.value
