"""Where a run is kept: its checkpoints, its notes, and the graph's long-term store."""

import fcntl
import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, Protocol

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.sqlite import SqliteSaver

from backedge.errors import BackedgeError
from backedge.paths import home
from backedge.probe.internals.hosting import allowlist_of
from backedge.probe.serde import TolerantSerializer
from backedge.sources.address import is_postgres, open_notebook
from backedge.store.sqlite_file import BUSY_SECONDS, explain_error

_QUICK_COMMITS = "PRAGMA synchronous = NORMAL"
"""A commit then survives a killed process without waiting for the disk. A power cut may lose the last few."""


class _Database(Protocol):
    @property
    def saver(self) -> BaseCheckpointSaver[Any]: ...

    def explained(self) -> AbstractContextManager[None]:
        """Turns the driver's errors into ours."""

    def reconnect(self) -> None:
        """Does nothing while the connection is sound."""

    def close(self) -> None: ...


class _SqliteDatabase:
    def __init__(self, address: str, serde: SerializerProtocol | None, *, ours: bool) -> None:
        self._path = Path(address)
        with self.explained():
            self._connection = sqlite3.connect(address, timeout=BUSY_SECONDS, check_same_thread=False)
            if ours:
                self._connection.execute(_QUICK_COMMITS)
        self.saver = SqliteSaver(self._connection, serde=TolerantSerializer(**allowlist_of(serde)) if ours else serde)

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise explain_error(self._path, error) from error

    def reconnect(self) -> None:
        pass

    def close(self) -> None:
        # The reader is the last to close, and may not write. Without this, a copy of the file alone would lack the run.
        with suppress(sqlite3.Error):
            self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self._connection.close()


class Storage:
    def __init__(self, address: str, users_serde: SerializerProtocol | None) -> None:
        """Another program's database is written as that program would: with `users_serde`, which may encrypt."""
        notebook = open_notebook(address, writable=True)
        if notebook is None:
            raise BackedgeError(f"Backedge's store in {home()} is gone. Start Backedge again.")
        notebook.file.rows(_QUICK_COMMITS)
        self.notebook = notebook
        self._identity = notebook.origin or address
        self._running = False
        self._database: _Database
        if is_postgres(address):
            from backedge.probe.host.postgres import PostgresDatabase

            self._database = PostgresDatabase(address, users_serde)
        else:
            self._database = _SqliteDatabase(address, users_serde, ours=not notebook.origin)
        self.saver = self._database.saver

    def explained(self) -> AbstractContextManager[None]:
        # Never in mid-run: a write may have gone with the connection, and the run must not carry on past the gap.
        if not self._running:
            self._database.reconnect()
        return self._database.explained()

    @contextmanager
    def claim(self, thread_id: str) -> Iterator[None]:
        """Keeps another Backedge on this machine from running the same thread. The system lets go if we are killed."""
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


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
