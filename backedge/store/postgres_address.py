"""The address of a Postgres database: how to connect to it, and errors that name their cause and hold no password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from backedge.base.text import one_line
from backedge.errors import BackedgeError

_DEFAULTS = {"application_name": "backedge", "connect_timeout": "5", "keepalives_idle": "15", "keepalives_count": "3"}
IN_SCHEMA = "SELECT set_config('search_path', %(search_path)s, true); "
_SEARCH_PATH = re.compile(r"\s*(?:-c\s*|--)search_path=([^\s\\]+)\s*")
_SCHEMA = re.compile(r"(?<=[?&])schema=([^&@]+)(?:&|$)(?!.*@)")
_FOREIGN_PARAMETERS = {
    "ssl": "write sslmode=require, or sslmode=disable",
    "sslaccept": "write sslmode=verify-full, or sslmode=require",
    "currentSchema": "write schema=NAME",
    "search_path": "write schema=NAME",
    "pgbouncer": "leave it out, as Backedge works behind a pooler without it",
    "connection_limit": "leave it out",
    "pool_timeout": "leave it out",
}
"""What other clients take in a URL, and libpq refuses."""
_MALFORMED = (
    "That is not a Postgres address. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any "
    "@ / ? & % or space in the password, or put the password in PGPASSWORD."
)
_CAUSES = {
    "password authentication failed": "refused the user or password. Check both",
    "no password supplied": "needs a password. Put it in the address, in PGPASSWORD or in ~/.pgpass",
    "Connection refused": "refused the connection. Check the host and port, and that Postgres is running",
    "SASL authentication failed": "refused the user or password. Check both",
    "unsupported startup parameter": "is a pooler that takes no `options`. To choose a schema, write ?schema=NAME",
    "server does not support SSL": "does not offer SSL, which the address asks for",
    "timeout expired": "did not answer in time. Check the host and port, and any tunnel",
}
_STATES = {
    "55P03": "is locked by another program. Try again when that has finished",
    "42501": "denies this role access ({}). Grant it, or use another role",
    "25006": "is read-only for this role ({}). Use one that may write",
}


class _SchemaCursor(psycopg.Cursor[Any]):
    """Chooses the schema for LangGraph's saver, whose statements name none."""

    search_path: str

    def execute(self, *arguments: Any, **options: Any) -> Any:
        with self._in_schema():
            return super().execute(*arguments, **options)

    def executemany(self, *arguments: Any, **options: Any) -> None:
        with self._in_schema():
            super().executemany(*arguments, **options)

    @contextmanager
    def _in_schema(self) -> Iterator[None]:
        with self.connection.transaction():
            psycopg.Cursor(self.connection).execute(IN_SCHEMA, {"search_path": self.search_path})
            yield


class PostgresAddress:
    def __init__(self, text: str) -> None:
        chosen = _SCHEMA.search(text) if "://" in text else None
        schema = unquote(chosen[1]) if chosen else ""
        self._parts = parts = _parse(text.replace(chosen[0], "").rstrip("?&") if chosen else text)
        host, port, user, options = (self._part(name) for name in ("host", "port", "user", "options"))
        database = parts.get("dbname") or os.environ.get("PGDATABASE") or user
        self.label = f"postgresql://{user and user + '@'}{host}{port and ':' + port}/{database}"
        self.search_path = '"{}"'.format(schema.replace('"', '""')) if schema else ""
        """Set in each transaction. A pooler would refuse it as an option, or drop it, or pass it on to others."""
        if schema:
            self.label += f"?schema={schema}"
            options = f"{options} -csearch_path={schema}".lstrip()
        elif found := _SEARCH_PATH.fullmatch(options):
            self.search_path, parts["options"] = found[1], ""
        self.identity = f"postgresql://{host}:{port or 5432}/{database} {options} {self._part('service')}"
        """The same for every role, and different for each schema."""

    def connect(self, **options: Any) -> psycopg.Connection[Any]:
        """Opens a connection whose every statement runs in the chosen schema."""
        parts: dict[str, Any] = _DEFAULTS | self._parts | {"client_encoding": "utf8"}
        if self.search_path:
            parts["cursor_factory"] = type("Cursor", (_SchemaCursor,), {"search_path": self.search_path})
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
    except (psycopg.Error, UnicodeError) as error:
        for name, advice in _FOREIGN_PARAMETERS.items():
            if f'parameter: "{name}"' in str(error):
                raise BackedgeError(f"Postgres does not know the `{name}=` in that address: {advice}.") from None
        raise BackedgeError(_MALFORMED) from None
    # A delimiter in a password spills the rest of it into the parts that are shown.
    spills = {"host": r".@|[=&]", "dbname": r"[@=]", "user": r"[?=]", "port": r"[^\d,]"}
    if any(re.search(pattern, parts.get(name, "")) for name, pattern in spills.items()):
        raise BackedgeError(_MALFORMED)
    return parts
