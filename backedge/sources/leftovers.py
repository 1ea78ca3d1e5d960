"""Removes what pruned threads wrote to the long-term stores under `stores/`."""

from collections.abc import Iterable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from backedge.model import Thread
from backedge.model.conventions import id_at, time_of
from backedge.model.thread import last_ending
from backedge.sources.base import Source
from backedge.store.items import Writer, items_path, items_paths
from backedge.store.sqlite_file import NoRoomError, SqliteFile
from backedge.store.upkeep import Upkeep

Period = tuple[Path, datetime, datetime]
"""A file of items, and the times between which a thread may have written to it."""


class Leftovers:
    """An item belongs to the thread that last wrote it. Earlier releases stored only when that was."""

    def __init__(self) -> None:
        self._writers = {path: _writers_in(path) for path in items_paths()}
        self._changed: set[Path] = set()

    def periods(self, source: Source, thread: Thread) -> list[Period]:
        """Says when a thread ran, for each file that has items of no known writer. Ask before it is deleted."""
        if not (thread.updated_at and any(None in writers for writers in self._writers.values())):
            return []
        # A node that fails or pauses has written after the last checkpoint.
        last = source.index(thread.id, id_at(thread.updated_at))
        endings = filter(None, (last_ending(source.notes(thread.id, entry.id)) for entry in last))
        end = max([thread.updated_at, *(datetime.fromtimestamp(ending.at, UTC) for ending in endings)])
        starts = [(items_path(launch.target), time_of(id_)) for id_, launch in source.launches(thread.id).items()]
        return [(path, start, end) for path, start in starts if start and None in self._writers.get(path, ())]

    def remove(self, writer: Writer, periods: Iterable[Period], cutoff: datetime) -> None:
        for path, writers in self._writers.items():
            if writer in writers:
                self._delete(path, '"database" = ? AND thread_id = ?', writer)
        for path, start, end in periods:
            unowned = "thread_id IS NULL AND " if _has_writers(path) else ""
            during = "datetime(updated_at) BETWEEN datetime(?) AND datetime(?)"
            self._delete(path, unowned + during, (start.isoformat(), min(end, cutoff).isoformat()))

    def erase(self) -> None:
        """Rewrites the files, so that neither a free page nor a WAL keeps an old value."""
        for path in self._writers:
            with closing(Upkeep(path)) as file:
                if path in self._changed:
                    with suppress(NoRoomError):  # The deleted rows themselves have been overwritten.
                        file.run(SqliteFile.rows, "VACUUM")
                file.run(SqliteFile.rows, "PRAGMA wal_checkpoint(TRUNCATE)")

    def _delete(self, path: Path, condition: str, parameters: tuple[str, str]) -> None:
        with closing(Upkeep(path)) as file:
            file.run(SqliteFile.rows, f"DELETE FROM store WHERE {condition}", parameters)
        self._changed.add(path)


def _has_writers(path: Path) -> bool:
    with closing(SqliteFile(path)) as file:
        return "thread_id" in file.columns("store")


def _writers_in(path: Path) -> set[Writer | None]:
    """Returns the threads whose items a file holds, with None for those of an earlier release."""
    with closing(SqliteFile(path)) as file:
        if "thread_id" not in (columns := file.columns("store")):
            return {None} if columns else set()
        rows = file.rows('SELECT DISTINCT "database", thread_id FROM store')
        return {None if row[1] is None else Writer(*row) for row in rows}
