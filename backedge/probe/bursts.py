"""Lets the steps of a watched run share a commit when they come very fast. docs/store.md states the limits."""

import threading
import time
from collections import deque
from collections.abc import Callable

from backedge.model.protocol import Event, Listener, TaskEnded, TaskStarted

BURST_STEPS, BURST_SECONDS = 16, 0.25
"""A run is in a burst when so many checkpoints have come within this time."""
SLOW_SECONDS = 0.02
"""The checkpoint of a step that took this long never waits."""
GROUP_SECONDS = 0.05
"""A checkpoint waits only if it comes within this time of the last commit."""


class Pace:
    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._arrivals: deque[float] = deque(maxlen=BURST_STEPS)
        self._step_began = self._group_began = 0.0

    def may_wait(self) -> bool:
        """Takes each checkpoint as it comes, and says whether it may be stored along with a later one."""
        self._arrivals.append(now := self._clock())
        step_seconds, self._step_began = now - self._step_began, now
        is_burst = len(self._arrivals) == BURST_STEPS and now - self._arrivals[0] < BURST_SECONDS
        return is_burst and step_seconds < SLOW_SECONDS and now - self._group_began < GROUP_SECONDS

    def committed(self) -> None:
        """The time that a commit took is no part of the next step."""
        self._step_began = self._group_began = self._clock()


class Outbox:
    """Passes a run's events on. A task that starts from a waiting checkpoint is told of with it, unless it has ended.

    Any thread may call it.
    """

    def __init__(self, listener: Listener, is_behind: Callable[[], bool]) -> None:
        self._listener, self._is_behind = listener, is_behind
        self._lock = threading.RLock()
        self._untold: dict[str, TaskStarted] = {}

    def __call__(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, TaskStarted) and self._is_behind():
                self._untold[event.task_id] = event
            elif isinstance(event, TaskEnded) and event.task_id in self._untold:
                del self._untold[event.task_id]
            else:
                untold, self._untold = self._untold, {}
                for each in (*untold.values(), event):
                    self._listener(each)
