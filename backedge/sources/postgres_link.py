"""A connection to Postgres that reads in read-only transactions, and comes back after a restart."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from backedge.errors import BackedgeError

try:
    import psycopg

    from backedge.store.postgres_address import IN_SCHEMA, PostgresAddress
except ImportError as error:
    from backedge.install import install_hint

    raise BackedgeError(f"Postgres needs an extra: {install_hint('postgres')}") from error

__all__ = ["PostgresAddress", "PostgresLink"]


class PostgresLink:
    """Any thread may use it."""

    def __init__(self, address: PostgresAddress) -> None:
        self.address = address
        self._lock = threading.RLock()
        self._connection = address.connect()

    def rows(self, sql: str, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        """Runs one query in a read-only transaction, in one round trip."""
        with self._lock, self.address.explained():
            try:
                return self._read(sql, parameters)
            except psycopg.OperationalError:
                if not self._connection.broken:
                    raise
            self._connection = self.address.connect()
            return self._read(sql, parameters)

    def columns(self, table: str) -> dict[str, str]:
        """Returns each column's type by its name, or nothing where the search path has no such table."""
        sql = """SELECT attname, atttypid::regtype::text FROM pg_attribute
                 WHERE attrelid = to_regclass(%(table)s) AND NOT attisdropped"""
        return dict(self.rows(sql, {"table": table}))

    @contextmanager
    def transaction(self) -> Iterator[psycopg.Cursor[Any]]:
        """Opens a transaction that may write, and that sees one snapshot throughout."""
        with self._lock, self.address.explained(), self._connection.transaction():
            cursor = psycopg.ClientCursor(self._connection)
            self._execute(cursor, "ISOLATION LEVEL REPEATABLE READ", "", None)
            yield cursor

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _read(self, sql: str, parameters: Mapping[str, Any] | None) -> list[Any]:
        with psycopg.ClientCursor(self._connection) as cursor:
            self._execute(cursor, "READ ONLY", sql, parameters)
            while cursor.nextset():
                pass
            return cursor.fetchall()

    def _execute(self, cursor: psycopg.Cursor[Any], mode: str, sql: str, parameters: Mapping[str, Any] | None) -> None:
        # For one transaction, not for the session: behind a pooler, production's own writer would inherit the session.
        path = self.address.search_path
        settings = f"SET TRANSACTION {mode}; SET LOCAL lock_timeout = '5s'; {IN_SCHEMA if path else ''}"
        cursor.execute(settings + sql, {"search_path": path, **(parameters or {})})
