"""A copy of one thread's history, which asks the server only for what may have changed."""

from collections.abc import Iterator
from itertools import count

from backedge.errors import BackedgeError
from backedge.server.connection import Connection, Json, RejectedError
from backedge.server.snapshots import Snapshot, snapshot_of
from backedge.sources.conventions import namespace_of

_FIRST_PAGE = 4
"""Enough to catch up with a thread that has taken a step or two."""
_LARGEST_PAGE = 100


def history(connection: Connection, thread_id: str, ns: str = "", *, size: int = _LARGEST_PAGE) -> Iterator[Snapshot]:
    """One namespace's checkpoints, newest first, in pages that grow from `size`."""
    checkpoint: Json = {"checkpoint_ns": ns} if ns else None

    def page(limit: int, before_id: str | None) -> list[Snapshot]:
        # The API's schema describes a checkpoint here, and the server reads a config.
        before: Json = before_id and {"checkpoint_id": before_id, "configurable": {"checkpoint_id": before_id}}
        return connection.read(
            lambda client: [
                snapshot_of(state)
                for state in client.threads.get_history(thread_id, limit=limit, before=before, checkpoint=checkpoint)
            ]
        )

    found = page(size, None)
    yield from found
    while len(found) >= size:
        size, oldest_id = min(size * 4, _LARGEST_PAGE), found[-1].entry.id
        found = page(size, oldest_id)
        if found and found[0].entry.id >= oldest_id:
            raise BackedgeError(f"{connection.label} does not page a thread's history. Is it an old release?")
        yield from found


class Mirror:
    """`update` is for one thread at a time. It replaces `snapshots` whole, so any thread may read them meanwhile."""

    def __init__(self, connection: Connection, thread_id: str) -> None:
        self._connection, self._thread_id = connection, thread_id
        self.snapshots: dict[str, Snapshot] = {}
        """By id, oldest first."""
        self.successors: dict[str, Snapshot] = {}
        """By a checkpoint's id: the one that its tasks produced."""
        self.head: Snapshot | None = None
        self._heads: dict[str, Snapshot] = {}
        self._finished: set[str] = set()

    def update(self) -> None:
        fresh: dict[str, Snapshot] = {}
        finished: set[str] = set()
        self._fetch("", fresh, finished)
        # Only now that every request has succeeded, so that a dropped connection leaves no gap.
        snapshots = dict(sorted((self.snapshots | fresh).items()))
        self._heads = {each.entry.ns: each for each in snapshots.values()}
        self._finished |= finished
        self.successors = {
            each.entry.parent_id: each
            for each in reversed(snapshots.values())
            if each.entry.parent_id and each.entry.kind == "loop"
        }
        self.snapshots, self.head = snapshots, self._heads.get("")

    def earlier_steps(self, snapshot: Snapshot) -> Iterator[set[str]]:
        """The nodes that ran in each step of the run that led to a checkpoint, latest first."""
        while snapshot.entry.kind != "input" and (parent := self.snapshots.get(snapshot.entry.parent_id or "")):
            if parent.entry.id >= snapshot.entry.id:
                return
            if snapshot.entry.kind == "loop":
                yield {task.node for task in parent.entry.tasks}
            snapshot = parent

    def _fetch(self, ns: str, fresh: dict[str, Snapshot], finished: set[str]) -> bool:
        """Says whether the namespace has any checkpoint."""
        head = self._heads.get(ns)
        # Writes still arrive on the newest checkpoint, and may be late on its parent.
        floor = "" if head is None else (head.entry.kind == "loop" and head.entry.parent_id) or head.entry.id
        found = []
        for snapshot in history(self._connection, self._thread_id, ns, size=_FIRST_PAGE if head else _LARGEST_PAGE):
            found.append(snapshot)
            if snapshot.entry.id <= floor:
                break
        unseen = [snapshot for snapshot in found if snapshot.entry.id not in fresh]
        fresh.update((snapshot.entry.id, snapshot) for snapshot in unseen)
        for snapshot in unseen:
            for inner, has_finished in snapshot.subgraphs:
                if inner not in self._finished:
                    self._fetch_subgraph(inner, fresh, finished)
                if has_finished:
                    finished.add(inner)
        return bool(found)

    def _fetch_subgraph(self, ns: str, fresh: dict[str, Snapshot], finished: set[str]) -> None:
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
