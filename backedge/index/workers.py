"""Summarises many threads, on several processes where that pays."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from functools import cache, partial
from typing import TYPE_CHECKING

from msgspec import to_builtins

from backedge.errors import BackedgeError
from backedge.index.file import IndexRow
from backedge.index.reading import read_thread
from backedge.index.summary import Criteria
from backedge.model.packing import pack
from backedge.sources.address import open_database
from backedge.sources.base import Source

if TYPE_CHECKING:
    from multiprocessing.synchronize import Event

Stamped = Sequence[tuple[str, str]]
"""Threads, each with its stamp."""

_BATCH = 20
_THREADS_FOR_A_PROCESS = 100
"""A process takes about as long to start as so many threads take to read."""
_MOST_PROCESSES = 4
"""Each has a connection, and the database may be serving users."""


def summarise(
    source: Source, address: str | None, threads: Stamped, criteria: Criteria
) -> Generator[tuple[int, list[IndexRow]], None, None]:
    """Yields how many threads each batch had, and its rows. With an `address`, other processes may read them."""
    batches = [threads[start : start + _BATCH] for start in range(0, len(threads), _BATCH)]
    count = min(os.cpu_count() or 1, _MOST_PROCESSES, len(threads) // _THREADS_FOR_A_PROCESS)
    if address is None or count < 2:
        yield from ((len(batch), _rows(source, criteria, batch)) for batch in batches)
        return
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context, resource_tracker

    context = get_context("spawn")
    with _spawning():
        resource_tracker.ensure_running()
        pool = ProcessPoolExecutor(count, context, _start_worker, (is_over := context.Event(),))
        results = pool.map(partial(_rows_at, address, criteria), batches)
    try:
        yield from zip(map(len, batches), results, strict=True)
    except BrokenProcessPool as error:
        raise BackedgeError("A process that read threads has died, perhaps for lack of memory. Try again.") from error
    finally:
        is_over.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _spawning() -> Iterator[None]:
    """A new process needs a real stderr, which a screen replaces, and must import nothing from the working folder."""
    is_set = "PYTHONSAFEPATH" in os.environ
    os.environ.setdefault("PYTHONSAFEPATH", "1")
    try:
        with redirect_stderr(sys.__stderr__):
            yield
    finally:
        if not is_set:
            del os.environ["PYTHONSAFEPATH"]


def _rows(source: Source, criteria: Criteria, threads: Iterable[tuple[str, str]]) -> list[IndexRow]:
    readings = ((thread_id, stamp, read_thread(source, thread_id, criteria)) for thread_id, stamp in threads)
    return [
        IndexRow(thread_id, stamp, pack(to_builtins(reading.summary)), pack(reading.text.marks), str(reading.text))
        for thread_id, stamp, reading in readings
        if reading
    ]


_opened = cache(open_database)
_is_over: "Event"
"""In a worker, it is set once the rest of its batches are no longer wanted."""


def _rows_at(address: str, criteria: Criteria, threads: Stamped) -> list[IndexRow]:
    return _rows(_opened(address), criteria, (each for each in threads if not _is_over.is_set()))


def _start_worker(is_over: "Event") -> None:
    """Leaves Ctrl+C to the parent, and ends with it."""
    from multiprocessing import parent_process

    global _is_over
    _is_over = is_over

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.set_threshold(50_000)
    threading.Thread(target=follow_parent, daemon=True).start()
