"""Describes an exception in the user's terms: with their frames, and without LangGraph's or ours."""

import re
import traceback
from collections.abc import Iterator

from backedge.errors import BackedgeError
from backedge.model import Failure
from backedge.probe.usercode import is_users

_MAX_MESSAGE = 4_000
_DOCS_LINK = re.compile(r"\nFor troubleshooting, visit: \S+ ?")


def failure_of(error: BaseException, node: str | None = None) -> Failure:
    if isinstance(error, BackedgeError):
        return Failure(str(error), node=node)
    report = traceback.TracebackException.from_exception(error)
    for each in _chain(report):
        frames = list(each.stack)
        first = next((index for index, frame in enumerate(frames) if is_users(frame.filename)), len(frames))
        each.stack = traceback.StackSummary.from_list(
            [f for f in frames[first:] if not f.filename.startswith("<frozen")]
        )
    text = _DOCS_LINK.sub("", str(report)).strip()[:_MAX_MESSAGE]
    return Failure(f"{type(error).__name__}: {text}".removesuffix(": "), "".join(report.format()), node)


def _chain(report: traceback.TracebackException) -> Iterator[traceback.TracebackException]:
    yield report
    for linked in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if linked:
            yield from _chain(linked)
