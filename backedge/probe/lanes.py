"""Numbers the threads, pool jobs and asyncio tasks that a program starts, so that a replay can tell equal ones apart.

A watched program imports this as soon as it has imported LangGraph, so it imports nothing slow.
"""

from __future__ import annotations

import asyncio
import sys
import threading
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache, partial, wraps
from types import FrameType
from typing import Any, Protocol

from backedge.probe.boot.sitecustomize import after_import
from backedge.probe.usercode import is_users

_PASSED_THROUGH = ("asyncio.tasks", "asyncio.taskgroups", "langchain_core.runnables")
"""These start tasks on their caller's behalf, in the order in which it asked."""


class Lane:
    """Work that runs in order. A root is a process's or a task's, and any other lane was started from its root."""

    def __init__(self, root: Lane | None = None, path: tuple[int, ...] = ()) -> None:
        self._root, self.path = root, path
        self._started: weakref.WeakKeyDictionary[Hashable, int] | None = None

    def current(self) -> Lane:
        """Returns the lane under this root in which the caller runs."""
        lanes = _thread.job, _task.get()
        return max((each for each in lanes if each and each._root is self), key=_depth, default=self)

    def branch(self, pool: Hashable) -> Lane:
        """Returns the lane of the next work that this one gives to a pool."""
        started = self._started = self._started or weakref.WeakKeyDictionary()
        index = started[pool] = started.get(pool, -1) + 1
        return Lane(self._root or self, (*self.path, index))


class Starter(Protocol):
    """The node on whose behalf work is started."""

    @property
    def lane(self) -> Lane: ...

    def carrying(self, work: Callable[..., Any]) -> Callable[..., Any]:
        """Returns the work so that another thread does it as part of the node."""


class _Thread(threading.local):
    """A context variable would not do: LangChain runs each job of its pools in a copy of another context."""

    job: Lane | None = None
    is_submitting = False


PROCESS = Lane()
find_starter: Callable[[], Starter | None] = lambda: None  # noqa: E731
"""The rest of the probe sets this, once it is loaded."""
_thread = _Thread()
_task: ContextVar[Lane | None] = ContextVar("lane", default=None)


@cache
def follow() -> None:
    """Wraps the ways to start parallel work, for the life of the process."""
    ThreadPoolExecutor.submit = _submitting(ThreadPoolExecutor.submit)  # type: ignore[method-assign]
    threading.Thread.start = _starting(threading.Thread.start)  # type: ignore[method-assign]
    _follow_tasks(asyncio.BaseEventLoop)
    after_import("uvloop", lambda: _follow_tasks(sys.modules["uvloop"].Loop))


def _submitting(submit: Any) -> Any:
    @wraps(submit)
    def submit_job(pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        starter = find_starter()
        lane = (starter.lane if starter else PROCESS).current()
        lane = lane.branch(pool) if _is_in_order(sys._getframe(1)) else lane
        _thread.is_submitting = True  # A worker that this starts will serve other lanes too.
        try:
            job = partial(_run_job, lane, starter.carrying(function) if starter else function)
            return submit(pool, job, *args, **kwargs)
        finally:
            _thread.is_submitting = False

    return submit_job


def _starting(start: Any) -> Any:
    @wraps(start)
    def start_thread(thread: threading.Thread) -> None:
        if not _thread.is_submitting and "run" not in vars(thread):
            starter = find_starter()
            if starter or is_users(sys._getframe(1).f_code.co_filename):
                lane = (starter.lane if starter else PROCESS).current().branch(threading.Thread)
                run = partial(_run_thread, thread)
                vars(thread)["run"] = partial(_run_job, lane, starter.carrying(run) if starter else run)
        start(thread)

    return start_thread


def _follow_tasks(loop_class: Any) -> None:
    create = loop_class.create_task

    @wraps(create)
    def create_task(loop: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not _is_for_the_user(sys._getframe(1)):
            return create(loop, *args, **kwargs)
        starter = find_starter()
        token = _task.set((starter.lane if starter else PROCESS).current().branch(asyncio.Task))
        try:
            return create(loop, *args, **kwargs)  # The task takes a copy of the context.
        finally:
            _task.reset(token)

    loop_class.create_task = create_task


def _is_in_order(caller: FrameType) -> bool:
    """An event loop's pool also runs libraries' callbacks, which come in no fixed order."""
    if caller.f_code.co_name != "run_in_executor" or caller.f_back is None:
        return True
    return caller.f_back.f_code is asyncio.to_thread.__code__ or is_users(caller.f_back.f_code.co_filename)


def _is_for_the_user(frame: FrameType | None) -> bool:
    """The tasks that a client starts for a real call would shift the numbers of those after them."""
    while frame and str(frame.f_globals.get("__name__")).startswith(_PASSED_THROUGH):
        frame = frame.f_back
    return frame is not None and is_users(frame.f_code.co_filename)


def _run_job(lane: Lane, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    before, _thread.job = _thread.job, lane
    try:
        return function(*args, **kwargs)
    finally:
        _thread.job = before


def _run_thread(thread: threading.Thread) -> None:
    del vars(thread)["run"]
    thread.run()


def _depth(lane: Lane) -> int:
    return len(lane.path)
