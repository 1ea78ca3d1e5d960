"""A copy of one thread's history, which asks the server only for what may have changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count

from backedge.model import Edge, Ending, Failure, GraphInfo, LogLine, Note
from backedge.model.conventions import shared_ns, time_of
from backedge.model.wording import node_list
from backedge.sources.server.api import LARGEST_PAGE, ThreadRow, history
from backedge.sources.server.assistants import Assistants
from backedge.sources.server.connection import Connection, Json, RejectedError
from backedge.sources.server.inference import due_joins, infer_routes, with_finished_join, with_pending_joins
from backedge.sources.server.states import ServerCheckpoint, error_text

_FIRST_PAGE = 4
"""Enough to catch up with a thread that has taken a step or two."""


@dataclass(frozen=True)
class MirroredThread:
    """A thread as it was at one moment."""

    row: ThreadRow | None = None
    states: Mapping[str, ServerCheckpoint] = field(default_factory=dict)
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
        self.copy = MirroredThread()
        self._finished: set[str] = set()

    def update(self, row: ThreadRow) -> MirroredThread:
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
            thread = thread if ThreadRow.of(thread) == row else {}
        states = dict(sorted({**self.copy.states, **fresh}.items()))
        self._complete(states, sorted(fresh), thread)
        heads = {each.entry.ns: each for each in states.values()}
        ending = self._ending(states, heads[""], thread) if "" in heads else None
        # Only now that every request has succeeded, so that a dropped connection leaves no gap.
        self._finished |= finished
        self.copy = MirroredThread(row, states, heads, ending)
        return self.copy

    def _complete(self, states: dict[str, ServerCheckpoint], fresh: list[str], thread: Json) -> None:
        """Adds what the server does not tell and can be worked out, oldest first."""
        successors = {each.entry.parent_id: each for each in reversed(states.values()) if _is_step(each, states)}
        head_id = next((id_ for id_ in reversed(states) if not states[id_].entry.ns), None)
        for id_ in fresh:
            state, successor = states[id_], successors.get(id_)
            nodes = due_joins(state, self._edges(state), _earlier_steps(states, state))
            if successor and not state.next:
                state = with_finished_join(state, successor, nodes)
            elif id_ == head_id and thread and (nodes or thread["status"] == "interrupted"):
                state = with_pending_joins(state, nodes, thread.get("interrupts") or {})
            unsure = [node for node in nodes if node not in state.next]
            remark = f"{node_list(unsure)} may have run in this step too: the server does not list a join."
            states[id_] = replace(state, notes=_remarks(state, remark)[:1]) if unsure else state
        for id_ in fresh:
            successor = successors.get(id_)
            states[id_] = self._routed(states, states[id_], states[successor.entry.id].next if successor else ())

    def _routed(
        self, states: Mapping[str, ServerCheckpoint], state: ServerCheckpoint, upcoming: tuple[str, ...]
    ) -> ServerCheckpoint:
        ran = [task.node for task in state.entry.tasks if task.finished]
        routes = infer_routes(ran, upcoming, self._edges(state), partial(_earlier_steps, states, state))
        tasks = tuple(replace(task, routes=routes.taken.get(task.node, ())) for task in state.entry.tasks)
        remarks = [
            remark
            for node, targets in routes.doubtful.items()
            for remark in _remarks(state, f"The server does not tell whether this led to {node_list(targets)}.", node)
        ]
        return replace(state, entry=replace(state.entry, tasks=tasks), notes=(*state.notes, *remarks))

    def _ending(self, states: Mapping[str, ServerCheckpoint], head: ServerCheckpoint, thread: Json) -> Ending | None:
        if thread.get("status") == "error":
            told = Failure(error_text(thread.get("error") or "The run failed, and the server does not say why."))
            stored = (Failure(task.error, node=task.node) for task in head.checkpoint.tasks if task.error)
            return Ending("failed", next(stored, told))
        if not (thread and head.next and (graph := self._graph(head))):
            return None
        ran = next(_earlier_steps(states, head), set()) if head.entry.kind == "loop" else set()
        return Ending("paused") if {*graph.interrupt_before} & {*head.next} or {*graph.interrupt_after} & ran else None

    def _graph(self, state: ServerCheckpoint) -> GraphInfo | None:
        described = self._assistants.known(state.assistant_id)
        return described.graph.at(state.entry.namespace) if described else None

    def _edges(self, state: ServerCheckpoint) -> tuple[Edge, ...]:
        graph = self._graph(state)
        return graph.edges if graph else ()

    def _fetch(self, ns: str, fresh: dict[str, ServerCheckpoint], finished: set[str]) -> bool:
        """Says whether the namespace has any checkpoint."""
        head = self.copy.heads.get(ns)
        # Writes still arrive on the newest checkpoint, and may be late on its parent.
        floor = "" if head is None else (head.entry.kind == "loop" and head.entry.parent_id) or head.entry.id
        found = []
        for state in history(self._connection, self._thread_id, ns, size=_FIRST_PAGE if head else LARGEST_PAGE):
            found.append(state)
            if state.entry.id <= floor:
                break
        unseen = [state for state in found if state.entry.id not in fresh]
        fresh.update((state.entry.id, state) for state in unseen)
        for state in unseen if self._deep else ():
            for inner, has_finished in state.subgraphs:
                if inner not in self._finished:
                    self._fetch_subgraph(inner, fresh, finished)
                if has_finished:
                    finished.add(inner)
        return bool(found)

    def _fetch_subgraph(self, ns: str, fresh: dict[str, ServerCheckpoint], finished: set[str]) -> None:
        try:
            if not self._fetch(ns, fresh, finished):
                # A subgraph with a checkpointer of its own keeps every call in one namespace, without the task's id.
                shared = shared_ns(ns)
                if all(state.entry.ns != shared for state in fresh.values()):
                    self._fetch(shared, fresh, finished)
                return
            for call in count(1):  # A node that calls its subgraph again numbers the calls.
                if not self._fetch(f"{ns}|{call}", fresh, finished):
                    return
        except RejectedError as error:
            if error.status not in (400, 404):  # With these, the server says that it cannot find the subgraph.
                raise


def _is_step(state: ServerCheckpoint, states: Mapping[str, ServerCheckpoint]) -> bool:
    """Whether its parent's tasks produced it. With durability="exit", many steps lie between the two."""
    entry, parent = state.entry, states.get(state.entry.parent_id or "")
    return parent is not None and entry.kind == "loop" and entry.step == parent.entry.step + 1


def _earlier_steps(states: Mapping[str, ServerCheckpoint], state: ServerCheckpoint) -> Iterator[set[str]]:
    """The nodes that ran in each step of the run that led to a checkpoint, latest first."""
    while state.entry.kind != "input" and (parent := states.get(state.entry.parent_id or "")):
        if parent.entry.id >= state.entry.id:
            return
        if state.entry.kind == "loop":
            yield {task.node for task in parent.entry.tasks}
        state = parent


def _remarks(state: ServerCheckpoint, text: str, node: str | None = None) -> tuple[Note, ...]:
    """One for each of the checkpoint's tasks, or each of one node's."""
    moment = time_of(state.entry.id)
    tasks = [task for task in state.entry.tasks if node in (None, task.node)]
    return tuple(LogLine(task.id, task.node, "backedge", text, moment.timestamp() if moment else 0.0) for task in tasks)
