"""Builds the explanation of one checkpoint from it and its parent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from backedge.history.deltas import Inferred, respelled
from backedge.history.effects import changes
from backedge.history.timeline import StepOutline
from backedge.model import (
    ABSENT,
    CALLER,
    END,
    START,
    UNNAMED,
    Change,
    Checkpoint,
    Crossing,
    Edited,
    Entry,
    GraphInfo,
    Link,
    Note,
    Rebuilt,
    Step,
    Task,
    Topology,
    Unknown,
    Value,
)
from backedge.model.values import from_json

_UNTRACKED = Unknown("an untracked value, which LangGraph never stores")
_DELTA = Unknown("a delta channel that was not rebuilt when it ran")


class NotedCheckpoint(NamedTuple):
    entry: Entry
    checkpoint: Checkpoint
    notes: Sequence[Note]
    inferred: Mapping[str, Inferred]
    """The delta channels that neither the checkpoint nor a note holds."""


def build_step(
    outline: StepOutline,
    own: NotedCheckpoint,
    parent: NotedCheckpoint | None,
    graph: GraphInfo | None,
    topology: Topology,
) -> Step:
    """`graph` and `topology` are those of the outline's namespace."""
    entry, flow = outline.entry, outline.flow
    checkpoint, upcoming = own.checkpoint, _next(own.checkpoint, graph)
    if upcoming != checkpoint.next:
        checkpoint = replace(checkpoint, next=upcoming)
    values = _values(own, graph)
    before = _values(parent or NotedCheckpoint(entry, Checkpoint(), (), {}), graph)
    for name in parent.inferred.keys() - own.inferred.keys() if parent else ():
        before[name] = respelled(before[name], values.get(name))
    tasks = parent.checkpoint.tasks if parent and flow.nodes else ()
    if not outline.attributable:
        tasks = tuple(replace(task, writes=(), routes=(), answers=()) for task in tasks)
        tasks = tasks or tuple(Task("", node) for node in flow.nodes)
    if checkpoint.problem:
        values = dict.fromkeys(
            [*before, *(name for task in tasks for name, _ in task.writes)], Unknown(checkpoint.problem)
        )
    if lost := _parent_problem(entry, parent):
        before = dict.fromkeys(values, Unknown(lost))
    writers = tasks
    if parent and parent.checkpoint.callers_writes and outline.attributable:
        writers = (Task("", CALLER, parent.checkpoint.callers_writes), *tasks)
    found = changes(before, values, writers, graph.channels if graph else None)
    if entry.kind == "update":
        found = tuple(_edits(found, own, before, values))

    def crossings(links: Sequence[Link]) -> tuple[Crossing, ...]:
        return tuple(Crossing(*link, back=link in topology.back_edges) for link in links)

    exits = [*(link for link in flow.pending if link[1] in checkpoint.next), *((node, END) for node in flow.ends)]
    task_notes = parent.notes if parent and outline.attributable else ()
    return Step(
        entry=entry,
        checkpoint=checkpoint,
        values=values,
        before=before,
        tasks=tasks,
        asking_calls=parent.checkpoint.asking_calls if parent and outline.attributable else (),
        changes=found,
        edges=crossings(flow.edges),
        exits=crossings(exits),
        caveats=(
            *_caveats(outline, checkpoint, lost, tasks),
            *(() if graph or checkpoint.problem else _unknown_caveats(found)),
            *_inference_caveats(found, own),
        ),
        graph=graph,
        notes=tuple(note for note in task_notes if hasattr(note, "task_id")),
        own_notes=tuple(own.notes),
        inferred=tuple(sorted(name for name, each in own.inferred.items() if not isinstance(each.value, Unknown))),
    )


def _values(stored: NotedCheckpoint, graph: GraphInfo | None) -> dict[str, Value]:
    """The state as the nodes saw it: in the schema's order, and with what LangGraph leaves out of a checkpoint."""
    values = {**stored.checkpoint.values, **{name: each.value for name, each in stored.inferred.items()}}
    values |= {note.channel: note.value for note in stored.notes if isinstance(note, Rebuilt)}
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


def _next(checkpoint: Checkpoint, graph: GraphInfo | None) -> tuple[str, ...]:
    """In a graph with no builder, such as an entrypoint, a trigger does not carry its node's name."""
    if graph and any(node.triggers for node in graph.nodes.values()):
        updated = {*checkpoint.updated, *checkpoint.next}
        return tuple(name for name, node in graph.nodes.items() if not updated.isdisjoint(node.triggers))
    if checkpoint.next == (START,) and checkpoint.tasks:
        return tuple(task.node for task in checkpoint.tasks)
    if graph and graph.channels is not None:
        return tuple(node for node in checkpoint.next if node in graph.nodes)  # LangGraph drops a `Send` to any other.
    return checkpoint.next


def _parent_problem(entry: Entry, parent: NotedCheckpoint | None) -> str | None:
    if parent is None:
        return "the checkpoint before this one is not stored" if entry.parent_id else None
    return parent.checkpoint.problem and f"the checkpoint before this one cannot be read: {parent.checkpoint.problem}"


def _edits(
    found: Sequence[Change], own: NotedCheckpoint, before: dict[str, Value], after: dict[str, Value]
) -> Iterator[Change]:
    edited = {channel for note in own.notes if isinstance(note, Edited) for channel in note.channels}
    for change in found:
        edited.discard(change.channel)
        yield replace(change, effect="edit", inferred=False)
    for channel in sorted(edited):
        yield Change(channel, "unchanged", before.get(channel, ABSENT), after.get(channel, ABSENT))


def _unknown_caveats(found: Sequence[Change]) -> Iterator[str]:
    for change in found:
        if isinstance(change.after, Unknown):
            yield f"The value of {change.channel} is not known ({change.after.reason})."


def _inference_caveats(found: Sequence[Change], own: NotedCheckpoint) -> Iterator[str]:
    for change in found:
        if (inferred := own.inferred.get(change.channel)) and not isinstance(inferred.value, Unknown):
            basis = "a snapshot agrees" if inferred.checked else "no snapshot confirms it yet"
            yield f"The value of {change.channel} is inferred from its writes; {basis}."


def _caveats(outline: StepOutline, checkpoint: Checkpoint, lost: str | None, tasks: Sequence[Task]) -> Iterator[str]:
    if checkpoint.problem:
        yield f"This checkpoint cannot be read: {checkpoint.problem}."
    if lost:
        yield f"What changed is not known: {lost}."
    if outline.entry.kind == "unknown":
        yield "This checkpoint's metadata cannot be read, so what produced it is not known."
    elif outline.entry.kind == "loop" and not outline.flow.nodes:
        yield 'No writes are stored for this step (as with durability="exit"), so which nodes ran is not known.'
    elif tasks and not tasks[0].id:
        yield "No writes are stored for this step, so only the states are compared."
    elif outline.flow.nodes and not outline.attributable:
        yield "LangGraph kept an earlier branch's writes in place of this step's, so only the states are compared."
    if UNNAMED in outline.flow.nodes:
        yield "The stored data does not name every node that ran."
