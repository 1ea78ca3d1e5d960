"""Deletes threads from a store, and frees the contents that no other thread shares."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from backedge.errors import BackedgeError
from backedge.store.contents import Piece
from backedge.store.format import is_store, reserve_of
from backedge.store.rows import SHARED, SharedRow, note_piece
from backedge.store.sqlite_file import NoRoomError, SqliteFile

_P = ParamSpec("_P")
_T = TypeVar("_T")
_ERASE, _ERASE_IF_FREE = "secure_delete = ON", "secure_delete = FAST"
"""What is deleted may hold keys, and is overwritten. On a full disk, only where that costs no more writing."""
_BATCH = 500
"""Rows or pages in a transaction. Small ones keep the journal small, and let a running graph write in between."""


class Upkeep:
    """Opens a store in order to delete from it, without upgrading it, and even when its disk is full."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file: SqliteFile | None = None
        self._journal_mode: str | None = None
        """The mode to go back to, once a full disk has forced another."""

    def run(self, work: Callable[Concatenate[SqliteFile, _P], _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        """Even deleting needs room, for a journal. The ways to find some are tried from the safest on."""
        with suppress(NoRoomError):
            return work(self._opened(), *args, **kwargs)
        with suppress(NoRoomError, OSError):
            reserve_of(self._path).unlink(missing_ok=True)
            self._opened().rows(f"PRAGMA {_ERASE_IF_FREE}")
            self._opened().rows("PRAGMA wal_checkpoint(TRUNCATE)")
            return work(self._opened(), *args, **kwargs)
        return work(self._with_journal_in_memory(), *args, **kwargs)

    def delete_thread(self, thread_id: str, unless_since: str) -> bool:
        return self.run(delete_thread, thread_id, unless_since)

    def close(self) -> None:
        if self._file:
            with closing(self._file), suppress(BackedgeError):
                if self._journal_mode:
                    self._file.rows(f"PRAGMA journal_mode = {self._journal_mode}")

    def _opened(self) -> SqliteFile:
        self._file = self._file or SqliteFile(self._path, writable=True, pragmas=[_ERASE])
        return self._file

    def _with_journal_in_memory(self) -> SqliteFile:
        """This needs the file to itself, and a kill in the middle of a commit could damage it."""
        if self._journal_mode:
            return self._opened()
        if self._file:
            self._file.close()
        self._file = None
        self._file = SqliteFile(self._path, writable=True, pragmas=["locking_mode = EXCLUSIVE", _ERASE_IF_FREE])
        ((self._journal_mode,),) = self._file.rows("PRAGMA journal_mode")
        self._file.rows("PRAGMA journal_mode = MEMORY")
        return self._file


def delete_thread(file: SqliteFile, thread_id: str, unless_since: str | None = None) -> bool:
    """Deletes a thread with its notes, unless it has a checkpoint with that id or a later one. Says if it did."""
    with file.transaction() as connection:
        if file.rows("SELECT 1 FROM checkpoints WHERE thread_id = ? AND checkpoint_id >= ?", (thread_id, unless_since)):
            return False
        for table in ("checkpoints", "writes"):
            connection.execute(f"DELETE FROM {table} WHERE thread_id = ?", (thread_id,))
        if is_store(file):
            delete_notes(file, "", thread_id)
        if file.columns("backedge_thread_secrets"):
            connection.execute("DELETE FROM backedge_thread_secrets WHERE thread_id = ?", (thread_id,))
    return True


def delete_notes(file: SqliteFile, origin: str, thread_id: str) -> None:
    file.rows("DELETE FROM backedge_notes WHERE origin = ? AND thread_id = ?", (origin, thread_id))


def sweep(file: SqliteFile) -> None:
    """Frees what no row or note leads to. Whenever it stops, every piece that is left still has all of its parts."""
    if not file.columns("backedge_contents"):
        return
    used: set[bytes] = set()
    unused: list[tuple[int, bytes]] = []
    revision = None
    while revision is None or unused:
        with file.transaction() as connection:
            if revision != file.revision():  # Another process may have begun to use a piece again.
                _mark(connection, used)
                rows = connection.execute("SELECT rowid, digest FROM backedge_contents ORDER BY rowid")
                unused, revision = [row for row in rows if row[1] not in used], file.revision()
                count = max(_BATCH, len(unused) // 8)
            # A piece is written after its parts, so the last ones go first.
            connection.executemany("DELETE FROM backedge_contents WHERE rowid = ? AND digest = ?", unused[-count:])
            del unused[-count:]
    with file.transaction() as connection:  # Format 2 listed secrets for the whole file.
        connection.execute(
            "DELETE FROM backedge_secrets WHERE NOT ("
            " EXISTS (SELECT 1 FROM backedge_contents WHERE instr(body, CAST(text AS BLOB)))"
            " OR EXISTS (SELECT 1 FROM checkpoints WHERE instr(checkpoint, CAST(text AS BLOB)))"
            " OR EXISTS (SELECT 1 FROM writes WHERE instr(value, CAST(text AS BLOB))))"
        )


def purge(file: SqliteFile) -> None:
    """Leaves no byte of what rows no longer use, in the file or in its WAL."""
    sweep(file)
    file.rows("PRAGMA wal_checkpoint(TRUNCATE)")


def shrink(file: SqliteFile) -> None:
    """Gives free pages back to the disk. A file that began as format 1 cannot, and reuses them instead."""
    while file.rows("PRAGMA auto_vacuum")[0][0] and file.rows("PRAGMA freelist_count")[0][0]:
        with file.transaction() as connection:
            for _ in range(_BATCH):  # Python takes one step of this statement, which frees one page.
                connection.execute("PRAGMA incremental_vacuum(1)").close()
    file.rows("PRAGMA wal_checkpoint(TRUNCATE)")


def _mark(connection: sqlite3.Connection, used: set[bytes]) -> None:
    waiting = set(_roots(connection)) - used
    while waiting:
        used.add(digest := waiting.pop())
        sql = "SELECT CAST(parts AS BLOB) FROM backedge_contents WHERE digest = ?"
        for (parts,) in connection.execute(sql, (digest,)).fetchall():
            waiting.update(each for each in Piece(parts, b"").digests if each not in used)


def _roots(connection: sqlite3.Connection) -> Iterator[bytes]:
    for table, column in (("checkpoints", "checkpoint"), ("writes", "value")):
        for (data,) in connection.execute(f"SELECT CAST({column} AS BLOB) FROM {table} WHERE type = '{SHARED}'"):
            if row := SharedRow.load(data):
                yield from row.digests()
    for (body,) in connection.execute("SELECT CAST(body AS BLOB) FROM backedge_notes"):
        if piece := note_piece(body):
            yield from piece.digests
