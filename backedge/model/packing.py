"""Backedge's one encoder: dataclasses and plain values as msgpack, for the store, an export and the wire."""

import dataclasses
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache, partial
from typing import Any

import ormsgpack
from ormsgpack import Ext

from backedge.model.codec import ARGUMENTS, KEYWORDS, ONE_ARGUMENT, PLACEHOLDER, Packed, decode
from backedge.model.msgpack import unpack, unpack_inert
from backedge.model.values import ABSENT, MAX_DEPTH, Object, Unknown

_OPTIONS = (
    ormsgpack.OPT_NON_STR_KEYS
    | ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_UUID
)
# These extensions spell what a checkpoint cannot hold. They are never stored.
_OBJECT, _UNKNOWN, _ABSENT, _INTEGER, _TEXT, _PAIRS = range(100, 106)


class FieldGroup:
    """A dataclass whose fields are packed among those of its owner. So a stored note's fields can be regrouped."""


def pack(value: Any) -> bytes:
    """Packs a value as LangGraph's serializer would have, and a dataclass as a dict of its fields."""
    return _pack(value, _as_stored, exact=False)


def pack_exactly(value: Any) -> bytes:
    """Packs a value so that `unpack_exactly` gives it back. Raises TypeError for a class that it does not know."""
    return _pack(value, _as_exact, exact=True)


def unpack_exactly(data: bytes | memoryview) -> Any:
    """Dataclasses come back as dicts, and tuples as lists."""
    return unpack(data, ext_hook=_from_exact)


def spliced(encoding: str | None, data: bytes | None) -> Any:
    """Returns a stored value in a form that can be part of what `pack` takes. Objects in msgpack stay as they are."""
    if encoding != "msgpack" or data is None:
        return decode(encoding, data)
    try:
        return unpack_inert(data)
    except (ValueError, TypeError):
        return Unknown("damaged")


def fields_of(record: Any) -> dict[str, Any]:
    """Returns a dataclass's fields by name."""
    kind: Any = type(record)
    return {name: getattr(record, name) for name in _field_names(kind)}


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(kind))


def _pack(value: Any, spell: Callable[[Any], Any], *, exact: bool) -> bytes:
    try:
        return ormsgpack.packb(value, default=spell, option=_OPTIONS)
    except ormsgpack.MsgpackEncodeError:
        return ormsgpack.packb(_fitted(spell, exact, 0, value), option=_OPTIONS)


def _as_stored(value: Any) -> Any:
    match value:
        case Object(module, name, fields) if fields.keys() == {"value"}:
            return Ext(ONE_ARGUMENT, pack((module, name, fields["value"])))
        case Object(module, name, fields) if fields.keys() == {"args"}:
            return Ext(ARGUMENTS, pack((module, name, fields["args"])))
        case Object(module, name, fields):
            return Ext(KEYWORDS, pack((module, name, fields)))
        case Unknown(reason):
            return Ext(ONE_ARGUMENT, pack((*PLACEHOLDER, reason)))
        case Packed():
            readable = value.shown or value
            return spliced(readable.encoding, readable.data)
    return None if value is ABSENT else _as_builtin(value)


def _as_exact(value: Any) -> Any:
    match value:
        case Object(module, name, fields):
            return Ext(_OBJECT, pack_exactly((module, name, fields)))
        case Unknown(reason):
            return Ext(_UNKNOWN, pack_exactly(reason))
    return Ext(_ABSENT, pack(None)) if value is ABSENT else _as_builtin(value)


def _as_builtin(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        fields = fields_of(value)
        for name in [name for name, each in fields.items() if isinstance(each, FieldGroup)]:
            fields |= fields_of(fields.pop(name))
        return fields
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple):
        return list(value)
    raise TypeError(type(value).__name__)


def _fitted(spell: Callable[[Any], Any], exact: bool, depth: int, value: Any) -> Any:
    """Replaces what msgpack cannot hold: lone surrogates, huge integers and deep nesting."""
    part = partial(_fitted, spell, exact, depth + 1)
    if isinstance(value, str):
        replaced = value.encode(errors="replace").decode()
        return Ext(_TEXT, pack(value.encode(errors="surrogatepass"))) if exact and replaced != value else replaced
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return Ext(_INTEGER, pack(hex(value))) if exact else spell(Object("builtins", "int", {"value": f"{value:d}"}))
    if value is None or isinstance(value, int | float | bytes | bytearray | Ext):
        return value
    if depth > 3 * MAX_DEPTH:
        return spell(Unknown("nested too deeply"))
    if isinstance(value, list | tuple):
        return tuple(map(part, value))
    if not isinstance(value, dict):
        return part(spell(value))
    pairs = [(part(key), part(item)) for key, item in value.items()]
    if not any(isinstance(key, Ext) for key, _ in pairs):
        return dict(pairs)
    return Ext(_PAIRS, pack(pairs)) if exact else {ascii(key): part(item) for key, item in value.items()}


_FROM_EXACT: dict[int, Callable[[Any], Any]] = {
    _OBJECT: lambda parts: Object(*parts),
    _UNKNOWN: Unknown,
    _ABSENT: lambda _: ABSENT,
    _INTEGER: partial(int, base=16),
    _TEXT: lambda data: data.decode(errors="surrogatepass"),
    _PAIRS: dict,
}


def _from_exact(code: int, data: bytes) -> Any:
    return _FROM_EXACT[code](unpack_exactly(data))
