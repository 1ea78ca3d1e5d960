"""The databases that a host stores checkpoints in: Backedge's own files, and another program's SQLite or Postgres."""

import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.base import SerializerProtocol

from backedge.base.paths import digest, is_default_store
from backedge.errors import BackedgeError
from backedge.probe.host.encryption import IS_ENCRYPTED, CipherSaver
from backedge.probe.internals.hosting import write_in_transactions
from backedge.probe.serde import SERIALIZER, TolerantSerializer
from backedge.store.format import is_store, open_store
from backedge.store.saver import StoreSaver
from backedge.store.sqlite_file import BUSY_SECONDS, SqliteFile, explain_error

_SAMPLED_ROWS = 10_000
_SAMPLED_BYTES = 2**25
"""How much of a table is searched for an encrypted row, besides the thread's own. A larger one is sampled."""


class Database:
    """A checkpoint database. Its queries are for LangGraph's SQLite tables, unless a subclass has others."""

    label: str
    writes_table = "writes"
    saver: BaseCheckpointSaver[Any]
    origin = ""
    """What the notes about it are filed under, as `sources.address.origin_of` has it."""

    def explained(self) -> AbstractContextManager[None]:
        """Turns the driver's errors into ours."""
        return nullcontext()

    def reconnect(self) -> None:
        """Does nothing while the connection is sound."""

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Runs a query, in which `?` stands for a parameter."""
        raise NotImplementedError

    def checkpoint_ids(self, thread_id: str) -> list[tuple[str, str]]:
        """Returns the namespace and the id of each of a thread's checkpoints, oldest first."""
        rows = self.rows("SELECT checkpoint_id, checkpoint_ns FROM checkpoints WHERE thread_id = ?", (thread_id,))
        return [(ns, checkpoint_id) for checkpoint_id, ns in sorted(rows)]

    def task_paths(self, thread_id: str) -> dict[str, str]:
        """Returns by task id the paths that name the nodes, which a saver stores and does not give back."""
        sql = f"SELECT DISTINCT task_id, task_path FROM {self.writes_table} WHERE thread_id = ? AND task_path != ''"
        return dict(self.rows(sql, (thread_id,)))

    def is_thread_encrypted(self, thread_id: str) -> bool:
        return bool(
            self.rows(f"SELECT 1 FROM checkpoints WHERE thread_id = ? AND {IS_ENCRYPTED} LIMIT 1", (thread_id,))
        )

    def has_encrypted_rows(self) -> bool:
        ends = (f"SELECT type FROM checkpoints ORDER BY rowid {end} LIMIT {_SAMPLED_ROWS}" for end in ("DESC", "ASC"))
        return any(self.rows(f"SELECT 1 FROM ({end}) WHERE {IS_ENCRYPTED} LIMIT 1") for end in ends)

    def close(self) -> None:
        raise NotImplementedError


class _OwnDatabase(Database):
    """Any file that Backedge made. It needs no saver package, and holds its own notes."""

    saver: StoreSaver

    def __init__(self, path: Path, serde: SerializerProtocol | None, *, keeps_cipher: bool) -> None:
        """With `keeps_cipher`, values are written only as `serde` writes them, with no readable form."""
        self.label, self._path, self._serde = str(path), path, TolerantSerializer(serde)
        file = open_store(path)
        self.saver = CipherSaver(file, serde) if keeps_cipher else StoreSaver(file, self._serde, shown=SERIALIZER)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        return self.saver.file.rows(sql, parameters)

    def has_encrypted_rows(self) -> bool:
        """In Backedge's own store, which serves every program, each thread counts by itself."""
        return not is_default_store(self._path) and super().has_encrypted_rows()

    def close(self) -> None:
        self.saver.close()
        self._serde.release()


class _SqliteDatabase(Database):
    def __init__(self, path: Path, serde: SerializerProtocol | None) -> None:
        with _needing("langgraph-checkpoint-sqlite"):
            from langgraph.checkpoint.sqlite import SqliteSaver

        self.label, self._path, self.origin = str(path), path, digest(str(path))
        with self.explained():
            self._connection = sqlite3.connect(path, timeout=BUSY_SECONDS, check_same_thread=False)
        self.saver = self._sqlite = SqliteSaver(self._connection, serde=serde)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._sqlite.cursor(transaction=False) as cursor:
            return cursor.execute(sql, parameters).fetchall()

    def task_paths(self, thread_id: str) -> dict[str, str]:
        """An older saver stores none."""
        has_them = self.rows("SELECT 1 FROM pragma_table_info('writes') WHERE name = 'task_path'")
        return super().task_paths(thread_id) if has_them else {}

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


class _PostgresDatabase(Database):
    writes_table = "checkpoint_writes"
    _VALUE_TABLES = ("checkpoint_blobs", writes_table)

    def __init__(self, address: str, serde: SerializerProtocol | None) -> None:
        with _needing("langgraph-checkpoint-postgres and psycopg[binary]"):
            from langgraph.checkpoint.postgres import PostgresSaver

            from backedge.store.postgres_address import PostgresAddress

        self._address = PostgresAddress(address)
        self.label, self.origin = self._address.label, digest(self._address.identity)
        self._connection = self._address.connect()
        self.saver = self._postgres = PostgresSaver(self._connection, serde=serde)
        write_in_transactions(self.saver)

    def explained(self) -> AbstractContextManager[None]:
        return self._address.explained()

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        with self._postgres.lock, self._connection.transaction():
            found = self._connection.execute(sql.replace("%", "%%").replace("?", "%s").encode(), parameters)
            return [tuple(row.values()) if isinstance(row, dict) else row for row in found]

    def is_thread_encrypted(self, thread_id: str) -> bool:
        sql = f"SELECT 1 FROM {{}} WHERE thread_id = ? AND {IS_ENCRYPTED} LIMIT 1"
        return any(self.rows(sql.format(table), (thread_id,)) for table in self._VALUE_TABLES)

    def has_encrypted_rows(self) -> bool:
        percent = f"least(100, 100.0 * {_SAMPLED_BYTES} / greatest(pg_relation_size('{{0}}'), 1))"
        sql = f"SELECT 1 FROM {{0}} TABLESAMPLE SYSTEM ({percent}) WHERE {IS_ENCRYPTED} LIMIT 1"
        return any(self.rows(sql.format(table)) for table in self._VALUE_TABLES)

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


def open_database(address: str, serde: SerializerProtocol | None, *, keeps_cipher: bool) -> Database:
    """A file's address is always an absolute path."""
    if not (path := Path(address)).is_absolute():
        return _PostgresDatabase(address, serde)
    with closing(SqliteFile(path)) as file:
        is_ours = is_store(file)
    return _OwnDatabase(path, serde, keeps_cipher=keeps_cipher) if is_ours else _SqliteDatabase(path, serde)
