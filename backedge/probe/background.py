"""Threads and event loops. The probe has a few threads of its own in a process, however many runs that has."""

import _thread
import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress


def in_background(function: Callable[[], None]) -> None:
    """Starts a thread that `threading.enumerate` does not list, since a program may count or join its threads."""
    _thread.start_new_thread(function, ())


def running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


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
        while not never.wait(self._seconds):
            with self._lock:
                if not (jobs := list(self._jobs)):
                    self._is_running = False
                    return
            for job in jobs:
                with suppress(Exception):  # The others must go on.
                    job()
