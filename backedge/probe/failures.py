"""Describes an exception in the user's terms: with their frames, and without LangGraph's or ours."""

import asyncio
import re
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping

from backedge.errors import BackedgeError
from backedge.model import Failure
from backedge.model.secrets import mask_text
from backedge.model.topology import NodePath
from backedge.probe.usercode import is_plumbing, is_users

_MAX_MESSAGE = 4_000
_DOCS_LINK = re.compile(r"\nFor troubleshooting, visit: \S+ ?")


def failure_of(error: BaseException, node: str | None = None) -> Failure:
    if isinstance(error, BackedgeError):
        return Failure(mask_text(str(error)), node=node)
    report = traceback.TracebackException.from_exception(error)
    for each in _chain(report):
        each.stack = _users_part(each.stack)
    text = mask_text(_DOCS_LINK.sub("", str(report))).strip()[:_MAX_MESSAGE]
    return Failure(f"{type(error).__name__}: {text}".removesuffix(": "), mask_text("".join(report.format())), node)


def is_timeout(error: BaseException) -> bool:
    return isinstance(error, TimeoutError | asyncio.TimeoutError) or type(error).__name__ == "NodeTimeoutError"


def stack_of(cancellation: BaseException | None, thread_ids: Iterable[int]) -> str:
    """Says where an unfinished task stands: at the `await` that was cancelled, or else on one of its threads."""
    stacks = [traceback.extract_tb(cancellation.__traceback__)] if cancellation else []
    tops = sys._current_frames()
    stacks += (traceback.extract_stack(tops[each]) for each in thread_ids if each in tops)
    return next(("".join(own.format()) for own in map(_users_part, stacks) if own), "")


def timed_out(error: BaseException, unfinished: Mapping[NodePath, str]) -> Failure:
    """LangGraph raises a time-out from outside the nodes. `unfinished` gives each one's stack, if that is known."""
    failure, named = failure_of(error), getattr(error, "node", None)
    late = [path for path in unfinished if named in path] or list(unfinished)
    late = [path for path in late if not any(other[:-1] == path for other in late)]
    if not late:
        return failure
    waits = [
        f"{'/'.join(path)} was waiting here (most recent call last):\n{stack}"
        for path in late
        if (stack := unfinished[path])
    ]
    names = ["/".join(path) for path in late]
    message = failure.message if named else f"{failure.message} (while {', '.join(names)} ran)"
    details = mask_text("".join(waits)) + message + "\n" if waits else failure.traceback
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
