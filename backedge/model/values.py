"""Values from a run, as inert data: built-in containers and scalars, plus the three types here."""

from __future__ import annotations

import base64
import enum
import math
from dataclasses import dataclass
from typing import Any, Final, TypeAlias

import ormsgpack

Value: TypeAlias = Any
"""None, bool, int, float, str, bytes, list, dict, Object, Unknown, or ABSENT for a channel with no value."""

Path: TypeAlias = tuple[Any, ...]
"""The keys and indexes that lead to a part of a value."""

MAX_DEPTH: Final = 64
"""Nesting past this is shown as a placeholder."""

CLASS_KEY: Final = "__class__"


class Absent(enum.Enum):
    ABSENT = "absent"


ABSENT: Final = Absent.ABSENT


@dataclass(frozen=True, slots=True)
class Object:
    """An instance of a class that was never imported."""

    module: str
    name: str
    fields: dict[str, Value]
    """Its fields by name. A class that is stored by its arguments has one field: `value`, or `args` for several."""


@dataclass(frozen=True, slots=True)
class Unknown:
    """Stands where a value cannot be known."""

    reason: str


def same(left: Value, right: Value) -> bool:
    """Equality as a reader sees it: 1 is neither True nor 1.0, and NaN is NaN."""
    if left is right:
        return True
    if type(left) is not type(right):
        return False
    if isinstance(left, float):
        return left == right or (math.isnan(left) and math.isnan(right))
    if isinstance(left, Object):
        return (left.module, left.name) == (right.module, right.name) and same(left.fields, right.fields)
    if not isinstance(left, list | dict):
        return bool(left == right)
    if len(left) != len(right):
        return False
    if fingerprint(left) == fingerprint(right):
        return True
    # The bytes also differ when only the order of keys does.
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())
    return all(map(same, left, right))


def fingerprint(value: Value) -> bytes:
    """Bytes that are equal only for values that are the same."""
    try:
        return ormsgpack.packb(value, option=ormsgpack.OPT_NON_STR_KEYS)
    except ormsgpack.MsgpackEncodeError:
        return ascii(value).encode()


def parts(value: Value) -> dict[Any, Value] | list[Value] | None:
    """What a container holds, or None for anything else."""
    if isinstance(value, Object):
        return value.fields
    return value if isinstance(value, dict | list) else None


def at(value: Value, path: Path) -> Value:
    """The part of `value` at `path`, or ABSENT. An unknown value has unknown parts."""
    for key in path:
        if isinstance(value, Unknown):
            break
        held = parts(value)
        if isinstance(held, dict):
            value = held.get(key, ABSENT)
        elif isinstance(held, list) and isinstance(key, int) and -len(held) <= key < len(held):
            value = held[key]
        else:
            return ABSENT
    return value


def to_json(value: Value, *, exact: bool = False, depth: int = 0) -> Any:
    """Strict JSON for a value. With `exact`, odd keys and floats are spelled so that they can be read back."""
    if isinstance(value, float) and not math.isfinite(value):
        spelled = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[repr(value)]
        return {CLASS_KEY: "builtins.float", "value": spelled} if exact else spelled
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if value is ABSENT:
        return None
    if isinstance(value, bytes):
        return {CLASS_KEY: "builtins.bytes", "base64": base64.b64encode(value).decode()}
    if isinstance(value, Unknown):
        return {"__unknown__": value.reason}
    if depth >= MAX_DEPTH:
        return {"__unknown__": f"nested deeper than {MAX_DEPTH} levels"}

    def convert(part: Value) -> Any:
        return to_json(part, exact=exact, depth=depth + 1)

    if isinstance(value, Object):
        fields = {str(key): convert(part) for key, part in value.fields.items()}
        return {CLASS_KEY: f"{value.module}.{value.name}", **fields}
    if not isinstance(value, dict):
        return [convert(part) for part in value]
    spelled_keys = {key if isinstance(key, str) else str(key) for key in value}
    if len(spelled_keys) < len(value) or (exact and not all(isinstance(key, str) for key in value)):
        return {CLASS_KEY: "builtins.dict", "value": [[convert(key), convert(part)] for key, part in value.items()]}
    return {str(key): convert(part) for key, part in value.items()}


def from_json(data: Any) -> Value:
    """Reads back what `to_json` spelled."""
    if isinstance(data, list):
        return [from_json(item) for item in data]
    if not isinstance(data, dict):
        return data
    fields = {key: from_json(item) for key, item in data.items() if key != CLASS_KEY}
    match data.get(CLASS_KEY), fields:
        case "builtins.float", {"value": str(spelled)}:
            return float(spelled)
        case "builtins.bytes", {"base64": str(encoded)}:
            return base64.b64decode(encoded, validate=True)
        case "builtins.dict", {"value": list(pairs)}:
            return {tuple(key) if isinstance(key, list) else key: item for key, item in pairs}
        case str(path), _:
            module, _, name = path.rpartition(".")
            return Object(module, name, fields)
    return fields
