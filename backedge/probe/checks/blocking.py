"""Finds async nodes that keep their event loop from other tasks, by looking at its stack from another thread."""

import asyncio
import inspect
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from traceback import walk_stack
from types import FrameType

from backedge.model import SourceSpan
from backedge.model.conventions import handlers_of, is_within
from backedge.model.observations import BlockedLoop
from backedge.probe.background import Ticker
from backedge.probe.code.spans import read
from backedge.probe.run.scopes import ActiveTask
from backedge.probe.usercode import is_users

_TICKER = Ticker(0.02)
_SAMPLES = 7
"""A block counts once it has been seen this often. Samples are counted, since a busy machine stretches time."""
_COROUTINE = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_EXCUSED = ("importlib", "backedge.probe.", "bdb", "pdb")
"""Time in these modules is a first import, or the debugger's own."""


@dataclass
class _Suspicion:
    """A coroutine has been on the stack since the loop was asked to set `turned`."""

    frame: FrameType
    turned: threading.Event
    samples: int = 0


class _Sampler:
    """Looks at one event loop, for all the runs that have tasks on it."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.tasks: dict[ActiveTask, LoopWatch] = {}
        self._loop, self._thread_id = loop, threading.get_ident()
        self._suspicion: _Suspicion | None = None

    def __call__(self) -> None:
        top = sys._current_frames().get(self._thread_id)
        stack = [frame for frame, _ in walk_stack(top)] if top else []
        depth = next((index for index, frame in enumerate(stack) if frame.f_code.co_flags & _COROUTINE), None)
        if depth is None or not is_users(stack[depth].f_code.co_filename):
            self._suspicion = None
            return
        suspicion = self._suspicion
        if suspicion is None or suspicion.frame is not stack[depth] or suspicion.turned.is_set():
            suspicion = self._suspicion = _Suspicion(stack[depth], threading.Event())
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(suspicion.turned.set)
        if not any(_module(frame).startswith(_EXCUSED) for frame in stack[:depth]):
            suspicion.samples += 1
            tasks = self.tasks.copy() if suspicion.samples == _SAMPLES else {}
            for watch in set(tasks.values()):
                watch.blame([task for task in tasks if tasks[task] is watch], stack[depth:])


_samplers: dict[asyncio.AbstractEventLoop, _Sampler] = {}


class LoopWatch:
    """Watches the async tasks of one run."""

    def __init__(self) -> None:
        self._sources: dict[ActiveTask, SourceSpan | None] = {}
        self._unwitnessed: tuple[ActiveTask, BlockedLoop] | None = None
        """A block that no sibling had started early enough to meet."""

    def add(self, task: ActiveTask, source: SourceSpan | None) -> None:
        """Call this as a task starts, on its thread."""
        if (loop := task.event_loop) is None:
            return
        if (unwitnessed := self._unwitnessed) and _was_ready_beside(task, unwitnessed[0]):
            self._unwitnessed = None
            _report(*unwitnessed, [task])
        self._sources[task] = source
        sampler = _samplers.setdefault(loop, _Sampler(loop))
        sampler.tasks[task] = self
        _TICKER.add(sampler)

    def discard(self, task: ActiveTask) -> None:
        self._sources.pop(task, None)
        if task.event_loop and (sampler := _samplers.get(task.event_loop)):
            sampler.tasks.pop(task, None)
            if not sampler.tasks:
                _samplers.pop(task.event_loop, None)
                _TICKER.discard(sampler)

    def blame(self, tasks: Sequence[ActiveTask], stack: Sequence[FrameType]) -> None:
        """`tasks` are the run's on the loop, and `stack` starts with the coroutine that blocks it."""
        sources = {task: read(self._sources.get(task)) for task in tasks}
        suspects = [task for task in tasks if any(_is_in(frame, sources[task]) for frame in stack)]
        innermost = [task for task in tasks if not any(is_within(other.ns, task.ns) for other in tasks)]
        # An async tool does not have its node on the stack. Any other coroutine may be no part of the graph.
        if not suspects and any(_module(frame).startswith("langchain_core.tools") for frame in stack):
            suspects = innermost
        if len({task.node for task in suspects}) != 1:
            return
        task, frame = suspects[0], stack[0]
        block = BlockedLoop(task.id, task.node, frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno)
        others = [each for each in innermost if each is not task and not is_within(each.ns, task.ns)]
        if kept := [each for each in others if not _has_own_thread(sources[each])]:
            _report(task, block, kept)
        else:
            self._unwitnessed = task, block


def _report(task: ActiveTask, block: BlockedLoop, kept: Sequence[ActiveTask]) -> None:
    task.note(replace(block, kept_waiting=tuple(each.node for each in kept)))


def _was_ready_beside(task: ActiveTask, blocker: ActiveTask) -> bool:
    """A further try and an error handler come after a task, and were never ready beside it."""
    is_alongside = task.checkpoint_id == blocker.checkpoint_id and task.event_loop is blocker.event_loop
    return is_alongside and task.ns != blocker.ns and task.node not in handlers_of(blocker.node)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _has_own_thread(source: SourceSpan | None) -> bool:
    """A plain function that has started does not wait for the loop. A library's node may have an async twin."""
    return source is not None and is_users(source.path) and source.text.lstrip().startswith("def ")


def _is_in(frame: FrameType, span: SourceSpan | None) -> bool:
    code = frame.f_code
    return (
        span is not None
        and code.co_filename == span.path
        and 0 <= code.co_firstlineno - span.line < span.text.count("\n")
    )
