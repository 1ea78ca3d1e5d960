"""Where a run is kept: its checkpoints and its notes, and the lock on its thread."""

import fcntl
import os
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol

from backedge.errors import BackedgeError
from backedge.paths import default_store, digest, home
from backedge.probe.internals.hosting import write_in_transactions
from backedge.probe.serde import SERIALIZER, TolerantSerializer
from backedge.store.format import is_store, open_store
from backedge.store.notebook import Notebook
from backedge.store.saver import StoreSaver
from backedge.store.sqlite_file import BUSY_SECONDS, SqliteFile, explain_error


class _Database:
    saver: BaseCheckpointSaver[Any]
    origin = ""
    """What the notes about it are filed under, as `sources.address.origin_of` has it."""

    def explained(self) -> AbstractContextManager[None]:
        """Turns the driver's errors into ours."""
        return nullcontext()

    def reconnect(self) -> None:
        """Does nothing while the connection is sound."""

    def close(self) -> None:
        raise NotImplementedError


class _OwnDatabase(_Database):
    """Any file that Backedge made. It needs no saver package, and holds its own notes."""

    saver: StoreSaver

    def __init__(self, path: Path, serde: SerializerProtocol | None) -> None:
        self._serde = TolerantSerializer(serde)
        self.saver = StoreSaver(open_store(path), self._serde, shown=SERIALIZER)

    def close(self) -> None:
        self.saver.close()
        self._serde.release()


class _SqliteDatabase(_Database):
    def __init__(self, path: Path, serde: SerializerProtocol | None) -> None:
        with _needing("langgraph-checkpoint-sqlite"):
            from langgraph.checkpoint.sqlite import SqliteSaver

        self._path, self.origin = path, digest(str(path))
        with self.explained():
            self._connection = sqlite3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False)
        self.saver = SqliteSaver(self._connection, serde=serde)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise explain_error(self._path, error) from error

    def close(self) -> None:
        # The reader is the last to close, and may not write. Without this, a copy of the file alone would lack the run.
        with suppress(sqlite3.Error):
            self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self._connection.close()


class _PostgresDatabase(_Database):
    def __init__(self, address: str, serde: SerializerProtocol | None) -> None:
        with _needing("langgraph-checkpoint-postgres and psycopg[binary]"):
            from langgraph.checkpoint.postgres import PostgresSaver

            from backedge.store.postgres_address import PostgresAddress

        self._address = PostgresAddress(address)
        self.origin = digest(self._address.identity)
        self._connection = self._address.connect()
        self.saver = self._postgres = PostgresSaver(self._connection, serde=serde)
        write_in_transactions(self.saver)

    def explained(self) -> AbstractContextManager[None]:
        return self._address.explained()

    def reconnect(self) -> None:
        try:
            with self.explained():
                self._connection.execute("")
        except BackedgeError:
            self._connection.close()
            self._postgres.conn = self._connection = self._address.connect()

    def close(self) -> None:
        self._connection.close()


@contextmanager
def _needing(packages: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise BackedgeError(
            f"--db on this database needs {packages} in the environment of {sys.executable}. "
            "Without --db, or on a new file, a run needs no package."
        ) from error


def _open_database(address: str, serde: SerializerProtocol | None) -> _Database:
    """A file's address is always an absolute path."""
    if not (path := Path(address)).is_absolute():
        return _PostgresDatabase(address, serde)
    with closing(SqliteFile(path)) as file:
        is_ours = is_store(file)
    return _OwnDatabase(path, serde) if is_ours else _SqliteDatabase(path, serde)


class Storage:
    def __init__(self, address: str, users_serde: SerializerProtocol | None) -> None:
        """Another program's database is written as that program would write it, so `users_serde` may encrypt."""
        self._database = database = _open_database(address, users_serde)
        self.saver = database.saver
        file = self.saver.file if isinstance(self.saver, StoreSaver) else open_store(default_store())
        self.notebook = Notebook(file, database.origin)
        self._identity = database.origin or address
        self._running = False

    def explained(self) -> AbstractContextManager[None]:
        # It never reconnects in mid-run: a write may have gone with the connection, and left a gap.
        if not self._running:
            self._database.reconnect()
        return self._database.explained()

    @contextmanager
    def claim(self, thread_id: str) -> Iterator[None]:
        """Keeps another Backedge on this machine from running the same thread."""
        lock = home() / "running.lock", int(digest(f"{self._identity} {thread_id}")[:15], 16)
        if not _LOCKS.acquire(*lock):
            raise BackedgeError(f"Another Backedge is running thread {thread_id!r}. Stop it there first.")
        try:
            self._database.reconnect()
            self._running = True
            yield
        finally:
            self._running = False
            _LOCKS.release(*lock)

    def close(self) -> None:
        self._database.close()
        self.notebook.close()


class _ThreadLocks:
    """Locks one byte of a file for each thread that runs. The system lets go if the process is killed.

    Such locks belong to the process: they do not exclude its own threads, and to close any handle drops them all.
    """

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._handles: dict[Path, int] = {}
        self._held: set[tuple[Path, int]] = set()

    def acquire(self, path: Path, byte: int) -> bool:
        with self._guard:
            if (path, byte) in self._held:
                return False
            if path not in self._handles:
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._handles[path] = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.lockf(self._handles[path], fcntl.LOCK_EX | fcntl.LOCK_NB, 1, byte)
            except (BlockingIOError, PermissionError):
                self._close_if_unused(path)
                return False
            self._held.add((path, byte))
            return True

    def release(self, path: Path, byte: int) -> None:
        with self._guard:
            self._held.remove((path, byte))
            fcntl.lockf(self._handles[path], fcntl.LOCK_UN, 1, byte)
            self._close_if_unused(path)

    def _close_if_unused(self, path: Path) -> None:
        if all(held != path for held, _ in self._held):
            os.close(self._handles.pop(path))


_LOCKS = _ThreadLocks()
