"""Finds async nodes that keep their event loop from other tasks, by looking at its stack from another thread."""

import asyncio
import inspect
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from traceback import walk_stack
from types import FrameType
from typing import NamedTuple

from backedge.model import Note, SourceSpan
from backedge.model.conventions import handlers_of
from backedge.model.observations import BlockedLoop
from backedge.probe.background import Ticker
from backedge.probe.usercode import is_users

_TICKER = Ticker(0.02)
_SAMPLES = 7
"""A block counts once it has been seen this often. Samples are counted, since a busy machine stretches time."""
_COROUTINE = inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_EXCUSED = ("importlib", "backedge.probe.", "bdb", "pdb")
"""Time in these modules is a first import, or the debugger's own."""


class Running(NamedTuple):
    task_id: str
    node: str
    ns: str
    checkpoint_id: str
    source: SourceSpan | None


@dataclass
class _Suspicion:
    """A coroutine has been on the stack since the loop was asked to set `turned`."""

    frame: FrameType
    turned: threading.Event
    samples: int = 0


class _Sampler:
    """Looks at one event loop, for all the runs that have tasks on it."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.watches: set[LoopWatch] = set()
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
            for watch in list(self.watches) if suspicion.samples == _SAMPLES else ():
                watch.blame(stack[depth:])


_samplers: dict[asyncio.AbstractEventLoop, _Sampler] = {}


class LoopWatch:
    """Watches one run on one event loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop, note: Callable[[str, Note], None]) -> None:
        self._loop, self._note = loop, note
        self._lock = threading.Lock()
        self._running: dict[str, Running] = {}
        self._unwitnessed: dict[str, tuple[Running, BlockedLoop]] = {}
        """By checkpoint, a block that no sibling had started early enough to meet."""

    def task_started(self, task: Running) -> None:
        """Call this on the loop's thread."""
        with self._lock:
            self._running[task.ns] = task
            block = self._unwitnessed.get(task.checkpoint_id)
            # A further try and an error handler come after the task, and were never ready beside it.
            if block and block[0].ns != task.ns and task.node not in handlers_of(block[0].node):
                self._report(*self._unwitnessed.pop(task.checkpoint_id), [task])
            sampler = _samplers.setdefault(self._loop, _Sampler(self._loop))
            sampler.watches.add(self)
            _TICKER.add(sampler)

    def task_ended(self, ns: str) -> None:
        with self._lock:
            self._running.pop(ns, None)
        if not self._running:
            self.close()

    def close(self) -> None:
        if sampler := _samplers.get(self._loop):
            sampler.watches.discard(self)
            if not sampler.watches:
                _samplers.pop(self._loop, None)
                _TICKER.discard(sampler)

    def blame(self, stack: Sequence[FrameType]) -> None:
        """`stack` starts with the coroutine that blocks."""
        with self._lock:
            tasks = list(self._running.values())
        suspects = [task for task in tasks if any(_is_in(frame, task.source) for frame in stack)]
        innermost = [task for task in tasks if not any(_encloses(task, other) for other in tasks)]
        # An async tool does not have its node on the stack. Any other coroutine may be no part of the graph.
        if not suspects and any(_module(frame).startswith("langchain_core.tools") for frame in stack):
            suspects = innermost
        if len({task.node for task in suspects}) != 1:
            return
        task, frame = suspects[0], stack[0]
        block = BlockedLoop(task.task_id, task.node, frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno)
        others = [each for each in innermost if each is not task and not _encloses(task, each)]
        if kept := [each for each in others if not _has_own_thread(each)]:
            self._report(task, block, kept)
        else:
            self._unwitnessed = {task.checkpoint_id: (task, block)}

    def _report(self, task: Running, block: BlockedLoop, kept: Sequence[Running]) -> None:
        self._note(task.checkpoint_id, replace(block, kept_waiting=tuple(each.node for each in kept)))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _has_own_thread(task: Running) -> bool:
    """A plain function that has started does not wait for the loop. A library's node may have an async twin."""
    return task.source is not None and is_users(task.source.path) and task.source.text.lstrip().startswith("def ")


def _encloses(outer: Running, inner: Running) -> bool:
    return inner.ns.startswith(outer.ns + "|")


def _is_in(frame: FrameType, span: SourceSpan | None) -> bool:
    code = frame.f_code
    return (
        span is not None
        and code.co_filename == span.path
        and 0 <= code.co_firstlineno - span.line < span.text.count("\n")
    )
