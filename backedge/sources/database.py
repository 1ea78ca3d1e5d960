"""A checkpoint database as a source."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import islice
from operator import itemgetter

from backedge.model import (
    ABSENT,
    START,
    Checkpoint,
    Ending,
    Entry,
    Launch,
    Note,
    Thread,
    ThreadPage,
    ThreadQuery,
    Unknown,
)
from backedge.model.secrets import Secrets
from backedge.model.thread import last_ending, status_of
from backedge.model.wording import headline
from backedge.sources import checkpoints
from backedge.sources.base import Source
from backedge.sources.sqlite import SqliteTables
from backedge.sources.status import Head
from backedge.sources.tables import SORTABLE_ROWS, CheckpointRow, HeadRow, Order, Tables, WriteOutline
from backedge.store.notebook import Notebook

_CACHED_CHECKPOINTS = 4
"""A step needs its checkpoint and its parent, so this serves scrubbing in either direction, and a scan beside it."""
_LARGEST_BATCH = 100_000
_IDLE_BATCH = 250


def default_order(source: Source) -> Order:
    """The order in which to list threads when the user has not chosen one."""
    return source.tables.default_order() if isinstance(source, DatabaseSource) else "newest"


class DatabaseSource:
    def __init__(self, tables: Tables, notebook: Notebook | None, address: str) -> None:
        """`address` may hold a password."""
        self.label, self.address = tables.label, address
        self.tables = tables
        self.notebook = notebook
        self._decoded = lru_cache(_CACHED_CHECKPOINTS)(self._decode)

    @property
    def may_hold_recordings(self) -> bool:
        """Whether this is a file of Backedge's own, where a thread may have had another id in its program."""
        return self.notebook is not None and not self.notebook.origin

    def threads(self, query: ThreadQuery) -> ThreadPage:
        found = list(islice(self._threads(query, query.limit + 1), query.limit + 1))
        page = found[: query.limit]
        return ThreadPage(tuple(thread for thread, _ in page), page[-1][1] if len(found) > query.limit else None)

    def all_threads(self, query: ThreadQuery, expected: int) -> Iterator[Thread]:
        """Yields threads as they are read, and not in pages, each of which would sort them again."""
        return (thread for thread, _ in self._threads(query, min(expected, SORTABLE_ROWS)))

    def stamps(self, thread_ids: Collection[str] | None = None) -> dict[str, str]:
        """Returns a text for each of these threads, or of all, that changes whenever it does. The newest come first."""
        rows = sorted(self.tables.stamps(thread_ids), key=itemgetter(1, 0), reverse=True)
        noted = self.notebook.stamps((row[0], row[1]) for row in rows) if self.notebook else {}
        return {thread_id: stamp + noted.get(thread_id, "") for thread_id, _, stamp in rows}

    def for_whole(self, thread_id: str) -> "DatabaseSource":
        """Returns a source for a reader who goes through one thread once. It needs no closing."""
        tables = self.tables.for_whole(thread_id)
        notebook = self.notebook if self.notebook and self.notebook.noted([thread_id]) else None
        return DatabaseSource(tables, notebook, self.address)

    def index(self, thread_id: str, since: str = "") -> Sequence[Entry]:
        # Checkpoints first: a live writer stores a step's writes before the checkpoint that they lead to.
        rows = self.tables.checkpoints(thread_id, since)
        return self.entries(thread_id, rows, self.tables.write_outlines(thread_id, since))

    def entries(self, thread_id: str, rows: Sequence[CheckpointRow], writes: Sequence[WriteOutline]) -> list[Entry]:
        rows = list(checkpoints.with_settings(rows, self.tables.keyring.refreshed(thread_id)))
        return checkpoints.entries(rows, writes, partial(self._readable, thread_id))

    def checkpoint(self, thread_id: str, entry: Entry) -> Checkpoint:
        decoded = self._decoded(thread_id, entry.ns, entry.id, self.secrets_of(thread_id).version)
        return checkpoints.checkpoint(entry, decoded, self.tables.writes(thread_id, entry.ns, entry.id))

    def notes(self, thread_id: str, checkpoint_id: str) -> Sequence[Note]:
        return self.notebook.notes(thread_id, checkpoint_id) if self.notebook else ()

    def launches(self, thread_id: str) -> Mapping[str, Launch]:
        return self.notebook.launches(thread_id) if self.notebook else {}

    def secrets_of(self, thread_id: str) -> Secrets:
        return self.tables.keyring.of(thread_id)

    def head(self, thread_id: str, since: str) -> Head | None:
        """Reads a thread's newest root checkpoint, if its id is `since` or later."""
        entries = self.index(thread_id, since)
        entry = next((each for each in reversed(entries) if not each.ns), None)
        inner = [each for each in entries if each.ns]
        return Head(entry, inner, cache(partial(self.checkpoint, thread_id))) if entry else None

    def revision(self) -> Hashable:
        return self.tables.revision(), self.notebook and self.notebook.file.revision()

    def close(self) -> None:
        self.tables.close()
        if self.notebook:
            self.notebook.close()

    def _threads(self, query: ThreadQuery, expected: int) -> Iterator[tuple[Thread, str]]:
        count = min(expected, _LARGEST_BATCH)
        text = query.text if self.may_hold_recordings else ""  # The tables do not know a program's own ids.
        while True:
            rows = self.tables.heads(replace(query, text="") if text else query, count)
            candidates = (row for row in self._candidates(rows, query) if self._is_named(row.thread_id, text))
            while batch := list(islice(candidates, _IDLE_BATCH)):
                idle = self.tables.idle(batch) if isinstance(self.tables, SqliteTables) else {}
                noted = self.notebook.noted(row.thread_id for row in batch) if self.notebook else ()
                for row in batch:
                    if thread := self._thread(row, query, idle.get(row.thread_id), has_notes=row.thread_id in noted):
                        yield thread, row.cursor
            if len(rows) < count:
                return
            query, count = replace(query, cursor=rows[-1].cursor), min(count * 8, _LARGEST_BATCH)

    def _is_named(self, thread_id: str, text: str) -> bool:
        """Says whether a thread's id, or the one that its program used, has this text in it."""
        return text in thread_id or bool(self.notebook and self.notebook.was_named(thread_id, text))

    def _candidates(self, rows: Sequence[HeadRow], query: ThreadQuery) -> Sequence[HeadRow]:
        """An inbox passes over most threads, so it must not read them."""
        if query.status not in ("paused", "failed"):
            return rows
        ended = self.notebook.ending_statuses(row[:2] for row in rows) if self.notebook else {}
        return [row for row in rows if row.raised or ended.get(row.thread_id) == query.status]

    def _thread(
        self, row: HeadRow, query: ThreadQuery, idle: tuple[int, bytes, bytes] | None, *, has_notes: bool
    ) -> Thread | None:
        thread_id = row.thread_id

        def ending(checkpoint_id: str) -> Ending | None:
            return last_ending(self.notes(thread_id, checkpoint_id)) if has_notes else None

        if idle and (head := checkpoints.ends(idle[2], idle[1], row.checkpoint_id, self.secrets_of(thread_id))):
            status, count, given = status_of(head, ending(row.checkpoint_id)), idle[0], head.input
        else:
            if (found := self.head(thread_id, row.checkpoint_id)) is None:
                return None  # Deleted since it was listed.
            head, status = found.read(found.entry), found.status(ending(found.entry.id))
            count, first_id = self.tables.extent(thread_id)
            first = self._readable(thread_id, "", first_id)
            given = first["channel_values"].get(START, ABSENT) if first else ABSENT
        if query.status not in (None, status):
            return None
        thread = Thread(thread_id, status, count, head.created_at, head.next, title=headline(given))
        launch = self._last_launch(thread_id) if has_notes else None
        if launch is None:
            return thread
        upcoming = launch.graph.names_of(thread.next)
        thread = replace(thread, next=upcoming, target=launch.target, program_thread_id=launch.program_thread_id)
        return replace(thread, origin=self.notebook.first_invocation(thread_id).origin) if self.notebook else thread

    def _last_launch(self, thread_id: str) -> Launch | None:
        return next(reversed(list(self.launches(thread_id).values())), None)

    def _decode(self, thread_id: str, ns: str, checkpoint_id: str, _version: Hashable) -> checkpoints.Decoded | Unknown:
        return checkpoints.checked(self.tables.checkpoint(thread_id, ns, checkpoint_id))

    def _readable(self, thread_id: str, ns: str, checkpoint_id: str) -> checkpoints.Decoded | None:
        decoded = self._decoded(thread_id, ns, checkpoint_id, self.secrets_of(thread_id).version)
        return None if isinstance(decoded, Unknown) else decoded
