"""The long-term store that Backedge gives a graph: LangGraph's in-memory one, with each write kept in a file."""

import json
import pickle
import threading
from collections.abc import Hashable, Iterable, Mapping
from datetime import datetime, timezone
from pathlib import Path
from typing import Any, NamedTuple

from langgraph.store.base import Item, Op, PutOp, Result, SearchOp
from langgraph.store.memory import InMemoryStore

from backedge.base.remarks import remark
from backedge.errors import BackedgeError
from backedge.probe.host.ranking import Key, Ranking, Scores, best_first
from backedge.probe.internals.hosting import items_of
from backedge.store.items import Writer, items_path, open_items
from backedge.store.sqlite_file import SqliteFile

_PUT = """INSERT INTO store (prefix, key, value, "database", thread_id, replaced, created_at, updated_at)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?7)
ON CONFLICT (prefix, key) DO UPDATE
SET (value, "database", thread_id, replaced, created_at, updated_at) = (?3, ?4, ?5, ?6, ?7, ?7)"""
_ROWS = """SELECT prefix, key, CAST(value AS BLOB), "database", thread_id, replaced, created_at, updated_at
FROM store ORDER BY rowid"""


class ItemWrite(NamedTuple):
    """The last put or deletion of a key."""

    writer: Writer
    at: datetime
    replaced: str | None
    """The version of the item that the graph's own store held then, where that is known."""

    @property
    def author(self) -> str:
        return f"thread {self.writer.thread_id}" if self.writer.thread_id else "an earlier run"


def name_of(key: Key) -> str:
    return "/".join((*key[0], key[1]))


class FileStore(InMemoryStore):
    """It takes a `ttl` and lets nothing expire, as `langgraph dev` does. The file is made at the first write."""

    supports_ttl = True

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._lock = threading.RLock()
        self._file: SqliteFile | None = None
        self._revision: Hashable = None
        self._written: dict[Key, ItemWrite] = {}
        self.ranking = Ranking()
        self.writer = Writer()
        """The thread that is running."""

    def batch(
        self, ops: Iterable[Op], replaced: Mapping[Key, str] | None = None, scores: Scores | None = None
    ) -> list[Result]:
        """`replaced` gives, for each key that is put, the version of the real item that it hides."""
        ops = list(ops)
        if scores is None:
            scores = self.ranking.scores(ops, self._items()) if any(map(self.ranking.ranks, ops)) else {}
        with self._lock:
            self._refresh()
            if puts := [op for op in ops if isinstance(op, PutOp)]:
                self._write(puts, replaced or {})
                self.ranking.note_puts(puts)
            ranked = {at: op for at, op in enumerate(ops) if isinstance(op, SearchOp) and self.ranking.ranks(op)}
            whole = {at: op._replace(offset=0, limit=len(self._written)) for at, op in ranked.items()}
            results: list[Any] = super().batch([whole.get(at, op) for at, op in enumerate(ops)])
        for at, op in ranked.items():
            for item in results[at]:
                item.score = scores.get((op.query, (item.namespace, item.key)))
            results[at] = best_first(results[at])[op.offset : op.offset + op.limit]
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        return self.batch(ops, scores=await self.ascores(ops))

    async def ascores(self, ops: list[Op]) -> Scores:
        """Scores the items for `batch`, which could not wait for an async embedder."""
        return await self.ranking.ascores(ops, self._items()) if any(map(self.ranking.ranks, ops)) else {}

    def written(self) -> dict[Key, ItemWrite]:
        """Returns the keys that have been put or deleted."""
        with self._lock:
            self._refresh()
            return dict(self._written)

    def discard(self, key: Key, write: ItemWrite) -> None:
        """Forgets a write, unless a later one has taken its place."""
        with self._lock, self._opened().transaction() as connection:
            if self.written().get(key) == write:
                connection.execute("DELETE FROM store WHERE prefix = ? AND key = ?", (".".join(key[0]), key[1]))
                self._revision = None

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()
            self._file = self._revision = None

    def _items(self) -> dict[Key, Item]:
        with self._lock:
            self._refresh()
            return {(space, key): item for space, held in items_of(self).items() for key, item in held.items()}

    def _refresh(self) -> None:
        """Reads the file again if another process has written to it."""
        if (self._file or self._path.exists()) and (revision := self._opened().revision()) != self._revision:
            self._read()
            self._revision = revision

    def _opened(self) -> SqliteFile:
        self._file = self._file or open_items(self._path)
        return self._file

    def _read(self) -> None:
        items = items_of(self)
        items.clear()
        self._written.clear()
        for prefix, key, data, database, thread_id, replaced, *times in self._opened().rows(_ROWS):
            namespace = tuple(prefix.split("."))
            try:  # Earlier releases stored most values as JSON.
                value = pickle.loads(data) if data.startswith(pickle.PROTO) else json.loads(data)
                created, updated = (datetime.fromisoformat(f"{each}+00:00") for each in times)
            except Exception as error:  # A pickled class may be gone, or may fail in any way.
                remark(f"The store's item {prefix}/{key} cannot be read, and is left out: {error}")
                continue
            self._written[namespace, key] = ItemWrite(Writer(database or "", thread_id or ""), updated, replaced)
            if value is not None:
                item = Item(value=value, key=key, namespace=namespace, created_at=created, updated_at=updated)
                items[namespace][key] = item

    def _write(self, puts: list[PutOp], replaced: Mapping[Key, str]) -> None:
        """A deletion is kept as None, so that it can hide an item of the graph's own store."""
        now, writer = datetime.now(timezone.utc), self.writer
        values, time = {(op.namespace, op.key): _encode(op) for op in puts}, f"{now:%Y-%m-%d %H:%M:%S.%f}"
        rows = [(".".join(key[0]), key[1], value, *writer, replaced.get(key), time) for key, value in values.items()]
        with self._opened().transaction() as connection:
            connection.executemany(_PUT, rows)
        self._written |= {key: ItemWrite(writer, now, replaced.get(key)) for key in values}


def store_for(target: str) -> FileStore:
    return FileStore(items_path(target))


def _encode(put: PutOp) -> bytes:
    try:
        return pickle.dumps(put.value if put.value is None else dict(put.value))
    except Exception as error:
        raise BackedgeError(f"The store cannot keep {'/'.join(put.namespace)}/{put.key}: {error}") from error
