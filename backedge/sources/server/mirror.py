"""A copy of one thread's history, which asks the server only for what may have changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from backedge.model import Edge, Ending, Failure, GraphInfo, LogLine, Note
from backedge.model.conventions import namespace_of, time_of
from backedge.model.wording import node_list
from backedge.sources.server import joins
from backedge.sources.server.api import LARGEST_PAGE, Row, history
from backedge.sources.server.assistants import Assistants
from backedge.sources.server.connection import Connection, Json, RejectedError
from backedge.sources.server.routes import deduce
from backedge.sources.server.snapshots import ServerCheckpoint, error_text

_FIRST_PAGE = 4
"""Enough to catch up with a thread that has taken a step or two."""


@dataclass(frozen=True)
class Copy:
    """A thread as it was at one moment."""

    row: Row | None = None
    snapshots: Mapping[str, ServerCheckpoint] = field(default_factory=dict)
    """By id, oldest first."""
    heads: Mapping[str, ServerCheckpoint] = field(default_factory=dict)
    """By namespace."""
    ending: Ending | None = None
    """What the server knows of how the last run ended, beyond what the head shows."""


class Mirror:
    """`update` is for one thread at a time. Any thread may read `copy` meanwhile."""

    def __init__(self, connection: Connection, assistants: Assistants, thread_id: str, *, deep: bool = True) -> None:
        """Without `deep`, subgraphs are left out."""
        self._connection, self._assistants, self._thread_id, self._deep = connection, assistants, thread_id, deep
        self.copy = Copy()
        self._finished: set[str] = set()

    def update(self, row: Row) -> Copy:
        """`row` is read before the history, so that if it says that the run is over, the history is whole."""
        if row == self.copy.row and row.status != "busy":
            return self.copy
        fresh: dict[str, ServerCheckpoint] = {}
        finished: set[str] = set()
        self._fetch("", fresh, finished)
        thread: Json = {}
        if row.status in ("interrupted", "error"):
            thread = self._connection.read(lambda client: client.threads.get(row.id))
            # A run that began meanwhile has left a history that these details are not about.
            thread = thread if Row.of(thread) == row else {}
        snapshots = dict(sorted({**self.copy.snapshots, **fresh}.items()))
        self._complete(snapshots, sorted(fresh), thread)
        heads = {each.entry.ns: each for each in snapshots.values()}
        ending = self._ending(snapshots, heads[""], thread) if "" in heads else None
        # Only now that every request has succeeded, so that a dropped connection leaves no gap.
        self._finished |= finished
        self.copy = Copy(row, snapshots, heads, ending)
        return self.copy

    def _complete(self, snapshots: dict[str, ServerCheckpoint], fresh: list[str], thread: Json) -> None:
        """Adds what the server does not tell and can be worked out, oldest first."""
        successors = {each.entry.parent_id: each for each in reversed(snapshots.values()) if _is_step(each, snapshots)}
        head_id = next((id_ for id_ in reversed(snapshots) if not snapshots[id_].entry.ns), None)
        for id_ in fresh:
            snapshot, successor = snapshots[id_], successors.get(id_)
            nodes = joins.due(snapshot, self._edges(snapshot), _earlier_steps(snapshots, snapshot))
            if successor and not snapshot.next:
                snapshot = joins.with_finished(snapshot, successor, nodes)
            elif id_ == head_id and thread and (nodes or thread["status"] == "interrupted"):
                snapshot = joins.with_pending(snapshot, nodes, thread.get("interrupts") or {})
            unsure = [node for node in nodes if node not in snapshot.next]
            remark = f"{node_list(unsure)} may have run in this step too: the server does not list a join."
            snapshots[id_] = replace(snapshot, notes=_remarks(snapshot, remark)[:1]) if unsure else snapshot
        for id_ in fresh:
            successor = successors.get(id_)
            snapshots[id_] = self._routed(
                snapshots, snapshots[id_], snapshots[successor.entry.id].next if successor else ()
            )

    def _routed(
        self, snapshots: Mapping[str, ServerCheckpoint], snapshot: ServerCheckpoint, upcoming: tuple[str, ...]
    ) -> ServerCheckpoint:
        ran = [task.node for task in snapshot.entry.tasks if task.finished]
        routes = deduce(ran, upcoming, self._edges(snapshot), partial(_earlier_steps, snapshots, snapshot))
        tasks = tuple(replace(task, routes=routes.taken.get(task.node, ())) for task in snapshot.entry.tasks)
        remarks = [
            remark
            for node, targets in routes.doubtful.items()
            for remark in _remarks(
                snapshot, f"The server does not tell whether this led to {node_list(targets)}.", node
            )
        ]
        return replace(snapshot, entry=replace(snapshot.entry, tasks=tasks), notes=(*snapshot.notes, *remarks))

    def _ending(self, snapshots: Mapping[str, ServerCheckpoint], head: ServerCheckpoint, thread: Json) -> Ending | None:
        if thread.get("status") == "error":
            told = Failure(error_text(thread.get("error") or "The run failed, and the server does not say why."))
            stored = (Failure(task.error, node=task.node) for task in head.checkpoint.tasks if task.error)
            return Ending("failed", next(stored, told))
        if not (thread and head.next and (graph := self._graph(head))):
            return None
        ran = next(_earlier_steps(snapshots, head), set()) if head.entry.kind == "loop" else set()
        return Ending("paused") if {*graph.interrupt_before} & {*head.next} or {*graph.interrupt_after} & ran else None

    def _graph(self, snapshot: ServerCheckpoint) -> GraphInfo | None:
        described = self._assistants.known(snapshot.assistant_id)
        return described.graph.at(snapshot.entry.namespace) if described else None

    def _edges(self, snapshot: ServerCheckpoint) -> tuple[Edge, ...]:
        graph = self._graph(snapshot)
        return graph.edges if graph else ()

    def _fetch(self, ns: str, fresh: dict[str, ServerCheckpoint], finished: set[str]) -> bool:
        """Says whether the namespace has any checkpoint."""
        head = self.copy.heads.get(ns)
        # Writes still arrive on the newest checkpoint, and may be late on its parent.
        floor = "" if head is None else (head.entry.kind == "loop" and head.entry.parent_id) or head.entry.id
        found = []
        for snapshot in history(self._connection, self._thread_id, ns, size=_FIRST_PAGE if head else LARGEST_PAGE):
            found.append(snapshot)
            if snapshot.entry.id <= floor:
                break
        unseen = [snapshot for snapshot in found if snapshot.entry.id not in fresh]
        fresh.update((snapshot.entry.id, snapshot) for snapshot in unseen)
        for snapshot in unseen if self._deep else ():
            for inner, has_finished in snapshot.subgraphs:
                if inner not in self._finished:
                    self._fetch_subgraph(inner, fresh, finished)
                if has_finished:
                    finished.add(inner)
        return bool(found)

    def _fetch_subgraph(self, ns: str, fresh: dict[str, ServerCheckpoint], finished: set[str]) -> None:
        try:
            if not self._fetch(ns, fresh, finished):
                # A subgraph with a checkpointer of its own keeps every call in one namespace, without the task's id.
                shared = "|".join(namespace_of(ns))
                if all(snapshot.entry.ns != shared for snapshot in fresh.values()):
                    self._fetch(shared, fresh, finished)
                return
            for call in count(1):  # A node that calls its subgraph again numbers the calls.
                if not self._fetch(f"{ns}|{call}", fresh, finished):
                    return
        except RejectedError as error:
            if error.status not in (400, 404):  # With these, the server says that it cannot find the subgraph.
                raise


def _is_step(snapshot: ServerCheckpoint, snapshots: Mapping[str, ServerCheckpoint]) -> bool:
    """Whether its parent's tasks produced it. With durability="exit", many steps lie between the two."""
    entry, parent = snapshot.entry, snapshots.get(snapshot.entry.parent_id or "")
    return parent is not None and entry.kind == "loop" and entry.step == parent.entry.step + 1


def _earlier_steps(snapshots: Mapping[str, ServerCheckpoint], snapshot: ServerCheckpoint) -> Iterator[set[str]]:
    """The nodes that ran in each step of the run that led to a checkpoint, latest first."""
    while snapshot.entry.kind != "input" and (parent := snapshots.get(snapshot.entry.parent_id or "")):
        if parent.entry.id >= snapshot.entry.id:
            return
        if snapshot.entry.kind == "loop":
            yield {task.node for task in parent.entry.tasks}
        snapshot = parent


def _remarks(snapshot: ServerCheckpoint, text: str, node: str | None = None) -> tuple[Note, ...]:
    """One for each of the checkpoint's tasks, or each of one node's."""
    moment = time_of(snapshot.entry.id)
    tasks = [task for task in snapshot.entry.tasks if node in (None, task.node)]
    return tuple(LogLine(task.id, task.node, "backedge", text, moment.timestamp() if moment else 0.0) for task in tasks)
