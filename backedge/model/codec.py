"""Decodes what LangGraph's serializer wrote. Unlike that serializer, it imports and calls nothing named in the data."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final

import ormsgpack
import xxhash

from backedge.model.values import Object, Unknown, Value, fingerprint

MAX_BYTES: Final = 64 * 2**20
"""A stored value larger than this is not read."""

ONE_ARGUMENT, ARGUMENTS, KEYWORDS, _METHOD, _PYDANTIC_1, _PYDANTIC_2, _ARRAY, _SNAPSHOT, _TRANSCRIPT = range(9)
PLACEHOLDER: Final = ("backedge.model", "Unknown")
"""The class under which an export stores a value that it could not read."""
READABLE: Final = ("msgpack", "null", "bytes", "bytearray")
"""The encodings that today's serializer writes, and that can be read without running code."""
ObjectDecoder = Callable[[int, bytes], Value]
"""Does as `decode_extension`, and may give the same object for the same bytes."""
_MAX_OBJECT_NESTING = 32
_parse_json = json.JSONDecoder().raw_decode


@dataclass(frozen=True, slots=True)
class Packed:
    """A value as a serializer wrote it."""

    encoding: str
    data: bytes
    shown: "Packed | None" = None
    """The same value in a readable encoding, where this one is not."""

    @property
    def digest(self) -> bytes:
        return xxhash.xxh3_128_digest(self.data)


def decode_extension(code: int, data: bytes) -> Value:
    """Returns the object that a msgpack extension holds."""
    return _Unpacker().extension(code, data)


def decode(encoding: str | None, data: bytes | None, objects: ObjectDecoder | None = None) -> Value:
    """Returns the value in a row, or an `Unknown` that says why it cannot be had. `Secrets.decode` also masks it."""
    if encoding == "null":
        return None
    if data is None or len(data) > MAX_BYTES:
        return Unknown(f"missing, or larger than {MAX_BYTES // 2**20} MB")
    if encoding in ("bytes", "bytearray"):
        return data
    if encoding == "pickle":
        return Unknown("pickled: reading it would run code")
    if encoding not in ("msgpack", "json"):
        return Unknown(f"encrypted ({encoding})" if "+" in str(encoding) else f"in an unknown encoding ({encoding})")
    try:
        if encoding == "json":
            return json.loads(data, object_hook=_from_json)
        return ormsgpack.unpackb(data, ext_hook=objects or _Unpacker().extension, option=ormsgpack.OPT_NON_STR_KEYS)
    except (ValueError, TypeError, RecursionError) as error:
        return Unknown(f"damaged or too deeply nested ({error})")


def decode_metadata(data: bytes | None) -> dict[str, Any]:
    """Returns an empty dict where the metadata cannot be read."""
    try:
        metadata, _ = _parse_json((data or b"").decode().lstrip())
    except (ValueError, RecursionError):
        return {}
    return metadata if isinstance(metadata, dict) else {}


class _Unpacker:
    def __init__(self) -> None:
        self._nesting = 0

    def unpack(self, data: bytes) -> Value:
        return ormsgpack.unpackb(data, ext_hook=self.extension, option=ormsgpack.OPT_NON_STR_KEYS)

    def extension(self, code: int, data: bytes) -> Value:
        if self._nesting >= _MAX_OBJECT_NESTING:
            return Unknown(f"objects nested deeper than {_MAX_OBJECT_NESTING} levels")
        self._nesting += 1
        try:
            return to_object(code, self.unpack(data))
        except (ValueError, TypeError) as error:
            return Unknown(f"damaged ({error})")
        finally:
            self._nesting -= 1


def to_object(code: int, body: Any) -> Value:
    """Returns the object that an unpacked extension stands for."""
    if code == _SNAPSHOT:
        return body
    if code == _TRANSCRIPT:
        return Unknown("kept in a transcript")
    if code == _ARRAY:
        dtype, shape, order, data = body
        return Object("numpy", "ndarray", {"dtype": dtype, "shape": shape, "order": order, "data": data})
    module, name, payload, *_ = body
    if not (isinstance(module, str) and isinstance(name, str)):
        raise ValueError("a class has no name")
    if code in (KEYWORDS, _PYDANTIC_1, _PYDANTIC_2):
        return Object(module, name, payload if isinstance(payload, dict) else {"value": payload})
    if code == ARGUMENTS:
        return Object(module, name, {"args": payload})
    if code not in (ONE_ARGUMENT, _METHOD):
        raise ValueError(f"unknown extension {code}")
    if (module, name) == PLACEHOLDER:
        return Unknown(str(payload))
    if module == "builtins" and name in ("set", "frozenset"):
        payload = sorted(payload, key=fingerprint)  # Equal sets are stored in any order.
    return Object(module, name, {"value": payload})


def _from_json(fields: dict[str, Any]) -> Value:
    """Older savers wrote JSON, with objects as constructor calls."""
    path = fields.get("id")
    if fields.get("lc") not in (1, 2) or fields.get("type") != "constructor" or not isinstance(path, list) or not path:
        return fields
    args, keywords = fields.get("args") or [], fields.get("kwargs")
    if not isinstance(keywords, dict) or not keywords:
        keywords = {"value": args[0]} if isinstance(args, list) and len(args) == 1 else {"args": args}
    module, name = ".".join(map(str, path[:-1])), str(path[-1])
    return Object(module, name, keywords)
