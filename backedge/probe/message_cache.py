"""Spares a long conversation from being converted again, message by message, at every step.

Messages are recognised by their content and never by identity, since a node may change one in place.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, Generic, NamedTuple, TypeVar

import ormsgpack
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage

from backedge.model import secrets

_T = TypeVar("_T")
_STRETCH = 16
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


class Content(NamedTuple):
    """All that some messages hold. Two are equal only if the messages would be serialized alike."""

    texts: tuple[str | None, ...]
    """These are most of the bytes, and cannot change. Python hashes each once, and has no need to copy or read it."""
    rest: bytes

    def fields(self) -> Iterator[dict[str, Any]]:
        """Yields a copy of each message's fields."""
        for text, (_, fields, _) in zip(self.texts, ormsgpack.unpackb(self.rest), strict=True):
            yield fields if text is None else fields | {"content": text}


def content_of(messages: Sequence[Any]) -> Content | None:
    """Returns None unless they are LangChain's own messages, holding nothing but built-in values."""
    texts, rest = [], []
    try:
        for message in messages:
            kind, fields = _CLASSES[type(message)], message.__dict__
            if type(text := fields["content"]) is str:
                fields = fields.copy()
                fields["content"] = None
            else:
                text = None
            texts.append(text)
            rest.append((kind, fields, message.__pydantic_extra__))
        return Content(tuple(texts), ormsgpack.packb(rest, option=_ONLY_PLAIN))
    except (KeyError, ormsgpack.MsgpackEncodeError):
        return None


def is_long_conversation(value: Any) -> bool:
    return type(value) is list and len(value) > _STRETCH and type(value[-1]) in _CLASSES


class MessageCache(Generic[_T]):
    """Remembers what a pure function makes of each message of a list. Any thread may call it."""

    def __init__(self, convert: Callable[[Any], _T]) -> None:
        self._convert = convert
        self._results: dict[tuple[Content | None, int], list[_T]] = {}
        self._bytes = 0

    def map(self, messages: Sequence[Any]) -> list[_T]:
        """Returns a result for each item. The items need not be messages."""
        if self._bytes > _MOST_BYTES:
            self._results, self._bytes = {}, 0
        results: list[_T] = []
        whole = len(messages) - len(messages) % _STRETCH
        for start, end in pairwise([*range(0, whole, _STRETCH), *range(whole, len(messages) + 1)]):
            results += self._converted(messages[start:end])
        return results

    def _converted(self, stretch: Sequence[Any]) -> list[_T]:
        """Knowing a whole stretch is quickest. One that is new or has shifted is put together from its messages."""
        content = content_of(stretch)
        key = content, secrets.count()  # A result may have been masked.
        if known := self._results.get(key):
            return known
        is_single = len(stretch) == 1
        results = [self._convert(stretch[0])] if is_single else [self._converted([each])[0] for each in stretch]
        if content:
            self._results[key] = results
            self._bytes += len(content.rest) + (len(content.texts[0] or "") if is_single else 0)
        return results
