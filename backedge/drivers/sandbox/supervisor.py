"""Judges each connection of a sandboxed program: it is the program's own, is let out, or is stopped and reported.

The namespaces are what cuts the program off. A call that is not judged here still reaches nothing.
"""

import errno
import ipaddress
import os
import socket
import threading
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from backedge.drivers.sandbox.traps import Destination, Trap, traps
from backedge.model.verdicts import Blocked
from backedge.probe.guard.board import LIBRARY_THREADS, Board, Post
from backedge.probe.guard.rules import LIBRARY, NOBODY, Actor, Effect, Rules, stop_message

_DNS_PORT = 53
_LISTENING = "0A"
_SYSTEM_SERVICES = ("/run/nscd/", "/run/systemd/", "/run/avahi-daemon/", "/var/lib/sss/", "/dev/log")
"""The C library tries these sockets by itself, to look up names and to log, and does without them."""
_UNIX_SECONDS = 1.0


class _Process(NamedTuple):
    pid: int
    parent: int
    started: int
    """Tells it from an earlier process with the same id."""
    name: str

    @classmethod
    def of(cls, thread_id: int) -> "_Process":
        status = Path(f"/proc/{thread_id}/status").read_bytes()
        pid = int(status.partition(b"\nTgid:")[2].split()[0])
        start, _, rest = os.fsdecode(Path(f"/proc/{pid}/stat").read_bytes()).rpartition(")")
        fields = rest.split()
        return cls(pid, int(fields[1]), int(fields[19]), start.partition("(")[2])


class _Attempt(NamedTuple):
    """A trapped call on a socket, with all that is known of it."""

    trap: Trap
    link: socket.SocketType
    to: Destination
    post: Post
    by: str
    """What made it, if that was not the program's own Python: a child process or a C library."""


class Supervisor:
    """Any thread may call it."""

    def __init__(self, rules: Rules) -> None:
        self.own_folders: set[str] = set()
        """The folders whose sockets are Backedge's."""
        self._rules, self._board = rules, Board(rules.board)
        self._lock = threading.Lock()
        self._stopped: dict[tuple[Actor, object], Blocked] = {}
        self._starters: dict[tuple[int, int], Post] = {}
        """By process, what the thread that started it had posted."""
        self._served: dict[bool, set[int]] = {False: set(), True: set()}
        """The program's own ports, by whether they take datagrams."""
        self._outside: set[int] = set()
        """The inodes of the sockets that have been handed in."""

    def serve(self, listener: int) -> None:
        """Answers the calls of one sandbox until it is empty."""
        for trap in traps(listener):
            error = None
            # If the caller has gone or its arguments are bad, the kernel says so.
            with suppress(OSError, ValueError, OverflowError):
                if trap.name == "execve":
                    self._note_starter(trap)
                else:
                    error = self._judge(trap)
            trap.answer(error)

    def take_stopped(self, run_ids: Collection[str] | None = None) -> list[Blocked]:
        """Returns what has been stopped since the last call, in some runs or in all. "" stands for no run."""
        with self._lock:
            keys = [key for key in self._stopped if run_ids is None or key[0].run_id in run_ids]
            return [self._stopped.pop(key) for key in keys]

    def _note_starter(self, trap: Trap) -> None:
        process = _Process.of(trap.thread_id)
        if (key := (process.pid, process.started)) in self._starters:
            return
        post = self._board.read(process.pid, trap.thread_id)
        if post is None and process.parent != os.getpid():
            for children in Path(f"/proc/{process.parent}/task").glob("*/children"):
                with suppress(OSError):  # That thread has ended.
                    if str(process.pid) in children.read_text().split():
                        post = self._post_of(_Process.of(process.parent), int(children.parent.name))[0]
        self._starters[key] = post or Post()

    def _post_of(self, process: _Process, thread_id: int) -> tuple[Post, str]:
        """Returns whom a thread works for and, unless that is the program's own Python, what the thread is part of."""
        own = self._board.read(process.pid, thread_id) or self._board.read(process.pid, LIBRARY_THREADS)
        if own and own.actor != NOBODY:
            return own, ""
        ancestor = process
        while (starter := self._starters.get((ancestor.pid, ancestor.started))) is None and ancestor.parent > 1:
            ancestor = _Process.of(ancestor.parent)
        if starter and (starter.actor != NOBODY or (own is None and starter.effect)):
            return starter, process.name
        if own:
            return own, ""
        return Post(), LIBRARY if self._board.read(process.pid, process.pid) else process.name

    def _judge(self, trap: Trap) -> int | None:
        """Returns the answer to the call."""
        try:
            to = trap.destination()
        except PermissionError:  # The process has hidden its memory, as ssh-agent does.
            if trap.name == "bind":
                return None
            post, by = self._post_of(_Process.of(trap.thread_id), trap.thread_id)
            return self._stop(post, by, Effect("connection", "an address that cannot be read"), None)
        if not to.host or (trap.name == "bind" and to.port not in self._rules.ports):
            return None
        process = _Process.of(trap.thread_id)
        post, by = self._post_of(process, trap.thread_id)
        with closing(trap.borrow_socket(process.pid)) as link:
            attempt = _Attempt(trap, link, to, post, by)
            return self._judge_unix(attempt) if to.family == socket.AF_UNIX else self._judge_ip(attempt)

    def _judge_ip(self, attempt: _Attempt) -> int | None:
        trap, link, to, post, by = attempt
        address, is_datagram = ipaddress.ip_address(to.host), link.type == socket.SOCK_DGRAM
        is_local = address.is_loopback or address.is_unspecified
        if is_local and to.port not in self._rules.ports and self._is_served(trap, to.port, is_datagram=is_datagram):
            self._forget(to.port)
            return None
        is_a_lookup = to.port == _DNS_PORT
        if post.actor.may_connect or to.port in self._rules.ports or (is_a_lookup and self._rules.ports):
            return self._let_out(attempt)
        seen = post.effect or Effect("connection")
        if is_a_lookup:
            return self._stop(post, by, seen if seen.kind == "lookup" else Effect("lookup"), seen.target)
        is_seen = (seen.kind, seen.port) == ("connection", to.port)
        # `getaddrinfo` ranks addresses by connecting a datagram socket to each, which sends nothing.
        if is_datagram and trap.name == "connect" and (is_local or not to.port) and not is_seen:
            return None
        return self._stop(post, by, Effect("connection", to.host, to.port, seen.line if is_seen else ""), to.port)

    def _is_served(self, trap: Trap, port: int, *, is_datagram: bool) -> bool:
        """Says whether the program has had a server on a port. The kernel's tables are slow to read."""
        served = self._served[is_datagram]
        if port not in served:
            served |= _own_ports(trap.thread_id, is_datagram=is_datagram)
        return port in served

    def _judge_unix(self, attempt: _Attempt) -> int | None:
        trap, _, to, post, by = attempt
        is_abstract = to.host.startswith("@")
        path = to.host if is_abstract else os.path.realpath(Path(f"/proc/{trap.thread_id}/cwd").readlink() / to.host)
        if str(Path(path).parent) in self.own_folders or not (is_abstract or Path(path).is_socket()):
            return None
        if Path(to.host).name in _own_socket_names(trap.thread_id):
            self._forget(path)
            return None
        if trap.name == "connect" and (post.actor.may_connect or path in self._rules.paths):
            return self._let_out(attempt, lambda new: new.connect_ex("\0" + path[1:] if is_abstract else path))
        if path.startswith(_SYSTEM_SERVICES):
            return errno.ECONNREFUSED
        line = post.effect.line if post.effect and post.effect.target == path else ""
        return self._stop(post, by, Effect("connection", path, line=line), path)

    def _let_out(self, attempt: _Attempt, connect: Callable[[socket.SocketType], int] | None = None) -> int | None:
        """Hands in a socket from outside. A path means another file inside, so `connect` is then done here."""
        old = attempt.link
        if os.fstat(old.fileno()).st_ino in self._outside:
            return None
        with closing(socket.SocketType(old.family, old.type, old.proto)) as new:
            new.settimeout(_UNIX_SECONDS)
            if error := connect and connect(new):
                return error
            attempt.trap.replace_socket(old, new)
            self._outside.add(os.fstat(new.fileno()).st_ino)
        return 0 if connect else None

    def _stop(self, post: Post, by: str, effect: Effect, place: object) -> int:
        """Reports each `place` once for each task."""
        actor, seen = post
        if by and seen and seen.kind == "process":
            effect = effect._replace(line=seen.line)
        message = stop_message(effect, actor, by)
        blocked = Blocked(message, None, actor.checkpoint_id, tuple(actor.path), actor.run_id, actor.name)
        with self._lock:
            self._stopped.setdefault((actor, place), blocked)
        return errno.ECONNREFUSED

    def _forget(self, place: object) -> None:
        """The program has its own server there, so its earlier attempts were only waiting for that to start."""
        with self._lock:
            self._stopped = {key: each for key, each in self._stopped.items() if key[1] != place}


def _own_ports(thread_id: int, *, is_datagram: bool) -> set[int]:
    """Returns the ports on which something listens in a thread's network."""
    tables = Path(f"/proc/{thread_id}/net").glob("udp*" if is_datagram else "tcp*")
    rows = (row.split() for table in tables for row in table.read_text().splitlines()[1:])
    return {int(row[1].rpartition(":")[2], 16) for row in rows if is_datagram or row[3] == _LISTENING}


def _own_socket_names(thread_id: int) -> set[str]:
    """Returns the file names of the Unix sockets in a thread's network. The kernel keeps a path as it was typed."""
    rows = os.fsdecode(Path(f"/proc/{thread_id}/net/unix").read_bytes()).splitlines()[1:]
    return {Path(path).name for row in rows for path in row.split(maxsplit=7)[7:]}
