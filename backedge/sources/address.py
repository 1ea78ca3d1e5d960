"""From what the user typed for a database to the things that read it."""

import hashlib
from contextlib import closing
from pathlib import Path

from backedge.errors import BackedgeError
from backedge.paths import default_store
from backedge.sources.database import DatabaseSource
from backedge.sources.notebook import Notebook
from backedge.sources.sqlite import SqliteTables
from backedge.sources.sqlite_file import SqliteFile
from backedge.sources.store import create_store, is_store


def resolve(db: str | None) -> str:
    """The address of a database, whatever the working folder. With no `db`, that of Backedge's own store."""
    if db is None:
        return str(default_store())
    if "://" in db:
        raise BackedgeError("A database is the path of a SQLite file.")
    return str(Path(db).expanduser().resolve())


def prepare(db: str | None) -> str:
    """As `resolve`, for a run: creates the file if it is new, and the store that will hold the notes about it."""
    address = resolve(db)
    create_store(Path(address))
    with closing(SqliteFile(Path(address))) as file:
        if not is_store(file):
            create_store(default_store())
    return address


def open_database(db: str | None) -> DatabaseSource:
    """Read-only. Creates nothing, but for Backedge's own store."""
    address = resolve(db)
    if db is None:
        create_store(Path(address))
    return DatabaseSource(SqliteTables(SqliteFile(Path(address))), open_notebook(address))


def open_notebook(address: str, *, writable: bool = False) -> Notebook | None:
    """Notes live in the database that they are about if Backedge made it, and otherwise in Backedge's own store."""
    with closing(SqliteFile(Path(address))) as file:
        ours = is_store(file)
    if ours:
        return Notebook(SqliteFile(Path(address), writable=writable))
    if not default_store().is_file():
        return None
    file = SqliteFile(default_store(), writable=writable)
    return Notebook(file, digest(address)) if is_store(file) else None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
