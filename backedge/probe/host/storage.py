"""Where a run is kept: its checkpoints and its notes, and the lock on its thread."""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from langgraph.checkpoint.serde.base import SerializerProtocol

from backedge.base.paths import default_store, digest, home, is_default_store
from backedge.errors import BackedgeError
from backedge.model.secrets import Secrets, given
from backedge.probe import ids
from backedge.probe.host.databases import open_database
from backedge.probe.host.encryption import NEEDS_CIPHER, DiscreetWriter, encrypts
from backedge.store.format import open_store
from backedge.store.items import Writer, writer_of
from backedge.store.keyring import listed_secrets
from backedge.store.notebook import Notebook
from backedge.store.saver import StoreSaver
from backedge.store.writer import ThreadWriter


class Storage:
    def __init__(self, address: str, users_serde: SerializerProtocol | None, *, keeps_cipher: bool = False) -> None:
        """Another program's database is written as that program would write it, so `users_serde` may encrypt.

        A file that Backedge made is encrypted only with `keeps_cipher`.
        """
        self.database = database = open_database(address, users_serde, keeps_cipher=keeps_cipher)
        self.encrypts = encrypts(database.saver.serde)
        self.saver = database.saver
        file = self.saver.file if isinstance(self.saver, StoreSaver) else open_store(default_store())
        self.notebook = Notebook(file, database.origin)
        self._address, self._identity = address, database.origin or address
        self.is_default = not database.origin and is_default_store(Path(address))
        self._running = False

    def thread_writer(self, thread_id: str) -> ThreadWriter:
        shares = isinstance(self.saver, StoreSaver) and self.saver.shares
        (secrets := Secrets(given())).learn(listed_secrets(self.notebook.file, thread_id))
        if self.encrypts:
            return DiscreetWriter(self.notebook, thread_id, secrets, shares=shares)
        return ThreadWriter(self.notebook, thread_id, secrets, shares=shares, made=ids.MADE)

    def item_writer(self, thread_id: str) -> Writer:
        return writer_of(self._address, self.database.origin, thread_id)

    def explained(self) -> AbstractContextManager[None]:
        # It never reconnects in mid-run: a write may have gone with the connection, and left a gap.
        if not self._running:
            self.database.reconnect()
        return self.database.explained()

    @contextmanager
    def claim(self, thread_id: str) -> Iterator[None]:
        """Keeps another Backedge on this machine from running the same thread."""
        lock = home() / "running.lock", int(digest(f"{self._identity} {thread_id}")[:15], 16)
        if not _LOCKS.acquire(*lock):
            raise BackedgeError(f"Another Backedge is running thread {thread_id!r}. Stop it there first.")
        try:
            self.database.reconnect()
            self._running = True
            yield
        finally:
            self._running = False
            _LOCKS.release(*lock)

    def close(self) -> None:
        self.database.close()
        self.notebook.close()


class Storages:
    """Chooses the storage for each thread: the program's database or, for a copy, Backedge's store."""

    def __init__(self, address: str, users_serde: SerializerProtocol | None) -> None:
        self._address, self._serde = address, users_serde
        self._lock = threading.Lock()
        self._opened: dict[tuple[str, bool], Storage] = {}
        self.main = self._open(address)
        self.graph_encrypts = encrypts(users_serde)

    def of(self, thread_id: str, *, is_copy: bool, writes: bool) -> Storage:
        """Returns one that encrypts where the thread is encrypted or, if it `writes`, where the database is."""
        address = str(default_store()) if is_copy else self._address
        if (storage := self._open(address)).encrypts:
            return storage
        with storage.explained():
            database = storage.database
            if not (database.is_thread_encrypted(thread_id) or (writes and database.has_encrypted_rows())):
                return storage
        if not self.graph_encrypts:
            raise BackedgeError(f"{database.label} {NEEDS_CIPHER}")
        return self._open(address, keeps_cipher=True)

    def for_copies_from(self, original: Storage) -> Storage:
        return self._open(str(default_store()), keeps_cipher=original.encrypts)

    def close(self) -> None:
        for storage in self._opened.values():
            storage.close()

    def _open(self, address: str, *, keeps_cipher: bool = False) -> Storage:
        with self._lock:
            if (key := (address, keeps_cipher)) not in self._opened:
                self._opened[key] = Storage(address, self._serde, keeps_cipher=keeps_cipher)
            return self._opened[key]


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
