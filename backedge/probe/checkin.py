"""Tells Backedge that a process of the watched command has imported LangGraph, and sets the hooks.

The rest of the probe is imported only when a graph first runs, so that a program starts as quickly as without it.
"""

from __future__ import annotations

import json
import os
import re
import socket
import sys
from contextlib import suppress
from functools import cache
from typing import Any

from backedge.probe import offline

ADDRESS_VARIABLE = "BACKEDGE_SOCKET"
WIRE_VERSION = 1
"""`model.wire.VERSION`, which would take too long to import here."""

_OLDEST_PYTHON = (3, 10)
_OLDEST_LANGGRAPH = (0, 6)
_SOCKET = socket.socket
"""A test suite may later replace the class, to keep its own code off the network."""


def check_in(address: str) -> None:
    """Call this once `langgraph.pregel` has been imported."""
    from backedge.probe import usercode

    usercode.note_loading()
    version = langgraph_version()
    _report(address, version, _too_old(version) or _set_hooks(address, version))


def go_offline(address: str) -> None:
    """Stops and reports all use of the network that no run answers for."""

    def report(what: str) -> None:
        with suppress(OSError):
            connect(address, blocked=what).close()

    offline.forbid(report)


def connect(address: str, **greeting: object) -> socket.socket:
    link = _SOCKET(socket.AF_UNIX, socket.SOCK_STREAM)
    try:
        link.settimeout(None)
        link.connect(address)
        send(link, json.dumps({"wire": WIRE_VERSION, "pid": os.getpid(), **greeting}).encode() + b"\n")
    except OSError:
        link.close()
        raise
    return link


def send(link: socket.socket, line: bytes) -> None:
    """The program may have chosen to die of SIGPIPE, which the end of Backedge must not cause."""
    link.sendall(line, getattr(socket, "MSG_NOSIGNAL", 0))


def langgraph_version() -> str:
    with suppress(Exception):
        from langgraph.version import __version__

        return __version__ or "unknown"
    return "unknown"


def _too_old(version: str) -> str:
    numbers = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if sys.version_info < _OLDEST_PYTHON:
        return f"It runs on Python {sys.version.split()[0]}, and Backedge needs 3.10 or later."
    if numbers and numbers < _OLDEST_LANGGRAPH:
        return f"It has LangGraph {version}, and Backedge needs 0.6 or later."
    return ""


def _set_hooks(address: str, version: str) -> str:
    """Returns why it could not."""

    def unknown(error: Exception) -> str:
        return f"Backedge does not know its LangGraph, {version} ({type(error).__name__}: {error})."

    @cache
    def load_dispatcher() -> Any:
        try:
            from backedge.probe.dispatch import DISPATCHER
            from backedge.probe.watcher import ProgramWatcher
        except Exception as error:
            _report(address, version, unknown(error))
            return None
        DISPATCHER.watcher = DISPATCHER.watcher or ProgramWatcher(address)
        return DISPATCHER

    try:
        from backedge.probe.internals import hooks

        hooks.install(load_dispatcher)
    except Exception as error:
        return unknown(error)
    return ""


def _report(address: str, version: str, refusal: str) -> None:
    with suppress(OSError):  # Backedge has gone, and the program goes on.
        connect(address, langgraph=version, refusal=refusal).close()
