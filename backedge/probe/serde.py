"""Stores any state, even one that was never meant for a checkpointer, and turns live values into plain ones."""

import copy
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import ormsgpack
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send
from pydantic import BaseModel

from backedge.model import Value
from backedge.model.packing import pack, spliced
from backedge.model.secrets import Secrets, given
from backedge.probe.conversations import message_extension
from backedge.probe.internals.serializing import PYDANTIC, pydantic_body, serialize, stock_extension
from backedge.probe.standins import MAX_NESTING, KeptValue, Unstorable, holds_mock, is_vast, stand_in

_NOT_MSGPACK = (type(None), bytes, bytearray)
_SCALARS = frozenset({str, int, float, bool})


class TolerantSerializer(JsonPlusSerializer):
    """Writes as the graph's `own` serializer does, with stand-ins for what that refuses.

    Encryption is left out: a debugger must be able to show what it stores.
    """

    def __init__(self, own: SerializerProtocol | None = None, *, is_for_copies: bool = False) -> None:
        """One that `is_for_copies` keeps no originals and computes no fields, since the graph never reads it back."""
        super().__init__()
        self._reader = own or JsonPlusSerializer()
        self._writer = own.serde if isinstance(own, EncryptedSerializer) else self._reader
        self._kept: set[KeptValue] | None = None if is_for_copies else set()
        self._extension = _copied_extension if is_for_copies else _extension

    def dumps_typed(self, obj: Any, *, is_written: bool = False) -> tuple[str, bytes]:
        """`is_written` says that a task has just returned the value."""
        if type(obj) not in _SCALARS and is_vast(obj):
            return self._write(stand_in(obj, self._kept, is_written=is_written))
        try:
            return self._write(obj)
        except Exception:  # Pickle, and a model's own serializers, raise errors of any type.
            replace = partial(stand_in, kept=self._kept, is_written=is_written)
            return self._write(self._storable(obj, replace, set(), 0))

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
        if type(self._writer) is JsonPlusSerializer and not isinstance(value, _NOT_MSGPACK):
            try:
                return "msgpack", serialize(value, self._extension)
            except ormsgpack.MsgpackEncodeError:
                if not self._writer.pickle_fallback:
                    raise
        if holds_mock(value):
            raise TypeError("A mock cannot be stored.")
        return self._writer.dumps_typed(value)

    def _can_write(self, value: Any) -> bool:
        try:
            self._write([value])
        except Exception:
            return False
        return True

    def _storable(self, value: Any, replace: Callable[[Any], Unstorable], seen: set[int], depth: int) -> Any:
        """Returns a value with stand-ins. `seen` holds the containers taken apart, which may hold themselves."""
        if id(value) not in seen and self._can_write(value):
            return value
        if type(value) is str:
            return _sound(value)
        if id(value) in seen or depth >= MAX_NESTING:
            return replace(value)
        seen.add(id(value))
        part = partial(self._storable, replace=replace, seen=seen, depth=depth + 1)
        if type(value) is dict and all(isinstance(key, str) or self._can_write({key: None}) for key in value):
            return {_sound(key) if type(key) is str else key: part(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return [part(item) for item in value]
        return Send(value.node, part(value.arg)) if isinstance(value, Send) else replace(value)


def _sound(text: str) -> str:
    """Replaces lone surrogates."""
    return text.encode(errors="replace").decode()


def _extension(value: Any) -> Any:
    if message := message_extension(value):
        return message
    if holds_mock(value):
        raise TypeError("A mock cannot be stored.")
    return stock_extension(value)


def _copied_extension(value: Any) -> Any:
    if message := message_extension(value):
        return message
    if getattr(type(value), "model_dump", None) is not BaseModel.model_dump:
        return _extension(value)
    fields = value.model_dump(round_trip=True, warnings=False)
    return ormsgpack.Ext(PYDANTIC, serialize(pydantic_body(type(value), fields), _copied_extension))


SERIALIZER = TolerantSerializer(is_for_copies=True)


def is_encrypting(checkpointer: object) -> bool:
    return isinstance(getattr(checkpointer, "serde", None), EncryptedSerializer)


def plain(value: Any) -> Value:
    """Returns a live value as the screen would read it from a checkpoint."""
    return Secrets(given()).decode(*SERIALIZER.dumps_typed(value))


def captured(value: Any) -> bytes:
    """Returns a live value as msgpack, for a field of a note."""
    encoding, data = SERIALIZER.dumps_typed(value)
    return data if encoding == "msgpack" else pack(spliced(encoding, bytes(data)))
