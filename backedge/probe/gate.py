"""Holds a run between steps. The graph only ever waits: it is never interrupted, so its history is a plain run's."""

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from backedge.model.conventions import namespace_of
from backedge.model.protocol import ANY_DEPTH, Held, Hold, Stride

Signal = concurrent.futures.Future[None]


class Wait(NamedTuple):
    """Sync and async graphs wait in different ways, so the gate only says for what."""

    signal: Signal
    seconds: float | None = None


def wait(waits: Iterable[Wait]) -> None:
    for signal, seconds in waits:
        with suppress(TimeoutError):
            signal.result(seconds)


async def wait_async(waits: Iterable[Wait]) -> None:
    for signal, seconds in waits:
        await asyncio.wait([asyncio.wrap_future(signal)], timeout=seconds)


class Gate:
    """Any thread may call it."""

    def __init__(self, stride: Stride, emit: Callable[[Held], None]) -> None:
        self._stride = stride
        self._emit = emit
        self._lock = threading.Lock()
        self._holds: list[Hold] = []
        self._released, self._stride_changed = Signal(), Signal()
        self._open = False
        self._waited: dict[str, float] = {}

    def proceed(self, stride: Stride, *, release: bool) -> None:
        with self._lock:
            self._stride = stride
            self._stride_changed.set_result(None)
            self._stride_changed = Signal()
            if release and self._holds:
                self._holds.clear()
                self._emit(Held(()))
                self._released.set_result(None)
                self._released = Signal()

    def open(self) -> None:
        """Let everything through from now on."""
        self._open = True
        self.proceed(Stride(), release=True)

    def waited_within(self, task_ns: str) -> float:
        """How long the subgraphs of a task have waited here. That is the debugger's time, and not the task's."""
        if not self._waited:
            return 0.0
        # A subgraph with a checkpointer of its own leaves task ids out of its namespace.
        return self._waited.get(task_ns, 0.0) + self._waited.get("|".join(namespace_of(task_ns)), 0.0)

    def waits(self, hold: Hold, ns: str, *, may_linger: bool) -> Iterator[Wait]:
        """A hold that has a reason is a breakpoint, and stops the run whatever the stride."""
        started = time.perf_counter()
        if not self._stops_at(hold) and self._stride.delay and may_linger:
            yield Wait(self._stride_changed, self._stride.delay)
            self._count(ns, started)
            started = time.perf_counter()
        with self._lock:
            if not self._stops_at(hold):
                return
            if hold.reason:
                self._stride = replace(self._stride, depth=ANY_DEPTH)  # Parallel subgraphs stop too.
            self._holds.append(hold)
            self._emit(Held(tuple(self._holds)))
            released = self._released
        yield Wait(released)
        self._count(ns, started)

    def _stops_at(self, hold: Hold) -> bool:
        return not self._open and (bool(hold.reason) or len(hold.namespace) <= self._stride.depth)

    def _count(self, ns: str, started: float) -> None:
        seconds, segments = time.perf_counter() - started, ns.split("|") if ns else []
        with self._lock:
            for length in range(1, len(segments) + 1):
                enclosing = "|".join(segments[:length])
                self._waited[enclosing] = self._waited.get(enclosing, 0.0) + seconds
