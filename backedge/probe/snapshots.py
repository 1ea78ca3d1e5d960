"""Tells whether a live value was changed in place, without serializing it or running any of its code."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import chain, islice
from math import isnan
from operator import is_
from typing import Any, NamedTuple, cast

import ormsgpack
from pydantic import BaseModel

from backedge.model import Path
from backedge.probe.conversations import content_of

ATOMS: frozenset[type] = frozenset({str, int, float, bool, bytes, type(None)})
_EMPTY: dict[type, Any] = {dict: {}, list: []}
"""Most containers in a conversation are empty, and copies of them would keep the garbage collector busy."""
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
    (view,) = _views([value])
    return None if view is None else _declared(value, view.copy())


def _views(values: Iterable[Any]) -> list[Any]:
    """Returns for each value a dict or a list of what it holds, which may be the value's own, or None."""
    viewer: Callable[[type], Callable[[Any], Any]] = _viewer
    return [each if type(each) in _EMPTY else viewer(type(each))(each) for each in values]


@lru_cache(maxsize=256)
def _viewer(kind: Any) -> Callable[[Any], Contents | None]:
    """Asking Pydantic about a class is slow, and a conversation has hundreds of messages at every step."""
    if issubclass(kind, dict):
        return lambda value: dict(dict.items(value))
    if issubclass(kind, _COLLECTIONS):
        return list
    if issubclass(kind, BaseModel):
        return vars
    if dataclasses.is_dataclass(kind):
        return lambda value: {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    return lambda _: None


def _declared(value: Any, contents: Any) -> Contents:
    """A model keeps its cached properties among its fields."""
    kind: Any = type(value)
    if _viewer(kind) is not vars:
        return cast(Contents, contents)
    names = kind.model_fields
    return {name: item for name, item in contents.items() if name in names}


def inner_items(contents: Contents, leaves: frozenset[type] = ATOMS) -> Iterator[tuple[Any, Any]]:
    """Yields (key, item) for the items whose type is not among `leaves`, last first."""
    items = _last_items(contents)
    if leaves.issuperset(map(type, items)):
        return iter(())
    keys = reversed(contents if isinstance(contents, dict) else range(len(contents)))
    return ((key, item) for key, item in zip(keys, items, strict=False) if type(item) not in leaves)


def _last_items(contents: Contents) -> list[Any]:
    return [*islice(reversed(contents.values() if isinstance(contents, dict) else contents), MAX_PARTS)]


class Snapshot:
    """One is taken and checked for every task, and nearly always finds nothing.

    So it copies and compares containers in bulk, and works out their paths only once something has changed.
    """

    def __init__(self, value: Any) -> None:
        self.value = value
        self._containers: list[Any] = []
        self._copies: list[Contents] = []
        level, seen = [value], {id(value)}
        while level:
            views = _views(level)
            copies = [view.copy() if view else _EMPTY[type(view)] for view in views if view is not None]
            self._containers += [each for each, view in zip(level, views, strict=True) if view is not None]
            self._copies += copies
            inner = (item for each in copies if each for item in _last_items(each) if type(item) not in ATOMS)
            found = {id(item): item for item in islice(inner, MAX_PARTS - len(self._copies))}
            level = [item for key, item in found.items() if key not in seen]
            seen.update(found)

    @cached_property
    def parts(self) -> dict[int, Part]:
        """By the identity of the container."""
        paths: dict[int, Path] = {id(self.value): ()}
        parts = {}
        for container, copy in zip(self._containers, self._copies, strict=True):
            if (path := paths.get(id(container))) is not None:
                part = parts[id(container)] = Part(path, container, _declared(container, copy))
                for key, item in inner_items(part.contents):
                    paths.setdefault(id(item), (*path, key))
        return parts

    def changed(self) -> list[Part]:
        """Returns the containers that no longer hold what they did, outermost first."""
        if self._is_untouched():
            return []
        return [part for part in list(self.parts.values()) if _differs(part.contents, contents_of(part.container))]

    def _is_untouched(self) -> bool:
        old, new = self._copies, _views(self._containers)
        return [*map(len, old)] == [*map(len, new)] and all(map(is_, _held_by(old), _held_by(new)))


def _held_by(views: list[Contents]) -> Iterator[Any]:
    filled = [*filter(None, views)]
    dicts = [each for each in filled if type(each) is dict]
    return chain.from_iterable(chain(filled, map(dict.values, dicts)))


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


def snapshot_of(value: Any) -> Snapshot:
    if type(value) is list and value and (content := content_of(value[-MAX_PARTS:])):
        return _ConversationSnapshot(value, content)
    return Snapshot(value)


class _ConversationSnapshot(Snapshot):
    """Keeps a conversation by its content, which is quicker than copying each message."""

    def __init__(self, value: list[Any], content: bytes) -> None:
        self.value, self._messages, self._content = value, value.copy(), content

    @cached_property
    def parts(self) -> dict[int, Part]:
        old = ormsgpack.unpackb(self._content)
        parts = [Part((), self.value, self._messages)]
        for index, fields in zip(reversed(range(len(self._messages))), reversed(old), strict=False):
            parts += _parts((index,), self._messages[index], fields)
        return {id(part.container): part for part in sorted(parts, key=lambda part: len(part.path))}

    def _is_untouched(self) -> bool:
        has_its_messages = len(self.value) == len(self._messages) and all(map(is_, self.value, self._messages))
        return has_its_messages and content_of(self._messages[-MAX_PARTS:]) == self._content


def _parts(path: Path, container: Any, old: Contents) -> Iterator[Part]:
    """Matches an unpacked copy with the live container, and puts the live containers within it back in their places."""
    now = contents_of(container) or {}
    for key, item in now.items() if isinstance(now, dict) else enumerate(now):
        was = old.get(key) if isinstance(old, dict) else old[key] if key < len(old) else None
        if isinstance(was, dict | list) and type(was) is type(contents_of(item)):
            yield from _parts((*path, key), item, was)
            old[key] = item
        elif _only_seems_changed(was, item):
            old[key] = item
    yield Part(path, container, old)


def _only_seems_changed(was: Any, item: Any) -> bool:
    """A buffer is unpacked as bytes, and no NaN equals another."""
    if type(was) is type(item) is float:
        return isnan(was) and isnan(item)
    return type(was) is bytes and type(item) in (bytearray, memoryview)
