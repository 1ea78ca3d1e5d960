"""An Agent Server as a source."""

import threading
import time
import uuid
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache, partial
from operator import attrgetter

from backedge.errors import BackedgeError
from backedge.model import Checkpoint, Entry, Launch, Note, ThreadPage, ThreadQuery
from backedge.model.secrets import Secrets, given
from backedge.sources.server.api import search
from backedge.sources.server.assistants import Assistants, Described
from backedge.sources.server.connection import Connection, RejectedError
from backedge.sources.server.listing import ThreadLister
from backedge.sources.server.mirror import Mirror, MirroredThread

_MIRRORED_THREADS = 8
_UNPACKED_CHECKPOINTS = 8
_POLL_SECONDS = 1.0


def open_server(url: str, headers: Sequence[str] = ()) -> "ServerSource":
    """Raises `BackedgeError` unless an Agent Server answers there, and accepts the credentials."""
    connection = Connection(url, headers)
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
        self._lister = ThreadLister(connection, self.assistants)
        self._poller = _Poller(connection)
        self._mirror = lru_cache(_MIRRORED_THREADS)(partial(Mirror, connection, self.assistants))
        self._unpacked: Callable[[object], Checkpoint] = lru_cache(_UNPACKED_CHECKPOINTS)(attrgetter("checkpoint"))
        self._updating = threading.Lock()

    def threads(self, query: ThreadQuery) -> ThreadPage:
        return self._lister.page(query)

    def index(self, thread_id: str, since: str = "") -> Sequence[Entry]:
        states = self._update(thread_id).states
        # A subgraph is read after the root graph, so it may be ahead of it.
        return [each.entry for id_, each in states.items() if id_ >= since and (each.root_id or id_) in states]

    def checkpoint(self, thread_id: str, entry: Entry) -> Checkpoint:
        state = self._copy(thread_id, entry.id).states.get(entry.id)
        return self._unpacked(state) if state else Checkpoint(problem="the server no longer has it")

    def notes(self, thread_id: str, checkpoint_id: str) -> Sequence[Note]:
        copy = self._copy(thread_id, checkpoint_id)
        if (state := copy.states.get(checkpoint_id)) is None:
            return ()
        return (*state.notes, copy.ending) if copy.ending and state is copy.heads[""] else state.notes

    def launches(self, thread_id: str) -> Mapping[str, Launch]:
        """Each with the assistant's graph as it is now: the server keeps no earlier one."""
        launches, last = {}, None
        for id_, state in self._copy(thread_id).states.items():
            if state.assistant_id not in (None, last) and (known := self.assistants.known(state.assistant_id)):
                launches[id_], last = Launch(known.assistant.target, known.graph), state.assistant_id
        return launches

    def secrets_of(self, thread_id: str) -> Secrets:
        """The keys in each state's own metadata are masked as it is fetched."""
        return given()

    def revision(self) -> Hashable:
        return self._poller.latest()

    def close(self) -> None:
        self.connection.close()

    def owner(self, thread_id: str, checkpoint_id: str | None = None) -> Described | None:
        """The assistant that last ran on a thread, up to a checkpoint."""
        states = reversed([*self._copy(thread_id).states.values()])
        earlier = (each for each in states if checkpoint_id is None or each.entry.id <= checkpoint_id)
        return self.assistants.known(next((each.assistant_id for each in earlier if each.assistant_id), None))

    def is_busy(self, thread_id: str) -> bool:
        """Whether a run was going on when the thread was last indexed."""
        row = self._mirror(thread_id).copy.row
        return row is not None and row.status == "busy"

    def _update(self, thread_id: str) -> MirroredThread:
        with self._updating:
            rows = search(self.connection, ids=[thread_id], limit=1) if _is_uuid(thread_id) else []
            return self._mirror(thread_id).update(rows[0]) if rows else MirroredThread()

    def _copy(self, thread_id: str, checkpoint_id: str | None = None) -> MirroredThread:
        copy = self._mirror(thread_id).copy
        has_it = checkpoint_id in copy.states if checkpoint_id else bool(copy.states)
        return copy if has_it else self._update(thread_id)


class _Poller:
    """Notices activity on a server, without ever making its caller wait for the network."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._last: Hashable = None
        self._due = 0.0
        self._asking = threading.Lock()

    def latest(self) -> Hashable:
        """Returns the last reading, and asks for a new one if that is due, so nothing is sent while nobody looks."""
        if time.monotonic() >= self._due and self._asking.acquire(blocking=False):
            threading.Thread(target=self._ask, name="backedge-poll", daemon=True).start()
        return self._last

    def _ask(self) -> None:
        try:
            newest = search(self._connection, limit=1, sort_by="updated_at", sort_order="desc")
            # A thread's row does not change with each step, so while any run goes on there may be something new.
            busy = search(self._connection, limit=1, status="busy")
            self._last = (*newest, time.monotonic() if busy else None)
        except BackedgeError as error:
            self._last = str(error)  # The reader then asks for itself, and reports the failure.
        finally:
            self._due = time.monotonic() + _POLL_SECONDS
            self._asking.release()
