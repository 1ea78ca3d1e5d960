"""Tells Backedge that a process of the watched command has imported LangGraph, and sets the hooks.

The rest of the probe is imported only when it is first needed, so that a program starts as quickly as without it.
"""

from __future__ import annotations

import os
import re
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import Any

from backedge.probe.greeting import RERUN_VARIABLE, on_own_thread, tell

_OLDEST_PYTHON = (3, 10)
_OLDEST_LANGGRAPH = (0, 6)
_loaders: list[_Loader] = []


def check_in(address: str) -> None:
    """Call this once `langgraph.pregel` has been imported."""
    from backedge.probe import ids, usercode

    usercode.note_loading()
    ids.track()
    version = langgraph_version()
    tell(address, langgraph=version, refusal=_too_old(version) or _set_hooks(address, version))


def watch_clients() -> None:
    """Call this once `langchain_core` has been imported."""
    if sys.version_info >= _OLDEST_PYTHON:
        from backedge.probe import triggers

        triggers.before_requests(_load_early)


def watch_savers() -> None:
    """Call this once `langgraph.checkpoint.base` has been imported."""
    if RERUN_VARIABLE in os.environ:
        from backedge.probe.shadow.classes import shadow_savers

        shadow_savers(sys.modules["langgraph.checkpoint.base"].BaseCheckpointSaver)


def watch_stores() -> None:
    """Call this once `langgraph.store.base` has been imported."""
    if sys.version_info >= _OLDEST_PYTHON:
        from backedge.probe import triggers
        from backedge.probe.shadow.classes import shadow_stores

        base = sys.modules["langgraph.store.base"].BaseStore
        triggers.before_stores(base, lambda: (dispatcher := _load_early()) and dispatcher.intercept())
        if RERUN_VARIABLE in os.environ:
            shadow_stores(base)


def tell_port(address: str, port: int) -> None:
    tell(address, port=port)


def guard(address: str) -> None:
    """Keeps a replayed process from having side effects."""
    from backedge.probe.guard.hook import GUARD

    GUARD.guard_process(lambda message: tell(address, blocked=message))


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
    try:
        from backedge.probe import lanes
        from backedge.probe.internals import hooks

        hooks.install(loader := _Loader(address, version))
        _loaders.append(loader)
        lanes.follow()
    except Exception as error:
        return _unknown(version, error)
    return ""


def _load_early() -> Any:
    """Returns the dispatcher, if there can be one. The program may have yet to import LangGraph."""
    if not _loaders:
        _import_langgraph()
    return _loaders[0]() if _loaders else None


@cache
def _import_langgraph() -> None:
    def load() -> None:
        with suppress(Exception):
            __import__("langgraph.pregel")

    on_own_thread(load)


def _unknown(version: str, error: Exception) -> str:
    return f"Backedge does not know its LangGraph, {version} ({type(error).__name__}: {error})."


class _Loader:
    """Gives the hooks their dispatcher. The first run in a process waits while another thread imports and connects."""

    _has_tried: bool

    def __init__(self, address: str, version: str) -> None:
        self._address, self._version = address, version
        self._dispatcher: Any = None
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def __call__(self) -> Any:
        if not self._has_tried:
            with self._lock:
                if not self._has_tried:
                    on_own_thread(self._load)
                    self._has_tried = True
        return self._dispatcher

    def _reset(self) -> None:
        self._lock, self._has_tried = threading.Lock(), False

    def _load(self) -> None:
        try:
            from backedge.probe.follow.dispatch import DISPATCHER
            from backedge.probe.watch.watcher import ProgramWatcher

            self._dispatcher, DISPATCHER.watcher = DISPATCHER, None
            with suppress(OSError):  # Backedge has gone, and the program goes on.
                DISPATCHER.watcher = ProgramWatcher(self._address, self._version)
                DISPATCHER.intercept()
        except Exception as error:
            tell(self._address, langgraph=self._version, refusal=_unknown(self._version, error))
