"""A connection to a SQLite file that any thread may use, and whose errors name their cause."""

import os
import sqlite3
import threading
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from backedge.errors import BackedgeError

BUSY_SECONDS = 5.0

_CAUSES = {
    "SQLITE_NOTADB": "is not a SQLite database",
    "SQLITE_CORRUPT": "is truncated or damaged; copy it again, with its -wal file",
    "SQLITE_BUSY": "is locked by another program; try again when that has finished",
    "SQLITE_LOCKED": "is locked by another program; try again when that has finished",
    "SQLITE_FULL": "cannot grow, as its disk is full; free some space and continue",
    "SQLITE_CANTOPEN": "cannot be opened; check its permissions and its folder's",
    "SQLITE_READONLY": "cannot be written; check its permissions and its folder's",
    "SQLITE_IOERR": "met a disk error; check that its disk is not full",
}


def explain_error(path: Path, error: sqlite3.Error) -> BackedgeError:
    if (
        _code_of(error) in ("SQLITE_CANTOPEN", "SQLITE_READONLY")
        and _beside(path, "-wal")
        and not _beside(path, "-shm")
    ):
        return BackedgeError(
            f"{path} has a -wal file but no -shm file. Copy both files to a folder that you can write."
        )
    return BackedgeError(f"{path} {_CAUSES.get(_code_of(error), f'cannot be used: {error}')}.")


def _code_of(error: sqlite3.Error) -> str:
    return "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])


def _beside(path: Path, suffix: str) -> bool:
    return os.access(f"{path}{suffix}", os.F_OK)


class SqliteFile:
    """Even a read-only connection to a WAL database makes -wal and -shm files, and fails where it cannot.

    So a WAL database that nobody has open is read as immutable, and each read then checks that it is still at rest.
    """

    def __init__(self, path: Path, *, writable: bool = False) -> None:
        self.path = path
        with self._explained():
            if not path.is_file():
                problem = "is a folder, not a database" if path.is_dir() else "does not exist"
                raise BackedgeError(f"{path} {problem}.")
            self._real_path, self._writable = path.resolve(), writable
            self._lock = threading.RLock()
            self._openings = 0
            self._open()

    def rows(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = ()) -> list[Any]:
        with self._lock, self._explained():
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
        with self._lock, self._explained(), self._connection:
            yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _fetch(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any]) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.OperationalError as error:
            if _code_of(error):
                raise
        # Not SQLite's error but Python's: a row holds damaged text. Lenient decoding is too slow to use from the start.
        self._connection.text_factory = lambda data: data.decode(errors="replace")
        return self._connection.execute(sql, parameters).fetchall()

    def _open(self) -> None:
        stamp = None if self._writable else self._stamp_at_rest()
        self._rested = stamp if stamp and self._is_wal() else None
        self._connection = self._connect("mode=rw" if self._writable else f"mode=ro&immutable={bool(self._rested):d}")
        self._openings += 1

    def _connect(self, options: str) -> sqlite3.Connection:
        address = f"{self._real_path.as_uri()}?{options}"
        return sqlite3.connect(address, uri=True, timeout=BUSY_SECONDS, check_same_thread=False)

    def _is_wal(self) -> bool:
        """SQLite refuses WAL without locks. To read the header ourselves would drop this process's locks."""
        with closing(self._connect("mode=ro&nolock=1")) as probe:
            try:
                probe.execute("PRAGMA schema_version")
            except sqlite3.DatabaseError as error:
                return _code_of(error) == "SQLITE_CANTOPEN"
        return False

    def _stamp_at_rest(self) -> tuple[int, int, int] | None:
        if _beside(self._real_path, "-wal"):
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
