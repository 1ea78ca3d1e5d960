"""Scores the items that a hosted graph wrote, as its own store's semantic index would have."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from langgraph.store.base import BaseStore, Item, Op, PutOp, SearchItem, SearchOp
from langgraph.store.memory import InMemoryStore

from backedge.probe.host.longterm import Key

Scores = dict[tuple[str | None, Key], float | None]
"""The score of each item for each query."""


class Ranking:
    """An item is embedded at the first search that may find it. A store with no index gives no scores."""

    def __init__(self, own: BaseStore) -> None:
        settings: Any = getattr(own, "index_config", None)
        embeddings = getattr(own, "embeddings", None) if settings else None
        fields = settings and (settings.get("fields") or settings.get("text_fields"))
        self._index = InMemoryStore(index={"embed": embeddings, "fields": fields} if embeddings else None)
        self._indexed: dict[Key, Item] = {}
        self._fields: dict[Key, list[str] | Literal[False] | None] = {}

    def ranks(self, op: Op) -> bool:
        return isinstance(op, SearchOp) and bool(op.query and self._index.embeddings)

    def note_puts(self, ops: Iterable[Op]) -> None:
        """A put may name its own fields to index, or none."""
        self._fields |= {(tuple(op.namespace), op.key): op.index for op in ops if isinstance(op, PutOp)}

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


def best_first(ours: list[SearchItem], theirs: list[SearchItem], query: str | None, scores: Scores) -> list[SearchItem]:
    """Scores our items, and sorts them in among those of the graph's own store."""
    for item in ours:
        item.score = scores.get((query, (item.namespace, item.key)))
    return sorted([*ours, *theirs], key=lambda item: (item.score is None, -(item.score or 0)))


def _is_under(key: Key, search: SearchOp) -> bool:
    return key[0][: len(search.namespace_prefix)] == tuple(search.namespace_prefix)
