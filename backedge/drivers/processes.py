"""What the drivers that start processes share: a process group, its output, and the end of a run that dies with it."""

import codecs
import os
import select
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Any

from backedge.errors import BackedgeError
from backedge.model import Ending, Failure, wire
from backedge.model.protocol import Ended, Output, TaskEnded
from backedge.model.runs import RunState
from backedge.sources.address import open_database, open_notebook
from backedge.store.writer import ThreadWriter

GRACE_SECONDS = 1.0
_TAIL = 4_000
_OUTPUT_SECONDS = 0.05
"""Output is passed on no more often than this, however fast it comes."""
_BATCH_SECONDS = 0.01


class ProcessGroup:
    """A command that leads a session of its own, so that a signal also reaches whatever it has started."""

    def __init__(self, command: Sequence[str], *, if_orphaned: str, keeps: int | None = None, **options: Any) -> None:
        """`if_orphaned` is shell code that runs if Backedge dies, with the group's id as $1 and `keeps` as its stdout.

        No thread of the command could do that: a node can hang while it holds the interpreter's lock.
        """
        self._process = subprocess.Popen(command, start_new_session=True, **options)
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; {if_orphaned}", "backedge", str(self._process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL if keeps is None else keeps,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._is_gone = False

    def signal(self, number: int) -> None:
        if not self._is_gone:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)

    def freeze(self, frozen: bool) -> None:
        self.signal(signal.SIGSTOP if frozen else signal.SIGCONT)

    def wait(self) -> int:
        """Returns the leader's exit status, or the negative of the signal that killed it."""
        return self._process.wait()

    def end(self) -> None:
        """Kills what is left of the group."""
        self.signal(signal.SIGKILL)
        self._is_gone = True
        with self._watchdog:
            self._watchdog.kill()


class OutputReader:
    """Passes on what a process writes to a pipe or a terminal, and closes that at its end."""

    def __init__(self, handle: int, listener: Callable[[Output], None]) -> None:
        self.tail = ""
        self._handle: int | None = handle
        self._listener = listener
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._read, args=(handle,), daemon=True)
        self._thread.start()

    def drain(self) -> None:
        """Passes on what has been written so far, so that it comes ahead of an event that follows it."""
        deadline = time.monotonic() + GRACE_SECONDS
        while self._pass_on() and time.monotonic() < deadline:
            pass

    def _read(self, handle: int) -> None:
        while _is_readable(handle, None) and (size := self._pass_on()) != 0:
            if size is None or size < _TAIL:
                time.sleep(_OUTPUT_SECONDS)
        with self._lock:
            self._handle = None
            os.close(handle)

    def _pass_on(self) -> int | None:
        """Returns how many bytes there were: 0 at their end, and None if there are none yet."""
        with self._lock:
            if self._handle is None or not _is_readable(self._handle, 0):
                return None
            try:
                data = os.read(self._handle, 2**20)
            except OSError:  # That is how a terminal ends.
                return 0
            if text := self._decoder.decode(data):
                self.tail = (self.tail + text)[-_TAIL:]
                self._listener(Output(text))
            return len(data)


def read_events(link: socket.socket) -> Iterator[Any]:
    """Each time that this wakes it slows the program, so the events of a fast run are read in batches."""
    decoder = wire.Decoder()
    with suppress(OSError):
        while data := link.recv(2**20):
            events = decoder.feed(data)
            yield from events
            if events and isinstance(events[-1], TaskEnded):
                time.sleep(_BATCH_SECONDS)


def _is_readable(handle: int, timeout: float | None) -> bool:
    return bool(select.select([handle], [], [], timeout)[0])


def how_it_ended(status: int) -> str:
    name = next((each.name for each in signal.Signals if each == -status), f"signal {-status}")
    return f"exited with status {status}" if status >= 0 else f"was killed by {name}"


def died_in(run: RunState, what: str, output: str = "", *, is_certain: bool = True) -> Failure:
    """Names the nodes that were running as a process died. Unless that `is_certain`, later ones may have started."""
    paths = set(run.tasks.values())
    innermost = sorted("/".join(path) for path in paths if not any(other[:-1] == path for other in paths))
    during = f" while {', '.join(innermost)} ran" if innermost else ""
    if not is_certain:
        return Failure(f"{what}{during}{', or just after' if during else ''}.", output)
    return Failure(f"{what}{during}.", output, innermost[0] if len(innermost) == 1 else None)


def crash(run: RunState, db: str, what: str, output: str = "") -> Ended:
    """Stores the failure of a run whose host has died."""
    ending = Ending("failed", died_in(run, what, output))
    with suppress(BackedgeError):
        if run.settled_id and (head_id := _head(db, run.thread_id)) and (notebook := open_notebook(db, writable=True)):
            with closing(notebook):
                ThreadWriter(notebook, run.thread_id).add_notes([(head_id, ending)])
            return Ended(ending, run_id=run.id)
    return Ended(ending, noted=False, run_id=run.id)


def _head(db: str, thread_id: str) -> str | None:
    with closing(open_database(db)) as source:
        return max((entry.id for entry in source.index(thread_id) if not entry.ns), default=None)
