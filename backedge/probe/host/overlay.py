"""Lets a hosted graph read its own long-term store, and keeps its writes out of it."""

import json
from collections.abc import Iterable, Mapping
from datetime import timezone
from typing import Any

from langgraph.store.base import BaseStore, GetOp, Item, ListNamespacesOp, Op, PutOp, Result, SearchOp

from backedge.base.paths import digest
from backedge.base.remarks import remark
from backedge.probe.host.longterm import FileStore, ItemWrite, name_of
from backedge.probe.host.ranking import Key, Scores, best_first, ranking_like


class Overlay(BaseStore):
    """Writes go to a file. Each hides the real item only until that changes, and another thread is told of it."""

    supports_ttl = True

    def __init__(self, own: BaseStore, changes: FileStore) -> None:
        self._own, self._changes = own, changes
        changes.ranking = ranking_like(own)

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        ops, written = list(ops), self._changes.written()
        keys = _keys_met(ops, written)
        return self._merge(ops, written, keys, self._own.batch(_reads(ops, keys, len(written))))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        ops, written = list(ops), self._changes.written()
        keys = _keys_met(ops, written)
        reads = _reads(ops, keys, len(written))
        try:
            found = await self._own.abatch(reads)
        except NotImplementedError:  # `SqliteStore` has no async side.
            found = self._own.batch(reads)
        return self._merge(ops, written, keys, found, await self._changes.ascores(ops))

    def __getattr__(self, name: str) -> Any:
        if name in ("index_config", "embeddings"):
            return getattr(self._own, name)
        raise AttributeError(f"{name!r} belongs to the graph's own store, which --own-store keeps")

    def _merge(
        self,
        ops: list[Op],
        written: Mapping[Key, ItemWrite],
        keys: list[Key],
        found: list[Any],
        scores: Scores | None = None,
    ) -> list[Result]:
        """`found` holds the real item for each of `keys`, and then the real result of each search or listing."""
        real, listings = dict(zip(keys, found, strict=False)), iter(found[len(keys) :])
        written = self._still_standing(written, real)
        versions = {key: _version(item) for key, item in real.items()}
        results: list[Any] = self._changes.batch([_from_start(op, 0) for op in ops], versions, scores)
        for index, op in enumerate(ops):
            if isinstance(op, SearchOp):
                theirs = next(listings)
                kept = [item for item in theirs if _key(item) not in written]
                in_order = best_first if self._changes.ranking.ranks(op) else list
                results[index] = in_order([*results[index], *kept])[op.offset : op.offset + op.limit]
                self._tell(map(_key, [*results[index], *theirs]), written, real)
            elif isinstance(op, ListNamespacesOp):
                results[index] = sorted({*results[index], *next(listings)})[op.offset : op.offset + op.limit]
            elif isinstance(op, GetOp) and _key(op) in written:
                self._tell([_key(op)], written, real)
            elif isinstance(op, GetOp):
                results[index] = real[_key(op)]
        return results

    def _still_standing(
        self, written: Mapping[Key, ItemWrite], real: Mapping[Key, Item | None]
    ) -> dict[Key, ItemWrite]:
        """Discards each write whose real item has changed since, as that change would have replaced it."""
        stale = {key: write for key, write in written.items() if key in real and _is_stale(write, real[key])}
        for key, write in stale.items():
            self._changes.discard(key, write)
            remark(f"{name_of(key)} has changed in the graph's own store, so what {write.author} wrote is dropped.")
        return {key: write for key, write in written.items() if key not in stale}

    def _tell(self, keys: Iterable[Key], written: Mapping[Key, ItemWrite], real: Mapping[Key, Item | None]) -> None:
        """Says which of the items that a thread reads are another thread's writes, and not the real ones."""
        reader = self._changes.writer
        for key in dict.fromkeys(keys) if reader.thread_id else ():
            if (write := written.get(key)) and write.writer != reader:
                instead = "holds another value" if real.get(key) else "has no such item"
                remark(
                    f"Thread {reader.thread_id} reads {name_of(key)} as {write.author} left it while debugging. "
                    f"The graph's own store {instead}."
                )


def _key(item: Item | GetOp | PutOp) -> Key:
    return tuple(item.namespace), item.key


def _version(item: Item | None) -> str:
    """Returns a text that changes whenever a real item does."""
    if item is None:
        return ""
    return digest(json.dumps([str(item.updated_at), item.value], default=lambda each: type(each).__name__))


def _is_stale(write: ItemWrite, real: Item | None) -> bool:
    if write.replaced is not None:
        return write.replaced != _version(real)
    # An earlier release stored only the time of the write.
    return real is not None and real.updated_at.replace(tzinfo=real.updated_at.tzinfo or timezone.utc) >= write.at


def _keys_met(ops: list[Op], written: Iterable[Key]) -> list[Key]:
    """Returns the keys that the operations name, and the written ones that their searches may come upon."""
    prefixes = [tuple(op.namespace_prefix) for op in ops if isinstance(op, SearchOp)]
    prefixes += [() for op in ops if isinstance(op, ListNamespacesOp)]
    searched = (key for prefix in prefixes for key in written if key[0][: len(prefix)] == prefix)
    return list(dict.fromkeys([*(_key(op) for op in ops if isinstance(op, GetOp | PutOp)), *searched]))


def _reads(ops: list[Op], keys: list[Key], spare: int) -> list[Op]:
    """Returns what to ask of the graph's own store. To refresh an item's time to live would be a write."""
    listings = [_from_start(op, spare) for op in ops if isinstance(op, SearchOp | ListNamespacesOp)]
    reads = [*(GetOp(*key) for key in keys), *listings]
    return [op._replace(refresh_ttl=False) if isinstance(op, GetOp | SearchOp) else op for op in reads]


def _from_start(op: Op, spare: int) -> Op:
    """A page of two merged listings needs all that comes before it in both."""
    if isinstance(op, SearchOp | ListNamespacesOp):
        return op._replace(offset=0, limit=op.offset + op.limit + spare)
    return op
