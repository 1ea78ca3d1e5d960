"""Writes one thread of any source as a store of its own."""

import os
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from backedge.errors import BackedgeError
from backedge.model import Entry
from backedge.sources.base import Source, no_such_thread
from backedge.sources.database import DatabaseSource
from backedge.sources.restating import restate
from backedge.store.format import create_store
from backedge.store.notebook import Notebook
from backedge.store.sqlite_file import SqliteFile
from backedge.text import plural


class Exported(NamedTuple):
    path: Path
    checkpoints: int
    """Those of subgraphs too."""
    caveat: str | None
    """Why LangGraph should not resume the file."""


def export_thread(source: Source, thread_id: str, path: Path) -> Exported:
    """The file appears whole or not at all, and never in place of another."""
    entries = source.index(thread_id)
    if not entries:
        raise no_such_thread(source, thread_id)
    try:
        # SQLite would apply a -wal file that an earlier database left there.
        for taken in (path, Path(f"{path}-wal")):
            if os.path.lexists(taken):
                raise FileExistsError(0, "", str(taken))
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backedge-") as folder:
            draft = Path(folder, "export.db")
            create_store(draft)
            with closing(SqliteFile(draft, writable=True)) as file:
                file.rows("PRAGMA journal_mode = DELETE")  # One file, which any tool reads from any folder.
                lost = _copy_checkpoints(source, thread_id, list(entries), file)
                notes = [(entry.id, note) for entry in entries for note in source.notes(thread_id, entry.id)]
                Notebook(file).add(thread_id, [*source.launches(thread_id).items(), *notes])
            os.link(draft, path)
    except FileExistsError as error:
        taken = error.filename2 or error.filename
        raise BackedgeError(f"{taken} already exists. Remove it, or choose another name.") from error
    except OSError as error:
        raise BackedgeError(f"Cannot write {path}: {error.strerror}.") from error
    return Exported(path, len(entries), _caveat(source, lost))


def _copy_checkpoints(source: Source, thread_id: str, entries: list[Entry], file: SqliteFile) -> int:
    """Returns how many values were lost."""
    lost = 0
    with file.transaction() as connection:
        for entry in entries:
            key = thread_id, entry.ns, entry.id
            if isinstance(source, DatabaseSource):
                raw = source.tables.raw(*key)
            else:
                raw = restate(entry, source.checkpoint(thread_id, entry))
            if raw is None:
                raise BackedgeError(f"Another process deleted part of thread {thread_id!r} during the export.")
            lost += raw.lost
            connection.execute(
                "INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)",
                (*key, entry.parent_id, raw.encoding, raw.data, raw.metadata),
            )
            connection.executemany(
                "INSERT INTO writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [(*key, *write) for write in raw.writes]
            )
    return lost


def _caveat(source: Source, lost: int) -> str | None:
    if not isinstance(source, DatabaseSource):
        return "A server shows states and not its stored rows, so the file is for reading, not for resuming."
    if lost:
        return (
            f"Placeholders stand for {plural(lost, 'pickled, encrypted or damaged value')}, so do not resume the file."
        )
    return None
