"""Describes an exception in the user's terms: with their frames, and without LangGraph's or ours."""

import asyncio
import linecache
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from types import CodeType, FrameType, TracebackType
from typing import NamedTuple, TypeAlias

from backedge.base.text import cut
from backedge.errors import BackedgeError
from backedge.model import Failure, Value
from backedge.model.notes import FailedRouter, Frame
from backedge.model.topology import NodePath
from backedge.probe.code.variables import outline, variables_of
from backedge.probe.internals.routing import Routing, routing_in
from backedge.probe.usercode import is_plumbing, is_users

_MAX_MESSAGE = 4_000
_MOST_FRAMES = 8
_LINES_BEFORE, _LINES_AFTER, _ROUTER_LINES = 5, 2, 15
_LINE_CHARACTERS = 400
_MOST_ROUTES = 50
_DOCS_LINK = re.compile(r"\nFor troubleshooting, visit: \S+ ?")


LaterFailure: TypeAlias = Callable[[], Failure]
"""Gives a failure. That reads source files, which a watched program's threads leave to the probe's."""
Stacks = list[list[tuple[str, int, str, None]]]
"""The file, line and function of each frame of some stacks, outermost first."""


class _Stop(NamedTuple):
    """A frame as it was when its exception passed, but for its source."""

    code: CodeType
    line: int
    variables: dict[str, Value]
    lines_after: int = _LINES_AFTER


def failure_of(error: BaseException, node: str | None = None) -> Failure:
    return later_failure(error, node)()


def later_failure(error: BaseException, node: str | None = None) -> LaterFailure:
    """Keeps the traceback, the notes and the variables as they are now. All may change as the exception rises."""
    bare = Failure(message_of(error), node=node)
    if isinstance(error, BackedgeError):
        return lambda: bare
    stops = [_Stop(frame.f_code, line, variables_of(frame)) for frame, line in _users_frames(error)]
    if node and (routing := routing_in([frame for frame, _ in traceback.walk_tb(error.__traceback__)])):
        bare, stops = replace(bare, router=_failed_router(routing)), stops or _router_stops(routing)
    return cache(partial(_failure, bare, error, error.__traceback__, [*getattr(error, "__notes__", ())], stops))


def message_of(error: BaseException) -> str:
    """Returns an exception's type and text."""
    if isinstance(error, BackedgeError):
        return str(error)
    try:
        text = str(error)
    except Exception:
        text = "<exception str() failed>"
    return f"{type(error).__name__}: {cut(_DOCS_LINK.sub('', text).strip(), _MAX_MESSAGE)}".removesuffix(": ")


def _failure(
    bare: Failure, error: BaseException, frames: TracebackType | None, notes: list[str], stops: list[_Stop]
) -> Failure:
    report = traceback.TracebackException(type(error), error, frames)
    vars(report)["__notes__"] = notes or None
    for each in _chain(report):
        each.stack = _users_part(each.stack)
    return replace(bare, traceback="".join(report.format()), frames=tuple(map(_with_source, stops)))


def _users_frames(error: BaseException) -> list[tuple[FrameType, int]]:
    """Returns the innermost of the user's frames, through each cause that was raised within them."""
    lines: dict[FrameType, int] = {}
    seen: set[int] = set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        lines.update(traceback.walk_tb(cause.__traceback__))
        grouped = cause.args[1][0] if type(cause).__name__ == "ExceptionGroup" else None
        context = cause.__context__ if not cause.__suppress_context__ else None
        # An exception that was being handled before the task began is no part of its failure.
        is_within = context is not None and context.__traceback__ and context.__traceback__.tb_frame in lines
        cause = next((each for each in (grouped, cause.__cause__) if each is not None), context if is_within else None)
    return [(frame, line) for frame, line in lines.items() if is_users(frame.f_code.co_filename)][-_MOST_FRAMES:]


def _failed_router(routing: Routing) -> FailedRouter:
    returned, choices = (tuple(map(outline, each[:_MOST_ROUTES])) for each in (routing.returned, routing.choices))
    return FailedRouter(routing.name, returned, choices)


def _router_stops(routing: Routing) -> list[_Stop]:
    """A router whose result leads nowhere has returned, and has no frame. Its definition and its state stand in."""
    if (code := routing.code) is None or not is_users(code.co_filename):
        return []
    return [_Stop(code, code.co_firstlineno, {"state": outline(routing.state)}, _ROUTER_LINES)]


def _with_source(stop: _Stop) -> Frame:
    code = stop.code
    first = max(code.co_firstlineno, stop.line - _LINES_BEFORE)
    last = min(max((line or 0 for _, _, line in code.co_lines()), default=0), stop.line + stop.lines_after)
    lines = linecache.getlines(code.co_filename)[first - 1 : max(last, stop.line)]
    source = "\n".join(cut(line.rstrip(), _LINE_CHARACTERS) for line in lines)
    return Frame(code.co_filename, stop.line, code.co_name, source, first, stop.variables)


def is_timeout(error: BaseException) -> bool:
    return isinstance(error, TimeoutError | asyncio.TimeoutError) or type(error).__name__ == "NodeTimeoutError"


def stacks_of(cancellation: BaseException | None, thread_ids: Iterable[int]) -> Stacks:
    """Says where an unfinished task stands: at the `await` that was cancelled, or else on one of its threads."""
    stacks = [_places(traceback.walk_tb(cancellation.__traceback__))] if cancellation else []
    tops = sys._current_frames()
    return stacks + [_places(traceback.walk_stack(tops[each]))[::-1] for each in thread_ids if each in tops]


def _places(frames: Iterable[tuple[FrameType, int]]) -> list[tuple[str, int, str, None]]:
    return [(frame.f_code.co_filename, line, frame.f_code.co_name, None) for frame, line in frames]


def _users_stack(stacks: Stacks) -> str:
    owns = (_users_part(traceback.StackSummary.from_list(stack)) for stack in stacks)
    return next(("".join(own.format()) for own in owns if own), "")


def timed_out(error: BaseException, unfinished: Mapping[NodePath, Stacks]) -> LaterFailure:
    """LangGraph raises a time-out from outside the nodes. `unfinished` gives each one's stacks, if they are known."""
    return cache(partial(_time_out, later_failure(error), getattr(error, "node", None), unfinished))


def _time_out(raised: LaterFailure, named: str | None, unfinished: Mapping[NodePath, Stacks]) -> Failure:
    failure = raised()
    late = [path for path in unfinished if named in path] or list(unfinished)
    late = [path for path in late if not any(other[:-1] == path for other in late)]
    if not late:
        return failure
    waits = [
        f"{'/'.join(path)} was waiting here (most recent call last):\n{stack}"
        for path in late
        if (stack := _users_stack(unfinished[path]))
    ]
    names = ["/".join(path) for path in late]
    message = failure.message if named else f"{failure.message} (while {', '.join(names)} ran)"
    details = "".join(waits) + message + "\n" if waits else failure.traceback
    return Failure(message, details, names[0] if len(names) == 1 else None)


def _users_part(frames: traceback.StackSummary) -> traceback.StackSummary:
    """From the user's first frame on."""
    first = next((index for index, frame in enumerate(frames) if is_users(frame.filename)), len(frames))
    return traceback.StackSummary.from_list([each for each in frames[first:] if not is_plumbing(each.filename)])


def _chain(report: traceback.TracebackException) -> Iterator[traceback.TracebackException]:
    yield report
    for linked in (report.__cause__, report.__context__, *(getattr(report, "exceptions", None) or ())):
        if linked:
            yield from _chain(linked)
