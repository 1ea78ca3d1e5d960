"""An Agent Server as a source."""

import threading
import uuid
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

from backedge.errors import BackedgeError
from backedge.explain.wording import node_list
from backedge.model import Ending, Entry, GraphInfo, Launch, LogLine, Note, Record, ThreadPage, ThreadQuery
from backedge.server.assistants import Assistants, Described
from backedge.server.connection import Connection, RejectedError
from backedge.server.listing import Listing, Row, ending_of, search
from backedge.server.mirror import Mirror
from backedge.server.pulse import Pulse
from backedge.server.routes import Routes, deduce
from backedge.server.snapshots import Snapshot
from backedge.sources.conventions import time_of

_MIRRORED_THREADS = 8
_UNPACKED_RECORDS = 8


def open_server(url: str) -> "ServerSource":
    """Raises `BackedgeError` unless an Agent Server answers there, and accepts the key."""
    connection = Connection(url)
    try:
        search(connection, limit=1)
    except BackedgeError as error:
        connection.close()
        if isinstance(error, RejectedError) and error.status in (404, 405, 501):
            raise connection.not_a_server() from None
        raise
    return ServerSource(connection)


def is_thread_id(text: str) -> bool:
    """A server's threads are named by UUIDs."""
    try:
        return str(uuid.UUID(text)) == text.lower()
    except ValueError:
        return False


@dataclass
class _Followed:
    mirror: Mirror
    row: Row | None = None
    endings: dict[str, Ending] = field(default_factory=dict)
    """By checkpoint id. The server knows only the head's."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class ServerSource:
    """Only `threads` and `index` go to the server for a thread that has been indexed, so scrubbing never waits."""

    def __init__(self, connection: Connection) -> None:
        self.label = connection.label
        self.connection = connection
        self.assistants = Assistants(connection)
        self._listing = Listing(connection, self.assistants)
        self._pulse = Pulse(connection)
        self._followed = lru_cache(_MIRRORED_THREADS)(lambda thread_id: _Followed(Mirror(connection, thread_id)))
        self._unpacked = lru_cache(_UNPACKED_RECORDS)(lambda snapshot: snapshot.record)

    def threads(self, query: ThreadQuery) -> ThreadPage:
        return self._listing.page(query)

    def index(self, thread_id: str, since: str = "") -> Sequence[Entry]:
        mirror = self._update(thread_id).mirror
        snapshots = mirror.snapshots
        # A subgraph is read after the root graph, so it may be ahead of it.
        wanted = (each for id_, each in snapshots.items() if id_ >= since and (each.root_id or id_) in snapshots)
        return [self._entry(mirror, snapshot) for snapshot in wanted]

    def record(self, thread_id: str, entry: Entry) -> Record:
        mirror = self._mirror(thread_id, entry.id)
        if entry.id not in mirror.snapshots:
            return Record(problem="the server no longer has it")
        snapshot = mirror.snapshots[entry.id]
        record: Record = self._unpacked(snapshot)
        taken = self._routes(mirror, snapshot).taken
        return replace(record, tasks=tuple(replace(task, routes=taken.get(task.node, ())) for task in record.tasks))

    def notes(self, thread_id: str, checkpoint_id: str) -> Sequence[Note]:
        mirror = self._mirror(thread_id, checkpoint_id)
        if checkpoint_id not in mirror.snapshots:
            return ()
        snapshot = mirror.snapshots[checkpoint_id]
        doubtful, ending = self._routes(mirror, snapshot).doubtful, self._followed(thread_id).endings.get(checkpoint_id)
        remarks = [
            LogLine(task.id, task.node, "backedge", _doubt(doubtful[task.node]), _seconds(snapshot))
            for task in snapshot.entry.tasks
            if task.node in doubtful
        ]
        return [*remarks, *([ending] if ending else [])]

    def launches(self, thread_id: str) -> Mapping[str, Launch]:
        """Each with the assistant's graph as it is now: the server keeps no earlier one."""
        launches, last = {}, None
        for id_, snapshot in self._mirror(thread_id).snapshots.items():
            if snapshot.assistant_id not in (None, last) and (known := self.assistants.known(snapshot.assistant_id)):
                launches[id_], last = Launch(known.assistant.target, known.graph), snapshot.assistant_id
        return launches

    def revision(self) -> Hashable:
        return self._pulse.take()

    def close(self) -> None:
        self.connection.close()

    def owner(self, thread_id: str, checkpoint_id: str | None = None) -> Described | None:
        """The assistant that last ran on a thread, up to a checkpoint."""
        snapshots = reversed(self._mirror(thread_id).snapshots.values())
        earlier = (each for each in snapshots if checkpoint_id is None or each.entry.id <= checkpoint_id)
        return self.assistants.known(next((each.assistant_id for each in earlier if each.assistant_id), None))

    def is_busy(self, thread_id: str) -> bool:
        """Whether a run was going on when the thread was last indexed."""
        row = self._followed(thread_id).row
        return row is not None and row.status == "busy"

    def _update(self, thread_id: str) -> _Followed:
        followed = self._followed(thread_id)
        with followed.lock:
            # The row first: if it says that the run is over, the history that follows is whole.
            rows = search(self.connection, ids=[thread_id], limit=1) if is_thread_id(thread_id) else []
            if not rows or (rows[0] == followed.row and rows[0].status != "busy"):
                return followed
            mirror = followed.mirror
            mirror.update()
            if head := mirror.head:
                parent = mirror.snapshots.get(head.entry.parent_id or "")
                ending = ending_of(self.connection, rows[0], head, parent, self._graph(head))
                followed.endings = {head.entry.id: ending} if ending else {}
            followed.row = rows[0]
        return followed

    def _mirror(self, thread_id: str, checkpoint_id: str | None = None) -> Mirror:
        mirror = self._followed(thread_id).mirror
        has_it = checkpoint_id in mirror.snapshots if checkpoint_id else mirror.head is not None
        return mirror if has_it else self._update(thread_id).mirror

    def _entry(self, mirror: Mirror, snapshot: Snapshot) -> Entry:
        entry, taken = snapshot.entry, self._routes(mirror, snapshot).taken
        return replace(entry, tasks=tuple(replace(task, routes=taken.get(task.node, ())) for task in entry.tasks))

    def _routes(self, mirror: Mirror, snapshot: Snapshot) -> Routes:
        successor, graph = mirror.successors.get(snapshot.entry.id), self._graph(snapshot)
        ran = [task.node for task in snapshot.entry.tasks if task.finished]
        earlier = partial(mirror.earlier_steps, snapshot)
        return deduce(ran, successor.next if successor else (), graph.edges if graph else (), earlier)

    def _graph(self, snapshot: Snapshot) -> GraphInfo | None:
        described = self.assistants.known(snapshot.assistant_id)
        return described.graph.at(snapshot.entry.namespace) if described else None


def _doubt(targets: tuple[str, ...]) -> str:
    return f"The server does not tell whether this node led to {node_list(targets)}."


def _seconds(snapshot: Snapshot) -> float:
    moment = time_of(snapshot.entry.id)
    return moment.timestamp() if moment else 0.0
