"""From what the user typed for a database to the things that read it.

The address of a Postgres database or a server may hold a password. Show a source's label, never its address.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from backedge.base.paths import default_store, digest
from backedge.errors import BackedgeError
from backedge.sources.base import Source
from backedge.sources.database import DatabaseSource
from backedge.sources.sqlite import SqliteTables
from backedge.sources.store import StoreTables
from backedge.sources.tables import Tables
from backedge.store.derived import file_key, remove_orphans
from backedge.store.format import create_store, is_store, keep_reserve, open_store
from backedge.store.keyring import Keyring
from backedge.store.notebook import Notebook
from backedge.store.reader import ValueReader
from backedge.store.sqlite_file import SqliteFile

_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?:|\s*(host|hostaddr|port|dbname|user|password|service|sslmode)\s*=")
_PASSWORD = re.compile(r"(://[^\s:/]*:)\S*(?=@)|(password=)[^\s&]*")


def is_postgres(address: str) -> bool:
    """A URL, or libpq's `host=… dbname=…`."""
    return bool(_POSTGRES.match(address))


def is_server(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def names_a_file(name: str) -> bool:
    return os.path.isfile(name)  # noqa: PTH113  Unlike `Path`, this takes any text.


def hide_passwords(text: str) -> str:
    """For a message that may quote what the user typed."""
    return _PASSWORD.sub(r"\1\2***", text)


def resolve(db: str | None) -> str:
    """The address of a database, whatever the working folder. With no `db`, that of Backedge's own store."""
    if db is None:
        return str(default_store())
    if is_postgres(db) or is_server(db):
        return db
    db = db.removeprefix("sqlite:///")
    if not db or "://" in db or "password=" in db.lower():
        raise BackedgeError("A database is the path of a SQLite file, a postgresql:// URL, or a server's http(s) URL.")
    try:
        return str(Path(db).expanduser().resolve())
    except (OSError, RuntimeError) as error:
        raise BackedgeError(f"{db} cannot be opened: {error}") from error


def prepare(db: str | None) -> str:
    """As `resolve`, for a run: creates the tables if they are new, and the store that will hold the notes about it."""
    from backedge.store.transient import erase_abandoned  # Commands that only read are spared its imports.

    address = resolve(db)
    if is_server(address):
        raise BackedgeError("A local graph cannot store its runs on a server. `backedge attach URL` runs the server's.")
    erase_abandoned()
    remove_orphans()
    if is_postgres(address):
        from backedge.sources.postgres import PostgresLink, prepare_tables

        with closing(PostgresLink(address)) as link:
            prepare_tables(link)
    else:
        create_store(Path(address), shares=db is None)
    if origin_of(address):
        create_store(default_store())
    elif db is None:
        open_store(Path(address), shares=True).close()
        keep_reserve(Path(address))
    return address


@contextmanager
def scratch_store() -> Iterator[str]:
    """Yields the address of a new private store, which is deleted afterwards."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix="backedge-") as folder:
        create_store(path := Path(folder, "backedge.db").resolve())
        yield str(path)


def open_database(db: str | None) -> Source:
    """Opens a source read-only. Creates nothing, but for Backedge's own store."""
    address = resolve(db)
    if is_server(address):
        from backedge.sources.server.source import open_server

        return open_server(address)
    if db is None:
        create_store(Path(address))
    with ExitStack() as on_failure:
        tables: Tables
        notebook = None
        if is_postgres(address):
            from backedge.sources.postgres import PostgresLink, PostgresTables

            tables = PostgresTables(on_failure.enter_context(closing(PostgresLink(address))))
        else:
            file = on_failure.enter_context(closing(SqliteFile(Path(address))))
            if is_store(file):
                reader = ValueReader(file)
                tables = StoreTables(file, reader)
                notebook = Notebook(file, "", reader, tables.keyring)
            else:
                tables = SqliteTables(file)
        source = DatabaseSource(tables, notebook or open_notebook(address, keyring=tables.keyring), address)
        on_failure.pop_all()
    return source


def open_notebook(address: str, *, writable: bool = False, keyring: Keyring | None = None) -> Notebook | None:
    """Notes live in the database that they are about if Backedge made it, and otherwise in Backedge's own store."""
    origin = origin_of(address)
    path = notes_path(address, origin)
    return Notebook(open_store(path) if writable else SqliteFile(path), origin, keyring=keyring) if path else None


def notes_path(address: str, origin: str) -> Path | None:
    """Returns the file that holds the notes about a database, if there is one."""
    if not origin:
        return Path(address)
    return default_store() if default_store().is_file() and not origin_of(str(default_store())) else None


def index_key(address: str) -> str:
    """What the index of a database is filed under."""
    return origin_of(address) if is_postgres(address) else file_key(Path(address))


def origin_of(address: str) -> str:
    """What the notes about a database are filed under. Empty for a file that holds its own."""
    if is_postgres(address):
        from backedge.sources.postgres import identity_of

        return digest(identity_of(address))
    with closing(SqliteFile(Path(address))) as file:
        return "" if is_store(file) else digest(address)
