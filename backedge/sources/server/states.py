"""Turns the states that a server's history gives into entries and checkpoints."""

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from backedge.model import (
    ABSENT,
    START,
    UNNAMED,
    Checkpoint,
    Entry,
    Interrupt,
    Namespace,
    Note,
    Task,
    TaskOutline,
    Unknown,
    Value,
)
from backedge.model import conventions as lg
from backedge.model.secrets import Secrets, given
from backedge.model.values import MAX_DEPTH
from backedge.sources.checkpoints import entry_of, with_settings
from backedge.sources.server.connection import Json
from backedge.sources.tables import CheckpointRow

_SEVERAL = "$writes"
"""Holds the values of a task that wrote one channel more than once."""
_TOO_DEEP = Unknown(f"nested deeper than {MAX_DEPTH} levels")


@dataclass(frozen=True, slots=True)
class ServerCheckpoint:
    """One checkpoint. The API gives no outline without the values, so those are kept too, packed."""

    entry: Entry
    next: tuple[str, ...]
    subgraphs: tuple[tuple[str, bool], ...]
    """The namespace of each subgraph that starts here, and whether it has finished."""
    root_id: str | None
    """In a subgraph, the checkpoint of the root graph that it descends from."""
    assistant_id: str | None
    packed: bytes
    unlisted: tuple[Task, ...] = field(default=(), hash=False)
    """Tasks that the server left out."""
    notes: tuple[Note, ...] = ()
    """What could not be worked out."""

    @property
    def checkpoint(self) -> Checkpoint:
        listed = checkpoint_of(json.loads(zlib.decompress(self.packed)), self.entry)
        routes = {task.id: tuple(route for route in task.routes if route != UNNAMED) for task in self.entry.tasks}
        tasks = tuple(replace(task, routes=routes[task.id]) for task in (*listed.tasks, *self.unlisted))
        return replace(listed, next=self.next, tasks=tasks)

    def with_unlisted(self, nodes: Iterable[str], tasks: Sequence[Task]) -> "ServerCheckpoint":
        entry = replace(self.entry, tasks=(*self.entry.tasks, *map(_outline, tasks)))
        return replace(self, entry=entry, next=(*self.next, *nodes), unlisted=tuple(tasks))


def parse_state(state: Json) -> ServerCheckpoint:
    metadata, ns = state.get("metadata") or {}, state["checkpoint"].get("checkpoint_ns") or ""
    parent_id, secrets = (state.get("parent_checkpoint") or {}).get("checkpoint_id"), Secrets(given())
    (row,) = with_settings([CheckpointRow(ns, state["checkpoint"]["checkpoint_id"], parent_id, metadata)], secrets)
    state = state | secrets.mask({"values": state["values"], "tasks": state["tasks"]})
    entry = entry_of(row, metadata.get("step", -1), ())
    checkpoint = checkpoint_of(state, entry)
    outlines = tuple(map(_outline, checkpoint.tasks))
    subgraphs = tuple(
        (task["checkpoint"]["checkpoint_ns"], task.get("result") is not None)
        for task in state["tasks"]
        if task.get("checkpoint")
    )
    packed = zlib.compress(json.dumps({"values": state["values"], "tasks": state["tasks"]}).encode(), 1)
    root_id = (metadata.get("parents") or {}).get("") if ns else None
    return ServerCheckpoint(
        replace(entry, tasks=outlines), checkpoint.next, subgraphs, root_id, metadata.get("assistant_id"), packed
    )


def checkpoint_of(state: Json, entry: Entry) -> Checkpoint:
    planned = sorted(state["tasks"], key=_reduction_order)
    started = [task for task in planned if task.get("result") is not None or task.get("error") or task["interrupts"]]
    given = next((task.get("result") for task in planned if task["name"] == START), None)
    values = state["values"]
    if not isinstance(values, dict):  # An entrypoint's result, or a state that is one bare value.
        values = {} if values is None else {lg.ROOT: values}
    return Checkpoint(
        values={name: _bounded(value) for name, value in values.items()},
        next=tuple(task["name"] for task in sorted(planned, key=lambda task: not _was_sent(task))),
        tasks=tuple(_task(task, entry) for task in started),
        input=ABSENT if given is None else _bounded(given),
        created_at=lg.time_of(entry.id),
    )


def _task(task: Json, entry: Entry) -> Task:
    result, error, node = task.get("result"), task.get("error"), task["name"]
    written = result if isinstance(result, dict) else {} if result is None else {lg.ROOT: result}
    error = error_text(error) if error else ""
    return Task(
        id=task["id"],
        node=node,
        writes=tuple((name, _bounded(each)) for name, value in written.items() for each in _each_write(value)),
        finished=result is not None,
        error=None if not error or error.startswith(lg.CANCELLED) else error,
        interrupts=tuple(interrupt_of(each, node, entry.namespace) for each in task["interrupts"]),
        sent=Unknown("the server does not tell what was sent") if _was_sent(task) else ABSENT,
    )


def _outline(task: Task) -> TaskOutline:
    return TaskOutline(task.id, task.node, (), task.finished, bool(task.error), bool(task.interrupts))


def interrupt_of(raised: Json, node: str, namespace: Namespace) -> Interrupt:
    return Interrupt(
        raised.get("id") or "",
        node,
        Secrets(given()).mask(_bounded(raised.get("value"))),
        raised.get("response_schema"),
        namespace,
    )


def error_text(error: Json) -> str:
    """For an error as the server reports it on a thread or in a stream."""
    if not isinstance(error, dict):
        return Secrets(given()).mask_text(str(error))
    return Secrets(given()).mask_text(": ".join(str(error[key]) for key in ("error", "message") if error.get(key)))


def _each_write(value: Json) -> list[Json]:
    return list(value[_SEVERAL]) if isinstance(value, dict) and value.keys() == {_SEVERAL} else [value]


def _was_sent(task: Json) -> bool:
    return lg.PUSH in (task.get("path") or ())[:1]


def _reduction_order(task: Json) -> tuple[bool, str]:
    """LangGraph reduces by task path: nodes by name, then each `Send` in its turn."""
    return (True, f"{task['path'][1]!s:0>10}") if _was_sent(task) else (False, task["name"])


def _bounded(value: Json, depth: int = 0) -> Value:
    """Cuts a value's nesting short."""
    if not isinstance(value, dict | list):
        return value
    if depth >= MAX_DEPTH:
        return _TOO_DEEP
    if isinstance(value, list):
        return [_bounded(item, depth + 1) for item in value]
    return {key: _bounded(item, depth + 1) for key, item in value.items()}
