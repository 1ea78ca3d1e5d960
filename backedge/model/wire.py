"""Commands and events as lines of JSON, for the socket between Backedge and the probe.

An object with the key "$" stands for what JSON lacks: a tuple, bytes, a dict with other keys than strings, or one of
the model's own classes. Nothing else is ever built from a line.
"""

import base64
import dataclasses
import enum
import importlib
import io
import json
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, Final

from backedge.errors import BackedgeError

VERSION: Final = 1
"""Each side's first line holds this. `probe/boot` repeats it, because it checks in before this module is imported."""

_TAG = "$"
_PACKAGE = "backedge.model."
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_SCALARS = (str, int, float, bool, type(None))


def encode(message: object) -> bytes:
    return _ENCODER.encode(_to_json(message)).encode() + b"\n"


def decode(line: bytes) -> Any:
    try:
        return json.loads(line, object_hook=_from_json)
    except (ValueError, TypeError, KeyError, AttributeError, ImportError) as error:
        raise BackedgeError(f"A message between Backedge and its probe cannot be read: {error}") from error


def read_messages(stream: io.IOBase) -> Iterator[Any]:
    """Ends when the other side does, even in the middle of a line."""
    try:
        while (line := stream.readline()).endswith(b"\n"):
            yield decode(line)
    except OSError:
        return


def _to_json(value: Any) -> Any:
    kind: Any = type(value)
    if kind in _SCALARS:
        return value
    if kind is list:
        return [_to_json(item) for item in value]
    if kind is tuple:
        return {_TAG: "tuple", "items": [_to_json(item) for item in value]}
    if kind.__module__.startswith(_PACKAGE):
        name, fields = _layout(kind)
        return {_TAG: name, **{field: _to_json(getattr(value, field)) for field in fields}}
    if isinstance(value, Mapping):
        if _TAG not in value and all(isinstance(key, str) for key in value):
            return {key: _to_json(item) for key, item in value.items()}
        return {_TAG: "dict", "items": [[_to_json(key), _to_json(item)] for key, item in value.items()]}
    if isinstance(value, bytes | bytearray):
        return {_TAG: "bytes", "base64": base64.b64encode(value).decode()}
    if isinstance(value, _SCALARS):  # Such as a node that is named by a member of a `StrEnum`.
        return value
    raise BackedgeError(f"A {kind.__name__} cannot be sent to the graph's process. Give it as JSON.")


@cache
def _layout(kind: Any) -> tuple[str, tuple[str, ...]]:
    fields = ("value",) if issubclass(kind, enum.Enum) else tuple(each.name for each in dataclasses.fields(kind))
    return f"{kind.__module__.removeprefix(_PACKAGE)}.{kind.__name__}", fields


def _from_json(fields: dict[str, Any]) -> Any:
    match fields.pop(_TAG, None):
        case None:
            return fields
        case "tuple":
            return tuple(fields["items"])
        case "dict":
            return dict(fields["items"])
        case "bytes":
            return base64.b64decode(fields["base64"])
        case name:
            return _model_class(name)(**fields)


@cache
def _model_class(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    kind = getattr(importlib.import_module(_PACKAGE + module), attribute)
    is_data = isinstance(kind, type) and (dataclasses.is_dataclass(kind) or issubclass(kind, enum.Enum))
    if not (is_data and kind.__module__.startswith(_PACKAGE)):
        raise TypeError(f"{name} is not a message")
    return kind
