"""The probe's own threads and clock, and ways to wait for them that a guarded event loop allows."""

import _thread
import asyncio
import os
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

now: Callable[[], float] = partial(time.clock_gettime, time.CLOCK_REALTIME)
"""Is `time.time`, of which a test suite may have mocked the result or may count the calls."""


def in_background(function: Callable[[], object]) -> None:
    """Starts a thread that `threading.enumerate` does not list, since a program may count or join its threads."""
    _thread.start_new_thread(function, ())


def wait_for(future: Future[Any], seconds: float | None = None) -> None:
    """Blocks until a future is done. Its own methods use a lock, on which a guarded loop would raise."""
    if not future.done():
        done: queue.SimpleQueue[object] = queue.SimpleQueue()
        future.add_done_callback(done.put)
        with suppress(queue.Empty):
            done.get(timeout=seconds)


def running_loop() -> asyncio.AbstractEventLoop | None:
    return asyncio._get_running_loop()


class Ticker:
    """Calls its jobs at intervals, on one thread that lives only while it has any."""

    _is_running: bool

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def add(self, job: Callable[[], object]) -> None:
        with self._lock:
            self._jobs.add(job)
            if not self._is_running:
                in_background(self._run)
                self._is_running = True

    def discard(self, job: Callable[[], object]) -> None:
        self._jobs.discard(job)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._is_running = False
        self._jobs: set[Callable[[], object]] = set()

    def _run(self) -> None:
        never = threading.Event()  # A test suite may have put a mock in the place of `time.sleep`.
        while not never.wait(self._seconds) and self._tick():
            pass

    def _tick(self) -> bool:
        """Says whether there were jobs. A job may hold the program's objects, so none is kept during the wait."""
        with self._lock:
            jobs = list(self._jobs)
            self._is_running = bool(jobs)
        for job in jobs:
            with suppress(Exception):  # The others must go on.
                job()
        return bool(jobs)
