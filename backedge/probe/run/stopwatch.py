"""Tells a task's own time from the time for which the debugger held its subgraphs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from backedge.probe.background import now


class Stopwatch:
    """Times one try of a task. It stands still while all that the task waits for is held. Any thread may call it."""

    def __init__(self, caller: "Stopwatch | None") -> None:
        """`caller` times the task whose subgraph this one is in."""
        self._caller = caller
        self._lock: threading.Lock = caller._lock if caller else threading.Lock()
        self._parts = self._held_parts = 0
        """The tasks of its subgraphs, and the subgraphs that wait between two steps."""
        self._held_since: float | None = None
        self._holds: list[tuple[float, float]] = []
        with self._lock:
            self.started_at = now()
            if caller:
                caller._count(1, 0, self.started_at)

    @contextmanager
    def holding(self) -> Iterator[None]:
        """Surrounds the wait of one of the task's subgraphs."""
        with self._lock:
            self._count(1, 1, now())
        try:
            yield
        finally:
            with self._lock:
                self._count(-1, -1, now())

    def stop(self) -> tuple[float, tuple[tuple[float, float], ...]]:
        """Returns the seconds for which it ran, and when each hold began and ended."""
        with self._lock:
            self._set_held(False, at := now())
            if self._caller:
                self._caller._count(-1, 0, at)
            self._caller, holds = None, tuple(self._holds)
        return max(at - self.started_at - sum(end - start for start, end in holds), 0.0), holds

    def _count(self, parts: int, held_parts: int, at: float) -> None:
        self._parts += parts
        self._held_parts += held_parts
        self._set_held(0 < self._held_parts == self._parts, at)

    def _set_held(self, is_held: bool, at: float) -> None:
        if is_held == (self._held_since is not None):
            return
        if self._held_since is not None:
            self._holds.append((self._held_since, at))
        self._held_since = at if is_held else None
        if self._caller:
            self._caller._count(0, 1 if is_held else -1, at)
