"""What is stored in place of a value that cannot be serialized, and how such a value is recognised and described."""

import gc
import os
import reprlib
import sys
import weakref
from collections.abc import Callable, Sized
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from typing import Any

from langgraph.types import Send

from backedge.base.text import cut
from backedge.model.secrets import given
from backedge.probe.digests.reading import Fingerprint

MAX_NESTING = 32
_DEEPEST_MOCK = 4
_LONGEST_REPR = 20_000
_CONTAINERS = frozenset({list, tuple, dict, set, frozenset})
_MOST_PARTS = 50_000_000
_FEW_PARTS, _FEW_LEVELS = 10_000, 16


class KeptValue:
    """A value that could not be stored. It lives as long as a serializer that has met it."""

    era = os.urandom(4).hex()
    """Changes when an original is let go, since another object may then get its `id`."""

    def __init__(self, value: object) -> None:
        self.value, self.token = value, f"{self.era}-{id(value):x}"

    def __del__(self) -> None:
        type(self).era = f"{(int(self.era, 16) + 1) % 2**32:08x}"


_originals: weakref.WeakValueDictionary[str, KeptValue] = weakref.WeakValueDictionary()
"""By the `id` of the value, in hexadecimal."""
_spellings: dict[int, tuple[object, list[object], dict[Callable[[Any], str], str]]] = {}
"""By an object's `id`, a weak reference to it, what its attributes were, and its `repr` and digest at that time."""


@dataclass
class Unstorable:
    """Is stored in place of a value that cannot be. While the original is kept, it reads back as that very value."""

    __module__ = "backedge.probe.serde"  # Stored values name it so.

    type: str
    repr: str
    token: str
    digest: str = ""
    """Of its contents, if all of them can be read. A `repr` may leave out any part."""

    def __new__(cls, type: str, repr: str, token: str, digest: str = "") -> Any:
        original = _originals.get(token.partition("-")[2])
        return original.value if original and original.token == token else super().__new__(cls)


def stand_in(value: object, kept: set[KeptValue] | None, *, is_written: bool) -> Unstorable:
    """`kept` gains the original. A value that a task `is_written` may have changed in ways that only `repr` shows."""
    key = f"{id(value):x}"
    if kept is not None:
        kept.add(_originals.get(key) or _originals.setdefault(key, KeptValue(value)))
    if is_written:
        _spellings.pop(id(value), None)
    original = _originals.get(key)
    made = object.__new__(Unstorable)
    made.type, made.repr, made.digest = type(value).__qualname__, safe_repr(value), _remembered(value, _digest)
    if kept is not None:  # A hosted state is stored with its secrets, of which a stand-in needs none.
        made.repr = given().mask_text(made.repr)
    made.token = original.token if original else f"{KeptValue.era}-{key}"
    return made


def safe_repr(value: object, limit: int = 2_000) -> str:
    return cut(_remembered(value, _repr), limit).encode(errors="replace").decode()


def _repr(value: object) -> str:
    try:
        return (reprlib.repr(value) if type(value) in _CONTAINERS else repr(value))[:_LONGEST_REPR]
    except Exception as error:
        return f"<repr raised {type(error).__name__}>"


def _digest(value: object) -> str:
    with suppress(Exception):  # It is then a value that cannot be compared.
        if (fingerprint := Fingerprint(value, pins=False)).is_whole:
            return fingerprint.digest
    return ""


def _remembered(value: object, spell: Callable[[Any], str]) -> str:
    """A `__repr__` may be slow, or run a query, so it is called again only once an object's attributes have changed."""
    key, attributes = id(value), _attributes(value)
    _, known_attributes, texts = _spellings.get(key, (None, None, {}))
    if attributes is None or attributes != known_attributes:
        texts = {}
    if spell not in texts:
        texts[spell] = spell(value)
        if (attributes := _attributes(value)) is not None:
            with suppress(TypeError):  # It takes no weak reference.
                reference = weakref.ref(value, lambda _, forget=_spellings.pop: forget(key, None))  # type: ignore[misc]
                _spellings[key] = reference, attributes, texts
    return texts[spell]


def _attributes(value: object) -> list[object] | None:
    """Outlines what an object holds, without keeping any of it alive."""
    try:
        held = list(object.__getattribute__(value, "__dict__").values())
    except AttributeError:
        return None
    return [each if type(each) in (int, float, str) else (id(each), _length(each)) for each in held]


def _length(value: Any) -> int:
    return len(value) if type(value) in _CONTAINERS else 0


def is_vast(value: Any) -> bool:
    """Says whether a value holds its parts so many times over that to write them all out would fill the memory."""
    level = [value]
    for _ in range(_FEW_LEVELS):
        if not (level := [each for each in level if type(each) in _CONTAINERS]):
            return False
        if sum(map(len, level)) > _FEW_PARTS and 2 * len({*map(id, level)}) <= len(level):
            break
        level = gc.get_referents(*level)
    try:
        return _count_parts(value, {}) > _MOST_PARTS
    except RecursionError:
        return False


def _count_parts(container: Sized, counts: dict[int, int]) -> int:
    if id(container) not in counts:
        counts[id(container)] = 0  # A cycle adds nothing.
        inner = (each for each in gc.get_referents(container) if type(each) in _CONTAINERS)
        counts[id(container)] = len(container) + sum(_count_parts(each, counts) for each in inner)
    return counts[id(container)]


def holds_mock(value: Any, depth: int = 0) -> bool:
    """A mock has every method that a serializer looks for, and would count thousands of calls."""
    if (mock := getattr(sys.modules.get("unittest.mock"), "NonCallableMock", None)) is None:
        return False
    if issubclass(type(value), mock):
        return True
    if isinstance(value, Send):
        value = [value.arg]
    elif is_dataclass(type(value)):
        value = getattr(value, "__dict__", {})
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return depth < _DEEPEST_MOCK and any(holds_mock(item, depth + 1) for item in items)


def lost_values(value: Any, depth: int = 0) -> list[Unstorable]:
    """Returns the stand-ins in a value whose originals are gone."""
    if isinstance(value, Unstorable):
        return [value]
    if isinstance(value, Send):
        value = [value.arg]
    if depth > MAX_NESTING or not isinstance(value, dict | list):
        return []
    return [
        lost for item in (value.values() if isinstance(value, dict) else value) for lost in lost_values(item, depth + 1)
    ]
