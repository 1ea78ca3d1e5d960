"""Spells answers as plain data, and builds them again.

A recording is data: the only classes that are built from it are those in this module's tables. An object is a dict
whose "$" says which.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import partial
from pathlib import PosixPath
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import langgraph.types
from langchain_core import messages
from langchain_core.documents import Document
from langgraph.store.base import Item, SearchItem
from pydantic import BaseModel

from backedge.model import Object, Unknown, Value
from backedge.probe.standins import is_vast, safe_repr

TAG = "$"
_DEEPEST = 40
_PLAIN = frozenset({type(None), bool, float, bytes})
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_MESSAGES: dict[str, Any] = {
    name: getattr(messages, name)
    for role in ("AI", "Human", "System", "Tool", "Function", "Chat")
    for name in (f"{role}MessageChunk", f"{role}Message")
} | {"RemoveMessage": messages.RemoveMessage}
_RECORDS: dict[str, tuple[Any, tuple[str, ...]]] = {
    kind.__name__: (kind, fields)
    for kind, fields in (
        (Document, ("page_content", "metadata", "id")),
        (langgraph.types.Command, ("graph", "update", "resume", "goto")),
        (langgraph.types.Send, ("node", "arg")),
        (getattr(langgraph.types, "Overwrite", None), ("value",)),
        (Item, ("value", "key", "namespace", "created_at", "updated_at")),
        (SearchItem, ("value", "key", "namespace", "created_at", "updated_at", "score")),
        (timedelta, ("days", "seconds", "microseconds")),
    )
    if kind
}
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_TEXTUAL: dict[str, tuple[type, Callable[[str], Any]]] = {
    **{kind.__name__: (kind, kind.fromisoformat) for kind in (datetime, date, time)},
    **{kind.__name__: (kind, kind) for kind in (Decimal, UUID, PosixPath, int)},
}
_ERROR = "Exception"
error_codec: dict[str, Callable[[Any], Any]] = {}
"""How to `freeze` and to `thaw` an exception. The module that knows builds on this one, and fills it in."""


class UnrecordableError(Exception):
    """A value could not be built again as it is. The argument is the name of its class."""


def freeze(value: Any, *, exact: bool = True, depth: int = 0) -> Any:
    """Unless it must be `exact`, an object of any other class gives way to its fields or its `repr`."""
    kind = type(value)
    if kind in _PLAIN or (kind is int and -(2**63) <= value < 2**63):
        return value
    if kind is str or kind.__name__ == "TextAccessor":  # The latter is what `message.text` gives.
        text = str.__str__(value)
        return (
            text
            if text.isascii() or not _SURROGATE.search(text)
            else {TAG: "str", "bytes": text.encode(errors="surrogatepass")}
        )
    if depth > _DEEPEST or (depth == 0 and is_vast(value)):
        return _stand_in(value, exact=exact)
    name, part = kind.__name__, partial(freeze, exact=exact, depth=depth + 1)
    if kind is list:
        return [part(item) for item in value]
    if kind is dict and TAG not in value and all(map(_is_sound_key, value)):
        return {key: part(item) for key, item in value.items()}
    if kind is dict:
        return {TAG: "dict", "items": [[part(key), part(item)] for key, item in value.items()]}
    if _COLLECTIONS.get(name) is kind:
        return {TAG: name, "items": [part(item) for item in value]}
    if kind is datetime and type(zone := value.tzinfo) is ZoneInfo and zone.key:  # As a database's driver gives.
        return {TAG: name, "text": str(value), "zone": zone.key}
    if name in _TEXTUAL and _TEXTUAL[name][0] is kind and isinstance(getattr(value, "tzinfo", None), timezone | None):
        return {TAG: name, "text": str(value)}
    if name in _RECORDS and _RECORDS[name][0] is kind:
        return {TAG: name, **{field: part(getattr(value, field)) for field in _RECORDS[name][1]}}
    if exact and isinstance(value, Exception) and error_codec:
        return {TAG: _ERROR, "error": error_codec["freeze"](value)}
    bases = (base for base, known in _MESSAGES.items() if not exact and isinstance(value, known))
    if base := name if _MESSAGES.get(name) is kind else next(bases, None):
        held = vars(value) | (value.__pydantic_extra__ or {})
        fields = {key: item for key, item in held.items() if item or key in ("content", "type") or item == 0}
        # Providers leave their own objects in a message's metadata, which is stored as dicts in any case.
        return {TAG: base, **{key: part(item, exact=exact and key == "artifact") for key, item in fields.items()}}
    plainer = _stand_in(value, exact=exact)
    return plainer if isinstance(plainer, str) else part(plainer)


def _is_sound_key(key: Any) -> bool:
    return type(key) is str and (key.isascii() or not _SURROGATE.search(key))


def thaw(data: Any) -> Any:
    """Raises for data that `freeze` did not make."""
    if isinstance(data, list):
        return [thaw(item) for item in data]
    if not isinstance(data, dict):
        return data
    if data.get(TAG) == _ERROR:
        return error_codec["thaw"](data["error"])
    name, fields = data.get(TAG), {key: thaw(item) for key, item in data.items() if key != TAG}
    if name is None:
        return fields
    if name == "str":
        return fields["bytes"].decode(errors="surrogatepass")
    if name == "dict" or name in _COLLECTIONS:
        return _COLLECTIONS.get(name, dict)(fields["items"])
    if name == "datetime" and "zone" in fields:
        return datetime.fromisoformat(fields["text"]).astimezone(ZoneInfo(fields["zone"]))
    if name in _TEXTUAL:
        return _TEXTUAL[name][1](fields["text"])
    if name in _MESSAGES:
        return _message(name, fields)
    if name in _RECORDS:
        return _RECORDS[name][0](**fields)
    raise ValueError(f"Backedge builds no {name} from a recording")


def from_stored(value: Value, other: Callable[[Object, dict[str, Any]], Any] | None = None) -> Any:
    """Builds a value that was read from a checkpoint. An object of any `other` class may give way to its fields."""
    if isinstance(value, list):
        return [from_stored(item, other) for item in value]
    if isinstance(value, dict):
        return {key: from_stored(item, other) for key, item in value.items()}
    if isinstance(value, Unknown):
        raise ValueError(f"part of it is not known ({value.reason})")
    if not isinstance(value, Object):
        return value
    name, fields = value.name, from_stored(value.fields, other)
    only = fields.get("value", fields.get("args", fields)) if len(fields) == 1 else fields
    if name in _MESSAGES and value.module.startswith("langchain"):
        return _message(name, fields)
    if name in _RECORDS and _RECORDS[name][0].__module__ == value.module:
        kind, names = _RECORDS[name]
        return (
            kind(*fields["args"]) if "args" in fields else kind(**{key: fields[key] for key in names if key in fields})
        )
    if name in _TEXTUAL and isinstance(only, str):
        return _TEXTUAL[name][1](only)
    if name in _COLLECTIONS:
        return _COLLECTIONS[name](only)
    return other(value, fields) if other else only


def _stand_in(value: Any, *, exact: bool) -> Any:
    if exact:
        raise UnrecordableError(type(value).__name__)
    if isinstance(value, BaseModel):
        with suppress(Exception):
            return value.model_dump(mode="json", warnings=False)
    bases: tuple[Any, ...] = (dict, list, tuple, int, float)
    for base in bases:
        if isinstance(value, base) and type(value) is not base:
            return base(value)
    return str.__str__(value) if isinstance(value, str) else safe_repr(value)


def _message(name: str, fields: dict[str, Any]) -> Any:
    if name == "RemoveMessage":
        return messages.RemoveMessage(fields["id"])
    return _MESSAGES[name](**{key: item for key, item in fields.items() if key != "type"})
