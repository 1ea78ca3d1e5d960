"""Compares each run that a program begins with its earlier runs under the same thread id."""

import threading
import time
import weakref
from collections.abc import Iterator
from typing import NamedTuple

from backedge.model.observations import Addressed, NewSaver, Observation, Overlapped
from backedge.probe.internals.loops import Loop
from backedge.probe.internals.savers import SaverOrigin, origin_of
from backedge.probe.run.recording import Recording

_MOST_THREADS = 10_000


class _Use(NamedTuple):
    """A run that began a thread on an in-memory saver."""

    origin: SaverOrigin
    began_at: int


class ThreadUses:
    """A process has one. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._first_runs: weakref.WeakValueDictionary[tuple[int, str], Recording] = weakref.WeakValueDictionary()
        """By the saver's identity and the thread's id."""
        self._uses: dict[tuple[str, str], _Use] = {}
        """By the graph's name and the thread's id, for the threads that have had only one run."""

    def began(self, loop: Loop, run: Recording) -> list[Observation]:
        """Returns what to note on the run's first checkpoint."""
        if loop.checkpointer is None or loop.thread_id is None:
            return []
        with self._lock:
            return [*self._notes(loop, loop.thread_id, run)]

    def _notes(self, loop: Loop, thread_id: str, run: Recording) -> Iterator[Observation]:
        name, place = (run.graph.name, thread_id), (id(loop.checkpointer), thread_id)
        earlier = self._uses.pop(name, None)
        if loop.is_addressed:
            yield Addressed()
        if loop.loaded_id:
            return
        if (rival := self._first_runs.get(place)) and rival.is_live:
            yield Overlapped()
        self._first_runs[place] = run
        if origin := origin_of(loop.checkpointer):
            # Savers that were all made before the first run are meant to stand side by side.
            if earlier and earlier.origin[:-1] == origin[:-1] and earlier.began_at < origin.made_at:
                yield NewSaver(thread_id, origin.path, origin.line)
            self._uses[name] = _Use(origin, time.perf_counter_ns())
            if len(self._uses) > _MOST_THREADS:
                del self._uses[next(iter(self._uses))]
