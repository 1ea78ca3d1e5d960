"""The system calls that wait for the supervisor, by way of seccomp's user notification."""

import fcntl
import os
import select
import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from backedge.drivers.sandbox.enter import SYSTEM_CALLS, system_call

_RECEIVE, _SEND, _ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_CONTINUE = _REPLACE = 1
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
"""A Python that was built for old kernels, as conda's is, has no `os.pidfd_open`."""
_LONGEST_ADDRESS = 128
_OPTIONS = (
    (socket.SOL_SOCKET, socket.SO_REUSEADDR),
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE),
    (socket.SOL_SOCKET, socket.SO_BROADCAST),
    (socket.IPPROTO_TCP, socket.TCP_NODELAY),
    (socket.IPPROTO_IPV6, socket.IPV6_V6ONLY),
)


class Destination(NamedTuple):
    family: int
    host: str = ""
    """An IP address, or a Unix socket's path. An abstract name begins with `@`."""
    port: int = 0


class Trap:
    """One system call. Its thread waits until it is answered."""

    def __init__(self, listener: int, notification: bytes) -> None:
        self._listener = listener
        self._id, self.thread_id, _, number, _, _, *self._arguments = _NOTIFICATION.unpack(notification)
        self.name = next(name for name, each in SYSTEM_CALLS[os.uname().machine].items() if each == number)

    def destination(self) -> Destination:
        at, size = self._arguments[4:] if self.name == "sendto" else self._arguments[1:3]
        with Path(f"/proc/{self.thread_id}/mem").open("rb", buffering=0) as memory:
            data = os.pread(memory.fileno(), min(size & 0xFFFFFFFF, _LONGEST_ADDRESS), at)
        family, port = int.from_bytes(data[:2], "little"), int.from_bytes(data[2:4], "big")
        if family == socket.AF_UNIX:
            name = os.fsdecode(data[2:])
            return Destination(family, "@" + name[1:] if name.startswith("\0") else name.partition("\0")[0])
        if family in (socket.AF_INET, socket.AF_INET6):
            host = socket.inet_ntop(family, data[4:8] if family == socket.AF_INET else data[8:24])
            return Destination(family, host.removeprefix("::ffff:") if "." in host else host, port)
        return Destination(family)

    def borrow_socket(self, pid: int) -> socket.SocketType:
        """Returns a second handle on the caller's socket."""
        process = system_call("opening a process", _PIDFD_OPEN, pid, 0)
        try:
            handle = system_call("reading a socket", _PIDFD_GETFD, process, self._arguments[0], 0)
        finally:
            os.close(process)
        is_blocking = os.get_blocking(handle)
        try:
            link = socket.SocketType(fileno=handle)
        except OSError:
            os.close(handle)
            raise
        os.set_blocking(handle, is_blocking)  # A default time-out in this process would have changed it.
        return link

    def replace_socket(self, old: socket.SocketType, new: socket.SocketType) -> None:
        """Puts a socket of this process's network in the place of the caller's, with the same settings."""
        for option in _OPTIONS:
            with suppress(OSError):  # Each kind of socket has only some of them.
                new.setsockopt(*option, old.getsockopt(*option))
        os.set_blocking(new.fileno(), os.get_blocking(old.fileno()))
        request = struct.pack("QIIII", self._id, _REPLACE, new.fileno(), self._arguments[0] & 0xFFFFFFFF, os.O_CLOEXEC)
        fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, request)

    def answer(self, error: int | None) -> None:
        """Ends the call with an error number, or with 0 for success. With None, the kernel makes the call."""
        with suppress(FileNotFoundError):  # The thread has been killed.
            response = struct.pack("QqiI", self._id, 0, -(error or 0), _CONTINUE if error is None else 0)
            fcntl.ioctl(self._listener, _SEND, response)


def traps(listener: int) -> Iterator[Trap]:
    """Yields each trapped call, until the last process of the sandbox has ended."""
    waiting = select.poll()
    waiting.register(listener, select.POLLIN)
    while waiting.poll()[0][1] & select.POLLIN:
        notification = bytearray(_NOTIFICATION.size)
        try:
            fcntl.ioctl(listener, _RECEIVE, notification)
        except (FileNotFoundError, InterruptedError):  # A signal has called it off.
            continue
        yield Trap(listener, bytes(notification))
