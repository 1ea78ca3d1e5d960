"""Works out what a server's history leaves out: the edges that a step took, and the tasks of joins.

`langgraph dev` reads a join's set of arrivals as a list, and so never finds the join ready. A thread that waits at one
would seem to have finished, and its interrupt could not be answered.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from backedge.model import ABSENT, END, UNNAMED, Edge, Task, Unknown
from backedge.model.values import same
from backedge.sources.server.connection import Json
from backedge.sources.server.states import ServerCheckpoint, interrupt_of

_UNTOLD = Unknown("the server does not tell what a join wrote")


def due_joins(state: ServerCheckpoint, edges: Collection[Edge], earlier: Iterable[Collection[str]]) -> list[str]:
    """Returns the nodes that are not listed as next, although the last of their plain edges has just been taken."""
    sources: dict[str, set[str]] = {}
    for edge in edges:
        if not edge.conditional and edge.target != END and edge.target not in state.next:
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


def with_finished_join(state: ServerCheckpoint, successor: ServerCheckpoint, nodes: list[str]) -> ServerCheckpoint:
    """Restores the task of a checkpoint that lists none, and yet led to another."""
    if len(nodes) != 1:  # Which of several wrote what is not known, and the step then says so.
        return replace(state, next=tuple(nodes) or (UNNAMED,))
    before, after = state.checkpoint.values, successor.checkpoint.values
    writes = tuple((name, _UNTOLD) for name, value in after.items() if not same(before.get(name, ABSENT), value))
    return state.with_unlisted(nodes, [Task(f"{state.entry.id}:{nodes[0]}", nodes[0], writes, finished=True)])


def with_pending_joins(
    head: ServerCheckpoint, nodes: list[str], interrupts: Mapping[str, list[Json]]
) -> ServerCheckpoint:
    """Restores the tasks at an unfinished thread's head. `interrupts` are the thread's own, by task id."""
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


@dataclass(frozen=True)
class Routes:
    taken: dict[str, tuple[str, ...]]
    """By node. One that may have led somewhere has the route UNNAMED, so that it is not shown to end the run."""
    doubtful: dict[str, tuple[str, ...]]
    """By node: those that it may or may not have led to."""


def infer_routes(
    ran: Iterable[str],
    upcoming: Collection[str],
    edges: Collection[Edge],
    earlier: Callable[[], Iterable[Collection[str]]] = tuple,
) -> Routes:
    """A plain edge is always taken. Any other is claimed only where nothing else can account for its target.

    `earlier` gives the nodes of each step before this one, latest first.
    """
    plain = [edge.link for edge in edges if not edge.conditional and edge.target != END]
    taken = {node: [target for source, target in plain if source == node] for node in ran}
    doubtful: dict[str, list[str]] = {}
    for target in dict.fromkeys(upcoming):
        sources = {source for source, end in plain if end == target}
        accounted = not sources.isdisjoint(taken) or (target not in taken and _was_awaited(target, sources, earlier()))
        declared = [
            edge.source for edge in edges if edge.conditional and edge.target == target and edge.source in taken
        ]
        # A Command or a router need not declare where it leads.
        possible = declared or ([] if accounted else list(taken))
        if len(possible) == 1 and not accounted:
            taken[possible[0]].append(target)
        else:
            for node in possible:
                doubtful.setdefault(node, []).append(target)
    return Routes(
        {node: tuple(targets or ([UNNAMED] if node in doubtful else [])) for node, targets in taken.items()},
        {node: tuple(targets) for node, targets in doubtful.items()},
    )


def _was_awaited(target: str, sources: set[str], earlier: Iterable[Collection[str]]) -> bool:
    """Whether a plain edge has led to a node since it last ran, as to one that is deferred."""
    for nodes in earlier if sources else ():
        if not sources.isdisjoint(nodes):
            return True
        if target in nodes:
            break
    return False
