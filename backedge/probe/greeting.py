"""Opens a connection to Backedge. Its first line is JSON, since a process may lack what the wire needs."""

import _socket
import _thread
import json
import os
from collections.abc import Callable
from contextlib import suppress

ADDRESS_VARIABLE = "BACKEDGE_SOCKET"
RERUN_VARIABLE = "BACKEDGE_RERUN"
"""Is set where the command's own checkpointers and stores must not be written."""
SETTINGS_FILE = "settings"
"""Holds the command's `Watch`, beside the socket."""
VERSION = 2
"""The version of the wire."""
NO_SIGNAL: int = getattr(_socket, "MSG_NOSIGNAL", 0)
"""The program may have chosen to die of SIGPIPE, which the end of Backedge must not cause."""

_PATIENCE_SECONDS = 1.0
_SOCKET = _socket.socket
"""A test suite may replace `socket.socket`, to keep its own code off the network."""


def connect(address: str, **greeting: object) -> _socket.socket:
    """Call this on one of the probe's threads. It succeeds even while Backedge is stopped."""
    link = _SOCKET(_socket.AF_UNIX, _socket.SOCK_STREAM)
    try:
        link.settimeout(_PATIENCE_SECONDS)
        link.connect(address)
        link.sendall(json.dumps({"wire": VERSION, "pid": os.getpid(), **greeting}).encode() + b"\n", NO_SIGNAL)
    except OSError:
        link.close()
        raise
    return link


def duplicate(link: _socket.socket) -> _socket.socket:
    """Returns a second handle, which can have a time-out of its own."""
    return _SOCKET(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, os.dup(link.fileno()))


def tell(address: str, **greeting: object) -> None:
    """Sends a greeting and nothing else. Any thread may call it."""

    def send() -> None:
        with suppress(OSError):  # Backedge has gone, and the program goes on.
            connect(address, **greeting).close()

    on_own_thread(send)


def on_own_thread(work: Callable[[], object]) -> None:
    """Waits while a new thread does some I/O, which a guard on the caller's event loop would refuse."""
    done = _thread.allocate_lock()
    done.acquire()

    def run() -> None:
        try:
            work()
        finally:
            done.release()

    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:  # Python is shutting down, and starts no more threads.
        run()
    with done:
        pass
