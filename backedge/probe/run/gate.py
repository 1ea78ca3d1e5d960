"""Holds a run between steps. The graph only ever waits: it is never interrupted, so its history is a plain run's."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Generator
from contextlib import closing, nullcontext
from dataclasses import replace
from typing import NamedTuple

from backedge.model.protocol import ANY_DEPTH, Held, Hold, Stride
from backedge.probe.background import wait_for
from backedge.probe.run.stopwatch import Stopwatch

Signal = concurrent.futures.Future[None]


class RunStopped(BaseException):
    """Ends a sync run at a step boundary, as cancelling ends an async one."""


class _Wait(NamedTuple):
    signal: Signal
    seconds: float | None = None


class GatePause:
    """Sync and async graphs wait in different ways, so the gate only says for what."""

    def __init__(self, gate: "Gate", waits: Generator[_Wait, None, None], caller: Stopwatch | None) -> None:
        self._gate, self._waits = gate, waits
        self._holding = caller.holding() if caller else nullcontext()

    def wait(self) -> None:
        with self._holding, closing(self._waits):
            for signal, seconds in self._waits:
                wait_for(signal, seconds)
        if self._gate.stopped:
            raise RunStopped

    async def wait_async(self) -> None:
        with self._holding, closing(self._waits):
            for signal, seconds in self._waits:
                await asyncio.wait([asyncio.wrap_future(signal)], timeout=seconds)
        if self._gate.stopped:
            raise asyncio.CancelledError


class Gate:
    """Any thread may call it."""

    def __init__(self, run_id: str, stride: Stride, listener: Callable[[Held], None]) -> None:
        self.run_id, self.stopped = run_id, False
        self._stride = stride
        self._listener = listener
        self._lock = threading.Lock()
        self._holds: list[Hold] = []
        self._released, self._stride_changed = Signal(), Signal()
        self._open = False

    def proceed(self, stride: Stride, *, release: bool) -> None:
        with self._lock:
            self._stride = stride
            self._stride_changed.set_result(None)
            self._stride_changed = Signal()
            if release and self._holds:
                self._holds.clear()
                self._announce()
                self._released.set_result(None)
                self._released = Signal()

    def open(self) -> None:
        """Lets everything through from now on."""
        self._open = True
        self.proceed(Stride(), release=True)

    def stop(self) -> None:
        """Ends the run where it is held, or else at its next step boundary."""
        self.stopped = True
        self.open()

    def pause(self, hold: Hold | None, caller: Stopwatch | None, *, may_linger: bool) -> GatePause | None:
        """None where the run goes straight on. A hold that has a reason stops it whatever the stride.

        `caller` times the task whose subgraph would wait.
        """
        if self.stopped or (hold and (self._stops_at(hold) or (self._stride.delay and may_linger))):
            return GatePause(self, self._waits(hold, may_linger), caller)
        return None

    def _waits(self, hold: Hold | None, may_linger: bool) -> Generator[_Wait, None, None]:
        if hold is None:
            return
        changed = self._stride_changed
        if not self._stops_at(hold) and self._stride.delay and may_linger and not self._open:
            yield _Wait(changed, self._stride.delay)
        with self._lock:
            if not self._stops_at(hold):
                return
            if hold.reason:
                self._stride = replace(self._stride, depth=ANY_DEPTH)  # Parallel subgraphs stop too.
            self._holds.append(hold)
            self._announce()
            released = self._released
        try:
            yield _Wait(released)
        finally:
            self._withdraw(hold)

    def _withdraw(self, hold: Hold) -> None:
        """The program may cancel a task that is held."""
        with self._lock:
            if hold in self._holds:
                self._holds.remove(hold)
                self._announce()

    def _announce(self) -> None:
        self._listener(Held(tuple(self._holds), run_id=self.run_id))

    def _stops_at(self, hold: Hold) -> bool:
        return not self._open and (bool(hold.reason) or len(hold.namespace) <= self._stride.depth)
