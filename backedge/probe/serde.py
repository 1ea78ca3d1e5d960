"""Stores any state, even one that was never meant for a checkpointer, and turns live values into plain ones."""

import copy
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from typing import Any
from weakref import WeakValueDictionary

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send

from backedge.model import Value, secrets
from backedge.model.codec import decode
from backedge.probe.message_cache import MessageCache, is_long_conversation
from backedge.store.contents import list_header, without_header

_MAX_NESTING = 32
_DEEPEST_MOCK = 4
_LONGEST_REPR = 5_000
_STOCK = JsonPlusSerializer()
_SERIALIZED = MessageCache(lambda message: bytes(without_header(_STOCK.dumps_typed([message])[1])[1]))


class _Original:
    """A value that could not be stored. It lives as long as a serializer that has met it."""

    era = os.urandom(4).hex()
    """Changes when an original is let go, since another object may then get its `id`."""

    def __init__(self, value: object) -> None:
        self.value, self.token = value, f"{self.era}-{id(value):x}"

    def __del__(self) -> None:
        type(self).era = f"{(int(self.era, 16) + 1) % 2**32:08x}"


_originals: WeakValueDictionary[str, _Original] = WeakValueDictionary()
"""By the `id` of the value, in hexadecimal."""


@dataclass
class Unstorable:
    """Is stored in place of a value that cannot be. While the original is kept, it reads back as that very value."""

    type: str
    repr: str
    token: str

    def __new__(cls, type: str, repr: str, token: str) -> Any:
        original = _originals.get(token.partition("-")[2])
        return original.value if original and original.token == token else super().__new__(cls)


class TolerantSerializer(JsonPlusSerializer):
    """Writes as the graph's `own` serializer does, with stand-ins for what that refuses.

    Encryption is left out: a debugger must be able to show what it stores.
    """

    def __init__(self, own: SerializerProtocol | None = None, *, keeps_originals: bool = True) -> None:
        super().__init__()
        self._reader = own or JsonPlusSerializer()
        self._writer = own.serde if isinstance(own, EncryptedSerializer) else self._reader
        self._kept: set[_Original] | None = set() if keeps_originals else None

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            if type(self._writer) is JsonPlusSerializer and is_long_conversation(obj):
                with suppress(TypeError):
                    return "msgpack", b"".join([list_header(len(obj)), *_SERIALIZED.map(obj)])
            return self._write(obj)
        except Exception:  # Pickle, and a model's own serializers, raise errors of any type.
            return self._writer.dumps_typed(self._storable(obj, ()))

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return (self._reader if "+" in data[0] else self._writer).loads_typed(data)

    def with_msgpack_allowlist(self, extra_allowlist: Iterable[tuple[str, ...] | type]) -> "TolerantSerializer":
        if not isinstance(self._writer, JsonPlusSerializer):
            return self
        clone = copy.copy(self)
        clone._writer = self._writer.with_msgpack_allowlist(extra_allowlist)
        return self if clone._writer is self._writer else clone

    def release(self) -> None:
        """Lets go of the values that could not be stored."""
        if self._kept:
            self._kept.clear()

    def _write(self, value: Any) -> tuple[str, bytes]:
        """A mock has every method that a serializer looks for, and would count thousands of calls."""
        if (kind := _mock_class()) and _holds(value, kind, 0):
            raise TypeError("A mock cannot be stored.")
        return self._writer.dumps_typed(value)

    def _storable(self, value: Any, enclosing: tuple[int, ...]) -> Any:
        if id(value) in enclosing:
            return self._stand_in(value)
        try:
            self._write([value])
        except Exception:
            return self._with_stand_ins(value, (*enclosing, id(value)))
        return value

    def _with_stand_ins(self, value: Any, enclosing: tuple[int, ...]) -> Any:
        if len(enclosing) > _MAX_NESTING:
            return self._stand_in(value)
        if type(value) is dict and all(isinstance(key, str) for key in value):
            return {key: self._storable(item, enclosing) for key, item in value.items()}
        if type(value) in (list, tuple):
            return [self._storable(item, enclosing) for item in value]
        if isinstance(value, Send):
            return Send(value.node, self._storable(value.arg, enclosing))
        return self._stand_in(value)

    def _stand_in(self, value: object) -> Unstorable:
        key = f"{id(value):x}"
        if self._kept is not None:
            self._kept.add(_originals.get(key) or _originals.setdefault(key, _Original(value)))
        original = _originals.get(key)
        with suppress(Exception):
            secrets.learn_repr(repr(value)[:_LONGEST_REPR])
        stand_in = object.__new__(Unstorable)
        stand_in.type, stand_in.repr = type(value).__qualname__, safe_repr(value)
        stand_in.token = original.token if original else f"{_Original.era}-{key}"
        return stand_in


def _mock_class() -> Any:
    """Returns the base class of mocks, while the program has any. Each has a class of its own."""
    mock = sys.modules.get("unittest.mock")
    names = ("Mock", "MagicMock", "AsyncMock", "NonCallableMagicMock") if mock else ()
    has_any = any(each.__name__ == name for name in names for each in getattr(mock, name, bool).__subclasses__())
    return mock and has_any and mock.NonCallableMock


def _holds(value: Any, kind: type, depth: int) -> bool:
    if issubclass(type(value), kind):
        return True
    if isinstance(value, Send):
        value = [value.arg]
    elif is_dataclass(type(value)):
        value = getattr(value, "__dict__", {})
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return depth < _DEEPEST_MOCK and any(_holds(item, kind, depth + 1) for item in items)


SERIALIZER = TolerantSerializer(keeps_originals=False)


def plain(value: Any) -> Value:
    """Returns a live value as the screen would read it from a checkpoint."""
    return decode(*SERIALIZER.dumps_typed(value))


def safe_repr(value: object, limit: int = 500) -> str:
    try:
        # Masked before it is cut, or half of a secret would stay.
        return secrets.mask_repr(repr(value)[: 10 * limit])[:limit].encode(errors="replace").decode()
    except Exception as error:
        return f"<repr raised {type(error).__name__}>"


def lost_values(value: Any, depth: int = 0) -> list[Unstorable]:
    """Returns the stand-ins in a value whose originals are gone."""
    if isinstance(value, Unstorable):
        return [value]
    if isinstance(value, Send):
        value = [value.arg]
    if depth > _MAX_NESTING or not isinstance(value, dict | list):
        return []
    return [
        lost for item in (value.values() if isinstance(value, dict) else value) for lost in lost_values(item, depth + 1)
    ]
