"""A connection to a SQLite file that any thread may use, and whose errors name their cause."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
    code = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
    return BackedgeError(f"{path} {_CAUSES.get(code, f'cannot be used: {error}')}.")


class SqliteFile:
    def __init__(self, path: Path, *, writable: bool = False) -> None:
        if not path.is_file():
            raise BackedgeError(f"{path} is a folder, not a database." if path.is_dir() else f"{path} does not exist.")
        self.path = path
        self._lock = threading.RLock()
        address = f"{path.absolute().as_uri()}?mode={'rw' if writable else 'ro'}"
        with self._explained():
            self._connection = sqlite3.connect(address, uri=True, timeout=BUSY_SECONDS, check_same_thread=False)
        self._connection.text_factory = lambda data: data.decode(errors="replace")

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._lock, self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def columns(self, table: str) -> set[str]:
        """Empty where there is no such table."""
        return {name for (name,) in self.rows("SELECT name FROM pragma_table_info(?)", (table,))}

    def revision(self) -> int:
        """Changes whenever another connection has committed."""
        return int(self.rows("PRAGMA data_version")[0][0])

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained(), self._connection:
            yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise explain_error(self.path, error) from error
