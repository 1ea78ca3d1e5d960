"""Says in a few lines how a value differs from the recorded one."""

import re
from collections.abc import Iterable
from itertools import islice

from backedge.base.text import ELLIPSIS, one_line
from backedge.history.diff import Delta, diff
from backedge.model import ABSENT, Path, Value
from backedge.model.masks import mask_for
from backedge.model.messages import as_message
from backedge.model.wording import path_text, preview

_MOST_PARTS = 5
_CONTEXT, _CHARACTERS = 60, 400


def difference(recorded: Value, new: Value, path: Path = (), *, first_index: int = 0) -> str:
    """Lines that begin with "-" are the recording's. `first_index` is that of the first item, for the ends of lists."""
    deltas = list(islice(diff(recorded, new, path), _MOST_PARTS + 1))
    lines = [line for delta in deltas[:_MOST_PARTS] for line in _lines(delta, len(path), first_index)]
    return "\n".join([*lines, "and more"] if len(deltas) > _MOST_PARTS else lines)


def secrets_difference(names: Iterable[str]) -> str:
    return "\n".join(f"{mask_for(name)} stands for another secret." for name in names)


def _lines(delta: Delta, depth: int, first_index: int) -> list[str]:
    place = list(delta.place)
    if first_index and len(place) > depth:
        place[depth] += first_index
    if place[-1:] == ["digest"] and all(re.fullmatch("[0-9a-f]{16}", str(each)) for each in (delta.old, delta.new)):
        return [
            path_text(tuple(place[:-1])) or "value",
            "  It cannot be stored, and the digest of its contents differs.",
        ]
    if isinstance(delta.old, str) and isinstance(delta.new, str):
        old, new = _changed_parts(delta.old, delta.new)
    else:
        old, new = _shown(delta.old), _shown(delta.new)
    sides = [
        f"  {sign} {text}" for sign, text, side in (("-", old, delta.old), ("+", new, delta.new)) if side is not ABSENT
    ]
    return [path_text(tuple(place)) or "value", *sides]


def _shown(value: Value) -> str:
    if (message := as_message(value)) is None:
        return preview(value, _CHARACTERS)
    calls = [f"→ {each.name} {each.args}" for each in message.tool_calls]
    return one_line(" ".join([f"{message.role}:", message.text, *calls]), _CHARACTERS)


def _changed_parts(old: str, new: str) -> tuple[str, str]:
    """Cuts two texts down to where they differ, with a little of what surrounds it."""
    start = _shared_length(old, new)
    end = _shared_length(old[start:][::-1], new[start:][::-1])
    start, end = max(start - _CONTEXT, 0), max(end - _CONTEXT, 0)

    def part(text: str) -> str:
        middle = text[start : len(text) - end]
        is_cut = end or len(middle) > _CHARACTERS
        return (ELLIPSIS if start else "") + middle[:_CHARACTERS].replace("\n", "\\n") + (ELLIPSIS if is_cut else "")

    return part(old), part(new)


def _shared_length(one: str, other: str) -> int:
    """Returns the length of the start that two texts share."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (first, second) in pairs if first != second), min(len(one), len(other)))
