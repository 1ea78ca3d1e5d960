"""Values from a run, as inert data: built-in containers and scalars, plus `Object`, `Unknown` and `ABSENT`.

Values are never changed, so the steps of a thread may share them.
"""

from __future__ import annotations

import base64
import enum
import json
import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import compress, count
from operator import iadd, is_not
from typing import Any, Final, TypeAlias, TypeVar
from weakref import ref

import ormsgpack
import xxhash

_T = TypeVar("_T")

Value: TypeAlias = Any
"""None, bool, int, float, str, bytes, list, dict, Object, Unknown, or ABSENT for a channel with no value."""

Path: TypeAlias = tuple[Any, ...]
"""The keys and indexes that lead to a part of a value."""

MAX_DEPTH: Final = 64
"""Nesting past this is shown as a placeholder."""

STAND_IN: Final = "Unstorable"
"""The class of what is stored in place of a value that cannot be."""

OMITTED: Final = "backedge.omitted"
"""The module of an `Object` whose name says what was left out of a value."""

CLASS_KEY: Final = "__class__"
_CONTAINERS = (dict, list)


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

    @property
    def is_damage(self) -> bool:
        """Whether the value was stored, and has been lost since."""
        return self.reason.startswith(("damaged", "no longer stored"))


def omitted(words: str) -> Object:
    return Object(OMITTED, words, {})


class Shared:
    """What the store knows of a value that it holds by content. While this lives, the functions here use it."""

    __slots__ = ("__weakref__", "children", "derived", "digest", "is_joined", "size", "value")

    def __init__(self, value: Value, digest: bytes, size: int, children: Sequence[Shared], *, is_joined: bool) -> None:
        self.value, self.digest, self.size, self.children = value, digest, size, children
        self.is_joined = is_joined
        """Whether the children are consecutive stretches of the value, as they are in a long list or dict."""
        self.derived: dict[Callable[[Value], Any], Any] = {}
        if isinstance(value, _SIZABLE):
            _shared.put(id(value), self)


class SharedTable:
    """Finds the `Shared` values that still live. A `WeakValueDictionary` would cost more than decoding them does."""

    def __init__(self) -> None:
        self._refs: dict[Hashable, ref[Shared]] = {}
        self._room = _SMALLEST_TABLE

    def get(self, key: Hashable) -> Shared | None:
        found = self._refs.get(key)
        return found() if found else None

    def put(self, key: Hashable, shared: Shared) -> None:
        self._refs[key] = ref(shared)
        if len(self._refs) > self._room:
            for old_key, found in self._refs.copy().items():
                if found() is None and self._refs.get(old_key) is found:  # Another thread may be adding to it.
                    self._refs.pop(old_key, None)
            self._room = _SMALLEST_TABLE + 2 * len(self._refs)


_SIZABLE = (str, bytes, list, dict, Object)
_SMALLEST_TABLE = 4096
_shared = SharedTable()
"""By the id of each one's value."""


def measure(value: Value) -> tuple[bytes, int]:
    """Returns a digest that is equal only for values that are the same, and about the value's size in a checkpoint."""
    if shared := _shared.get(id(value)):
        return shared.digest, shared.size
    data = fingerprint(value)
    return xxhash.xxh3_128_digest(data), len(data)


def shared_start(left: Sequence[Value], right: Sequence[Value]) -> int:
    """Returns how many items at the start of two lists are the same."""
    ours, theirs = _shared.get(id(left)), _shared.get(id(right))
    if ours and theirs:
        return _shared_start(ours, theirs)
    shortest = min(len(left), len(right))
    first = next(compress(count(), map(is_not, left, right)), shortest)
    if fingerprint(left[first:shortest]) == fingerprint(right[first:shortest]):
        return shortest
    return next((index for index in range(first, shortest) if not same(left[index], right[index])), shortest)


def _shared_start(left: Shared, right: Shared) -> int:
    if left.digest == right.digest:
        return len(left.value)
    if not (left.is_joined or right.is_joined):
        for index in compress(count(), map(is_not, left.value, right.value)):
            if not same(left.value[index], right.value[index]):
                return index
        return min(len(left.value), len(right.value))
    # Lists of different lengths are cut into stretches of different lengths. Those of the longer are taken apart.
    widths = [len(side.children[0].value) if side.is_joined else 0 for side in (left, right)]
    if widths[0] != widths[1]:
        longer, shorter = (left, right) if widths[0] > widths[1] else (right, left)
        return _shared_start(longer.children[0], shorter)
    start = 0
    for ours, theirs in zip(left.children, right.children, strict=False):
        common = len(ours.value) if ours is theirs else _shared_start(ours, theirs)
        start += common
        if common < widths[0]:
            break
    return start


def remembered(function: Callable[[Value], _T], value: Value) -> _T:
    """Applies a pure function to a value. Its result for a value that steps share is remembered."""
    shared = _shared.get(id(value))
    if shared is None:
        return function(value)
    if function not in shared.derived:
        shared.derived[function] = function(value)
    result: _T = shared.derived[function]
    return result


def map_items(function: Callable[[Value], _T], items: Sequence[Value]) -> tuple[_T, ...]:
    """Applies a pure function to each item. Its results for the stretches that lists share are remembered."""
    shared = _shared.get(id(items))
    if shared is None:
        return tuple(map(function, items))
    if function not in shared.derived:
        if shared.is_joined:
            stretches = [each.derived.get(function) or map_items(function, each.value) for each in shared.children]
            shared.derived[function] = tuple(reduce(iadd, stretches, []))  # Several times quicker than `chain`.
        else:
            shared.derived[function] = tuple(map(function, items))
    results: tuple[_T, ...] = shared.derived[function]
    return results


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
    if not isinstance(left, _CONTAINERS):
        return bool(left == right)
    if len(left) != len(right):
        return False
    if isinstance(left, list):
        return shared_start(left, right) == len(left)
    if not _shared.get(id(left)) and fingerprint(left) == fingerprint(right):
        return True
    # The bytes also differ when only the order of keys does.
    return left.keys() == right.keys() and all(same(item, right[key]) for key, item in left.items())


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
    return value if isinstance(value, _CONTAINERS) else None


def listed(value: Value) -> list[Value]:
    """A list as it is, and anything else as a list of one, which is how reducers take a write."""
    return value if isinstance(value, list) else [value]


def id_of(item: Value) -> str | None:
    fields = parts(item)
    return fields["id"] if isinstance(fields, dict) and isinstance(fields.get("id"), str) else None


def identity(item: Value) -> str | bytes:
    """What an item is known by as its list changes: its id, or else all of it."""
    return id_of(item) or fingerprint(item)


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


def json_text(value: Value) -> str:
    return json.dumps(to_json(value), ensure_ascii=False)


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
