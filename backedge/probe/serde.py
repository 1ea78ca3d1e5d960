"""Stores any state, even one that was never meant for a checkpointer, and turns live values into plain ones."""

import secrets
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Send

from backedge.model import Value
from backedge.model.codec import decode

_MAX_NESTING = 32
_PROCESS = secrets.token_hex(4)
_originals: dict[str, object] = {}


@dataclass
class Unstorable:
    """Is stored in place of a value that cannot be. The process that stored it reads it back as that very value."""

    type: str
    repr: str
    token: str

    def __new__(cls, type: str, repr: str, token: str) -> Any:
        return _originals[token] if token in _originals else super().__new__(cls)


class TolerantSerializer(JsonPlusSerializer):
    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        try:
            return super().dumps_typed(obj)
        except (TypeError, ValueError, RecursionError):
            return super().dumps_typed(self._storable(obj, ()))

    def _storable(self, value: Any, enclosing: tuple[int, ...]) -> Any:
        if id(value) in enclosing:
            return _stand_in(value)
        try:
            super().dumps_typed([value])
        except (TypeError, ValueError, RecursionError):
            return self._with_stand_ins(value, (*enclosing, id(value)))
        return value

    def _with_stand_ins(self, value: Any, enclosing: tuple[int, ...]) -> Any:
        if len(enclosing) > _MAX_NESTING:
            return _stand_in(value)
        if type(value) is dict and all(isinstance(key, str) for key in value):
            return {key: self._storable(item, enclosing) for key, item in value.items()}
        if type(value) in (list, tuple):
            return [self._storable(item, enclosing) for item in value]
        if isinstance(value, Send):
            return Send(value.node, self._storable(value.arg, enclosing))
        return _stand_in(value)


SERIALIZER = TolerantSerializer()


def plain(value: Any) -> Value:
    """A live value as the screen would read it from a checkpoint."""
    return decode(*SERIALIZER.dumps_typed(value))


def safe_repr(value: object, limit: int = 500) -> str:
    try:
        return repr(value)[:limit]
    except Exception as error:
        return f"<repr raised {type(error).__name__}>"


def lost_values(value: Any, depth: int = 0) -> list[Unstorable]:
    """The stand-ins in a value whose originals ended with an earlier process."""
    if isinstance(value, Unstorable):
        return [value]
    if isinstance(value, Send):
        value = [value.arg]
    if depth > _MAX_NESTING or not isinstance(value, dict | list):
        return []
    return [
        lost for item in (value.values() if isinstance(value, dict) else value) for lost in lost_values(item, depth + 1)
    ]


def _stand_in(value: object) -> Unstorable:
    token = f"{_PROCESS}-{id(value):x}"
    _originals[token] = value
    stand_in = object.__new__(Unstorable)
    stand_in.type, stand_in.repr, stand_in.token = type(value).__qualname__, safe_repr(value), token
    return stand_in
