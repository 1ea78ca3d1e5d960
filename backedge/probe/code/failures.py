"""Describes an exception in the user's terms: with their frames, and without LangGraph's or ours."""

import asyncio
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from types import FrameType, TracebackType
from typing import TypeAlias

from backedge.base.text import cut
from backedge.errors import BackedgeError
from backedge.model import Failure
from backedge.model.topology import NodePath
from backedge.probe.usercode import is_plumbing, is_users

_MAX_MESSAGE = 4_000
_DOCS_LINK = re.compile(r"\nFor troubleshooting, visit: \S+ ?")


LaterFailure: TypeAlias = Callable[[], Failure]
"""Gives a failure. That reads source files, which a watched program's threads leave to the probe's."""
Stacks = list[list[tuple[str, int, str, None]]]
"""The file, line and function of each frame of some stacks, outermost first."""


def failure_of(error: BaseException, node: str | None = None) -> Failure:
    return later_failure(error, node)()


def later_failure(error: BaseException, node: str | None = None) -> LaterFailure:
    """Keeps the traceback and the notes as they are now. Both grow as the exception rises."""
    notes = [*getattr(error, "__notes__", ())]
    return cache(partial(_failure, error, message_of(error), error.__traceback__, notes, node))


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
    error: BaseException, message: str, frames: TracebackType | None, notes: list[str], node: str | None
) -> Failure:
    if isinstance(error, BackedgeError):
        return Failure(message, node=node)
    report = traceback.TracebackException(type(error), error, frames)
    vars(report)["__notes__"] = notes or None
    for each in _chain(report):
        each.stack = _users_part(each.stack)
    return Failure(message, "".join(report.format()), node)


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
