"""The index of one source: a summary and the text of each thread, kept up to date by what has changed."""

from collections.abc import Collection, Generator, Iterator, Set
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from backedge.base.paths import digest, is_default_store
from backedge.errors import BackedgeError
from backedge.findings.config import project_ignores
from backedge.index.file import DamagedIndexError, IndexFile, IndexRow, code_version
from backedge.index.filters import ThreadFilter
from backedge.index.summary import Criteria, ThreadSummary
from backedge.model import Thread, ThreadQuery
from backedge.sources.address import index_key, is_postgres
from backedge.sources.base import Source, all_threads
from backedge.sources.database import DatabaseSource
from backedge.store.derived import index_path, remove_orphans
from backedge.store.transient import transient_threads

_SMALL_RECORDING = 100
"""A recording's file with fewer threads is read anew each time, so that no copy of its text is left to outlive it."""


class Indexed(NamedTuple):
    """How far an update has come."""

    done: int
    total: int
    changed: Collection[str] = ()
    """The threads that have just been read or removed."""


class ThreadIndex:
    """One thread may use it at a time. Several processes may share its file."""

    def __init__(self, source: Source, criteria: Criteria) -> None:
        self._source, self._criteria = source, criteria
        self._database = source if isinstance(source, DatabaseSource) else None
        self._may_be_transient = bool(self._database and is_default_store(Path(source.label)))
        remove_orphans()
        self._file = self._open()

    @property
    def is_on_disk(self) -> bool:
        return self._file.path is not None

    def update(
        self, threads: Collection[Thread] | None = None, *, in_parallel: bool = False
    ) -> Generator[Indexed, None, None]:
        """Reads what has changed of these threads, or of all, newest first. What is done stays done if it is left."""
        criteria, thread_ids = self._criteria, None if threads is None else [each.id for each in threads]
        basis = digest(repr((sorted(criteria.prices.items()), sorted(criteria.ignore | project_ignores()))))
        known = self._file.stamps(thread_ids)
        if self._database:
            stamps = self._database.stamps(thread_ids)
        else:
            listed = all_threads(self._source, ThreadQuery()) if threads is None else threads
            stamps = {each.id: repr(each) for each in listed}
        if gone := known.keys() - stamps.keys():
            self._file.remove(gone)
        stale = [(id_, full) for id_, stamp in stamps.items() if known.get(id_) != (full := f"{stamp} {basis}")]
        del known, stamps
        yield Indexed(done := 0, len(stale), gone)
        if not stale:
            return
        from backedge.index.workers import summarise  # An index that is up to date need not wait for the readers.

        address = self._database.address if self._database and in_parallel else None
        with closing(summarise(self._source, address, stale, criteria)) as batches:
            for count, rows in batches:
                self._put(rows)
                yield Indexed(done := done + count, len(stale), [row.thread_id for row in rows])

    def summaries(self, chosen: ThreadFilter, among: Set[str] | None = None) -> Iterator[ThreadSummary]:
        """Yields those that pass a filter, in no order. `among` limits them to some threads."""
        if chosen.grep:
            holding = set(self._file.holding(chosen.grep))
            among = holding if among is None else holding & among
        found = self._file.summaries(among)
        return found if chosen == ThreadFilter(grep=chosen.grep) else filter(chosen.accepts, found)

    def stamps(self, thread_ids: Collection[str] | None) -> dict[str, str]:
        """Returns a text for each of these threads, or of all, that changes whenever its summary does."""
        return self._file.stamps(thread_ids)

    def summaries_of(self, thread_ids: Collection[str]) -> dict[str, ThreadSummary]:
        return {each.id: each for each in self._file.summaries(thread_ids)}

    def holding(self, texts: tuple[str, ...]) -> list[str]:
        """Returns the threads that hold all of these texts, in any case."""
        return self._file.holding(texts)

    def first_step_with(self, thread_id: str, text: str) -> str | None:
        return self._file.first_step_with(thread_id, text)

    def close(self) -> None:
        self._file.close()

    def _put(self, rows: list[IndexRow]) -> None:
        """A thread is listed as transient before it is stored, and until it is erased. So it is seen as one or gone."""
        unkept = transient_threads() if self._may_be_transient else set()
        if self._database and self._may_be_transient:
            stored = self._database.stamps([row.thread_id for row in rows])
            rows = [row for row in rows if row.thread_id in stored]
        self._file.put(rows, unkept)

    def _open(self) -> IndexFile:
        """A server's threads are kept in memory, since it decides who may read them."""
        if (database := self._database) is None:
            return IndexFile(None)
        is_recording = database.may_hold_recordings and not self._may_be_transient
        if is_recording and len(database.tables.heads(ThreadQuery(order="id"), _SMALL_RECORDING)) < _SMALL_RECORDING:
            return IndexFile(None)
        address = database.address
        location = index_key(address), code_version(), None if is_postgres(address) else Path(address)
        try:
            with suppress(DamagedIndexError):
                return IndexFile(index_path(*location))
            return IndexFile(index_path(*location))
        except (OSError, BackedgeError):  # Backedge's folder cannot be written, which costs only time.
            return IndexFile(None)
