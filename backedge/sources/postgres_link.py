"""A connection to Postgres that comes back after a restart, and whose errors name their cause and hold no password."""

import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from backedge.errors import BackedgeError
from backedge.text import one_line

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
except ImportError as error:
    from backedge.install import install_hint

    raise BackedgeError(f"Postgres needs an extra: {install_hint('postgres')}") from error

_DEFAULTS = {"application_name": "backedge", "connect_timeout": "5", "keepalives_idle": "15", "keepalives_count": "3"}
# For one transaction, not for the session: behind a pooler, production's own writer would inherit the session.
_READ_ONLY = "SET TRANSACTION READ ONLY; SET LOCAL lock_timeout = '5s'; "
_MALFORMED = (
    "That is not a Postgres address. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any "
    "@ / ? & % or space in the password, or put the password in PGPASSWORD."
)
_CAUSES = {
    "password authentication failed": "refused the user or password. Check both",
    "no password supplied": "needs a password. Put it in the address, in PGPASSWORD or in ~/.pgpass",
    "Connection refused": "refused the connection. Check the host and port, and that Postgres is running",
    "timeout expired": "did not answer in time. Check the host and port, and any tunnel",
}
_STATES = {
    "55P03": "is locked by another program. Try again when that has finished",
    "42501": "denies this role access ({}). Grant it, or use another role",
    "25006": "is read-only for this role ({}). Use one that may write",
}


class PostgresAddress:
    def __init__(self, text: str) -> None:
        self._parts = parts = _parse(text)
        host, port, user = (self._part(name) for name in ("host", "port", "user"))
        database = parts.get("dbname") or os.environ.get("PGDATABASE") or user
        self.label = f"postgresql://{user and user + '@'}{host}{port and ':' + port}/{database}"
        self.identity = f"postgresql://{host}:{port or 5432}/{database} {self._part('options')} {self._part('service')}"
        """The same for every role. The options may choose a schema."""

    def connect(self, **options: Any) -> psycopg.Connection[Any]:
        parts: dict[str, Any] = _DEFAULTS | self._parts | {"client_encoding": "utf8"}
        try:
            # With no prepared statements, a pooler may stand in between.
            return psycopg.connect(autocommit=True, prepare_threshold=None, **parts, **options)
        except (psycopg.Error, UnicodeError) as error:
            cause = next((cause for sign, cause in _CAUSES.items() if sign in str(error)), None)
            raise BackedgeError(f"{self.label} {cause or f'cannot be opened: {self._detail(error)}'}.") from None

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (psycopg.Error, UnicodeError) as error:
            state = getattr(error, "sqlstate", None) or ""
            cause = _STATES.get(state, "cannot be used: {}")
            if isinstance(error, psycopg.OperationalError) and state[:3] in ("", "57P", "080"):
                cause = "dropped the connection ({}). What was stored is safe: continue when Postgres is back"
            raise BackedgeError(f"{self.label} {cause.format(self._detail(error))}.") from None

    def _part(self, name: str) -> str:
        return self._parts.get(name) or os.environ.get(f"PG{name.upper()}", "")

    def _detail(self, error: Exception) -> str:
        text = str(error).partition("\n")[0].rpartition("FATAL:")[2].strip()
        for name in ("password", "sslpassword"):
            if secret := self._parts.get(name):
                text = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", text)
        return one_line(text, 300).rstrip(".")


def _parse(text: str) -> dict[str, str]:
    """libpq's complaints quote the address, so none is passed on."""
    try:
        # SQLAlchemy names its driver in the scheme.
        parts = {key: str(value) for key, value in conninfo_to_dict(re.sub(r"^(\w+)\+\w+:", r"\1:", text)).items()}
    except (psycopg.Error, UnicodeError):
        raise BackedgeError(_MALFORMED) from None
    # A delimiter in a password spills the rest of it into the parts that are shown.
    spills = {"host": r".@|[=&]", "dbname": r"[@=]", "user": r"[?=]", "port": r"[^\d,]"}
    if any(re.search(pattern, parts.get(name, "")) for name, pattern in spills.items()):
        raise BackedgeError(_MALFORMED)
    return parts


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

    def columns(self, table: str) -> set[str]:
        """Empty where the search path has no such table."""
        sql = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(%(table)s) AND NOT attisdropped"
        return {name for (name,) in self.rows(sql, {"table": table})}

    @contextmanager
    def transaction(self) -> Iterator[psycopg.Connection[Any]]:
        """The only way to write."""
        with self._lock, self.address.explained(), self._connection.transaction():
            self._connection.execute("SET LOCAL lock_timeout = '5s'")
            yield self._connection

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _read(self, sql: str, parameters: Mapping[str, Any] | None) -> list[Any]:
        with psycopg.ClientCursor(self._connection) as cursor:
            cursor.execute(_READ_ONLY + sql, parameters)
            while cursor.nextset():
                pass
            return cursor.fetchall()
