"""Reads through a thread on a worker thread, so that keys never wait for it."""

import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeVar

from textual.widget import Widget
from textual.worker import get_current_worker

from backedge.project.error_log import message_of

_Found = TypeVar("_Found")
_REPORT_SECONDS = 0.15
_TURN_SECONDS = 0.002


class ReadingProgress(NamedTuple):
    steps: int = 0
    done: bool = False
    problem: str = ""

    def of(self, total: int) -> str:
        return "" if self.done else f"reading… {min(self.steps * 100 // max(total, 1), 99)}%"


class Reader(Generic[_Found]):
    """One read at a time. It stops when another starts, or when its owner leaves the screen."""

    def __init__(self, owner: Widget, on_progress: Callable[[], object]) -> None:
        self.found: list[_Found] = []
        self.progress = ReadingProgress(done=True)
        self._owner, self._on_progress = owner, on_progress
        self._steps: object = None

    def read(self, steps: Iterable[Sequence[_Found]]) -> None:
        """`steps` must be lazy, and give what it found, if only nothing, after each step that it reads."""
        self.found, self.progress, self._steps = [], ReadingProgress(), steps
        self._owner.run_worker(partial(self._work, steps), thread=True, exit_on_error=False)
        self._on_progress()

    def stop(self) -> None:
        self._steps, self.progress = None, self.progress._replace(done=True)

    def _work(self, steps: Iterable[Sequence[_Found]]) -> None:
        worker, count, problem = get_current_worker(), 0, ""
        batch: list[_Found] = []
        reported_at = rested_at = time.monotonic()
        try:
            for count, found in enumerate(steps, 1):
                if worker.is_cancelled or steps is not self._steps:
                    return
                batch += found
                if (now := time.monotonic()) - reported_at >= _REPORT_SECONDS:
                    self._owner.call_later(self._receive, steps, batch, ReadingProgress(count))
                    batch, reported_at = [], now
                if now - rested_at >= _TURN_SECONDS:
                    time.sleep(_TURN_SECONDS / 4)  # Hands the interpreter's lock to the screen.
                    rested_at = time.monotonic()
        except Exception as error:  # A read that ended unseen would pass for one that found nothing.
            problem = message_of(error)
        self._owner.call_later(self._receive, steps, batch, ReadingProgress(count, done=True, problem=problem))

    def _receive(self, steps: object, batch: list[_Found], progress: ReadingProgress) -> None:
        if steps is self._steps:
            self.found += batch
            self.progress = progress
            self._on_progress()
