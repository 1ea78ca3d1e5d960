"""Writes plain values as LangGraph's serializer would have. The reverse of `codec`."""

from typing import Any

import msgspec

from backedge.model import ABSENT, Object, Unknown, Value
from backedge.model.codec import ARGUMENTS, KEYWORDS, ONE_ARGUMENT, PLACEHOLDER, decode_as_stored


def encode(value: Value) -> bytes:
    """As msgpack."""
    return msgspec.msgpack.encode(_packable(value))


def spliced(encoding: str | None, data: bytes | None) -> Any:
    """A stored value, ready to be a part of what `encode` takes. Sound msgpack stays as it is, byte for byte."""
    if encoding != "msgpack" or data is None:
        return decode_as_stored(encoding, data)
    try:
        return msgspec.msgpack.decode(data, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return Unknown("damaged")


def _packable(value: Value) -> Any:
    match value:
        case dict():
            return {key: _packable(item) for key, item in value.items()}
        case list() | tuple():
            return [_packable(item) for item in value]
        case Unknown(reason):
            return _extension(ONE_ARGUMENT, *PLACEHOLDER, reason)
        case Object(module, name, fields) if fields.keys() == {"value"}:
            return _extension(ONE_ARGUMENT, module, name, fields["value"])
        case Object(module, name, fields) if fields.keys() == {"args"}:
            return _extension(ARGUMENTS, module, name, fields["args"])
        case Object(module, name, fields):
            return _extension(KEYWORDS, module, name, fields)
        case int() if not -(2**63) <= value < 2**64:  # JSON has room for it, and msgpack has not.
            return _extension(ONE_ARGUMENT, "builtins", "int", str(value))
        case str() if not value.isascii():
            return value.encode(errors="replace").decode()
    return None if value is ABSENT else value


def _extension(code: int, *body: Value) -> msgspec.msgpack.Ext:
    return msgspec.msgpack.Ext(code, encode(body))
