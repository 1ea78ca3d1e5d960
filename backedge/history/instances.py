"""Tells the runs of a subgraph apart, and moves along a line without leaving the one that is followed."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from backedge.history.timeline import Line, StepOutline, Timeline
from backedge.model import Entry, Step
from backedge.model.conventions import is_per_task, is_within, task_id_in

_Step = TypeVar("_Step", bound=Step | StepOutline)


def instance_of(entry: Entry) -> str | None:
    """Returns an id for the run of a subgraph that stored a checkpoint, or None at the root."""
    return entry.ns if is_per_task(entry.ns) else f"{entry.ns}:{entry.anchor_id}" if entry.ns else None


def encloses(outer: Entry, inner: Entry) -> bool:
    """Says whether one checkpoint's graph called, at any depth, the other's."""
    return len(outer.namespace) < len(inner.namespace) and is_within(inner.ns, outer.ns)


def in_task_order(steps: Sequence[_Step], timeline: Timeline) -> list[_Step]:
    """Keeps each instance's steps together, and puts parallel instances in the order of their tasks.

    Their order in time differs from one run of the same program to the next.
    """
    places: dict[str | None, tuple[int, ...]] = {}
    starts: dict[str | None, tuple[int, ...]] = {}
    anchors = filter(None, map(timeline.outlines.get, {step.entry.anchor_id or "" for step in steps}))
    turns = {task.id: turn for anchor in anchors for turn, task in enumerate(anchor.entry.tasks)}
    for index, step in enumerate(steps):
        entry, instance = step.entry, instance_of(step.entry)
        if instance not in starts:
            turn = turns.get(task_id_in(entry.ns), 0)
            starts[instance] = (*places.setdefault(entry.anchor_id, (index,)), turn, index)
        places[entry.id] = (*starts[instance], index)
    return sorted(steps, key=lambda step: places[step.entry.id])


def neighbour(line: Line, position: int, by: int) -> int | None:
    """Returns the instance's next (1) or previous (-1) step. Past either end of the instance comes its caller's."""
    here = line[position].entry
    found = _first(line, position, by, lambda entry: instance_of(entry) == instance_of(here) or encloses(entry, here))
    # A run that stopped inside a subgraph has no later step at this level.
    return _first(line, position, 1, lambda entry: encloses(here, entry)) if found is None and by > 0 else found


def inward(line: Line, position: int) -> int | None:
    """Returns the first step of the subgraph that produced a step, or else of the one that starts from it."""
    here = line[position].entry
    inner = (starts for anchor in (here.parent_id, here.id) if (starts := _starts(line, position, anchor)))
    return next(inner, [None])[0]


def outward(line: Line, position: int) -> int | None:
    """Returns the caller's step that an instance produced, or while it has produced none, the one that it left."""
    here = line[position].entry
    callers = (_first(line, position, by, lambda entry: encloses(entry, here)) for by in (1, -1))
    return next((found for found in callers if found is not None), None)


def sibling(line: Line, position: int, by: int) -> int | None:
    """Returns the same step, or the nearest, of the next or previous instance that began beside this one."""
    here = line[position].entry
    starts = _starts(line, position, here.anchor_id) if here.ns else []
    instances = [instance_of(line[start].entry) for start in starts]
    if len(instances) < 2 or instance_of(here) not in instances:
        return None
    wanted = instances[(instances.index(instance_of(here)) + by) % len(instances)]
    own = (index for index in _around(line, position) if instance_of(line[index].entry) == wanted)
    return min(own, key=lambda index: abs(line[index].entry.step - here.step))


def newest_within(line: Line, entry: Entry) -> int | None:
    """Returns the last step of an instance, or of a subgraph that it called, while the root graph waits for it."""
    for index in reversed(range(len(line))):
        if instance_of(line[index].entry) == instance_of(entry) or encloses(entry, line[index].entry):
            return index
        if encloses(line[index].entry, entry):
            break
    return None


def _first(line: Line, position: int, by: int, fits: Callable[[Entry], bool]) -> int | None:
    return next(
        (index for index in range(position + by, len(line) if by > 0 else -1, by) if fits(line[index].entry)), None
    )


def _starts(line: Line, position: int, anchor_id: str | None) -> list[int]:
    """Returns the first step of each instance that started from a checkpoint near `position`."""
    starts: dict[str | None, int] = {}
    for index in _around(line, position):
        if (entry := line[index].entry).ns and entry.anchor_id == anchor_id:
            starts.setdefault(instance_of(entry), index)
    return list(starts.values())


def _around(line: Line, position: int) -> Iterator[int]:
    """Yields the positions between the root graph's checkpoints on either side of one."""
    start, end = (_first(line, position, by, lambda entry: not entry.ns) for by in (-1, 1))
    return iter(range(start or 0, len(line) if end is None else end))
