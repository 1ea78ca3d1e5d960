"""Puts back the tasks of joins, which `langgraph dev` leaves out of a thread's history.

It reads a join's set of arrivals as a list, and so never finds the join ready. A thread that waits at one would seem
to have finished, and its interrupt could not be answered.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from backedge.model import ABSENT, END, UNNAMED, Edge, Task, Unknown
from backedge.model.values import same
from backedge.sources.server.connection import Json
from backedge.sources.server.snapshots import ServerCheckpoint, interrupt_of

_UNTOLD = Unknown("the server does not tell what a join wrote")


def due(snapshot: ServerCheckpoint, edges: Collection[Edge], earlier: Iterable[Collection[str]]) -> list[str]:
    """The nodes that are not listed as next, although the last of their several plain edges has just been taken."""
    sources: dict[str, set[str]] = {}
    for edge in edges:
        if not edge.conditional and edge.target != END and edge.target not in snapshot.next:
            sources.setdefault(edge.target, set()).add(edge.source)
    missing = {node: awaited for node, awaited in sources.items() if len(awaited) > 1}
    found: list[str] = []
    for back, ran in enumerate(earlier if missing else ()):
        missing = {node: rest - set(ran) for node, rest in missing.items() if back or not rest.isdisjoint(ran)}
        found += [node for node, rest in missing.items() if not rest]
        missing = {node: rest for node, rest in missing.items() if rest and node not in ran}
        if not missing:
            break
    return sorted(found)


def with_finished(snapshot: ServerCheckpoint, successor: ServerCheckpoint, nodes: list[str]) -> ServerCheckpoint:
    """For a checkpoint that lists no task, and yet led to another."""
    if len(nodes) != 1:  # Which of several wrote what is not known, and the step then says so.
        return replace(snapshot, next=tuple(nodes) or (UNNAMED,))
    before, after = snapshot.checkpoint.values, successor.checkpoint.values
    writes = tuple((name, _UNTOLD) for name, value in after.items() if not same(before.get(name, ABSENT), value))
    return snapshot.with_unlisted(nodes, [Task(f"{snapshot.entry.id}:{nodes[0]}", nodes[0], writes, finished=True)])


def with_pending(head: ServerCheckpoint, nodes: list[str], interrupts: Mapping[str, list[Json]]) -> ServerCheckpoint:
    """For the head of a thread that has not finished. `interrupts` are the thread's own, by task id."""
    listed = {each.id for task in head.checkpoint.tasks for each in task.interrupts}
    node = nodes[0] if len(nodes) == 1 else UNNAMED
    tasks = [
        Task(task_id, node, interrupts=tuple(interrupt_of(each, node, ()) for each in raised))
        for task_id, raised in interrupts.items()
        if raised and listed.isdisjoint(each.get("id") or "" for each in raised)
    ]
    # After an edit, the server may call a thread interrupted that has nothing left to run.
    is_due = tasks or (not head.next and (nodes or head.entry.kind == "loop"))
    return head.with_unlisted(nodes or [UNNAMED], tasks) if is_due else head
