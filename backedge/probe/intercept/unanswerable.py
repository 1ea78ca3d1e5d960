"""Tells `record` of what a task uses that a replay cannot answer, such as a database or a child process.

It wraps the few functions through which those pass. An audit hook would also run at each `id()` and `open()`. In a
replay with no sandbox, the same wrappers show the guard what C libraries do, for which Python has no audit event.
"""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial, wraps
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType
from typing import Any, NamedTuple

from backedge.model.protocol import Unanswerable
from backedge.model.verdicts import OUTSIDE
from backedge.probe.boot.sitecustomize import after_import
from backedge.probe.guard.events import UNSEEN
from backedge.probe.guard.hook import GUARD
from backedge.probe.guard.rules import Effect
from backedge.probe.run.open_call import OpenCall
from backedge.probe.run.scopes import Scope, current_scope, is_going_out
from backedge.probe.usercode import is_users, users_line

_EXCUSED = ("langgraph.checkpoint", "langgraph.store", "langsmith", "importlib", "platform", "ctypes", "uuid")
"""A replay needs nothing that these do on a task's way."""
_said: set[tuple[str, str]] = set()


class Use(NamedTuple):
    """Something that a replay has no answer for."""

    what: str
    port: int = 0
    """Set where opening this port lets it through."""
    is_process: bool = False
    target: str = ""
    """A host, the path of a Unix socket, or a program."""


def users_place() -> str | None:
    """Returns the user's innermost file and line on this thread, if any. None if the caller's work is excused."""
    return users_line(excused=_EXCUSED)


def report(scope: Scope, use: Use, place: str | None) -> None:
    """Says so once for each place, as soon as it is known that no recorded answer will stand in for the caller."""
    run = scope.task.run
    if place is None or scope.task.path == OUTSIDE or run.is_hosted or run.asker:
        return
    if (place or scope.task.node, use.what) not in _said:
        around = [each for each in scope.enclosing() if each.kind in ("model", "tool") and each.is_claimed]
        _say_unless_reused(scope, use, place, around, around)


def _say_unless_reused(scope: Scope, use: Use, place: str, around: Sequence[OpenCall], left: list[OpenCall]) -> None:
    """`left` are those of the calls `around` it that may yet be reusable. That is known when each ends."""
    left = [each for each in left if not each.fields.get("must_run")]
    if left:
        if left[-1].is_open:
            left[-1].after_close[use.what, place] = partial(_say_unless_reused, scope, use, place, around, left)
    elif (key := (place or scope.task.node, use.what)) not in _said:
        _said.add(key)
        tool = next((each.name for each in reversed(around) if each.kind == "tool"), "")
        scope.task.run.tell_secrets()
        scope.task.run.journal.emit(Unanswerable(_message(use, place, scope.task.node, tool)))


def _message(use: Use, place: str, node: str, tool: str) -> str:
    user = f"the tool {tool}, which a replay runs again" if tool else f"the node {node}"
    options = [*([f"--allow-port {use.port}"] if use.port else []), f"--rerun {shlex.quote(tool or node)}"]
    fate = " It will run again, with no network, or be stopped where there is no sandbox." if use.is_process else ""
    start = "Give" if tool else "Move it into a tool, whose result is reused, or give"
    advice = f"{start} `replay` {' or '.join(options)} to let it through"
    return f"{place and f'{place}: '}A replay cannot answer {use.what} in {user}.{fate} {advice}."


def _connection(host: object, port: object = 0) -> Use:
    number = int(str(port)) if str(port).isdigit() else 0
    name = os.fsdecode(host) if isinstance(host, bytes | os.PathLike) else str(host)
    if not number or name.startswith("/"):
        return Use(f"the connection to {(path := name.replace(chr(0), '@'))}", target=path)
    return Use(f"the connection to {f'[{name}]' if ':' in name else name}:{number}", number, target=name)


def _by_socket(_socket: object, *args: Any) -> Use:
    """The address comes last, for `sendto` too."""
    return _connection(*args[-1][:2]) if isinstance(args[-1], tuple) else _connection(args[-1])


def _by_loop(
    _loop: object, _factory: object = None, host: object = None, port: object = 0, **options: Any
) -> Use | None:
    """A socket that it is given has been connected elsewhere."""
    return _connection(target, port) if (target := host or options.get("path")) else None


def _by_psycopg(connection: Any, *_: object, **__: object) -> Use:
    return _connection(connection.pgconn.host, connection.pgconn.port.decode())


def _process(command: Any) -> Use:
    """Only the program is named, since its arguments may hold a key."""
    words = (
        os.fsdecode(command).split() if isinstance(command, str | bytes | os.PathLike) else map(os.fsdecode, command)
    )
    program = next((each for each in words if "=" not in each), "")
    name = program.rpartition(os.sep)[2]
    return Use(f"the child process {name}".rstrip(), is_process=True, target=name)


_WATCHED: dict[str, dict[str, Callable[..., Use | None]]] = {
    "socket": dict.fromkeys(("socket.connect", "socket.connect_ex", "socket.sendto"), _by_socket),
    "subprocess": {"Popen._execute_child": lambda _popen, args, *_, **__: _process(args)},
    "os": {"system": _process},
    "multiprocessing.process": {"BaseProcess.start": lambda _: _process("python")},
    "uvloop": {
        "Loop.create_connection": _by_loop,
        "Loop.create_unix_connection": _by_loop,
        "Loop.sock_connect": lambda _loop, sock, address: _by_socket(sock, address),
        "Loop.subprocess_exec": lambda _loop, _factory, program, *_, **__: _process([program]),
        "Loop.subprocess_shell": lambda _loop, _factory, cmd, **_: _process(cmd),
    },
    # Each query passes here, so a connection that was opened before the run is seen too.
    "psycopg": dict.fromkeys(("Connection.wait", "AsyncConnection.wait"), _by_psycopg),
    "psycopg2": {"connect": lambda *_, **__: _connection("PostgreSQL")},
}


_IN_C = ("uvloop", "psycopg", "psycopg2")


def watch_unanswerable(*, only_in_c: bool = False) -> None:
    for module in _IN_C if only_in_c else _WATCHED:
        _watch_once_imported(module)


@cache
def _watch_once_imported(module: str) -> None:
    after_import(module, partial(_watch, module))


def _watch(module: str) -> None:
    for path, describe in _WATCHED[module].items():
        holder, _, name = path.rpartition(".")
        owner = getattr(sys.modules[module], holder, None) if holder else sys.modules[module]
        original = getattr(owner, name, None)
        if _is_librarys(original):
            setattr(owner, name, _noticing(original, describe))


def _is_librarys(function: Any) -> bool:
    """A test's mock reaches nothing."""
    if isinstance(function, BuiltinFunctionType | MethodDescriptorType):
        return True
    code = getattr(function, "__code__", None)
    is_own = isinstance(function, FunctionType) and is_users(function.__code__.co_filename)
    return code is not None and not (is_own or hasattr(function, "mock"))


def _noticing(original: Any, describe: Callable[..., Use | None]) -> Any:
    def notice(scope: Scope, args: Any, kwargs: Any) -> None:
        try:
            use = describe(*args, **kwargs)
        except Exception:  # The function itself says what is wrong with its arguments.
            return
        if use and not scope.task.run.asker:
            report(scope, use, users_place())
        elif use and not GUARD.board and users_place() is not None:
            sys.audit(UNSEEN, Effect("process" if use.is_process else "connection", use.target, use.port))

    @wraps(original)
    def noticing(*args: Any, **kwargs: Any) -> Any:
        if not is_going_out() and (scope := current_scope()):
            scope.task.run.guarded(notice, scope, args, kwargs)
        return original(*args, **kwargs)

    return noticing
