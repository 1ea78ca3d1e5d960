"""Spares a long conversation from being converted again, message by message, at every step.

Messages are recognised by their content and never by identity, since a node may change one in place.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Generic, TypeVar

import ormsgpack
import xxhash
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from backedge.model import secrets

_T = TypeVar("_T")
STRETCH = 16
_MOST_BYTES = 32 * 2**20
_CLASSES = {kind: kind.__name__ for kind in (AIMessage, HumanMessage, SystemMessage, ToolMessage)}
"""What these are serialized as follows from their attributes alone. A subclass may have its own ways."""
_ONLY_PLAIN = (
    ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    | ormsgpack.OPT_PASSTHROUGH_UUID
)


def is_long_conversation(value: Any) -> bool:
    return type(value) is list and len(value) > STRETCH and type(value[-1]) in _CLASSES


class MessageCache(Generic[_T]):
    """Remembers what a pure function makes of each stretch of a list of messages. Any thread may call it."""

    def __init__(self, convert: Callable[[Sequence[Any]], _T]) -> None:
        self._convert = convert
        self._results: dict[bytes, _T] = {}
        self._bytes = 0

    def map(self, messages: Sequence[Any]) -> Iterator[_T]:
        """Yields a result for each stretch. The items need not be messages."""
        whole = len(messages) - len(messages) % STRETCH
        # The last few go one by one, or each new message would have them all converted again.
        for start, end in pairwise([*range(0, whole, STRETCH), *range(whole, len(messages) + 1)]):
            stretch = messages[start:end]
            content = _content(stretch)
            yield self._remembered(content, stretch) if content else self._convert(stretch)

    def _remembered(self, content: bytes, stretch: Sequence[Any]) -> _T:
        digest = xxhash.xxh3_128_digest(content, seed=secrets.count())  # A result may have been masked.
        if (result := self._results.get(digest)) is None:
            if self._bytes > _MOST_BYTES:
                self._results, self._bytes = {}, 0
            result = self._results[digest] = self._convert(stretch)
            self._bytes += len(content)
        return result


def _content(messages: Sequence[Any]) -> bytes | None:
    """Returns None unless they are LangChain's own messages, holding nothing but built-in values."""
    try:
        attributes = [(_CLASSES[type(each)], each.__dict__, each.__pydantic_extra__) for each in messages]
        return ormsgpack.packb(attributes, option=_ONLY_PLAIN)
    except (KeyError, ormsgpack.MsgpackEncodeError):
        return None
