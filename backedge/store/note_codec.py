"""Turns notes into msgpack with their secrets masked, and stored values back into notes. It knows no note's fields."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, cast, get_args, get_origin, get_type_hints

import ormsgpack
import xxhash

from backedge.model import secrets
from backedge.model.codec import KEYWORDS, ONE_ARGUMENT, PLACEHOLDER, Packed, decode
from backedge.model.values import ABSENT, MAX_DEPTH, Object, Unknown, Value, map_items
from backedge.store.contents import Piece, list_header, pack, unpack_inert, without_header

Builder = Callable[[Value], Any]
_Note = TypeVar("_Note")
_OPTIONS = ormsgpack.OPT_NON_STR_KEYS | ormsgpack.OPT_PASSTHROUGH_DATACLASS | ormsgpack.OPT_PASSTHROUGH_ENUM
_STRETCH, _MOST_BYTES, _MOST_LISTS = 16, 32 * 2**20, 256


class NotePacker:
    """Packs each field of a note. What a long field shares with an earlier note's is not packed or searched again."""

    def __init__(self) -> None:
        self._stretches: dict[tuple[int, ...], tuple[tuple[Any, ...], memoryview]] = {}
        """Stretches of immutable items with their bytes, by the items' ids, which stay theirs while they are held."""
        self._bytes = 0
        self._clean: dict[bytes, tuple[int, int, bytes]] = {}
        """The length, size and digest of packed lists in which nothing was masked, by their first bytes."""

    def pack(self, note: object) -> dict[str, bytes]:
        return {name: self._field(value) for name, value in _packable(note).items()}

    def _field(self, value: Any) -> bytes:
        try:
            if isinstance(value, Packed) and value.encoding == "msgpack":
                data = self._masked(value.data)
            elif type(value) is tuple and len(value) > _STRETCH:
                stretches = (value[start : start + _STRETCH] for start in range(0, len(value), _STRETCH))
                data = b"".join([list_header(len(value)), *map(self._stretch, stretches)])
            else:
                data = _pack(value)
        except (TypeError, ValueError):
            data = _pack(_sanitized(value, 0))
        return secrets.mask_packed(data) if secrets.found_in(data) else data

    def _stretch(self, items: tuple[Any, ...]) -> memoryview:
        if known := self._stretches.get(ids := tuple(map(id, items))):
            return known[1]
        _, data = without_header(_pack(items))
        if len(items) == _STRETCH and _is_immutable(items):
            if self._bytes > _MOST_BYTES:
                self._stretches, self._bytes = {}, 0
            self._stretches[ids] = items, data
            self._bytes += len(data)
        return data

    def _masked(self, data: bytes) -> bytes:
        length, items = without_header(data)
        if length <= _STRETCH:
            return secrets.mask_packed(data)
        count, size, digest = self._clean.get(start := bytes(items[:256]), (0, 0, b""))
        has_grown = count <= length and xxhash.xxh3_128_digest(items[:size]) == digest
        unseen = list_header(length - count) + items[size:] if has_grown else data
        if secrets.mask_packed(unseen) != unseen:
            return secrets.mask_packed(data)
        if len(self._clean) > _MOST_LISTS:
            self._clean.clear()
        self._clean[start] = length, len(items), xxhash.xxh3_128_digest(items)
        return data


def _is_immutable(value: Any) -> bool:
    if type(value) is tuple:
        return all(map(_is_immutable, value))
    if dataclasses.is_dataclass(value):
        is_frozen = type(value).__hash__ is not None
        return is_frozen and all(_is_immutable(getattr(value, field.name)) for field in dataclasses.fields(value))
    return value is None or type(value) in (str, int, float, bool, bytes)


def unpack_note(kind: type[_Note], fields: Mapping[str, bytes]) -> _Note:
    """Returns a note that a `NotePacker` has packed, as it would be read back from the store."""
    return cast(_Note, builder(cast(Any, kind))({name: decode("msgpack", data) for name, data in fields.items()}))


def body_of(piece: Piece) -> bytes:
    return pack([*piece])


def piece_of(body: bytes) -> Piece | None:
    """Returns None for a damaged body, and for one of format 1, which is JSON."""
    try:
        parts, data = ormsgpack.unpackb(body)
    except (ValueError, TypeError):
        return None
    return Piece(parts, data) if isinstance(parts, bytes | None) and isinstance(data, bytes) else None


def _pack(value: object) -> bytes:
    return ormsgpack.packb(value, default=_packable, option=_OPTIONS)


def _packable(value: Any) -> Any:
    kind: Any = type(value)
    if names := _field_names(kind):
        return {name: getattr(value, name) for name in names}
    if isinstance(value, Packed):
        readable = value.shown or value
        if readable.encoding == "msgpack":
            return unpack_inert(secrets.mask_packed(readable.data))
        return readable.value
    if isinstance(value, Object):
        return ormsgpack.Ext(KEYWORDS, _pack((value.module, value.name, value.fields)))
    if isinstance(value, Unknown):
        return ormsgpack.Ext(ONE_ARGUMENT, _pack((*PLACEHOLDER, value.reason)))
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return list(value)
    if value is ABSENT:
        return None
    return {} if dataclasses.is_dataclass(value) else secrets.mask_repr(str(value))


@cache
def _field_names(kind: Any) -> tuple[str, ...]:
    is_record = dataclasses.is_dataclass(kind) and kind not in (Packed, Object, Unknown)
    return tuple(field.name for field in dataclasses.fields(kind)) if is_record else ()


def _sanitized(value: Any, depth: int) -> Any:
    """Replaces what msgpack cannot hold: lone surrogates, huge integers and deep nesting."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        return ormsgpack.Ext(ONE_ARGUMENT, _pack(("builtins", "int", hex(value))))
    if depth > MAX_DEPTH:
        return Unknown(f"nested deeper than {MAX_DEPTH} levels")
    if isinstance(value, Object):
        return dataclasses.replace(value, fields=_sanitized(value.fields, depth + 1))
    if isinstance(value, Packed):
        return _sanitized(value.value, depth)
    if dataclasses.is_dataclass(value) and not isinstance(value, Unknown):
        value = _packable(value)
    if isinstance(value, Mapping):
        return {_sanitized(key, 0): _sanitized(item, depth + 1) for key, item in value.items()}
    return tuple(_sanitized(item, depth + 1) for item in value) if isinstance(value, list | tuple) else value


@cache
def builder(kind: Any) -> Builder:
    """Returns the function that makes a `kind` of a stored value, and raises TypeError if it has another shape."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any or kind is object:
        return _unchanged
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return partial(_build_record, kind)
    if origin in (Union, UnionType):
        return partial(_build_any_of, NoneType in arguments, [builder(one) for one in arguments if one is not NoneType])
    if origin is Literal:
        return partial(_build_choice, arguments)
    if origin is tuple and arguments[-1] is not ...:
        return partial(_build_row, [*map(builder, arguments)])
    if origin in (dict, Mapping) and arguments[1] is not Any:
        return partial(_build_dict, builder(arguments[1]))
    if origin in (dict, Mapping):
        return partial(_checked, dict)
    if origin is not None:
        return partial(_build_items, origin if origin in (list, set, frozenset) else tuple, builder(arguments[0]))
    return partial(_checked, int | float if kind is float else kind)


def _unchanged(value: Value) -> Value:
    return value


def _checked(kind: Any, value: Value) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind}")
    return value


@cache
def _field_builders(kind: type) -> dict[str, Builder]:
    hints = get_type_hints(kind)
    return {name: builder(hints[name]) for name in _field_names(kind)}


def _build_record(kind: type, value: Value) -> Any:
    """A field from a later release is left out, and one that an earlier release lacked takes its default."""
    fields = _checked(dict, value)
    return kind(**{name: build(fields[name]) for name, build in _field_builders(kind).items() if name in fields})


def _build_any_of(optional: bool, builders: list[Builder], value: Value) -> Any:
    if value is None and optional:
        return None
    for build in builders[:-1]:
        try:
            return build(value)
        except TypeError:
            continue
    return builders[-1](value)


def _build_choice(choices: tuple[Any, ...], value: Value) -> Any:
    if value not in choices:
        raise TypeError(f"expected one of {choices}")
    return value


def _build_row(builders: list[Builder], value: Value) -> tuple[Any, ...]:
    if len(_checked(list, value)) != len(builders):
        raise TypeError(f"expected {len(builders)} items")
    return tuple(build(item) for build, item in zip(builders, value, strict=True))


def _build_dict(build: Builder, value: Value) -> dict[Any, Any]:
    return {key: build(item) for key, item in _checked(dict, value).items()}


def _build_items(kind: Any, build: Builder, value: Value) -> Any:
    if kind is list and build is _unchanged:
        return _checked(list, value)
    return kind(map_items(build, _checked(list, value)))
