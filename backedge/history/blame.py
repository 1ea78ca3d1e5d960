"""Who changed a value, and when."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from backedge.history.diff import pair_items
from backedge.history.thread import History
from backedge.history.timeline import Line, StepOutline
from backedge.model import ABSENT, Change, Path, Step, Unknown, Value
from backedge.model.messages import is_message
from backedge.model.values import at, id_of, listed, same


@dataclass(frozen=True)
class Provenance:
    step: Step
    nodes: tuple[str, ...]
    """Those that wrote it. Empty for an edit, for a change that no write explains, and for a default."""


def changes_of(history: History, line: Iterable[StepOutline], channel: str) -> Iterator[tuple[Step, Change]]:
    """The steps that changed a channel, lazily."""
    for outline in line:
        step = history.step(outline)
        if (change := step.change_to(channel)) and change.effect != "unchanged":
            yield step, change


def trace_origin(history: History, line: Line, position: int, path: Path) -> Iterator[Provenance | None]:
    """Finds the step that gave a part of the state the value that it has at `position`, following items as they move.

    `path` is a channel, then keys within it. So that a caller may stop at any time, this yields None for each step that
    it reads, and then the origin. It yields nothing where there is no such part.
    """
    channel, inside = path[0], path[1:]
    step = history.step(line[position])
    if at(dict(step.values), path) is ABSENT:
        return
    for outline in ancestry(history, line[position]):
        yield None
        step = history.step(outline)
        if (change := step.change_to(channel)) is None or change.effect == "unchanged":
            continue
        earlier = _path_before(change, inside)
        if earlier is None:
            yield Provenance(step, _writers(change, inside))
            return
        inside = earlier
    yield Provenance(step, ())


def ancestry(history: History, last: StepOutline) -> Iterator[StepOutline]:
    """Not the line, since after a fork inside a subgraph that subgraph's earlier steps are on another branch."""
    outline: StepOutline | None = last
    while outline:
        yield outline
        parent = history.timeline.outlines.get(outline.entry.parent_id or "")
        outline = parent if parent and parent.entry.id < outline.entry.id else None


def _path_before(change: Change, path: Path) -> Path | None:
    """Where the part was before the change, or None if the change made it."""
    old, new, earlier = change.before, change.after, []
    for key in path:
        old_key = _index_before(old, new, key) if isinstance(old, list) and isinstance(new, list) else key
        if old_key is None:
            return None
        old, new = at(old, (old_key,)), at(new, (key,))
        earlier.append(old_key)
    return tuple(earlier) if same(old, new) and not isinstance(new, Unknown) else None


def _index_before(old: list[Value], new: list[Value], index: int) -> int | None:
    pairs = list(pair_items(old, new))
    for before, after in pairs:
        if after == index:
            return before
    olds, news = {before for before, _ in pairs}, {after for _, after in pairs}
    kept = zip(
        (i for i in range(len(old)) if i not in olds), (j for j in range(len(new)) if j not in news), strict=True
    )
    return next((before for before, after in kept if after == index), None)


def _writers(change: Change, path: Path) -> tuple[str, ...]:
    """Of the nodes that wrote in one step, the one whose write holds the part; all, if that cannot be told."""
    writes = change.writes
    if path and change.effect == "append" and isinstance(change.after, list):
        by_item = [w.node for w in writes for _ in listed(w.value)]
        start = len(change.after) - len(by_item)
        if start == (len(change.before) if isinstance(change.before, list) else 0) and path[0] >= start:
            return (by_item[path[0] - start],)
    part = at(change.after, path[:1])
    holding = [write for write in writes if path and _holds(write.value, path[0], part)]
    return tuple(dict.fromkeys(write.node for write in holding[-1:] or writes))


def _holds(written: Value, key: object, part: Value) -> bool:
    if isinstance(key, str):
        return same(at(written, (key,)), part)
    id_ = id_of(part) if is_message(part) else None
    return any(same(item, part) or (id_ and id_of(item) == id_) for item in listed(written))
