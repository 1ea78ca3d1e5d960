"""Sees each connection that Python code is about to open, through an audit hook, so that a replay can stop it.

It runs from a command's first line, so it imports nothing slow.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

VARIABLE = "BACKEDGE_OFFLINE"
"""Where this is set, the whole process is offline. It lists the ports that stay open."""

_EVENTS = frozenset({"socket.getaddrinfo", "socket.connect", "socket.sendto", "http.client.send"})
_open_ports: set[int] = set()
_judges: dict[str, Callable[[str], bool]] = {}
"""Each raises to stop a connection, or says whether it has let it through."""


def forbid(report: Callable[[str], None]) -> None:
    """Stops every connection that no run answers for."""

    def judge(target: str) -> bool:
        report(
            f"It opened a connection to {target} outside any node, or in a child process, where nothing is recorded."
        )
        raise ConnectionRefusedError(f"Backedge's replay has stopped a connection to {target}")

    _guard("process", judge, map(int, os.environ[VARIABLE].split()))


def consult(judge: Callable[[str], bool], open_ports: Iterable[int]) -> None:
    """Asks `judge` about each connection, before `forbid` has its say."""
    _guard("runs", judge, open_ports)


def _guard(name: str, judge: Callable[[str], bool], open_ports: Iterable[int]) -> None:
    _judges[name] = judge
    _open_ports.clear()
    _open_ports.update(open_ports)
    _listen()


@cache
def _listen() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS and (address := _address(event, arguments)) and address[1] not in _open_ports:
        host, port = address
        any(_judges[name](f"{host}:{port}") for name in ("runs", "process") if name in _judges)


def _address(event: str, arguments: tuple[Any, ...]) -> tuple[str, Any] | None:
    if event == "http.client.send":  # A connection that was opened earlier.
        return arguments[0].host, arguments[0].port
    if event != "socket.getaddrinfo":
        return arguments[1][:2] if isinstance(arguments[1], tuple) else None
    host = os.fsdecode(arguments[0] or "")
    # A server looks its own address up too. That sends nothing, and a client is stopped when it connects.
    is_local = host in ("", "localhost") or ":" in host or host.replace(".", "").isdigit()
    return None if is_local else (host, arguments[1])
