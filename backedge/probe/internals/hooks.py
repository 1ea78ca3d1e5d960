"""Wraps the few methods of LangGraph through which every run passes. They do nothing for a loop that is not followed.

A watched program imports this as soon as it has imported LangGraph, so it imports nothing slow.
"""

from __future__ import annotations

import sys
import weakref
from collections.abc import AsyncIterator, Callable, Mapping
from functools import wraps
from types import FrameType
from typing import Any, Protocol

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import Pregel
from langgraph.pregel._algo import PregelScratchpad  # type: ignore[attr-defined]  # Its own module has moved.
from langgraph.pregel._loop import AsyncPregelLoop, PregelLoop, SyncPregelLoop
from langgraph.pregel._runner import PregelRunner
from langgraph.pregel._write import ChannelWrite

from backedge.probe.internals import Graph
from backedge.probe.internals.savers import saver_made


class Pause(Protocol):
    def wait(self) -> None: ...

    async def wait_async(self) -> None: ...


class Followed(Protocol):
    """A loop that is part of a recorded run."""

    def after_put_checkpoint(self) -> None: ...

    def after_put_writes(self, task_id: str, writes: Any) -> None: ...

    def before_step(self) -> Pause | None: ...

    def before_exit(self, error: BaseException | None) -> Pause | None: ...

    def closed(self, error: BaseException | None) -> None: ...


class Dispatcher(Protocol):
    """What the hooks call. None of its methods may raise."""

    def opened(self, raw_loop: Any, graph: Graph | None) -> Followed | None: ...

    def refused(self, graph: Graph | None, config: Mapping[str, Any], error: Exception) -> None: ...

    def updated(self, *about: Any) -> None: ...

    async def aupdated(self, *about: Any) -> None: ...

    def node_returned(self, manager: Any, value: Any) -> None: ...

    def interrupt_called(self, frame: FrameType, slot: int, answered: bool) -> None: ...


_WATCHED, _OPENED = "_backedge_loop", "_backedge_opened"
_graphs: weakref.WeakValueDictionary[int, Graph] = weakref.WeakValueDictionary()
"""A loop holds its graph's nodes and not the graph, so this finds a graph by the identity of its nodes."""
_loaders: list[Callable[[], Dispatcher | None]] = []


def install(load_dispatcher: Callable[[], Dispatcher | None]) -> None:
    """Raises AttributeError, and wraps nothing, where LangGraph lacks a method. A second call does nothing."""
    if _loaders:
        return
    wrapped = [(owner, name, wraps(getattr(owner, name))(wrap(getattr(owner, name)))) for owner, name, wrap in _HOOKS]
    _loaders.append(load_dispatcher)
    for owner, name, method in wrapped:
        setattr(owner, name, method)


def _dispatcher() -> Dispatcher | None:
    return _loaders[0]()


def _watched(loop: object) -> Followed | None:
    return getattr(loop, _WATCHED, None)


def _close(loop: object, error: BaseException | None) -> None:
    if watched := vars(loop).pop(_WATCHED, None):
        watched.closed(error)


def _defaults(original: Any) -> Any:
    def method(graph: Graph, config: Any, *args: Any, **kwargs: Any) -> Any:
        _graphs[id(graph.nodes)] = graph
        try:
            return original(graph, config, *args, **kwargs)
        except Exception as error:
            _refuse(graph, config, error)
            raise

    return method


def _refuse(graph: Graph | None, config: Mapping[str, Any], error: Exception) -> None:
    if dispatcher := _dispatcher():
        dispatcher.refused(graph, config, error)


def _enter(original: Any) -> Any:
    def method(loop: Any) -> Any:
        try:
            return original(loop)
        except Exception as error:
            _failed_to_enter(loop, error)
            raise

    return method


def _aenter(original: Any) -> Any:
    async def method(loop: Any) -> Any:
        try:
            return await original(loop)
        except Exception as error:
            _failed_to_enter(loop, error)
            raise

    return method


def _failed_to_enter(loop: Any, error: Exception) -> None:
    """Its checkpointer may have raised, before any recording was opened."""
    if _OPENED not in vars(loop):
        _refuse(_graphs.get(id(loop.nodes)), loop.config, error)


def _coerce_context(original: Any) -> Any:
    def function(*args: Any) -> Any:
        try:
            return original(*args)
        except Exception as error:
            caller = sys._getframe(1).f_locals
            _refuse(caller.get("self"), caller.get("config") or {}, error)
            raise

    return function


def _write(original: Any) -> Any:
    """The first writer of a task is given what its node returned."""

    def method(writer: Any, input: Any, config: Any = None, **kwargs: Any) -> Any:
        if config and (dispatcher := _dispatcher()):
            dispatcher.node_returned(config.get("callbacks"), input)
        return original(writer, input, config, **kwargs)

    return method


def _first(original: Any) -> Any:
    def method(loop: Any, *args: Any, **kwargs: Any) -> Any:
        setattr(loop, _OPENED, True)
        if (dispatcher := _dispatcher()) and (watched := dispatcher.opened(loop, _graphs.get(id(loop.nodes)))):
            setattr(loop, _WATCHED, watched)
        try:
            return original(loop, *args, **kwargs)
        except BaseException as error:
            _close(loop, error)  # The loop was never entered, so it never exits.
            raise

    return method


def _put_writes(original: Any) -> Any:
    def method(loop: Any, task_id: str, writes: Any, *args: Any, **kwargs: Any) -> None:
        original(loop, task_id, writes, *args, **kwargs)
        if writes and (watched := _watched(loop)):
            watched.after_put_writes(task_id, writes)

    return method


def _put_checkpoint(original: Any) -> Any:
    def method(loop: Any, *args: Any, **kwargs: Any) -> None:
        original(loop, *args, **kwargs)
        if watched := _watched(loop):
            watched.after_put_checkpoint()

    return method


def _tick(original: Any) -> Any:
    def method(runner: Any, *args: Any, **kwargs: Any) -> Any:
        watched = _watched(getattr(kwargs.get("schedule_task"), "__self__", None))
        if watched and (pause := watched.before_step()):
            pause.wait()
        return original(runner, *args, **kwargs)

    return method


def _atick(original: Any) -> Any:
    async def after(pause: Any, ticks: AsyncIterator[None]) -> AsyncIterator[None]:
        await pause.wait_async()
        async for _ in ticks:
            yield

    def method(runner: Any, *args: Any, **kwargs: Any) -> Any:
        watched = _watched(getattr(kwargs.get("schedule_task"), "__self__", None))
        pause, ticks = watched and watched.before_step(), original(runner, *args, **kwargs)
        return after(pause, ticks) if pause else ticks

    return method


def _exit(original: Any) -> Any:
    def method(loop: Any, kind: Any, error: BaseException | None, traceback: Any) -> Any:
        try:
            try:
                if (watched := _watched(loop)) and (pause := watched.before_exit(error)):
                    pause.wait()
            finally:
                suppressed = original(loop, kind, error, traceback)
        except BaseException as raised:
            _close(loop, raised)
            raise
        _close(loop, error)
        return suppressed

    return method


def _aexit(original: Any) -> Any:
    async def method(loop: Any, kind: Any, error: BaseException | None, traceback: Any) -> Any:
        try:
            try:
                if (watched := _watched(loop)) and (pause := watched.before_exit(error)):
                    await pause.wait_async()
            finally:
                suppressed = await original(loop, kind, error, traceback)
        except BaseException as raised:
            _close(loop, raised)
            raise
        _close(loop, error)
        return suppressed

    return method


def _update(original: Any) -> Any:
    def method(graph: Graph, config: Any, supersteps: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(graph, config, supersteps, *args, **kwargs)
        if dispatcher := _dispatcher():
            dispatcher.updated(graph, config, result, len(supersteps))
        return result

    return method


def _aupdate(original: Any) -> Any:
    async def method(graph: Graph, config: Any, supersteps: Any, *args: Any, **kwargs: Any) -> Any:
        result = await original(graph, config, supersteps, *args, **kwargs)
        if dispatcher := _dispatcher():
            await dispatcher.aupdated(graph, config, result, len(supersteps))
        return result

    return method


class _InterruptTap:
    """Stands for one of the two functions that `interrupt()` calls on its task, however the program imported it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        result, frame = self._function(*args, **kwargs), sys._getframe(1)
        if frame.f_code.co_name == "interrupt" and (dispatcher := _dispatcher()):
            answers = getattr(frame.f_locals.get("scratchpad"), "resume", ())
            if args or kwargs:  # No earlier answer was its own, so it has asked for a new one.
                dispatcher.interrupt_called(frame, len(answers), result is not None)
            elif result < len(answers):
                dispatcher.interrupt_called(frame, result, True)
        return result


def _scratchpad(original: Any) -> Any:
    def method(scratchpad: Any, *args: Any, **kwargs: Any) -> None:
        for name in ("interrupt_counter", "get_null_resume"):
            if name in kwargs and not isinstance(kwargs[name], _InterruptTap):
                kwargs[name] = _InterruptTap(kwargs[name])
        original(scratchpad, *args, **kwargs)

    return method


def _saver(original: Any) -> Any:
    def method(saver: Any, *args: Any, **kwargs: Any) -> None:
        original(saver, *args, **kwargs)
        saver_made(saver, sys._getframe(1))

    return method


_HOOKS: list[tuple[object, str, Callable[[Any], Any]]] = [
    (Pregel, "_defaults", _defaults),
    (Pregel, "bulk_update_state", _update),
    (Pregel, "abulk_update_state", _aupdate),
    (SyncPregelLoop, "__enter__", _enter),
    (AsyncPregelLoop, "__aenter__", _aenter),
    (PregelLoop, "_first", _first),
    (ChannelWrite, "invoke", _write),
    (ChannelWrite, "ainvoke", _write),
    (PregelLoop, "put_writes", _put_writes),
    (PregelLoop, "_put_checkpoint", _put_checkpoint),
    (SyncPregelLoop, "__exit__", _exit),
    (AsyncPregelLoop, "__aexit__", _aexit),
    (PregelRunner, "tick", _tick),
    (PregelRunner, "atick", _atick),
    (PregelScratchpad, "__init__", _scratchpad),
    (InMemorySaver, "__init__", _saver),
]
if hasattr(sys.modules[Pregel.__module__], "_coerce_context"):  # LangGraph 0.6.0 takes a context as it is given.
    _HOOKS.append((sys.modules[Pregel.__module__], "_coerce_context", _coerce_context))
