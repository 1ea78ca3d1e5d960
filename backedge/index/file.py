"""The SQLite file that keeps a database's summaries and text."""

import sqlite3
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from json import dumps
from pathlib import Path
from typing import Any, NamedTuple

import xxhash
from msgspec import msgpack

from backedge.errors import BackedgeError
from backedge.index.summary import ThreadSummary
from backedge.model.codec import decode_extension
from backedge.model.secrets import Secrets, given
from backedge.model.values import to_json
from backedge.store.derived import INDEX_TABLES, remove_index
from backedge.store.sqlite_file import explain_error

_DERIVED_FROM = ("findings", "history", "index", "model", "sources", "store")
"""The packages whose code decides what a summary says."""
_TABLES = """
CREATE TABLE IF NOT EXISTS {0}.summaries (thread_id TEXT PRIMARY KEY, stamp TEXT NOT NULL, body BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS {0}.stamps ON summaries (thread_id, stamp);
CREATE TABLE IF NOT EXISTS {0}.texts (thread_id TEXT PRIMARY KEY, marks BLOB NOT NULL, text TEXT NOT NULL);
"""
_SETUP = f"""
PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON;
PRAGMA temp_store = MEMORY; ATTACH ':memory:' AS unkept; {_TABLES.format("main")} {_TABLES.format("unkept")}
"""
_SCHEMAS = ("main", "unkept")
_BUSY_SECONDS = 30
_AMONG = "thread_id IN (SELECT value FROM json_each(?))"
_decode = msgpack.Decoder(
    ThreadSummary, ext_hook=lambda code, data: to_json(decode_extension(code, bytes(data)))
).decode
"""An extension stands for an integer that is too large for msgpack."""


class IndexRow(NamedTuple):
    """One thread, packed."""

    thread_id: str
    stamp: str
    body: bytes
    marks: bytes
    text: str


class DamagedIndexError(BackedgeError):
    """The file is no sound index. It holds nothing that cannot be made again."""


def code_version() -> str:
    """Returns a digest of the rules, the readers and the prices, so that a change to any starts a new index."""
    digest, root = xxhash.xxh3_64(), Path(__file__).parent.parent
    for path in sorted(path for package in _DERIVED_FROM for path in (root / package).rglob("*.py")):
        digest.update(path.read_bytes())
    if (prices := find_spec("genai_prices")) and prices.origin:
        digest.update(str([each.stat().st_size for each in sorted(Path(prices.origin).parent.glob("*.py"))]).encode())
    return digest.hexdigest()


def searchable(text: str) -> str:
    """Returns text in the form in which it is kept and sought. SQLite's functions would stop at a NUL."""
    return text.casefold().replace("\0", " ").encode(errors="replace").decode()


class IndexFile:
    """Has a second set of tables in memory, for the threads that must not be on disk. One thread may use it."""

    def __init__(self, path: Path | None) -> None:
        """With no `path`, all of it is in memory."""
        self.path = path
        with self._explained():
            self._connection = sqlite3.connect(path or ":memory:", timeout=_BUSY_SECONDS, check_same_thread=False)
            try:
                self._connection.executescript(_SETUP)
            except sqlite3.Error:
                self._connection.close()
                raise

    def stamps(self, thread_ids: Collection[str] | None) -> dict[str, str]:
        return dict(self._selected("thread_id, stamp", thread_ids))

    def put(self, rows: Iterable[IndexRow], unkept: Collection[str]) -> None:
        rows = list(rows)
        with self._explained(), self._connection as connection:
            self._delete([row.thread_id for row in rows])
            for thread_id, stamp, body, marks, text in rows:
                schema = "unkept" if thread_id in unkept else "main"
                connection.execute(f"INSERT INTO {schema}.summaries VALUES (?, ?, ?)", (thread_id, stamp, body))
                connection.execute(f"INSERT INTO {schema}.texts VALUES (?, ?, ?)", (thread_id, marks, text))

    def remove(self, thread_ids: Collection[str]) -> None:
        with self._explained():
            with self._connection:
                self._delete(thread_ids)
            self._connection.execute("PRAGMA main.wal_checkpoint(TRUNCATE)")

    def summaries(self, thread_ids: Collection[str] | None = None) -> Iterator[ThreadSummary]:
        """Yields them in no order. A secret that this process knows, and the indexing one did not, is masked too."""
        secrets = Secrets(given())
        for (body,) in self._selected("body", thread_ids):
            yield _decode(secrets.mask_packed(body) if secrets.found_in(body) else body)

    def holding(self, texts: Sequence[str]) -> list[str]:
        """Returns the threads that hold all of these texts."""
        sql = "SELECT thread_id FROM {}.texts WHERE " + " AND ".join(["instr(text, ?)"] * len(texts))
        return [thread_id for (thread_id,) in self._rows(sql, [*map(searchable, texts)])]

    def first_step_with(self, thread_id: str, text: str) -> str | None:
        sql = "SELECT instr(text, ?), marks FROM {}.texts WHERE thread_id = ?"
        for position, packed in self._rows(sql, (searchable(text), thread_id)):
            marks = msgpack.decode(packed, type=list[tuple[int, str]])
            return marks[bisect_right(marks, position - 1, key=lambda mark: mark[0]) - 1][1] if position else None
        return None

    def close(self) -> None:
        self._connection.close()

    def _delete(self, thread_ids: Collection[str]) -> None:
        for table in (f"{schema}.{table}" for schema in _SCHEMAS for table in INDEX_TABLES):
            self._connection.execute(f"DELETE FROM {table} WHERE {_AMONG}", (dumps(list(thread_ids)),))

    def _selected(self, columns: str, thread_ids: Collection[str] | None) -> Iterator[Any]:
        where, among = ("", ()) if thread_ids is None else (f"WHERE {_AMONG}", (dumps(list(thread_ids)),))
        return self._rows(f"SELECT {columns} FROM {{}}.summaries {where}", among)

    def _rows(self, sql: str, parameters: Sequence[str] = ()) -> Iterator[Any]:
        with self._explained():
            for schema in _SCHEMAS:
                yield from self._connection.execute(sql.format(schema), parameters)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if self.path and error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                remove_index(self.path)
                raise DamagedIndexError(f"{self.path} was damaged, and has been removed. Try again.") from error
            raise explain_error(self.path or Path("The index"), error) from error
