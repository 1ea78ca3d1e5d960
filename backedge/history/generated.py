"""Sets aside the ids that LangChain and model providers generate, which differ on every run and mean nothing."""

from collections.abc import Callable
from dataclasses import replace

from backedge.model import Object, Value
from backedge.model.messages import is_message
from backedge.model.values import MAX_DEPTH, same

_ID_KEYS = frozenset({"id", "tool_call_id", "tool_use_id", "call_id"})
_USERS_KEYS = frozenset({"args", "input", "artifact"})
"""What a message holds under these is the user's data, in which an id may well matter."""


def with_ids_of(reference: Value, value: Value) -> Value:
    """Returns `value` with the ids in its messages replaced, in order of appearance, by those in `reference`.

    An id that both have stays, and equal ids stay equal, so a result that answers another call still differs.
    """
    theirs, ours = _ids(reference), _ids(value)
    unmatched = ([each for each in own if each not in other] for own, other in ((ours, theirs), (theirs, ours)))
    renames = dict(zip(*unmatched, strict=False))
    return _renamed(value, lambda id_: renames.get(id_, id_)) if renames else value


def same_but_for_ids(left: Value, right: Value) -> bool:
    return same(left, right) or same(left, with_ids_of(left, right))


def _ids(value: Value) -> dict[str, str]:
    found: dict[str, str] = {}
    _renamed(value, lambda id_: found.setdefault(id_, id_))
    return found


def _renamed(value: Value, rename: Callable[[str], str], in_message: bool = False, depth: int = 0) -> Value:
    in_message = in_message or is_message(value)

    def part(key: object, item: Value) -> Value:
        if in_message and key in _ID_KEYS and isinstance(item, str):
            return rename(item)
        return _renamed(item, rename, in_message and key not in _USERS_KEYS, depth + 1)

    if depth >= MAX_DEPTH:
        return value
    if isinstance(value, Object):
        return replace(value, fields={key: part(key, item) for key, item in value.fields.items()})
    if isinstance(value, dict):
        return {key: part(key, item) for key, item in value.items()}
    return [part(None, item) for item in value] if isinstance(value, list) else value
