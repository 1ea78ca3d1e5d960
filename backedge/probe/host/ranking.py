"""Scores the items that a hosted graph wrote, as its semantic index would have."""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from typing import Any, Literal

from langgraph.store.base import Item, Op, PutOp, SearchItem, SearchOp
from langgraph.store.memory import InMemoryStore

from backedge.base.remarks import remark
from backedge.model.location import Location
from backedge.probe.host.environment import import_module

Key = tuple[tuple[str, ...], str]
Scores = dict[tuple[str | None, Key], float | None]
"""The score of each item for each query."""


class Ranking:
    """An item is embedded at the first search that may find it. With nothing to `embed` with, no search is ranked."""

    def __init__(self, embed: Any = None, fields: Iterable[str] | None = None) -> None:
        self._index = InMemoryStore(index={"embed": embed, "fields": [*(fields or "$")]} if embed else None)
        self._indexed: dict[Key, Item] = {}
        self._fields: dict[Key, list[str] | Literal[False] | None] = {}

    def ranks(self, op: Op) -> bool:
        return isinstance(op, SearchOp) and bool(op.query and self._index.embeddings)

    def note_puts(self, puts: Iterable[PutOp]) -> None:
        """A put may name its own fields to index, or none."""
        self._fields |= {(tuple(op.namespace), op.key): op.index for op in puts}

    def scores(self, ops: list[Op], items: Mapping[Key, Item]) -> Scores:
        puts, searches = self._work(ops, items)
        self._index.batch(puts)
        return self._read(puts, items, searches, self._index.batch(searches))

    async def ascores(self, ops: list[Op], items: Mapping[Key, Item]) -> Scores:
        puts, searches = self._work(ops, items)
        await self._index.abatch(puts)
        return self._read(puts, items, searches, await self._index.abatch(searches))

    def _work(self, ops: list[Op], items: Mapping[Key, Item]) -> tuple[list[PutOp], list[SearchOp]]:
        """Returns the puts that bring the index up to date, and the searches that score all of it."""
        limit = len(items) + len(self._indexed)
        searches = [op._replace(offset=0, limit=limit) for op in ops if isinstance(op, SearchOp) and self.ranks(op)]
        searches = [op for op in searches if any(_is_under(key, op) for key in items)]
        new = (key for key, item in items.items() if self._indexed.get(key) is not item)
        met = [key for key in new if any(_is_under(key, op) for op in searches)]
        # A deletion comes first, since a put that is not indexed would leave the old vectors.
        self._index.batch([PutOp(*key, None) for key in met])
        return [PutOp(*key, items[key].value, self._fields.get(key)) for key in met], searches

    def _read(self, puts: list[PutOp], items: Mapping[Key, Item], searches: list[SearchOp], found: list[Any]) -> Scores:
        self._indexed |= {(op.namespace, op.key): items[op.namespace, op.key] for op in puts}
        pages = zip(searches, found, strict=True)
        return {(op.query, (item.namespace, item.key)): item.score for op, page in pages for item in page}


def ranking_like(store: Any) -> Ranking:
    """Returns a ranking with the embedder and the fields of a graph's own store."""
    if not (settings := getattr(store, "index_config", None)):
        return Ranking()
    return Ranking(getattr(store, "embeddings", None), settings.get("fields") or settings.get("text_fields"))


def ranking_of_project(location: Location) -> Ranking:
    """Returns the ranking that a `langgraph.json` asks for. It may name a provider's model, or a function in a file."""
    embed: Any = location.store_embedder
    try:
        if embed and ".py:" in embed:
            file, _, name = embed.rpartition(":")
            embed = attrgetter(name)(import_module(Location(file, name)))
        return Ranking(embed, location.store_fields)
    except Exception as error:  # A provider's package or key may be missing, and the graph may never search.
        remark(f"The store's index cannot be built, so searches of the store are not ranked: {error}")
        return Ranking()


def best_first(items: Iterable[SearchItem]) -> list[SearchItem]:
    return sorted(items, key=lambda item: (item.score is None, -(item.score or 0)))


def _is_under(key: Key, search: SearchOp) -> bool:
    return key[0][: len(search.namespace_prefix)] == tuple(search.namespace_prefix)
