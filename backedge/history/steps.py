"""Builds the explanation of one checkpoint from it and its parent."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from backedge.history.effects import changes
from backedge.history.timeline import Waypoint
from backedge.model import (
    ABSENT,
    CALLER,
    END,
    START,
    UNNAMED,
    Change,
    Crossing,
    Edited,
    Entry,
    GraphInfo,
    Link,
    Note,
    Rebuilt,
    Record,
    Step,
    Task,
    Topology,
    Unknown,
    Value,
)
from backedge.model.codec import decode
from backedge.model.values import from_json

_UNTRACKED = Unknown("an untracked value, which LangGraph never stores")
_DELTA = Unknown("a delta channel that was not rebuilt when it ran")


class Stored(NamedTuple):
    entry: Entry
    record: Record
    notes: Sequence[Note]


def build_step(
    waypoint: Waypoint, own: Stored, parent: Stored | None, graph: GraphInfo | None, topology: Topology
) -> Step:
    """`graph` and `topology` are those of the waypoint's namespace."""
    entry, flow = waypoint.entry, waypoint.flow
    record = replace(own.record, next=_next(own.record, graph))
    values = _values(own, graph)
    before = _values(parent or Stored(entry, Record(), ()), graph)
    tasks = parent.record.tasks if parent and flow.nodes else ()
    if not waypoint.attributable:
        tasks = tuple(replace(task, writes=(), routes=(), answers=()) for task in tasks)
    if record.problem:
        values = dict.fromkeys([*before, *(name for task in tasks for name, _ in task.writes)], Unknown(record.problem))
    if lost := _lost_past(entry, parent):
        before = dict.fromkeys(values, Unknown(lost))
    writers = tasks
    if parent and parent.record.callers_writes and waypoint.attributable:
        writers = (Task("", CALLER, parent.record.callers_writes), *tasks)
    found = changes(before, values, writers, graph.channels if graph else None)
    if entry.kind == "update":
        found = tuple(_edits(found, own, before, values))

    def crossings(links: Sequence[Link]) -> tuple[Crossing, ...]:
        return tuple(Crossing(*link, back=link in topology.back_edges) for link in links)

    exits = [*(link for link in flow.pending if link[1] in record.next), *((node, END) for node in flow.ends)]
    task_notes = parent.notes if parent and waypoint.attributable else ()
    return Step(
        entry=entry,
        record=record,
        values=values,
        before=before,
        tasks=tasks,
        changes=found,
        edges=crossings(flow.edges),
        exits=crossings(exits),
        caveats=(*_caveats(waypoint, record, lost), *(() if graph or record.problem else _unknowns(found))),
        graph=graph,
        notes=tuple(note for note in task_notes if hasattr(note, "task_id")),
        own_notes=tuple(own.notes),
    )


def _values(stored: Stored, graph: GraphInfo | None) -> dict[str, Value]:
    """The state as the nodes saw it: in the schema's order, and with what LangGraph leaves out of a checkpoint."""
    values = dict(stored.record.values)
    values |= {note.channel: decode(note.encoding, note.data) for note in stored.notes if isinstance(note, Rebuilt)}
    if graph is None or graph.channels is None:
        return values
    ordered: dict[str, Value] = {}
    for name, channel in graph.channels.items():
        value = values.pop(name, ABSENT)
        if channel.kind == "UntrackedValue":
            value = _UNTRACKED
        elif channel.kind == "DeltaChannel" and value is ABSENT and stored.entry.kind != "input":
            value = _DELTA
        elif channel.kind == "LastValueAfterFinish" and isinstance(value, list) and len(value) == 2:
            value = value[0] if value[1] else ABSENT
        elif channel.kind == "Topic" and value == []:
            value = ABSENT
        elif value is ABSENT and channel.initial is not None:
            value = from_json(channel.initial)
        if value is not ABSENT:
            ordered[name] = value
    return ordered | values


def _next(record: Record, graph: GraphInfo | None) -> tuple[str, ...]:
    """In a graph with no builder, such as an entrypoint, a trigger does not carry its node's name."""
    if graph and any(node.triggers for node in graph.nodes.values()):
        updated = {*record.updated, *record.next}
        return tuple(name for name, node in graph.nodes.items() if not updated.isdisjoint(node.triggers))
    if record.next == (START,) and record.tasks:
        return tuple(task.node for task in record.tasks)
    if graph and graph.channels is not None:
        return tuple(node for node in record.next if node in graph.nodes)  # LangGraph drops a `Send` to any other.
    return record.next


def _lost_past(entry: Entry, parent: Stored | None) -> str | None:
    if parent is None:
        return "the checkpoint before this one is not stored" if entry.parent_id else None
    return parent.record.problem and f"the checkpoint before this one cannot be read: {parent.record.problem}"


def _edits(found: Sequence[Change], own: Stored, before: dict[str, Value], after: dict[str, Value]) -> Iterator[Change]:
    edited = {channel for note in own.notes if isinstance(note, Edited) for channel in note.channels}
    for change in found:
        edited.discard(change.channel)
        yield replace(change, effect="edit", inferred=False)
    for channel in sorted(edited):
        yield Change(channel, "unchanged", before.get(channel, ABSENT), after.get(channel, ABSENT))


def _unknowns(found: Sequence[Change]) -> Iterator[str]:
    for change in found:
        if isinstance(change.after, Unknown):
            yield f"The value of {change.channel} is not known ({change.after.reason})."


def _caveats(waypoint: Waypoint, record: Record, lost: str | None) -> Iterator[str]:
    if record.problem:
        yield f"This checkpoint cannot be read: {record.problem}."
    if lost:
        yield f"What changed is not known: {lost}."
    if waypoint.entry.kind == "unknown":
        yield "This checkpoint's metadata cannot be read, so what produced it is not known."
    elif waypoint.entry.kind == "loop" and not waypoint.flow.nodes:
        yield 'No writes are stored for this step (as with durability="exit"), so which nodes ran is not known.'
    elif waypoint.flow.nodes and not waypoint.attributable:
        yield "LangGraph kept an earlier branch's writes in place of this step's, so only the states are compared."
    if UNNAMED in waypoint.flow.nodes:
        yield "The stored data does not name every node that ran."
