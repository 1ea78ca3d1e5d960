"""The calls that a watched program makes outside any node. Each is recorded as a small run of its own."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Callable
from traceback import walk_stack
from typing import Any

from backedge.model.progress import Waits
from backedge.model.verdicts import OUTSIDE
from backedge.probe import lanes
from backedge.probe.run.open_call import OpenCall
from backedge.probe.run.recording import Recording
from backedge.probe.run.scopes import ActiveTask, Handler, Place, Scope
from backedge.probe.usercode import is_users

_REPORTERS = ("langsmith", "langfuse", "langgraph_api", "langgraph_cli", "opentelemetry", "posthog", "sentry_sdk")
"""These send traces and statistics by themselves, on which nothing in the program depends."""

_open_run: Callable[[], Recording | None] | None = None
_open: set[_OutsideTask] = set()


class _OutsideTask(ActiveTask):
    def __init__(self, run: Recording) -> None:
        super().__init__(Handler(run), "", OUTSIDE, "", None, Waits())
        self.lane = lanes.PROCESS
        _open.add(self)

    def end_call(self, call: OpenCall, **fields: Any) -> None:
        super().end_call(call, **fields)
        self.end()

    def end(self) -> None:
        _open.discard(self)
        self.run.end(None)


def is_recorded() -> bool:
    """Says whether a call that is made now, outside any node, is one to record."""
    if _open_run is None:
        return False
    is_reporting = False
    for frame, _ in walk_stack(sys._getframe(1)):
        if is_users(frame.f_code.co_filename):
            return True
        is_reporting = is_reporting or str(frame.f_globals.get("__name__")).startswith(_REPORTERS)
    return not is_reporting


def new_scope() -> Scope | None:
    """Returns the scope for one call."""
    run = _open_run() if _open_run else None
    return Scope(_OutsideTask(run), "", Place()) if run else None


def drop(scope: Scope) -> None:
    """Ends a scope in which no call began after all, if it is one of these."""
    if isinstance(scope.task, _OutsideTask):
        scope.task.end()


def record_with(opener: Callable[[], Recording | None]) -> None:
    """`opener` begins the run for a call, unless Backedge has gone."""
    global _open_run
    _open_run = opener
    _open.clear()
    atexit.register(_end_streams)


def _end_streams() -> None:
    """Notes the responses that the program has not closed."""
    for task in list(_open):
        for call in list(task.calls):
            task.run.guarded(task.end_call, call)
