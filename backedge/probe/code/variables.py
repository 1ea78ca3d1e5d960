"""Copies a frame's local variables as small plain values. No method of the program's runs, not even a `__repr__`."""

import datetime
import decimal
import enum
import inspect
import pathlib
import sys
import uuid
from collections.abc import Iterable
from itertools import islice
from types import FrameType, FunctionType, ModuleType
from typing import Any

from backedge.base.text import cut
from backedge.model import Object, Value, credentials
from backedge.model.masks import mask_for
from backedge.model.secrets import Secrets, given
from backedge.model.values import omitted
from backedge.probe.usercode import is_users

_MOST_VARIABLES = 30
_ROOM = 1_200
"""About how many characters one variable may take. A container shares its room among its parts."""
_LEAST_ROOM = 60
_LONGEST_SECRET = 4_000
_DEEPEST = 4
_SPELLED = (
    *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta),
    *(decimal.Decimal, uuid.UUID, pathlib.PosixPath, complex),
)
_DATA_MODULES = ("langchain_core.messages", "langchain_core.documents", "langgraph.types", "types")
"""Of libraries' objects, only theirs are opened. Any other may be a client, and hold its keys."""


def variables_of(frame: FrameType) -> dict[str, Value]:
    """A module's variables are all its globals, and are left out."""
    if frame.f_locals is frame.f_globals:
        return {}
    named = [(name, value) for name, value in list(frame.f_locals.items()) if str(name).isidentifier()]
    return {name: outline(value, name) for name, value in named[:_MOST_VARIABLES]}


def outline(value: object, name: str = "") -> Value:
    """Returns a bounded copy of a value. It keeps the names of its parts, by which the store finds secrets."""
    try:
        return _named(value, name, _ROOM, 0)
    except Exception:  # Another thread may be changing it.
        return omitted(f"<{type(value).__name__}>")


def _named(value: Any, name: str, room: int, depth: int) -> Value:
    """Outlines a variable or a field. A text under a credential's name is left for the store to learn and mask."""
    is_for_the_store = type(value) is str and len(value) <= room and credentials.is_credential(name)
    return value if is_for_the_store else _outline(value, name, room, depth)


def _outline(value: Any, name: str, room: int, depth: int) -> Value:
    kind = type(value)  # `isinstance` would ask the object for its `__class__`.
    if value is None or kind in (bool, float) or (kind is int and value.bit_length() < 256):
        return value
    if issubclass(kind, enum.Enum):
        return omitted(f"{kind.__name__}.{value._name_}")
    if issubclass(kind, str | bytes) and not credentials.is_secret_type(kind.__name__):
        return _text(value, name, room)
    if kind in _SPELLED:
        return Object(kind.__module__, kind.__name__, {"value": _text(str(value), name, room)})
    if issubclass(kind, float):
        return float.__float__(value)
    if issubclass(kind, type | FunctionType | ModuleType):
        return omitted(f"<{kind.__name__} {type.__getattribute__(kind, '__getattribute__')(value, '__name__')}>")
    if depth < _DEEPEST and (opened := _opened(value, name, room, depth + 1)) is not None:
        return opened
    return omitted(f"<{kind.__name__}>")


def _opened(value: Any, name: str, room: int, depth: int) -> Value:
    """Returns the parts of a container or of a data object, or None for anything else."""
    kind = type(value)
    if issubclass(kind, dict):
        if type(dict.get(value, "configurable")) is dict:  # A config may hold anything, and is kept out of recordings.
            return omitted("<RunnableConfig>")
        return _entries(dict.items(value), dict.__len__(value), room, depth)
    if issubclass(kind, tuple) and (names := _field_names(kind)):
        pairs = zip(names, tuple.__iter__(value), strict=False)
        return Object(kind.__module__, kind.__name__, _entries(pairs, len(names), room, depth))
    for base in (list, tuple, set, frozenset):
        if issubclass(kind, base):
            items = _items([*base.__iter__(value)], name, room, depth)
            return items if base is list else Object("builtins", kind.__name__, {"value": items})
    if issubclass(kind, BaseException):
        arguments = vars(BaseException)["args"].__get__(value)
        return Object(kind.__module__, kind.__name__, {"args": _items([*arguments], name, room, depth)})
    if (fields := _fields(value)) is None:
        return None
    return Object(kind.__module__, kind.__name__, _entries(fields.items(), len(fields), room, depth))


def _field_names(kind: type) -> tuple[str, ...]:
    """Returns the names of a named tuple's items."""
    names = inspect.getattr_static(kind, "_fields", ())
    return names if type(names) is tuple else ()


def _fields(value: object) -> dict[str, Any] | None:
    kind = type(value)
    is_data = kind.__module__.startswith(_DATA_MODULES)
    file = vars(module).get("__file__") if (module := sys.modules.get(kind.__module__)) else None
    if credentials.is_secret_type(kind.__name__) or not (is_data or (file and is_users(file))):
        return None
    try:
        fields: dict[str, Any] = dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        return None
    if kind.__module__.startswith("langchain_core.messages"):
        return {name: fields[name] for name in ("type", "content", "tool_calls") if name in fields}
    return fields


def _entries(entries: Iterable[tuple[Any, Any]], count: int, room: int, depth: int) -> dict[Any, Value]:
    kept = list(islice(entries, max(room // _LEAST_ROOM, 4)))
    share = max(room // max(len(kept), 1), _LEAST_ROOM)
    copy = {}
    for index, (key, item) in enumerate(kept):
        shown = _outline(_as_name(key) or key, "", _LEAST_ROOM, _DEEPEST)
        if isinstance(shown, Object) or shown in copy:
            shown = f"<{type(key).__name__} {index}>"
        copy[shown] = _named(item, _as_name(shown), share, depth)
    return copy | ({"…": omitted(f"{count - len(kept):,} more")} if count > len(kept) else {})


def _items(items: list[Any], name: str, room: int, depth: int) -> list[Value]:
    """A long list keeps both of its ends."""
    half = max(room // _LEAST_ROOM // 4, 2)
    share = max(room // max(min(len(items), 2 * half), 1), _LEAST_ROOM)
    if len(items) == 2 and _is_a_secrets_name(label := _as_name(items[0])):  # A pair may be a header.
        return [_outline(items[0], name, share, depth), _outline(items[1], label, share, depth)]
    if len(items) <= 2 * half:
        return [_outline(item, name, share, depth) for item in items]
    first, last = ([_outline(item, name, share, depth) for item in end] for end in (items[:half], items[-half:]))
    return [*first, omitted(f"… {len(items) - 2 * half:,} more"), *last]


def _as_name(key: Any) -> str:
    if issubclass(type(key), str):
        return str.__getitem__(key, slice(_ROOM))
    return key[:_ROOM].decode(errors="backslashreplace") if type(key) is bytes else ""


def _is_a_secrets_name(name: str) -> bool:
    """Variables are named more loosely than the fields that the store knows: `key`, `db_pass`."""
    return credentials.is_key_name(name) or credentials.is_credential(name)


def _text(value: Any, name: str, room: int) -> Value:
    """A text that is cut is masked first, since the store could not recognise half of a secret."""
    start = slice(room + _LONGEST_SECRET)
    if issubclass(type(value), bytes):
        text = _text(bytes.__getitem__(value, start).decode(errors="backslashreplace"), name, room)
        return Object("builtins", "bytes", {"value": text})
    text = str.__getitem__(value, start)
    is_a_password = name.lower().endswith("pass") and " " not in text
    if _is_a_secrets_name(name) and credentials.is_secret("password" if is_a_password else name, text, holder=name):
        return mask_for(name)
    return text if len(text) <= room else cut(Secrets(given()).mask(text, name), room)
