"""Takes the snapshot of a long conversation by its content, which is quicker than copying each message."""

from collections.abc import Iterator
from functools import cached_property
from math import isnan
from operator import is_
from typing import Any

from backedge.model import Path
from backedge.probe.checks.snapshots import MAX_PARTS, Contents, Part, Snapshot, contents_of
from backedge.probe.message_cache import Content, content_of, is_long_conversation


def snapshot_of(value: Any) -> Snapshot:
    if is_long_conversation(value) and (content := content_of(value[-MAX_PARTS:])):
        return _ConversationSnapshot(value, content)
    return Snapshot(value)


class _ConversationSnapshot(Snapshot):
    def __init__(self, value: list[Any], content: Content) -> None:
        self.value, self._messages, self._content = value, value.copy(), content

    @cached_property
    def parts(self) -> dict[int, Part]:
        old = [*self._content.fields()]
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
