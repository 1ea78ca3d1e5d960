"""The differences between two values, in place: nested parts by path, and text by word."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import Literal

from backedge.model import ABSENT, Object, Path, Value
from backedge.model.values import MAX_DEPTH, id_of, identity, measure, parts, same, shared_start

_MAX_ALIGNED = 2_000
"""Aligning takes quadratic time, so longer stretches of change are paired by position."""
_WORDS = re.compile(r"\s+|\w+|.", re.DOTALL)

Opcode = tuple[str, int, int, int, int]


@dataclass(frozen=True, slots=True)
class Delta:
    """A part that was added (`old` is ABSENT), removed (`new` is ABSENT) or replaced.

    An index in the path counts in the list as it is once the deltas before this one are applied.
    """

    path: Path
    old: Value
    new: Value
    old_index: int | None = field(default=None, compare=False)
    """For an item that was removed from a list, where it stood before any delta."""

    @property
    def place(self) -> Path:
        """The path to show to a reader, who knows a removed item by its old index."""
        return self.path if self.old_index is None else (*self.path[:-1], self.old_index)


@dataclass(frozen=True, slots=True)
class TextDelta:
    kind: Literal["same", "removed", "added"]
    text: str


def diff(old: Value, new: Value, path: Path = ()) -> Iterator[Delta]:
    """Lazy, so that a caller can stop after a screenful."""
    if same(old, new):
        yield from reorderings(old, new, path) if len(path) <= 1 else ()
        return
    old_parts, new_parts = parts(old), parts(new)
    if len(path) >= MAX_DEPTH or not _alike(old, new):
        yield Delta(path, old, new)
    elif isinstance(old_parts, dict) and isinstance(new_parts, dict):
        for key in {**new_parts, **old_parts}:
            yield from diff(old_parts.get(key, ABSENT), new_parts.get(key, ABSENT), (*path, key))
    else:
        yield from _diff_lists(old, new, path)


def reorderings(old: Value, new: Value, path: Path = ()) -> Iterator[Delta]:
    """Yields the dicts whose keys are in another order, within two values that are otherwise the same."""
    old_parts, new_parts = parts(old), parts(new)
    if old_parts is None or new_parts is None or len(path) >= MAX_DEPTH or measure(old) == measure(new):
        return
    if isinstance(old, dict) and list(old) != list(new):
        yield Delta(path, old, new)
        return
    for key in old_parts if isinstance(old_parts, dict) else range(len(old_parts)):
        yield from reorderings(old_parts[key], new_parts[key], (*path, key))


def apply(value: Value, delta: Delta) -> Value:
    """A copy of `value` with one delta applied."""
    if not delta.path:
        return delta.new
    key, *rest = delta.path
    if isinstance(value, Object):
        return replace(value, fields=apply(value.fields, delta))
    changed = value.copy()
    if rest:
        changed[key] = apply(value[key], replace(delta, path=tuple(rest)))
    elif delta.new is ABSENT:
        del changed[key]
    elif delta.old is ABSENT and isinstance(changed, list):
        changed.insert(key, delta.new)
    else:
        changed[key] = delta.new
    return changed


def pair_items(old: Sequence[Value], new: Sequence[Value]) -> Iterator[tuple[int | None, int | None]]:
    """Index pairs for the items that are not unchanged. None on one side means added or removed."""
    start = shared_start(old, new)
    for tag, i1, i2, j1, j2 in _align([identity(v) for v in old[start:]], [identity(v) for v in new[start:]]):
        olds, news = range(start + i1, start + i2), range(start + j1, start + j2)
        if tag == "equal":
            yield from ((i, j) for i, j in zip(olds, news, strict=True) if not same(old[i], new[j]))
        elif len(olds) == len(news) and not any(id_of(old[i]) for i in olds):
            yield from zip(olds, news, strict=True)
        else:
            yield from ((i, None) for i in olds)
            yield from ((None, j) for j in news)


def diff_words(old: str, new: str) -> list[TextDelta]:
    olds, news = _WORDS.findall(old), _WORDS.findall(new)
    spans: list[TextDelta] = []
    for tag, i1, i2, j1, j2 in _align(olds, news):
        if tag == "equal":
            spans.append(TextDelta("same", "".join(olds[i1:i2])))
        else:
            spans += [TextDelta("removed", "".join(olds[i1:i2])), TextDelta("added", "".join(news[j1:j2]))]
    return [span for span in spans if span.text]


def _diff_lists(old: list[Value], new: list[Value], path: Path) -> Iterator[Delta]:
    shift = 0
    for i, j in pair_items(old, new):
        if i is not None and j is not None:
            yield from diff(old[i], new[j], (*path, j))
        elif i is not None:
            yield Delta((*path, i + shift), old[i], ABSENT, old_index=i)
            shift -= 1
        elif j is not None:
            yield Delta((*path, j), ABSENT, new[j])
            shift += 1


def _alike(old: Value, new: Value) -> bool:
    if isinstance(old, Object) and isinstance(new, Object):
        return (old.module, old.name) == (new.module, new.name)
    return type(old) is type(new) and isinstance(old, dict | list)


def _align(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Opcode]:
    shortest = min(len(old), len(new))
    start = next((i for i in range(shortest) if old[i] != new[i]), shortest)
    end = next((i for i in range(shortest - start) if old[-1 - i] != new[-1 - i]), shortest - start)
    old_end, new_end = len(old) - end, len(new) - end
    middle: Sequence[Opcode] = [("replace", 0, old_end - start, 0, new_end - start)]
    if max(old_end, new_end) - start <= _MAX_ALIGNED:
        middle = SequenceMatcher(None, old[start:old_end], new[start:new_end]).get_opcodes()
    return [
        ("equal", 0, start, 0, start),
        *((tag, start + i1, start + i2, start + j1, start + j2) for tag, i1, i2, j1, j2 in middle),
        ("equal", old_end, len(old), new_end, len(new)),
    ]
