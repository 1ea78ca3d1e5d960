"""Keeps the folders of indexes, and removes from them what their databases no longer hold.

`backedge.index` fills them. Each database has a folder, and each table of an index has a `thread_id`.
"""

import json
import os
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from backedge.base.paths import digest, home
from backedge.errors import BackedgeError
from backedge.store.sqlite_file import SqliteFile

INDEX_TABLES = ("summaries", "texts")
_SOURCE = "source"
"""The file, in an index's folder, that holds the path of its database."""


def file_key(path: Path) -> str:
    return digest(str(path.resolve()))


def index_path(key: str, version: str, database: Path | None) -> Path:
    """Makes the empty, private file of an index if it is new, and removes those of other versions."""
    folder = _folder() / key
    for each in (home(), _folder(), folder):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (path := folder / f"{version}.db").exists():
        remove_index(path)
        if database:
            (folder / _SOURCE).touch(0o600)
            (folder / _SOURCE).write_bytes(os.fsencode(database.resolve()))
        path.touch(0o600)
    return path


def remove_index(path: Path) -> None:
    for each in path.parent.glob("*.db*"):
        each.unlink(missing_ok=True)


def forget_threads(key: str, thread_ids: Collection[str]) -> None:
    """Erases threads from a database's index. Where that fails, as on a full disk, the whole index goes."""
    for path in (_folder() / key).glob("*.db"):
        try:
            with closing(SqliteFile(path, writable=True, pragmas=["secure_delete = ON"])) as file:
                with file.transaction():
                    for table in INDEX_TABLES:
                        sql = f"DELETE FROM {table} WHERE thread_id IN (SELECT value FROM json_each(?))"
                        file.rows(sql, (json.dumps(list(thread_ids)),))
                is_erased = not file.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
        except BackedgeError:
            is_erased = False
        if not is_erased:
            remove_index(path)


def remove_orphans() -> None:
    """Removes the index of each file that is gone."""
    for source in _folder().glob(f"*/{_SOURCE}"):
        with suppress(OSError):
            if (path := source.read_bytes()) and not Path(os.fsdecode(path)).exists():
                remove_index(source)
                source.unlink()
                source.parent.rmdir()


def _folder() -> Path:
    return home() / "index"
