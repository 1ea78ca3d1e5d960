"""The files under `stores/`, which hold what hosted graphs wrote to their long-term store."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from backedge.base.paths import digest, home, is_default_store
from backedge.store.sqlite_file import SqliteFile

# These are the columns of LangGraph's `SqliteStore`, whose files the first release kept.
_TABLE = """CREATE TABLE IF NOT EXISTS store (
    prefix text NOT NULL, key text NOT NULL, value text NOT NULL, created_at TIMESTAMP, updated_at TIMESTAMP,
    PRIMARY KEY (prefix, key)
)"""
_ADDED_COLUMNS = ("database", "thread_id", "replaced")
"""An item's `Writer`, and a digest of the real item that it replaced. They are null in rows of earlier releases."""


class Writer(NamedTuple):
    """The thread that last wrote an item. It is empty for a write from outside any run."""

    database: str = ""
    thread_id: str = ""


def writer_of(address: str, origin: str, thread_id: str) -> Writer:
    """Names a thread of a database. Backedge's own store has no name, so that the data folder can be moved."""
    is_default = not origin and is_default_store(Path(address))
    return Writer("" if is_default else origin or digest(address), thread_id)


def items_path(target: str) -> Path:
    return home() / "stores" / f"{digest(target)}.db"


def items_paths() -> list[Path]:
    return sorted(home().glob("stores/*.db"))


def open_items(path: Path) -> SqliteFile:
    """Opens a file of items for writing. It creates one that is missing, and upgrades an old one."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)
    with ExitStack() as on_failure:
        # A value that is replaced is overwritten on disk, since `prune` could not later tell whose it was.
        file = on_failure.enter_context(closing(SqliteFile(path, writable=True, pragmas=["secure_delete = ON"])))
        if not file.columns("store").issuperset(_ADDED_COLUMNS):
            with file.transaction() as connection:
                connection.execute(_TABLE)
                for column in (each for each in _ADDED_COLUMNS if each not in file.columns("store")):
                    connection.execute(f'ALTER TABLE store ADD COLUMN "{column}" TEXT')
        on_failure.pop_all()
    return file
