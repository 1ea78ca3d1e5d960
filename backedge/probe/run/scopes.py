"""Says which task, and which call in it, the caller is running in: in LangChain's threads, and in the user's own."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, Literal, NamedTuple
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import register_configure_hook

from backedge.model import Note
from backedge.model.notes import CallKind
from backedge.model.progress import Waits
from backedge.model.topology import NodePath
from backedge.probe import lanes
from backedge.probe.background import running_loop
from backedge.probe.guard.hook import GUARD
from backedge.probe.guard.rules import Actor
from backedge.probe.run.open_call import OpenCall
from backedge.probe.run.recording import Recording
from backedge.probe.run.stopwatch import Stopwatch
from backedge.probe.run.tasklog import TaskLog

_WayOut = Literal["", "guarded", "open"]


class Place(NamedTuple):
    """What tells a call from its equals in parallel work. The fields are those of `Call`."""

    position: tuple[int, ...] = ()
    lane: tuple[int, ...] = ()
    within: tuple[OpenCall, ...] = ()

    def at(self, indexes: tuple[int, ...]) -> Place:
        """Returns the place of a task that starts from this one."""
        return Place(self.position + indexes, self.lane, self.within)


class Handler(BaseCallbackHandler):
    """The callback handler of a recorded run. All within the run inherits it, which is how a `print` finds its task."""

    def __init__(self, run: Recording) -> None:
        self.run = run
        self.scopes: dict[UUID | None, Scope] = {}
        """By LangChain's id for each of its runs."""


class ActiveTask:
    """One try of a task."""

    def __init__(
        self, handler: Handler, ns: str, path: NodePath, checkpoint_id: str, caller: ActiveTask | None, waits: Waits
    ) -> None:
        """`caller` is the task whose subgraph this one is in. `waits` is shared by the tasks of a step."""
        self.handler, self.run, self.waits = handler, handler.run, waits
        self.id, self.ns, self.node, self.path = ns.rpartition(":")[2], ns, path[-1], path
        self.checkpoint_id, self.caller = checkpoint_id, caller
        self.log = TaskLog(self.id, self.node, partial(self.run.note, checkpoint_id))
        self.event_loop = running_loop()
        self.asyncio_task = asyncio.current_task() if self.event_loop else None
        self.thread_ids = [] if self.event_loop else [threading.get_ident()]
        """The threads that work for it now. An async run gives a sync node to a pool."""
        self.stopwatch: Stopwatch = Stopwatch(caller.stopwatch if caller else None)
        self.is_over = False
        self.calls: dict[OpenCall, None] = {}
        """Those that have started and not ended."""
        self.lane = lanes.Lane()

    def note(self, note: Note) -> None:
        self.waits.add(note)
        self.run.note(self.checkpoint_id, note)

    def end_call(self, call: OpenCall, **fields: Any) -> None:
        """Notes a call with these last fields, unless it has ended already."""
        if self.calls.pop(call, call) is None:
            call.fields |= fields
            saved = 0.0 if call.fields["parent_id"] else call.fields.get("recorded_seconds", 0.0)
            self.waits.add_call(self.id, call.kind, call.close(), saved)
            self.run.add(partial(call.note, self.checkpoint_id))


class Scope(NamedTuple):
    """What one of LangChain's runs is part of."""

    task: ActiveTask
    ns: str
    place: Place
    call: OpenCall | None = None
    """The innermost call of a model, a tool or a `@task`."""
    durable: bool = False
    """It is inside a `@task`, whose result a resumed run reuses."""

    def start_call(self, key: object, kind: CallKind, name: str, values: dict[str, bytes], **fields: Any) -> Scope:
        """Starts a call, and returns the scope inside it."""
        task, parent_id = self.task, self.call.id if self.call else None
        own = {"task_id": task.id, "node": task.node, "durable": self.durable, "parent_id": parent_id}
        call = OpenCall(key, kind, name, own | fields, values)
        task.calls[call] = None
        position, lane, within = self.place
        return Scope(task, self.ns, Place(position, lane, (*within, call)), call, self.durable)

    def enclosing(self) -> Iterator[OpenCall]:
        """Yields the calls that it is inside."""
        return (call for call in self.place.within if call.is_open)

    def must_run(self, reason: str) -> None:
        """The calls that it is inside have done something that no recorded answer would do again."""
        for call in self.enclosing():
            call.must_run(reason)

    @property
    def lane(self) -> lanes.Lane:
        return self.task.lane

    def carrying(self, work: Callable[..., Any]) -> Callable[..., Any]:
        """Returns the work so that another thread does it in this scope. The thread's context is untouched."""
        return partial(_run_inheriting, _Inherited(self, _way_out()), work)

    def actor(self) -> Actor:
        """Describes it for the guard against side effects."""
        task, calls = self.task, list(self.enclosing())
        paths = ("/".join(task.path[: end + 1]) for end in range(len(task.path)))
        is_rerun = not {*task.path, *paths, *(call.name for call in calls)}.isdisjoint(GUARD.rules.rerun)
        tool = next((call.name for call in reversed(calls) if call.kind == "tool"), "")
        return Actor(task.run.id, task.checkpoint_id, task.path, tool, _way_out() == "open", is_rerun)


class _Inherited(NamedTuple):
    """What a thread has from the task that gave it its work."""

    scope: Scope
    way_out: _WayOut


class _Thread(threading.local):
    """A context variable would not do: LangChain runs each job of its pools in a copy of another context."""

    inherited: _Inherited | None = None


_thread = _Thread()
_narrowing: ContextVar[Scope | None] = ContextVar("narrowing", default=None)
_goes_out: ContextVar[_WayOut] = ContextVar("goes_out", default="")


def handler_among(handlers: Iterable[Any]) -> Handler | None:
    for each in handlers:
        if isinstance(each, Handler) and each.run.is_live:
            return each
    return None


def current_scope() -> Scope | None:
    """Returns the scope that the caller is running in, if it is in a task of a run that is being recorded."""
    manager: Any = (var_child_runnable_config.get() or {}).get("callbacks")
    handler = handler_among(getattr(manager, "handlers", ()))
    if handler and (scope := handler.scopes.get(manager.parent_run_id)):
        return narrowed(scope)
    inherited = _thread.inherited
    return (
        narrowed(inherited.scope)
        if inherited and not inherited.scope.task.is_over and inherited.scope.task.run.is_live
        else None
    )


def place_of(scope: Scope) -> Place:
    lane = scope.lane.current().path
    return scope.place._replace(lane=scope.place.lane + lane) if lane else scope.place


@contextmanager
def inside(scope: Scope) -> Iterator[None]:
    """Whatever is called meanwhile is inside the scope's call. LangChain says so only for tools."""
    token = _narrowing.set(scope)
    GUARD.enter(token)
    try:
        yield
    finally:
        _narrowing.reset(token)
        GUARD.leave(token)


def narrowed(scope: Scope) -> Scope:
    inner = _narrowing.get()
    is_further_in = inner and inner.task is scope.task and set(scope.place.within) < set(inner.place.within)
    return inner if inner and is_further_in else scope


@contextmanager
def going_out(*, is_guarded: bool = False) -> Iterator[None]:
    """Whatever a call does on its way out is part of that call. It is not recorded, nor stopped unless `is_guarded`."""
    token = _goes_out.set("guarded" if is_guarded else "open")
    GUARD.enter(token)
    try:
        yield
    finally:
        _goes_out.reset(token)
        GUARD.leave(token)


def is_going_out() -> bool:
    return bool(_way_out())


def _way_out() -> _WayOut:
    inherited = _thread.inherited
    return _goes_out.get() or (inherited.way_out if inherited and not inherited.scope.task.is_over else "")


def _current_actor() -> Actor:
    scope = current_scope()
    asker = scope and scope.task.run.asker
    return scope.actor() if scope and asker and asker.asking.is_guarded else Actor(is_going_out=_way_out() == "open")


GUARD.find_actor = _current_actor


@cache
def follow_threads() -> None:
    """Hands a task's scope to the threads that it starts and the jobs that it submits."""
    lanes.find_starter = current_scope
    lanes.follow()
    register_configure_hook(_CurrentHandler(), inheritable=True, handle_class=Handler)  # type: ignore[arg-type]


class _CurrentHandler:
    """Gives LangChain the handler for a call that has lost its config, or has been given other callbacks."""

    def get(self) -> Handler | None:
        return scope.task.handler if (scope := current_scope()) else None


def _run_inheriting(inherited: _Inherited, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    before, _thread.inherited = _thread.inherited, inherited
    thread_ids, thread_id = inherited.scope.task.thread_ids, threading.get_ident()
    thread_ids.append(thread_id)
    GUARD.post()
    try:
        return function(*args, **kwargs)
    finally:
        thread_ids.remove(thread_id)
        _thread.inherited = before
        GUARD.post()
