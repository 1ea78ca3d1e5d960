"""Says where the running tasks stand now, by looking at their threads and coroutines from another thread."""

import asyncio
import linecache
import sys
from collections.abc import Collection, Iterator
from traceback import walk_stack
from types import FrameType
from typing import Any

from backedge.model.notes import Frame
from backedge.model.protocol import TaskStack
from backedge.probe.background import now
from backedge.probe.internals.awaiting import awaited_tasks
from backedge.probe.run.scopes import ActiveTask
from backedge.probe.usercode import is_plumbing, is_users

_MOST_TASKS, _MOST_FRAMES = 50, 60
_LINES_BEFORE, _LINES_AFTER = 3, 1
_RUNNER = "langgraph.pregel."
"""The frames of these modules, and all that called them, are outside the task."""


def stacks_now(tasks: Collection[ActiveTask]) -> tuple[TaskStack, ...]:
    """Returns those of the tasks that run no subgraph just now. A task that works on several threads has several."""
    callers = {task.caller for task in tasks}
    innermost = [task for task in tasks if task not in callers][:_MOST_TASKS]
    return tuple(stack for task in innermost for stack in _stacks_of(task))


def _stacks_of(task: ActiveTask) -> Iterator[TaskStack]:
    tops = sys._current_frames()
    stacks = [_inside(_thread_frames(tops[each])) for each in list(task.thread_ids) if each in tops]
    stacks += map(_inside, _awaiting(task.asyncio_task, []) if task.asyncio_task else ())
    # The others only wait for these. With none of the user's code, the deepest says most.
    own = [each for each in stacks if any(is_users(frame.f_code.co_filename) for frame in each)]
    calls = tuple(f"{call.kind} {call.name}" for call in list(task.calls))
    for frames in own or [max(stacks, key=len, default=[])]:
        shown = frames[-_MOST_FRAMES:]
        users = tuple(index for index, frame in enumerate(shown) if is_users(frame.f_code.co_filename))
        yield TaskStack(task.path, now() - task.stopwatch.started_at, calls, tuple(map(_described, shown)), users)


def _thread_frames(top: FrameType) -> list[FrameType]:
    return [frame for frame, _ in walk_stack(top)][::-1]


def _awaiting(task: "asyncio.Task[Any]", outer: list[FrameType]) -> Iterator[list[FrameType]]:
    """Yields the chain of coroutines to each place at which a task, or one that it awaits, stands."""
    frames = list(outer)
    awaited: object = task.get_coro()
    while frame := getattr(awaited, "cr_frame", None) or getattr(awaited, "gi_frame", None):
        if getattr(awaited, "cr_running", False):  # It is not suspended, so the rest is on its event loop's thread.
            running = (_thread_frames(top) for top in sys._current_frames().values())
            yield frames + next((stack[stack.index(frame) :] for stack in running if frame in stack), [frame])
            return
        frames.append(frame)
        awaited = getattr(awaited, "cr_await", None) or getattr(awaited, "gi_yieldfrom", None)
    if not (inner := awaited_tasks(task)):
        yield frames
    for each in inner:
        yield from _awaiting(each, frames)


def _inside(frames: list[FrameType]) -> list[FrameType]:
    """Leaves out what called the task, and the probe's own frames."""
    modules = [str(frame.f_globals.get("__name__")) for frame in frames]
    first = max((index + 1 for index, module in enumerate(modules) if module.startswith(_RUNNER)), default=0)
    return [frame for frame in frames[first:] or frames if not is_plumbing(frame.f_code.co_filename)]


def _described(frame: FrameType) -> Frame:
    code, line = frame.f_code, frame.f_lineno or 0
    first = max(code.co_firstlineno, line - _LINES_BEFORE, 1)
    last = min(line + _LINES_AFTER, max(line, *(each or 0 for _, _, each in code.co_lines())))
    source = "".join(linecache.getlines(code.co_filename)[first - 1 : last]).rstrip()
    return Frame(code.co_filename, line, code.co_name, source, first)
