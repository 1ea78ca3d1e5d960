"""Predicts which parts of a value will be read back as another type. Reading it back would run its constructors."""

import sys
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple, get_args, get_origin

from langchain_core.messages import AIMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from pydantic import BaseModel

from backedge.model import END, GraphInfo, LossyValue, Object, Path
from backedge.model.conventions import PREVIOUS
from backedge.model.wording import path_text
from backedge.probe.conversations import MESSAGE_CLASSES
from backedge.probe.serde import plain
from backedge.probe.snapshots import ATOMS, MAX_PARTS, contents_of, inner_items
from backedge.probe.standins import Unstorable

_STORED_AS_IS = ("LastValue", "BinaryOperatorAggregate", "Topic", "EphemeralValue", "AnyValue")
_RESULTS = (END, PREVIOUS)
"""The channels in which an entrypoint keeps what it returned."""
_ROLES = ("human", "user", "ai", "assistant", "system", "developer")
_SOUND = (dict, list, set, frozenset, Unstorable, type(AIMessage("").text))
"""A message's `.text` is a subclass of `str` that nobody means to store as one."""


class Loss(NamedTuple):
    path: Path
    went_in: str
    comes_back: str | None
    importable: bool = True


class LossFinder:
    def __init__(self) -> None:
        self._sound: set[type] = {*_SOUND}
        self._leaves = ATOMS.union(MESSAGE_CLASSES)
        """Sound types that hold nothing to look at, so that a conversation is passed over at once."""
        self._reported: set[tuple[str, str]] = set()

    def new_in(
        self, checkpoint: Mapping[str, Any], graph: GraphInfo, serde: SerializerProtocol | None
    ) -> Iterator[LossyValue]:
        """Yields each type's loss once for each channel. `serde` is the checkpointer's serializer."""
        for channel in checkpoint.get("updated_channels") or ():
            value, info = checkpoint["channel_values"].get(channel), (graph.channels or {}).get(channel)
            if type(value) in ATOMS or info is None or info.kind not in _STORED_AS_IS or channel in _RESULTS:
                continue
            for path, went_in, comes_back, importable in self._losses(value):
                if (channel, went_in) not in self._reported and not (graph.validates and comes_back):
                    self._reported.add((channel, went_in))
                    if _is_kept_whole(serde, value):
                        break
                    yield LossyValue(channel, path_text((channel, *path)), went_in, comes_back, importable)

    def _losses(self, value: Any) -> Iterator[Loss]:
        waiting: deque[tuple[Path, Any]] = deque([((), value)])
        for _ in range(MAX_PARTS):
            if not waiting:
                return
            path, item = waiting.popleft()
            if type(item) not in self._sound and (loss := self._loss(path, item)):
                yield loss
            elif isinstance(item, BaseModel) and type(item).__module__.startswith(("langchain", "langgraph")):
                self._leaves |= {type(item)}
            elif isinstance(item, BaseModel):
                yield from _flattened_models(path, item)
            elif len(waiting) < MAX_PARTS and (contents := contents_of(item)):
                waiting.extend(((*path, key), inner) for key, inner in inner_items(contents, self._leaves))

    def _loss(self, path: Path, value: Any) -> Loss | None:
        kind = type(value)
        if kind is tuple:
            # LangChain reads ("user", "Hello") and ["user", "Hello"] alike.
            is_message = len(value) == 2 and type(value[0]) is str and value[0] in _ROLES
            return None if is_message else Loss(path, "tuple", "list")
        (stored,) = plain([value])
        if not isinstance(stored, Object):
            if type(stored) is not kind:
                return Loss(path, kind.__name__, type(stored).__name__)
        elif stored.name == Unstorable.__name__:
            return Loss(path, kind.__name__, None)
        elif stored.name == kind.__name__ and not hasattr(sys.modules.get(stored.module), stored.name):
            bare = type(value.value).__name__ if isinstance(value, Enum) else "dict"
            return Loss(path, kind.__name__, bare, importable=False)
        self._sound.add(kind)
        return None


def _is_kept_whole(serde: SerializerProtocol | None, value: Any) -> bool:
    """Says whether a graph's own serializer stores a value in a form of its own, as `pickle_fallback` does."""
    try:
        return serde is not None and serde.dumps_typed([value])[0].partition("+")[0] not in ("msgpack", "json")
    except Exception:  # It cannot store the value, in whatever words.
        return False


def _flattened_models(path: Path, model: BaseModel) -> Iterator[Loss]:
    """A model is stored as a dict, inner models too. Those come back as whatever their field declares."""
    for name, field in type(model).model_fields.items():
        held = vars(model).get(name)
        inner = held[-1] if type(held) is list and held else held
        if not isinstance(inner, BaseModel):
            continue
        declared = set(_classes(field.annotation))
        if type(inner) not in declared:
            bases = [each.__name__ for each in type(inner).__mro__ if each in declared and each is not object]
            if bases or declared & {Any, object}:
                yield Loss((*path, name), type(inner).__name__, bases[0] if bases else "dict")


def _classes(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) is None and isinstance(annotation, type):
        yield annotation
    for argument in get_args(annotation):
        yield from _classes(argument)
