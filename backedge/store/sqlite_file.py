"""A connection to a SQLite file that any thread may use, and whose errors name their cause."""

import os
import sqlite3
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any
from weakref import WeakSet

from backedge.errors import BackedgeError

BUSY_SECONDS = 5.0
_WAL_INDEX_BYTES = 32_768
_ROWS_AT_ONCE = 100

# By SQLite's own words, since Python 3.10 does not give an error's code.
_CANNOT_OPEN, _READ_ONLY = "unable to open database file", "attempt to write a readonly database"
_FULL, _DISK_ERROR, _LOCKED = "database or disk is full", "disk I/O error", "is locked"
_CAUSES = {
    "file is not a database": "is not a SQLite database",
    "malformed": "is truncated or damaged; copy it again, with its -wal file",
    _LOCKED: "is locked by another program; try again when that has finished",
    _FULL: "cannot grow, as its disk is full; free some space and continue",
    _CANNOT_OPEN: "cannot be opened; check its permissions and its folder's",
    _READ_ONLY: "cannot be written; check its permissions and its folder's",
    _DISK_ERROR: "met a disk error; check that its disk is not full",
}


class NoRoomError(BackedgeError):
    """A write failed in one of the ways in which a full disk shows."""


class LockedError(BackedgeError):
    """Another program has kept the file to itself for longer than `BUSY_SECONDS`."""


def explain_error(path: Path, error: sqlite3.Error) -> BackedgeError:
    said = str(error)
    if said in (_CANNOT_OPEN, _READ_ONLY) and _beside(path, "-wal") and not _beside(path, "-shm"):
        return BackedgeError(
            f"{path} has a -wal file but no -shm file. Copy both files to a folder that you can write."
        )
    if said == _READ_ONLY and _beside(path, "-journal"):
        return BackedgeError(f"{path} was left in the middle of a write. `sqlite3 FILE .tables` rolls that back.")
    cause = next((cause for words, cause in _CAUSES.items() if words in said), f"cannot be used: {error}")
    kind = NoRoomError if said in (_FULL, _DISK_ERROR) else LockedError if _LOCKED in said else BackedgeError
    return kind(f"{path} {cause}.")


def insert_rows(connection: sqlite3.Connection, statement: str, rows: Sequence[Sequence[Any]]) -> None:
    """`statement` ends before VALUES. `executemany` would pass the interpreter's lock to another thread at each row."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        batch = rows[start : start + _ROWS_AT_ONCE]
        values = ",".join([f"({','.join('?' * len(batch[0]))})"] * len(batch))
        connection.execute(f"{statement} VALUES {values}", [*chain.from_iterable(batch)])


def _beside(path: Path, suffix: str) -> bool:
    return os.access(f"{path}{suffix}", os.F_OK)


def _never_got_room(path: Path) -> bool:
    """A writer that meets a full disk leaves an empty WAL and a stub of its index, on which readers would fail too."""
    with suppress(FileNotFoundError):
        return Path(f"{path}-wal").stat().st_size == 0 and Path(f"{path}-shm").stat().st_size < _WAL_INDEX_BYTES
    return False


class SqliteFile:
    """Even a read-only connection to a WAL database makes -wal and -shm files, and fails where it cannot.

    So a WAL database that nobody has open is read as immutable, and each read then checks that it is still at rest.
    """

    def __init__(self, path: Path, *, writable: bool = False, pragmas: Sequence[str] = ()) -> None:
        self.path, self._pragmas = path, pragmas
        with self._explained():
            if not path.is_file():
                problem = "is a folder, not a database" if path.is_dir() else "does not exist"
                raise BackedgeError(f"{path} {problem}.")
            self._real_path, self._writable = path.resolve(), writable
            self._lock = threading.RLock()
            self._openings = 0
            self._forked = False
            self._open()
        if writable:
            _writable.add(self)

    def rows(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        with self._lock, self._explained():
            if self._forked:
                self._open()
            while True:
                try:
                    rows = self._fetch(sql, parameters)
                except sqlite3.DatabaseError as error:
                    if isinstance(error, sqlite3.ProgrammingError) or not self._was_disturbed():
                        raise
                else:
                    if not self._was_disturbed():
                        return rows
                self._connection.close()
                self._open()

    def columns(self, table: str) -> set[str]:
        """Empty where there is no such table."""
        return {name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", (table,))}

    def revision(self) -> Hashable:
        """Changes whenever another connection has committed."""
        return self.rows("PRAGMA data_version")[0][0], self._openings

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Holds the write lock, and commits at the end. One inside another is part of the outer one."""
        with self._lock, self._explained():
            if self._forked:
                self._open()
            if self._connection.in_transaction:
                yield self._connection
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield self._connection

    def close(self) -> None:
        with self._lock:
            _writable.discard(self)
            self._forked = False
            self._connection.close()

    def _before_fork(self) -> None:
        self._lock.acquire()
        if self in _writable and not self._forked and not self._connection.in_transaction:
            self._connection.close()
            self._forked = True

    def _fetch(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any]) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.OperationalError as error:
            if not str(error).startswith("Could not decode"):
                raise
        # Not SQLite's error but Python's: a row holds damaged text. Lenient decoding is too slow to use from the start.
        self._connection.text_factory = lambda data: data.decode(errors="replace")
        return self._connection.execute(sql, parameters).fetchall()

    def _open(self) -> None:
        stamp = None if self._writable else self._stamp_at_rest()
        self._rested = stamp if stamp and self._is_wal() else None
        self._connection = self._connect("mode=rw" if self._writable else f"mode=ro&immutable={bool(self._rested):d}")
        try:
            for pragma in self._pragmas:
                self._connection.execute(f"PRAGMA {pragma}")
        except sqlite3.Error:
            self._connection.close()
            raise
        self._openings += 1
        self._forked = False

    def _connect(self, options: str) -> sqlite3.Connection:
        address = f"{self._real_path.as_uri()}?{options}"
        # A watched test suite may have put a mock in the place of `connect`.
        return sqlite3.Connection(
            address, uri=True, timeout=BUSY_SECONDS, check_same_thread=False, isolation_level=None
        )

    def _is_wal(self) -> bool:
        """SQLite refuses WAL without locks. To read the header ourselves would drop this process's locks."""
        with closing(self._connect("mode=ro&nolock=1")) as probe:
            try:
                probe.execute("PRAGMA schema_version")
            except sqlite3.DatabaseError as error:
                return str(error) == _CANNOT_OPEN
        return False

    def _stamp_at_rest(self) -> tuple[int, int, int] | None:
        if _beside(self._real_path, "-wal") and not _never_got_room(self._real_path):
            return None
        status = self._real_path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _was_disturbed(self) -> bool:
        return self._rested is not None and self._stamp_at_rest() != self._rested

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise explain_error(self.path, error) from error
        except OSError as error:
            raise BackedgeError(f"{self.path} cannot be opened: {error.strerror}.") from error
        except UnicodeEncodeError as error:
            raise BackedgeError(f"{error.object!r} is not valid text.") from error


# A child that inherits a connection believes that it holds the parent's locks, even on a new connection. So writers
# are closed before a fork, and each side opens its own at the next use.
_writable: WeakSet[SqliteFile] = WeakSet()
_forking = threading.local()


def _before_fork() -> None:
    _forking.files = sorted(_writable, key=id)
    for file in _forking.files:
        file._before_fork()


def _after_fork() -> None:
    while _forking.files:
        _forking.files.pop()._lock.release()


os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
