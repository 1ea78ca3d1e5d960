"""One runner process, as its parent sees it."""

import codecs
import multiprocessing
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait

from backedge.drivers.previews import explained
from backedge.errors import BackedgeError
from backedge.model.protocol import Command, Ended, Event, LoadFailed, Output, Program, TaskEnded
from backedge.paths import HOME_VARIABLE, home
from backedge.targets import locate

_TAIL = 4_000
_OUTPUT_SECONDS = 0.05
"""Output is passed on no more often than this, however fast it comes."""
_BATCH_SECONDS = 0.01
"""Each event that wakes this reader slows the runner, so a fast run is read in batches."""
_GRACE_SECONDS = 1.0


class RunnerProcess:
    """It leads a session of its own, so that killing it also kills whatever its nodes have started."""

    def __init__(
        self,
        program: Program,
        on_event: Callable[["RunnerProcess", Event], None],
        on_exit: Callable[["RunnerProcess", str], None],
    ) -> None:
        self.program = program
        self.last_output = ""
        self._on_event, self._on_exit = on_event, on_exit
        self._pipe, theirs = multiprocessing.Pipe()
        lifeline, self._lifeline = os.pipe()
        self._process = subprocess.Popen(
            # -P keeps the working folder off the path until the target puts it there, so it cannot shadow Backedge.
            [
                sys.executable,
                "-P",
                "-u",
                "-X",
                "faulthandler",
                "-m",
                "backedge.probe.host",
                str(theirs.fileno()),
                str(lifeline),
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=(theirs.fileno(), lifeline),
            start_new_session=True,
            env=os.environ | {HOME_VARIABLE: str(home())},  # The runner may work in another folder.
        )
        assert self._process.stdout is not None
        self._output = self._process.stdout
        theirs.close()
        os.close(lifeline)
        self._outbox: queue.SimpleQueue[object] = queue.SimpleQueue()
        try:
            self._outbox.put((program, locate(program.target)))
        except BackedgeError as error:
            self._outbox.put((program, LoadFailed(str(error), getattr(error, "choices", ()))))
        self._gone = threading.Event()
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._reading_output = threading.Lock()
        self._pumps = [
            threading.Thread(target=pump, daemon=True) for pump in (self._write, self._read, self._read_output)
        ]
        for thread in (*self._pumps, threading.Thread(target=self._reap, daemon=True)):
            thread.start()

    def send(self, command: Command) -> None:
        """Never blocks, even while the runner is not reading."""
        self._outbox.put(command)

    def kill(self) -> None:
        if not self._gone.is_set():
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self, *, gently: bool) -> None:
        """`gently` first gives the user's context managers a moment to exit."""
        self._outbox.put(None)
        if not (gently and self._gone.wait(_GRACE_SECONDS)):
            self.kill()
            self._gone.wait(_GRACE_SECONDS)

    def _write(self) -> None:
        with suppress(OSError):
            while (command := self._outbox.get()) is not None:
                self._pipe.send(command)
            self._pipe.send(None)

    def _read(self) -> None:
        while True:
            try:
                event = self._pipe.recv()
            except (EOFError, OSError):
                return
            if isinstance(event, Ended | LoadFailed):  # A headless command listens no further.
                self._pass_on_output()
            self._on_event(self, explained(event))
            if isinstance(event, TaskEnded) and not self._pipe.poll():
                time.sleep(_BATCH_SECONDS)

    def _read_output(self) -> None:
        while self._has_output(None) and (size := self._pass_on_output()) != 0:
            if size is None or size < _TAIL:
                time.sleep(_OUTPUT_SECONDS)
        with self._reading_output:
            self._output.close()

    def _pass_on_output(self) -> int | None:
        """Returns how many bytes there were: 0 at their end, and None if there are none yet."""
        with self._reading_output:
            if self._output.closed or not self._has_output(0):
                return None
            data = os.read(self._output.fileno(), 2**20)
            if text := self._decoder.decode(data):
                self.last_output = (self.last_output + text)[-_TAIL:]
                self._on_event(self, Output(text))
            return len(data)

    def _has_output(self, timeout: float | None) -> bool:
        return bool(wait([self._output.fileno()], timeout))

    def _reap(self) -> None:
        status = self._process.wait()
        self.kill()
        self._gone.set()
        self._outbox.put(None)
        os.close(self._lifeline)
        for pump in self._pumps:
            pump.join(_GRACE_SECONDS)
        self._pipe.close()
        self._on_exit(
            self, f"exited with status {status}" if status >= 0 else f"was killed by {signal.Signals(-status).name}"
        )
