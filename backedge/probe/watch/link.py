"""One process's connection to Backedge. The program's threads only add to a queue, and the probe's own do the I/O."""

import atexit
import os
import queue
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, NoReturn, Protocol

from backedge.model import wire
from backedge.model.notes import new_id
from backedge.model.protocol import Command, Leaving, Watch
from backedge.model.verdicts import MadeIds
from backedge.probe import greeting, ids
from backedge.probe.background import in_background, now, running_loop, wait_for

SOFT_LIMIT, HARD_LIMIT = 64 * 2**20, 256 * 2**20
"""So many bytes may wait while Backedge reads nothing, and while it reads too slowly."""
_LARGE_QUEUE = 4 * 2**20
"""Past this, the queue is emptied at once. Most of it is values that have not changed, and are not sent again."""
_STALLED_SECONDS = 1.0
_BATCH_SECONDS = 0.05
"""What is not urgent waits this long for more to go with it."""
_SEND_SECONDS, _RETRY_SECONDS = 0.05, 0.005
_FLUSH_SECONDS, _LEAVE_SECONDS = 0.25, 30.0
_LONG_SECONDS = 3600.0


class Sender(Protocol):
    """What gives the link items to send."""

    def frames(self, items: list[Any]) -> list[bytes]:
        """Turns the items that have been queued into frames for the wire. It runs on the link's thread."""


class Link:
    def __init__(self, address: str, version: str, obey: Callable[[Command | None], None]) -> None:
        """Connects, on the caller's thread. `obey` is given each command, and None once the connection has ended."""
        self.is_open = True
        self._folder, self._obey = Path(address).parent, obey
        self.watch: Watch = wire.Decoder().feed((self._folder / greeting.SETTINGS_FILE).read_bytes())[0]
        self._overflow = f"{new_id()}.unsent"
        self._socket = greeting.connect(address, langgraph=version, overflow=self._overflow)
        self._incoming = greeting.duplicate(self._socket)
        self._incoming.settimeout(_LONG_SECONDS)
        self._queue: deque[tuple[Sender | None, Any]] = deque()
        self._queued_bytes = 0
        self._signals: queue.SimpleQueue[bool] = queue.SimpleQueue()
        """Wakes the thread that sends. True means that something is urgent."""
        self._is_idle = True
        self._unsent: deque[memoryview] = deque()
        self._unsent_bytes = 0
        self._stuck_since: float | None = None
        self._is_leaving = False

    def start(self) -> None:
        in_background(self._send_all)
        in_background(self._receive_all)
        atexit.register(self._leave)
        os.register_at_fork(after_in_child=self._forget)
        _before_hard_exit(self._leave)

    @property
    def is_full(self) -> bool:
        """Whether no more steps may wait."""
        is_stalled = self._stuck_since is not None and now() - self._stuck_since > _STALLED_SECONDS
        return self._unsent_bytes > (SOFT_LIMIT if is_stalled else HARD_LIMIT)

    def put(self, sender: Sender | None, item: Any, size: int = 0, *, is_urgent: bool = False) -> None:
        """Any thread may call this. `size` is about how many bytes the item holds."""
        if not self.is_open:
            return
        self._queue.append((sender, item))
        self._queued_bytes += size
        if size and self._queued_bytes > SOFT_LIMIT:  # The link's thread must be given its turn.
            self._hand_over(_FLUSH_SECONDS)
        elif (is_urgent := is_urgent or self._queued_bytes > _LARGE_QUEUE) or self._is_idle:
            self._is_idle = False
            self._signals.put(is_urgent)

    def flush(self) -> None:
        """Sends what is queued at once, so that a kill will not lose it.

        A thread with no event loop yields to the one that sends, which could not have run beside it in any case. It
        does not wait for a Backedge that has stopped reading.
        """
        self._hand_over(0 if running_loop() or self._stuck_since else _FLUSH_SECONDS)

    def _hand_over(self, seconds: float) -> None:
        self.put(None, done := Future[None](), is_urgent=True)
        if seconds and self.is_open and not sys.is_finalizing():
            wait_for(done, seconds)

    def _leave(self) -> None:
        self.put(None, Leaving())
        self._hand_over(_LEAVE_SECONDS)

    def _forget(self) -> None:
        """A forked child lets go of its parent's socket, so that Backedge sees when the parent ends."""
        if self.is_open:
            self.is_open = False
            self._queue.clear()
            self._socket.close()
            self._incoming.close()

    def _send_all(self) -> None:
        waiting: list[Future[None]] = []
        try:
            while self.is_open:
                self._rest()
                waiting = self._encode_queue()
                self._send()
                if self._unsent and self._is_leaving:
                    return self._leave_in_a_file()
                while waiting:
                    waiting.pop().set_result(None)
        except OSError:  # Backedge has gone.
            return None
        finally:
            self._close()
            for done in (*waiting, *(item for _, item in list(self._queue) if isinstance(item, Future))):
                done.set_result(None)
            self._queue.clear()
            self._unsent.clear()

    def _rest(self) -> None:
        """Returns when something is urgent, or a batch is due. It uses no CPU while there is nothing to send."""
        if self._unsent:
            return
        with suppress(queue.Empty):
            while not self._signals.get(timeout=_BATCH_SECONDS):
                pass
            return
        self._is_idle = True
        if not self._queue and not self._signals.get():
            self._rest()

    def _encode_queue(self) -> list[Future[None]]:
        """Moves what is queued to what is unsent. Returns the futures of those who wait for that to be sent."""
        batches: dict[Sender | None, list[Any]] = {}
        while not self._signals.empty():
            self._signals.get()
        self._is_idle, self._queued_bytes = False, 0
        for _ in range(len(self._queue)):
            sender, item = self._queue.popleft()
            batches.setdefault(sender, []).append(item)
        own = batches.pop(None, [])
        if made := ids.take():  # They come before whatever holds them.
            self._keep([wire.encode(MadeIds(made))])
        for sender, items in batches.items():
            assert sender
            self._keep(sender.frames(items))
        messages = [each() if callable(each) else each for each in own if not isinstance(each, Future)]
        self._keep([*map(wire.encode, messages)])
        self._is_leaving |= any(isinstance(each, Leaving) for each in messages)
        return [each for each in own if isinstance(each, Future)]

    def _keep(self, frames: list[bytes]) -> None:
        if data := b"".join(frames):
            self._unsent.append(memoryview(data))
            self._unsent_bytes += len(data)

    def _send(self) -> None:
        """Sends until all is sent, or Backedge stops reading."""
        while self._unsent:
            try:
                self._socket.settimeout(_RETRY_SECONDS if self._stuck_since else _SEND_SECONDS)
                sent = self._socket.send(self._unsent[0], greeting.NO_SIGNAL)
            except TimeoutError:
                self._stuck_since = self._stuck_since or now()
                return
            self._stuck_since, self._unsent_bytes = None, self._unsent_bytes - sent
            if rest := self._unsent.popleft()[sent:]:
                self._unsent.appendleft(rest)

    def _leave_in_a_file(self) -> None:
        """The program's exit does not wait for Backedge, which reads this file once it has read the socket."""
        handle = os.open(self._folder / self._overflow, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            for data in self._unsent:
                while data:
                    data = data[os.write(handle, data) :]
        finally:
            os.close(handle)

    def _receive_all(self) -> None:
        try:
            for command in wire.read_messages(self._receive):
                self._obey(command)
        finally:
            self._close()
            self._signals.put(True)
            self._obey(None)

    def _receive(self, size: int) -> bytes:
        while True:
            with suppress(TimeoutError):
                return self._incoming.recv(size)

    def _close(self) -> None:
        self.is_open = False
        with suppress(OSError):
            self._socket.shutdown(2)


def _before_hard_exit(action: Callable[[], None]) -> None:
    """`os._exit` runs no exit handlers, and is how every process of `multiprocessing` ends."""
    original = os._exit

    @wraps(original)
    def exit_(status: int) -> NoReturn:
        try:
            action()
        finally:
            original(status)

    os._exit = exit_
