"""Creates and recognises Backedge's own databases: LangGraph's standard tables, with tables of notes beside them."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Final

from backedge.errors import BackedgeError
from backedge.store.sqlite_file import SqliteFile, explain_error

FORMAT_VERSION: Final = 1

# The first two tables are as LangGraph's saver makes them. They are made here so that opening a store needs no import
# of LangGraph.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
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
INSERT INTO backedge_format VALUES ({FORMAT_VERSION});
CREATE TABLE backedge_notes (
    origin TEXT NOT NULL, thread_id TEXT NOT NULL, checkpoint_id TEXT NOT NULL, kind TEXT NOT NULL, body BLOB NOT NULL
);
CREATE INDEX backedge_notes_by_checkpoint ON backedge_notes (origin, thread_id, checkpoint_id);
CREATE INDEX backedge_launches ON backedge_notes (origin, thread_id) WHERE kind = 'Launch';
CREATE TABLE backedge_inputs (target TEXT NOT NULL, input TEXT NOT NULL, PRIMARY KEY (target, input));
"""


def create_store(path: Path) -> None:
    """Make a store at `path`, private to its user, unless a file is there. It appears whole or not at all."""
    if path.exists():
        return
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handle, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        os.close(handle)
        try:
            with closing(sqlite3.connect(draft)) as connection:
                connection.executescript(_SCHEMA)
            os.link(draft, path)  # Unlike a rename, this never replaces what another process has just made.
        except FileExistsError:
            pass
        finally:
            Path(draft).unlink()
    except OSError as error:
        raise BackedgeError(f"Cannot create {path}: {error.strerror}.") from error
    except sqlite3.Error as error:
        raise explain_error(path, error) from error


def is_store(file: SqliteFile) -> bool:
    """Whether Backedge made this file, and so may keep notes in it."""
    if not file.columns("backedge_format"):
        return False
    ((version,),) = file.rows("SELECT max(version) FROM backedge_format")
    if version != FORMAT_VERSION:
        raise BackedgeError(
            f"{file.path} has format version {version}, and this Backedge reads {FORMAT_VERSION}. Upgrade Backedge."
        )
    return True
