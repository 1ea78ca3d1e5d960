"""Sets aside what differs on every run and means nothing, such as the ids that LangChain and providers generate."""

import re
from collections.abc import Callable
from dataclasses import replace

from backedge.model.masks import with_masks_alike
from backedge.model.messages import is_message
from backedge.model.values import MAX_DEPTH, STAND_IN, Object, Value, same

_ID_KEYS = frozenset({"id", "tool_call_id", "tool_use_id", "call_id"})
_USERS_KEYS = frozenset({"args", "input", "artifact"})
"""What a message holds under these is the user's data, in which an id may well matter."""
_MEDIA = frozenset({"file", "image", "audio", "video", "document", "text-plain"})
"""The id in such a content block says which file is meant."""
_GENERATED = re.compile(r"[A-Za-z0-9]{12}")
"""A dict that only looks like a message may have an id that means something, and that is seldom so long."""
_ABOUT_THE_CALL = ("response_metadata", "usage_metadata")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+(?=>)")


def with_ids_of(reference: Value, value: Value) -> Value:
    """Returns `value` with the ids in its messages replaced, in order of appearance, by those in `reference`.

    An id that both have stays, and equal ids stay equal, so a result that answers another call still differs.
    """
    theirs, ours = ids_in(reference), ids_in(value)
    unmatched = ([each for each in own if each not in other] for own, other in ((ours, theirs), (theirs, ours)))
    renames = dict(zip(*unmatched, strict=False))
    return renamed(value, lambda id_: renames.get(id_, id_)) if renames else value


def same_but_for_ids(left: Value, right: Value) -> bool:
    return same(left, right) or same(left, with_ids_of(left, right))


def ids_in(value: Value) -> dict[str, str]:
    """Returns the ids in a value's messages, in order of appearance."""
    found: dict[str, str] = {}
    renamed(value, lambda id_: found.setdefault(id_, id_))
    return found


def renamed(value: Value, rename: Callable[[str], str], in_message: bool = False, depth: int = 0) -> Value:
    """Returns a copy with other ids in its messages."""
    kind = value["type"] if isinstance(value, dict) and isinstance(value.get("type"), str) else ""
    in_message = (in_message and kind not in _MEDIA) or kind == "tool_call" or is_message(value)

    def part(key: object, item: Value) -> Value:
        if in_message and key in _ID_KEYS and isinstance(item, str):
            return rename(item)
        return renamed(item, rename, in_message and key not in _USERS_KEYS, depth + 1)

    if depth >= MAX_DEPTH:
        return value
    if isinstance(value, Object):
        return replace(value, fields={key: part(key, item) for key, item in value.fields.items()})
    if isinstance(value, dict):
        return {key: part(key, item) for key, item in value.items()}
    return [part(None, item) for item in value] if isinstance(value, list) else value


def comparable(value: Value, *, is_strict: bool = False) -> Value:
    """Returns a form of a value that is the same in any process.

    Generated ids become numbers. What a provider said about a call goes, as do addresses and the names of modules.
    If it `is_strict`, a dict that looks like a message keeps even an id that looks generated.
    """
    numbers: dict[str, str] = {}
    return renamed(_normalized(value, 0, is_strict), lambda id_: numbers.setdefault(id_, f"#{len(numbers) + 1}"))


def _normalized(value: Value, depth: int, is_strict: bool) -> Value:
    if isinstance(value, str):
        return _ADDRESS.sub("", with_masks_alike(value))
    if not isinstance(value, list | tuple | dict | Object) or depth >= MAX_DEPTH:
        return value
    if isinstance(value, list | tuple):
        return [_normalized(item, depth + 1, is_strict) for item in value]
    fields = value.fields if isinstance(value, Object) else value
    if is_message(value):
        # A message gets its id whenever a reducer first sees it. Only a removal refers to one.
        ignored = _ABOUT_THE_CALL if fields.get("type") == "remove" else (*_ABOUT_THE_CALL, "id")
        own = fields.get("id") if isinstance(value, dict) and "id" in ignored else None
        kept = {} if own is None or (not is_strict and _GENERATED.search(str(own))) else {"its id": own}
        fields = {key: item for key, item in fields.items() if key not in ignored} | kept
    elif isinstance(value, Object) and value.name in (STAND_IN, "Interrupt"):
        ignored = ("token", "id", "repr") if fields.get("digest") else ("token", "id")
        fields = {key: item for key, item in fields.items() if key not in ignored}
    pairs = [
        (_normalized(key, depth, is_strict) if isinstance(key, str) else key, _normalized(item, depth + 1, is_strict))
        for key, item in fields.items()
    ]
    # Keys that a mask has made alike must not hide each other's values.
    normal: Value = dict(sorted(pairs, key=lambda pair: str(pair[0])))
    normal = normal if len(normal) == len(pairs) else {"items": [list(pair) for pair in pairs]}
    return Object("", value.name, normal) if isinstance(value, Object) else normal
