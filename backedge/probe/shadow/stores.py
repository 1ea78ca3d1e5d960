"""Stands for a store's `from_conn_string`, and connects only for a read that the recording cannot answer."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

from langgraph.store.base import BaseStore, Op, Result

from backedge.probe.shadow.skipped import Skipped


class LateStore(BaseStore):
    """It is its own context manager, sync or async."""

    supports_ttl = True
    setup = start_ttl_sweeper = stop_ttl_sweeper = Skipped

    def __init__(self, opening: Callable[[], Any]) -> None:
        self._opening = opening

    def __enter__(self) -> LateStore:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    async def __aenter__(self) -> LateStore:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        if hasattr(opening := self._opening(), "__aenter__"):  # A sync node has been given an async store.
            return asyncio.run(_batch_async(opening, ops))
        with opening as store:
            return list(store.batch(ops))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        opening = self._opening()
        return await _batch_async(opening, ops) if hasattr(opening, "__aenter__") else self.batch(ops)


async def _batch_async(opening: Any, ops: Iterable[Op]) -> list[Result]:
    async with opening as store:
        return list(await store.abatch(ops))
