"""The long-term store that Backedge gives a graph: LangGraph's in-memory one, with each write kept in a file."""

import json
import pickle
import threading
from collections.abc import Hashable, Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchOp
from langgraph.store.memory import InMemoryStore

from backedge.errors import BackedgeError
from backedge.paths import digest, home
from backedge.probe.internals.hosting import items_of
from backedge.remarks import remark
from backedge.store.sqlite_file import SqliteFile

Key = tuple[tuple[str, ...], str]

# These are the columns of LangGraph's `SqliteStore`, whose files earlier releases kept.
_TABLE = """CREATE TABLE IF NOT EXISTS store (
    prefix text NOT NULL, key text NOT NULL, value text NOT NULL, created_at TIMESTAMP, updated_at TIMESTAMP,
    PRIMARY KEY (prefix, key)
)"""
_PUT = """INSERT INTO store (prefix, key, value, created_at, updated_at)
VALUES (?, ?, ?, CURRENT_TIMESTAMP, CURRENT_TIMESTAMP)
ON CONFLICT (prefix, key) DO UPDATE
SET value = excluded.value, created_at = excluded.created_at, updated_at = excluded.updated_at"""


class FileStore(InMemoryStore):
    """It takes a `ttl` and lets nothing expire, as `langgraph dev` does. The file is made at the first write."""

    supports_ttl = True

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        self._lock = threading.RLock()
        self._file: SqliteFile | None = None
        self._revision: Hashable = None
        self._written: set[Key] = set()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops = list(ops)
        with self._lock:
            self._refresh()
            if puts := [op for op in ops if isinstance(op, PutOp)]:
                self._write(puts)
            return super().batch(ops)

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return self.batch(ops)

    def written(self) -> frozenset[Key]:
        """Returns the keys that have been put or deleted."""
        with self._lock:
            self._refresh()
            return frozenset(self._written)

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()
            self._file = self._revision = None

    def _refresh(self) -> None:
        """Reads the file again if another process has written to it."""
        if (self._file or self._path.exists()) and (revision := self._opened().revision()) != self._revision:
            self._read()
            self._revision = revision

    def _opened(self) -> SqliteFile:
        if self._file is None:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            file = SqliteFile(self._path, writable=True)
            file.rows(_TABLE)
            self._file = file
        return self._file

    def _read(self) -> None:
        items = items_of(self)
        items.clear()
        self._written.clear()
        sql = "SELECT prefix, key, CAST(value AS BLOB), created_at, updated_at FROM store ORDER BY rowid"
        for prefix, key, data, *times in self._opened().rows(sql):
            namespace = tuple(prefix.split("."))
            try:
                value = pickle.loads(data) if data.startswith(pickle.PROTO) else json.loads(data)
                created, updated = (datetime.fromisoformat(f"{each}+00:00") for each in times)
            except Exception as error:  # A pickled class may be gone, or may fail in any way.
                remark(f"The store's item {prefix}/{key} cannot be read, and is left out: {error}")
                continue
            self._written.add((namespace, key))
            if value is not None:
                item = Item(value=value, key=key, namespace=namespace, created_at=created, updated_at=updated)
                items[namespace][key] = item

    def _write(self, puts: list[PutOp]) -> None:
        """A deletion is kept as a null, so that it can hide an item of the graph's own store."""
        rows = [(".".join(op.namespace), op.key, _encode(op)) for op in puts]
        with self._opened().transaction() as connection:
            connection.executemany(_PUT, rows)
        self._written.update((op.namespace, op.key) for op in puts)


def store_for(target: str) -> FileStore:
    return FileStore(home() / "stores" / f"{digest(target)}.db")


def _encode(put: PutOp) -> bytes:
    """A value is kept as JSON where that gives it back unchanged, and is pickled otherwise."""
    value = put.value if put.value is None else dict(put.value)
    with suppress(TypeError, ValueError):
        text = json.dumps(value)
        if repr(json.loads(text)) == repr(value):
            return text.encode()
    try:
        return pickle.dumps(value)
    except Exception as error:
        raise BackedgeError(f"The store cannot keep {'/'.join(put.namespace)}/{put.key}: {error}") from error


class Overlay(BaseStore):
    """It reads the graph's own store and never writes to it. Writes go to a file, and hide what they replace."""

    supports_ttl = True

    def __init__(self, own: BaseStore, changes: FileStore) -> None:
        self._own, self._changes = own, changes

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops, written = list(ops), self._changes.written()
        reads = _reads(ops, written)
        return self._merge(ops, written, self._own.batch(reads) if reads else [])

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops, written = list(ops), self._changes.written()
        reads = _reads(ops, written)
        try:
            found = await self._own.abatch(reads) if reads else []
        except NotImplementedError:  # `SqliteStore` has no async side.
            found = self._own.batch(reads)
        return self._merge(ops, written, found)

    def __getattr__(self, name: str) -> Any:
        if name in ("index_config", "embeddings"):
            return getattr(self._own, name)
        raise AttributeError(f"{name!r} belongs to the graph's own store, which --own-store keeps")

    def _merge(self, ops: list[Op], written: frozenset[Key], found: list[Any]) -> list[Result]:
        theirs = iter(found)
        results: list[Any] = self._changes.batch([_from_start(op, 0) for op in ops])
        for index, op in enumerate(ops):
            if isinstance(op, SearchOp):
                kept = [item for item in next(theirs) if (item.namespace, item.key) not in written]
                results[index] = [*results[index], *kept][op.offset : op.offset + op.limit]
            elif isinstance(op, ListNamespacesOp):
                results[index] = sorted({*results[index], *next(theirs)})[op.offset : op.offset + op.limit]
            elif _is_read(op, written):
                results[index] = next(theirs)
        return results


def _reads(ops: list[Op], written: frozenset[Key]) -> list[Op]:
    """Returns what to ask of the graph's own store. To refresh an item's time to live would be a write."""
    reads = [_from_start(op, len(written)) for op in ops if _is_read(op, written)]
    return [op._replace(refresh_ttl=False) if isinstance(op, GetOp | SearchOp) else op for op in reads]


def _is_read(op: Op, written: frozenset[Key]) -> bool:
    return not isinstance(op, PutOp) and not (isinstance(op, GetOp) and (op.namespace, op.key) in written)


def _from_start(op: Op, spare: int) -> Op:
    """A page of two merged listings needs all that comes before it in both."""
    if isinstance(op, SearchOp | ListNamespacesOp):
        return op._replace(offset=0, limit=op.offset + op.limit + spare)
    return op
