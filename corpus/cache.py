"""Keeps what was worked out from a folder between runs. Losing it costs only time."""

import os
import tempfile
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import msgspec
import xxhash

from backedge.base.paths import home
from backedge.base.remarks import remark

_Kept = TypeVar("_Kept")
_FORMAT = 4
"""Raise it when reading, chunking or terms change between releases."""


class Cache:
    """One file: a checksum, then a value. The checksum also covers the versions of the code that made the value."""

    def __init__(self, folder: Path, purpose: str) -> None:
        self.path = home() / "indexes" / xxhash.xxh3_128_hexdigest(os.fsencode(f"{folder}\0{purpose}"))
        self._seed = xxhash.xxh3_64_intdigest(f"{_FORMAT} {version('backedge')} {version('snowballstemmer')}".encode())

    def load(self, kind: type[_Kept]) -> _Kept | None:
        with suppress(OSError, msgspec.DecodeError):
            data = memoryview(self.path.read_bytes())
            if data[:8] == xxhash.xxh3_64_digest(data[8:], self._seed):
                return msgspec.msgpack.decode(data[8:], type=kind)
        return None

    def save(self, value: object) -> None:
        data = msgspec.msgpack.encode(value)
        try:
            for folder in (home(), self.path.parent):  # It holds the documents' text, so it is private.
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
                draft = Path(scratch, "draft")
                draft.touch(mode=0o600)
                draft.write_bytes(xxhash.xxh3_64_digest(data, self._seed) + data)
                draft.replace(self.path)
        except OSError as error:
            remark(f"the index cannot be kept in {self.path.parent} ({error.strerror}), so the next start is slow too.")
