"""An Agent Server as a source."""

import threading
import uuid
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache, partial

from backedge.errors import BackedgeError
from backedge.model import Checkpoint, Entry, Launch, Note, ThreadPage, ThreadQuery
from backedge.sources.server.api import search
from backedge.sources.server.assistants import Assistants, Described
from backedge.sources.server.connection import Connection, RejectedError
from backedge.sources.server.listing import Listing
from backedge.sources.server.mirror import Copy, Mirror
from backedge.sources.server.pulse import Pulse
from backedge.sources.server.snapshots import ServerCheckpoint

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


def check_thread_id(text: str) -> None:
    if not _is_uuid(text):
        raise BackedgeError(f"A server's threads are named by UUIDs, and {text!r} is not one.")


def _is_uuid(text: str) -> bool:
    try:
        return str(uuid.UUID(text)) == text.lower()
    except ValueError:
        return False


class ServerSource:
    """Only `threads` and `index` go to the server for a thread that has been indexed, so scrubbing never waits."""

    def __init__(self, connection: Connection) -> None:
        self.label = connection.label
        self.connection = connection
        self.assistants = Assistants(connection)
        self._listing = Listing(connection, self.assistants)
        self._pulse = Pulse(connection)
        self._mirror = lru_cache(_MIRRORED_THREADS)(partial(Mirror, connection, self.assistants))
        self._unpacked = lru_cache(_UNPACKED_RECORDS)(_unpack)
        self._updating = threading.Lock()

    def threads(self, query: ThreadQuery) -> ThreadPage:
        return self._listing.page(query)

    def index(self, thread_id: str, since: str = "") -> Sequence[Entry]:
        snapshots = self._update(thread_id).snapshots
        # A subgraph is read after the root graph, so it may be ahead of it.
        return [each.entry for id_, each in snapshots.items() if id_ >= since and (each.root_id or id_) in snapshots]

    def checkpoint(self, thread_id: str, entry: Entry) -> Checkpoint:
        snapshot = self._copy(thread_id, entry.id).snapshots.get(entry.id)
        return self._unpacked(snapshot) if snapshot else Checkpoint(problem="the server no longer has it")

    def notes(self, thread_id: str, checkpoint_id: str) -> Sequence[Note]:
        copy = self._copy(thread_id, checkpoint_id)
        if (snapshot := copy.snapshots.get(checkpoint_id)) is None:
            return ()
        return (*snapshot.notes, copy.ending) if copy.ending and snapshot is copy.heads[""] else snapshot.notes

    def launches(self, thread_id: str) -> Mapping[str, Launch]:
        """Each with the assistant's graph as it is now: the server keeps no earlier one."""
        launches, last = {}, None
        for id_, snapshot in self._copy(thread_id).snapshots.items():
            if snapshot.assistant_id not in (None, last) and (known := self.assistants.known(snapshot.assistant_id)):
                launches[id_], last = Launch(known.assistant.target, known.graph), snapshot.assistant_id
        return launches

    def revision(self) -> Hashable:
        return self._pulse.take()

    def close(self) -> None:
        self.connection.close()

    def owner(self, thread_id: str, checkpoint_id: str | None = None) -> Described | None:
        """The assistant that last ran on a thread, up to a checkpoint."""
        snapshots = reversed([*self._copy(thread_id).snapshots.values()])
        earlier = (each for each in snapshots if checkpoint_id is None or each.entry.id <= checkpoint_id)
        return self.assistants.known(next((each.assistant_id for each in earlier if each.assistant_id), None))

    def is_busy(self, thread_id: str) -> bool:
        """Whether a run was going on when the thread was last indexed."""
        row = self._mirror(thread_id).copy.row
        return row is not None and row.status == "busy"

    def _update(self, thread_id: str) -> Copy:
        with self._updating:
            rows = search(self.connection, ids=[thread_id], limit=1) if _is_uuid(thread_id) else []
            return self._mirror(thread_id).update(rows[0]) if rows else Copy()

    def _copy(self, thread_id: str, checkpoint_id: str | None = None) -> Copy:
        copy = self._mirror(thread_id).copy
        has_it = checkpoint_id in copy.snapshots if checkpoint_id else bool(copy.snapshots)
        return copy if has_it else self._update(thread_id)


def _unpack(snapshot: ServerCheckpoint) -> Checkpoint:
    return snapshot.checkpoint
