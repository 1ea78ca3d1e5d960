"""Creates, recognises and upgrades Backedge's own databases. docs/formats.md describes the format."""

import os
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Final

from backedge.errors import BackedgeError
from backedge.store.sqlite_file import SqliteFile, explain_error

FORMAT_VERSION: Final = 3

# The first two tables are as LangGraph's saver makes them.
_FORMAT_1 = """
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE checkpoints (
    thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', checkpoint_id TEXT NOT NULL,
    parent_checkpoint_id TEXT, type TEXT, checkpoint BLOB, metadata BLOB,
    PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id)
);
CREATE TABLE writes (
    thread_id TEXT NOT NULL, checkpoint_ns TEXT NOT NULL DEFAULT '', checkpoint_id TEXT NOT NULL,
    task_id TEXT NOT NULL, task_path TEXT NOT NULL DEFAULT '', idx INTEGER NOT NULL, channel TEXT NOT NULL,
    type TEXT, value BLOB,
    PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
);
CREATE TABLE backedge_format (version INTEGER NOT NULL);
INSERT INTO backedge_format VALUES (1);
CREATE TABLE backedge_notes (
    origin TEXT NOT NULL, thread_id TEXT NOT NULL, checkpoint_id TEXT NOT NULL, kind TEXT NOT NULL, body BLOB NOT NULL
);
CREATE INDEX backedge_notes_by_checkpoint ON backedge_notes (origin, thread_id, checkpoint_id);
CREATE INDEX backedge_launches ON backedge_notes (origin, thread_id) WHERE kind = 'Launch';
CREATE TABLE backedge_inputs (target TEXT NOT NULL, input TEXT NOT NULL, PRIMARY KEY (target, input));
"""
# It only adds, so it takes a few pages whatever the store's size, and the old rows stay as they are.
_FORMAT_2 = (
    "CREATE TABLE backedge_contents"
    " (digest BLOB NOT NULL UNIQUE, size INTEGER NOT NULL, parts BLOB, body BLOB NOT NULL)",
    "CREATE TABLE backedge_secrets (text TEXT PRIMARY KEY, name TEXT NOT NULL) WITHOUT ROWID",
    "CREATE INDEX backedge_checkpoints_by_id ON checkpoints (checkpoint_id) WHERE type = 'shared'",
    "ALTER TABLE backedge_format ADD COLUMN shares INTEGER NOT NULL DEFAULT 0",
    "UPDATE backedge_format SET version = 2",
)
# Its notes may hold a call's messages as LangGraph serializes them, which earlier releases cannot read.
_FORMAT_3 = (
    "CREATE TABLE backedge_thread_secrets"
    " (thread_id TEXT NOT NULL, text TEXT NOT NULL, name TEXT NOT NULL, PRIMARY KEY (thread_id, text)) WITHOUT ROWID",
    "UPDATE backedge_format SET version = 3",
)
_UPGRADES = {1: _FORMAT_2, 2: _FORMAT_3}
_PRAGMAS = (
    # A secret that is masked later, and an encrypted program's thread, must leave nothing in free pages.
    "secure_delete = ON",
    # A commit survives a killed process without waiting for the disk. A power cut may lose the last few.
    "synchronous = NORMAL",
    # What waits in the WAL must fit in the reserve.
    "wal_autocheckpoint = 200",
)
_RESERVE_BYTES = 2**20


def create_store(path: Path, *, shares: bool = True) -> None:
    """Makes a store at `path`, private to its user, unless a file is there. It appears whole or not at all.

    Unless it `shares` values between rows, its checkpoints are written as LangGraph's own saver writes them.
    """
    if path.exists():
        return
    import tempfile  # This and shutil would cost every reading command 5 ms.

    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        os.close(handle)
        try:
            with closing(sqlite3.connect(draft)) as connection:
                choice = f"UPDATE backedge_format SET shares = {shares:d}"
                connection.executescript(";".join((_FORMAT_1, *_FORMAT_2, *_FORMAT_3, choice, "COMMIT")))
            os.link(draft, path)  # Unlike a rename, this never replaces what another process has just made.
        except FileExistsError:
            pass
        finally:
            Path(draft).unlink()
    except OSError as error:
        raise BackedgeError(f"Cannot create {path}: {error.strerror}.") from error
    except sqlite3.Error as error:
        raise explain_error(path, error) from error


def open_store(path: Path, *, shares: bool = False) -> SqliteFile:
    """Opens a file that Backedge made for writing, and upgrades it. With `shares`, its new rows share their values."""
    with ExitStack() as on_failure:
        file = on_failure.enter_context(closing(SqliteFile(path, writable=True, pragmas=_PRAGMAS)))
        if not is_store(file):
            raise BackedgeError(f"{path} is not a store that Backedge made.")
        file.rows("PRAGMA journal_mode = WAL")  # An export has none. With it, a kill leaves nothing to roll back.
        if version_of(file) < FORMAT_VERSION or (shares and not shares_values(file)):
            _upgrade(file, shares=shares)
        on_failure.pop_all()
    return file


def reserve_of(path: Path) -> Path:
    """Returns the file whose room `prune` uses on a full disk: SQLite must empty the WAL before it can delete."""
    return Path(f"{path}-reserve")


def keep_reserve(path: Path) -> None:
    """Sets the room aside, unless the disk is too nearly full to spare it."""
    import shutil

    with suppress(OSError):
        if not reserve_of(path).exists() and shutil.disk_usage(path).free > 4 * _RESERVE_BYTES:
            reserve_of(path).touch(0o600)
            reserve_of(path).write_bytes(os.urandom(_RESERVE_BYTES))  # A file system may compress zeros away.


def is_store(file: SqliteFile) -> bool:
    """Says whether Backedge made this file, and so may keep notes in it."""
    return version_of(file) > 0


def version_of(file: SqliteFile) -> int:
    """Returns 0 for another program's file."""
    if not file.columns("backedge_format"):
        return 0
    ((version,),) = file.rows("SELECT max(version) FROM backedge_format")
    if version not in range(1, FORMAT_VERSION + 1):
        raise BackedgeError(
            f"{file.path} has format version {version}, and this Backedge reads up to {FORMAT_VERSION}. "
            "Upgrade Backedge."
        )
    return int(version)


def shares_values(file: SqliteFile) -> bool:
    return bool(file.rows("SELECT max(shares) FROM backedge_format")[0][0])


def _upgrade(file: SqliteFile, *, shares: bool) -> None:
    with file.transaction() as connection:
        for version in range(version_of(file), FORMAT_VERSION):  # Another process may have come first.
            for statement in _UPGRADES[version]:
                connection.execute(statement)
        if shares:
            connection.execute("UPDATE backedge_format SET shares = 1")
