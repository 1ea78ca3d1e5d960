"""Builds notes and messages from unpacked values, by their classes' type hints. The data never chooses a class."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache, partial
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from backedge.model.codec import decode
from backedge.model.messages import Message, prompt_message, spoken
from backedge.model.msgpack import header_size, list_header, without_header
from backedge.model.notes import Call
from backedge.model.packing import FieldGroup
from backedge.model.values import Object, Value, map_items

Builder = Callable[[Value], Any]


@cache
def builder(kind: Any) -> Builder:
    """Returns the function that makes a `kind` of a stored value, and raises TypeError if it has another shape."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any or kind is object:
        return _unchanged
    if kind is Message:
        return _build_message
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


def unpack_call(data: bytes) -> Call:
    """Returns a packed call as it would be read back from the store."""
    call: Call = builder(Call)(decode("msgpack", data))
    return call


class CallReader:
    """Unpacks calls one after another. Of a prompt that has grown, only the new messages are built."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[bytes, tuple[Message, ...]]] = {}
        """By series, the last prompt's items as they were packed, and as messages."""

    def unpack(self, call: bytes, prompt: bytes, series: str) -> Call:
        (length, items), (known, messages) = without_header(prompt), self._last.get(series, (b"", ()))
        if not prompt.startswith(known, header_size(prompt)):
            known, messages = b"", ()
        new = decode("msgpack", list_header(length - len(messages)) + items[len(known) :])
        messages += tuple(map(_build_message, _checked(list, new)))
        self._last[series] = bytes(items), messages
        return dataclasses.replace(unpack_call(call), prompt=messages)


def _unchanged(value: Value) -> Value:
    return value


def _checked(kind: Any, value: Value) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind}")
    return value


@cache
def _field_builders(kind: type) -> tuple[dict[str, Builder], dict[str, Builder]]:
    """Returns those of its plain fields, and those of its groups."""
    hints = get_type_hints(kind)
    builders = {field.name: builder(hints[field.name]) for field in dataclasses.fields(kind)}
    groups = [name for name in builders if FieldGroup in getattr(hints[name], "__mro__", ())]
    return builders, {name: builders.pop(name) for name in groups}


def _build_record(kind: type, value: Value) -> Any:
    """A field from a later release is left out, and one that an earlier release lacked takes its default."""
    builders, groups = _field_builders(kind)
    fields = {name: builders[name](item) for name, item in _checked(dict, value).items() if name in builders}
    for name, build in groups.items():
        fields[name] = build(value)
    return kind(**fields)


def _build_message(value: Value) -> Any:
    """The probe stores a call's messages as LangGraph serializes them, so that they share parts with the state."""
    if isinstance(value, Object):
        return prompt_message(value)
    if "value" in _checked(dict, value):
        return spoken(_checked(str, value.get("role")), value["value"])
    return _build_record(Message, value)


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
