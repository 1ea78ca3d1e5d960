"""Says which task, and which call in it, the caller is running in: in LangChain's threads, and in the user's own."""

from __future__ import annotations

import asyncio
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial, wraps
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import register_configure_hook

from backedge.model import Note
from backedge.probe.background import running_loop
from backedge.probe.stopwatch import Stopwatch
from backedge.probe.tasklog import TaskLog
from backedge.probe.usercode import is_users

if TYPE_CHECKING:
    from backedge.probe.checks.mutations import GivenState
    from backedge.probe.checks.questions import Questions
    from backedge.probe.intercept.exchange import Exchange
    from backedge.probe.internals.loops import TaskInfo
    from backedge.probe.level import Level
    from backedge.probe.recorder import Recorder


class Place(NamedTuple):
    """What tells a call from its equals in parallel work. The fields are those of `Call`."""

    position: tuple[int, ...] = ()
    lane: tuple[int, ...] = ()
    within: tuple[str, ...] = ()

    def at(self, indexes: tuple[int, ...]) -> Place:
        """Returns the place of a task that starts from this one."""
        return Place(self.position + indexes, self.lane, self.within)


class ActiveTask:
    """One try of a task. All that the probe knows of it is kept here, and `Recording.tasks` lists those that run."""

    def __init__(self, recorder: Recorder, level: Level, info: TaskInfo) -> None:
        self.recorder, self.calls, self.level, self.run = recorder, recorder.calls, level, level.run
        self.id, self.ns, self.node = info.id, info.ns, info.node
        self.path = (*level.namespace, self.node)
        self.checkpoint_id = level.checkpoint_id
        self.node_info = level.graph.nodes.get(self.node)
        self.log = TaskLog(self.id, self.node, partial(self.run.journal.add, self.checkpoint_id))
        self.event_loop = running_loop()
        self.thread_ids = [] if self.event_loop else [threading.get_ident()]
        """The threads that work for it now. An async run gives a sync node to a pool."""
        self.stopwatch = Stopwatch(level.stopwatch)
        self.is_over = False
        self.jobs: weakref.WeakKeyDictionary[object, int] | None = None
        """How many it has given each pool, and how many threads it has started."""
        self.given: GivenState | None = None
        self.questions: Questions | None = None

    def note(self, note: Note) -> None:
        self.run.note(self.checkpoint_id, note)


@dataclass(frozen=True)
class Scope:
    """What one of LangChain's runs is part of."""

    task: ActiveTask
    ns: str
    place: Place
    call_id: str | None = None
    """The innermost call of a model, a tool or a `@task`."""
    durable: bool = False
    """It is inside a `@task`, whose result a resumed run reuses."""

    def within(self, call_id: str) -> Scope:
        """Returns the scope inside one of its calls."""
        place = self.place._replace(within=(*self.place.within, call_id))
        return Scope(self.task, self.ns, place, call_id, self.durable)

    def enclosing(self) -> Iterator[Exchange]:
        """Yields the calls that it is inside."""
        return filter(None, map(self.task.calls.open.get, self.place.within))

    def must_run(self, reason: str) -> None:
        """The calls that it is inside have done something that no recorded answer would do again."""
        for exchange in self.enclosing():
            exchange.must_run(reason)


class RecorderBase(BaseCallbackHandler):
    """Lets a `Recorder` be told from other handlers here, where it cannot be imported."""


class _Inherited(NamedTuple):
    """What a thread has from the task that gave it its work."""

    scope: Scope
    lane: tuple[int, ...]
    goes_out: bool


class _Thread(threading.local):
    """A context variable would not do: LangChain runs each job of its pools in a copy of another context."""

    inherited: _Inherited | None = None
    is_submitting = False


_thread = _Thread()
_narrowing: ContextVar[Scope | None] = ContextVar("narrowing", default=None)
_goes_out: ContextVar[bool] = ContextVar("goes_out", default=False)


def recorder_among(handlers: Iterable[Any]) -> Recorder | None:
    recorders: Iterator[Any] = (each for each in handlers if isinstance(each, RecorderBase))
    return next((each for each in recorders if each.run.is_live), None)


def current_scope() -> Scope | None:
    """Returns the scope that the caller is running in, if it is in a task of a run that is being recorded."""
    manager: Any = (var_child_runnable_config.get() or {}).get("callbacks")
    recorder = recorder_among(getattr(manager, "handlers", ()))
    if recorder and (scope := recorder.scopes.get(manager.parent_run_id)):
        return narrowed(scope)
    inherited = _thread.inherited
    return (
        narrowed(inherited.scope)
        if inherited and not inherited.scope.task.is_over and inherited.scope.task.run.is_live
        else None
    )


def place_of(scope: Scope) -> Place:
    lane = _lane_in(scope.task)
    return scope.place._replace(lane=scope.place.lane + lane) if lane else scope.place


def unclaimed(run_manager: Any, kind: str) -> Exchange | None:
    """Returns the call that the caller does the work of, unless an outer method has claimed it.

    An async tool runs as a task of its own, with no run manager in sight. But it has its call's scope.
    """
    if recorder := recorder_among(getattr(run_manager, "handlers", ())):
        exchange = recorder.calls.open.get(str(run_manager.run_id))
    else:
        exchange = scope.task.calls.open.get(scope.call_id or "") if (scope := current_scope()) else None
    return exchange if exchange and exchange.call.kind == kind and not exchange.is_claimed else None


@contextmanager
def inside(scope: Scope, call_id: str) -> Iterator[None]:
    """Whatever is called meanwhile from a scope is inside one of its calls. LangChain says so only for tools."""
    token = _narrowing.set(scope.within(call_id))
    try:
        yield
    finally:
        _narrowing.reset(token)


def narrowed(scope: Scope) -> Scope:
    inner = _narrowing.get()
    is_further_in = inner and inner.task is scope.task and set(scope.place.within) < set(inner.place.within)
    return inner if inner and is_further_in else scope


@contextmanager
def going_out() -> Iterator[None]:
    """Whatever a call that goes out does on its way is part of that call, and is neither recorded nor stopped."""
    token = _goes_out.set(True)
    try:
        yield
    finally:
        _goes_out.reset(token)


def is_going_out() -> bool:
    return _goes_out.get() or bool(
        _thread.inherited and _thread.inherited.goes_out and not _thread.inherited.scope.task.is_over
    )


@cache
def follow_threads() -> None:
    """Hands a task's scope to the threads that it starts and the jobs that it submits. Their context is untouched."""
    submit: Any = ThreadPoolExecutor.submit
    start = threading.Thread.start

    @wraps(submit)
    def submit_job(pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (scope := current_scope()) is None:
            return submit(pool, function, *args, **kwargs)
        job = _count_job(scope, pool) if _is_in_order(sys._getframe(1)) else ()
        _thread.is_submitting = True  # A worker that this starts will serve other tasks too.
        try:
            return submit(pool, partial(_run_inheriting, _inheritance(scope, job), function), *args, **kwargs)
        finally:
            _thread.is_submitting = False

    @wraps(start)
    def start_thread(thread: threading.Thread) -> None:
        if not _thread.is_submitting and "run" not in vars(thread) and (scope := current_scope()):
            vars(thread)["run"] = partial(_run_thread, _inheritance(scope, _count_job(scope, threading.Thread)), thread)
        start(thread)

    ThreadPoolExecutor.submit, threading.Thread.start = submit_job, start_thread  # type: ignore[method-assign, assignment]
    register_configure_hook(_CurrentRecorder(), inheritable=True, handle_class=RecorderBase)  # type: ignore[arg-type]


class _CurrentRecorder:
    """Gives LangChain the recorder for a call that has lost its config, or has been given other callbacks."""

    def get(self) -> Recorder | None:
        return scope.task.recorder if (scope := current_scope()) else None


def _is_in_order(caller: FrameType) -> bool:
    """An event loop's pool also runs libraries' callbacks, which come in no fixed order."""
    if caller.f_code.co_name != "run_in_executor" or caller.f_back is None:
        return True
    return caller.f_back.f_code is asyncio.to_thread.__code__ or is_users(caller.f_back.f_code.co_filename)


def _count_job(scope: Scope, pool: object) -> tuple[int, ...]:
    jobs = scope.task.jobs = scope.task.jobs or weakref.WeakKeyDictionary()
    jobs[pool] = jobs.get(pool, -1) + 1
    return (jobs[pool],)


def _lane_in(task: ActiveTask) -> tuple[int, ...]:
    inherited = _thread.inherited
    return inherited.lane if inherited and inherited.scope.task is task else ()


def _inheritance(scope: Scope, job: tuple[int, ...]) -> _Inherited:
    return _Inherited(scope, _lane_in(scope.task) + job, is_going_out())


def _run_inheriting(inherited: _Inherited, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    before, _thread.inherited = _thread.inherited, inherited
    thread_ids, thread_id = inherited.scope.task.thread_ids, threading.get_ident()
    thread_ids.append(thread_id)
    try:
        return function(*args, **kwargs)
    finally:
        thread_ids.remove(thread_id)
        _thread.inherited = before


def _run_thread(inherited: _Inherited, thread: threading.Thread) -> None:
    del vars(thread)["run"]
    _run_inheriting(inherited, thread.run)
