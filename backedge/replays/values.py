"""Says whether a value of a replay is the recorded one, and finds those of which that cannot be known."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from backedge.model import Object, Path, Unknown, Value
from backedge.model.comparing import comparable
from backedge.model.masks import masked_like
from backedge.model.notes import Reuse
from backedge.model.values import MAX_DEPTH, STAND_IN, fingerprint, parts, same
from backedge.replays.differences import difference
from backedge.replays.matchers import Matching

_comparable = partial(comparable, is_strict=True)


def likeness(old: Value, new: Value, matching: Matching | None) -> Reuse | None:
    """Returns "exact" for values that are the same, "masked" if only what was generated differs, and else None."""
    if same(old, new) or same(theirs := _comparable(old), ours := _comparable(new)):
        return "exact"
    if b"<masked" in fingerprint(theirs) and same(theirs, ours := masked_like(theirs, ours)):
        return "exact"
    return "masked" if matching and matching.is_alike(theirs, ours) else None


def value_difference(old: Value, new: Value, matching: Matching, path: Path = (), *, first_index: int = 0) -> str:
    """Says in a few lines how two values differ, beyond what may."""
    theirs = _comparable(old)
    ours = matching.trial().aligned(theirs, masked_like(theirs, _comparable(new)))
    return difference(theirs, ours, path, first_index=first_index)


def unreadable_parts(value: Value) -> list[Unknown | Object]:
    """Returns each part of a value that was not stored, and has no digest of its contents either."""
    packed = fingerprint(value)
    return [*_unreadable(value, 0)] if b"reason" in packed or STAND_IN.encode() in packed else []


def readable(value: Value, depth: int = 0) -> Value:
    """Returns a value with only the class of each part that was not stored."""
    if isinstance(value, Unknown):
        return None
    if isinstance(value, Object):
        return value.fields.get("type") if value.name == STAND_IN else replace(value, fields=readable(value.fields))
    if isinstance(value, dict) and depth < MAX_DEPTH:
        return {key: readable(item, depth + 1) for key, item in value.items()}
    return [readable(item, depth + 1) for item in value] if isinstance(value, list) and depth < MAX_DEPTH else value


def _unreadable(value: Value, depth: int) -> Iterator[Unknown | Object]:
    if isinstance(value, Unknown):
        yield value
    elif isinstance(value, Object) and value.name == STAND_IN:
        yield from () if value.fields.get("digest") else (value,)
    elif (held := parts(value)) and depth < MAX_DEPTH:
        for each in held.values() if isinstance(held, dict) else held:
            yield from _unreadable(each, depth + 1)
