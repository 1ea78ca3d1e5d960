"""Tells whether a live value was changed in place, without serializing it or running any of its code."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import islice
from operator import is_
from typing import Any, NamedTuple

from pydantic import BaseModel

from backedge.model import Path

ATOMS = frozenset({str, int, float, bool, bytes, type(None)})
_COLLECTIONS = (list, tuple, set, frozenset, deque)
MAX_PARTS = 300
"""So many containers of a value are looked at: the outermost first, and of a list the last items."""

Contents = dict[Any, Any] | list[Any]


class Part(NamedTuple):
    path: Path
    container: Any
    contents: Contents
    """A shallow copy."""


def contents_of(value: Any) -> Contents | None:
    """Returns what a container or a record holds. Other objects, such as clients, keep their insides to themselves."""
    kind: Any = type(value)
    return _copier(kind)(value)


@lru_cache(maxsize=256)
def _copier(kind: type) -> Callable[[Any], Contents | None]:
    """Asking Pydantic about a class is slow, and a conversation has hundreds of messages at every step."""
    if issubclass(kind, dict):
        return dict.copy if kind is dict else lambda value: dict(dict.items(value))
    if issubclass(kind, _COLLECTIONS):
        return list
    if issubclass(kind, BaseModel):
        return partial(_fields_of_model, frozenset(kind.model_fields))
    if dataclasses.is_dataclass(kind):
        return lambda value: {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    return lambda _: None


def _fields_of_model(names: frozenset[str], model: BaseModel) -> Contents:
    held = model.__dict__
    return held.copy() if names.issuperset(held) else {name: item for name, item in held.items() if name in names}


def inner_items(contents: Contents) -> Iterator[tuple[Any, Any]]:
    """Yields (key, item) for the items that are not plain scalars, last first."""
    if type(contents) is list and ATOMS.issuperset(map(type, contents[-MAX_PARTS:])):
        return iter(())
    if isinstance(contents, dict):
        pairs: Iterator[tuple[Any, Any]] = reversed(contents.items())
    else:
        pairs = zip(range(len(contents) - 1, -1, -1), reversed(contents), strict=True)
    return ((key, item) for key, item in islice(pairs, MAX_PARTS) if type(item) not in ATOMS)


class Snapshot:
    def __init__(self, value: Any) -> None:
        self.value = value
        self.parts: dict[int, Part] = {}
        """By the identity of the container."""
        waiting: deque[tuple[Path, Any]] = deque([((), value)])
        while waiting and len(self.parts) < MAX_PARTS:
            path, item = waiting.popleft()
            if id(item) not in self.parts and (contents := contents_of(item)) is not None:
                self.parts[id(item)] = Part(path, item, contents)
                if contents and len(waiting) + len(self.parts) < MAX_PARTS:
                    waiting.extend(((*path, key), inner) for key, inner in inner_items(contents))

    def changed(self) -> list[Part]:
        """Returns the containers that no longer hold what they did, outermost first."""
        return [part for part in list(self.parts.values()) if _differs(part.contents, contents_of(part.container))]


def is_same(old: Any, new: Any) -> bool:
    return old is new or (type(old) in ATOMS and type(old) is type(new) and old == new)


def _differs(old: Contents, new: Any) -> bool:
    if isinstance(old, list):
        return len(old) != len(new) or not (all(map(is_, old, new)) or all(map(is_same, old, new)))
    if len(old) == len(new) and all(map(is_, old.values(), new.values())) and old.keys() == new.keys():
        return False
    keys = old.keys() | new.keys()
    if "content" in old and old.get("id") is None:
        keys.discard("id")  # LangGraph itself gives a message its id in place.
    return any(key not in old or key not in new or not is_same(old[key], new[key]) for key in keys)
