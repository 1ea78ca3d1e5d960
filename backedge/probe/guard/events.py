"""Reads Python's audit events as effects on the world outside the program."""
# ruff: noqa: PTH112, PTH118, PTH119  An audit hook is given bytes and descriptors too, which `Path` refuses.

from __future__ import annotations

import _socket
import os
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial, wraps
from traceback import walk_stack
from typing import Any

from backedge.probe.boot.sitecustomize import after_import
from backedge.probe.greeting import on_own_thread
from backedge.probe.guard.rules import Effect

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_DESCRIBE_THE_SYSTEM = ("platform", "ctypes.util", "uuid")
"""These standard modules run programs such as `uname`, which change nothing."""
_LONGEST_PATH = 1024
_MULTIPROCESSING = "backedge.multiprocessing"
UNSEEN = "backedge.effect"
"""The event for an `Effect` that the probe has seen a C library about to have."""


def placed(effect: Effect) -> Effect:
    """Adds the line of the user's own code that led to it."""
    from backedge.probe.usercode import users_line  # It imports asyncio.

    return effect._replace(line=users_line() or "")


@cache
def audit_multiprocessing() -> None:
    """Adds the event that Python lacks for a process that is spawned, as every one is on macOS."""

    def wrap() -> None:
        kind = sys.modules["multiprocessing.process"].BaseProcess
        start = kind.start

        @wraps(start)
        def audited(process: Any) -> None:
            sys.audit(_MULTIPROCESSING, process.name)
            start(process)

        kind.start = audited

    after_import("multiprocessing.process", wrap)


def _connection(link: Any, address: Any) -> Iterator[Effect]:
    if link.family in (_socket.AF_INET, _socket.AF_INET6) and isinstance(address, tuple):
        yield Effect("connection", os.fsdecode(address[0]), address[1])
    elif link.family == _socket.AF_UNIX and address:
        name = os.fsdecode(address if isinstance(address, str) else bytes(address))
        yield Effect("connection", "@" + name[1:] if name.startswith("\0") else _real_path(name))


def _real_path(name: str) -> str:
    """An event loop may connect, and a guard on it would refuse to let it read the file system."""
    found = [name]
    on_own_thread(lambda: found.append(os.path.realpath(name)))
    return found[-1]


def _open_connection(connection: Any, _data: object) -> Iterator[Effect]:
    if connection.sock:
        yield Effect("connection", connection.host, connection.port)


def _lookup(name: Any, port: Any = 0, *_: object) -> Iterator[Effect]:
    host = os.fsdecode(name or "")
    # A server looks its own address up too. That sends nothing, and a client is stopped when it connects.
    if not (host in ("", "localhost", _socket.gethostname()) or ":" in host or host.replace(".", "").isdigit()):
        yield Effect("lookup", host, int(port) if str(port).isdigit() else 0)


def _process(program: Any = "fork", *_: object) -> Iterator[Effect]:
    if not any(each.f_globals.get("__name__") in _DESCRIBE_THE_SYSTEM for each, _ in walk_stack(sys._getframe())):
        yield Effect("process", str(program) if isinstance(program, int) else os.path.basename(os.fsdecode(program)))


def _write(path: Any, folder: int | None = None, *, follows_link: bool = True) -> Iterator[Effect]:
    """`folder` is the descriptor that a relative path starts from. A bytecode cache is no effect."""
    if isinstance(path, int):  # It was judged as it was opened.
        return
    name = os.fsdecode(path)
    if "__pycache__" in name or name.startswith(sys.pycache_prefix or "\0"):
        return
    if folder is not None and folder >= 0:
        name = os.path.join(_path_of(folder), name)
    parent, last = (name, "") if follows_link else os.path.split(name)
    if not name.startswith(("/dev/fd/", "/dev/std")):
        yield Effect("write", os.path.normpath(os.path.join(os.path.realpath(parent), last)))


_entry = partial(_write, follows_link=False)


def _path_of(handle: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(handle, fcntl.F_GETPATH, bytes(_LONGEST_PATH)).rstrip(b"\0"))
    return f"/proc/self/fd/{handle}"


def _open(path: Any, _mode: object, flags: int) -> Iterator[Effect]:
    if flags & _WRITING:
        yield from _write(path)


def _make_folder(path: Any, _mode: int, folder: int) -> Iterator[Effect]:
    return (each for each in _entry(path, folder) if not os.path.isdir(each.target))


def _rename(old: Any, new: Any, old_folder: int, new_folder: int) -> Iterator[Effect]:
    yield from _entry(old, old_folder)
    yield from _entry(new, new_folder)


def _database(name: Any) -> Iterator[Effect]:
    """SQLite writes in C, so a file that is opened counts as written, unless its URI forbids that."""
    path, options = os.fsdecode(name), []
    if path.startswith("file:"):
        from urllib.parse import unquote, urlsplit

        path, options = unquote(urlsplit(path).path), urlsplit(path).query.split("&")
    if path not in ("", ":memory:") and {"mode=ro", "mode=memory", "immutable=1"}.isdisjoint(options):
        yield from _write(path)


Readers = dict[str, Callable[..., Iterator[Effect]]]
NETWORK: Readers = {
    "socket.connect": _connection,
    "socket.sendto": _connection,
    "socket.sendmsg": _connection,
    "socket.getaddrinfo": _lookup,
    "socket.gethostbyname": _lookup,
    "http.client.send": _open_connection,
    UNSEEN: lambda effect: iter([effect]),
}
PROCESSES: Readers = dict.fromkeys(
    ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "os.forkpty", _MULTIPROCESSING), _process
)
WRITES: Readers = {
    "open": _open,
    "os.mkdir": _make_folder,
    "os.rename": _rename,
    "os.remove": _entry,
    "os.rmdir": _entry,
    "shutil.rmtree": _entry,
    "os.link": lambda _old, new, _old_folder, folder: _entry(new, folder),
    "os.symlink": lambda _old, new, folder: _entry(new, folder),
    "os.truncate": lambda path, _size: _write(path),
    "os.setxattr": lambda path, *_: _write(path),
    "os.removexattr": lambda path, _name: _write(path),
    **dict.fromkeys(("os.chmod", "os.chown", "os.utime"), lambda path, *rest: _write(path, rest[-1])),
    "sqlite3.connect": _database,
}
