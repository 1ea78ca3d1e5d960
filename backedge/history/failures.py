"""A failure in words: whose it is, its traceback, and the user's frames with their source and variables."""

import re
import textwrap
from collections.abc import Iterator

from backedge.base.text import plural
from backedge.model import Failure
from backedge.model.notes import FailedRouter, Frame
from backedge.model.wording import node_name, preview

VARIABLE_CHARACTERS = 2_000


def culprit(failure: Failure | None, node: str | None = None) -> str:
    """Names what failed. `node` stands in place of the failure's whole path."""
    node = node or (failure.node if failure else None)
    name = node_name(node) if node else "the run"
    return f"the router of {name}" if failure and failure.router else name


def failure_text(failure: Failure) -> str:
    """Returns all that is known of a failure."""
    frames = ("\n".join(frame_lines(frame)) for frame in reversed(failure.frames))
    return "\n\n".join(filter(None, [failure.traceback.rstrip() or failure.message, misroute(failure.router), *frames]))


def misroute(router: FailedRouter | None) -> str:
    """Says what a router returned, if that is what LangGraph could not follow."""
    if not (router and router.returned):
        return ""
    choices = f" Its path map has {', '.join(map(preview, router.choices))}." if router.choices else ""
    return f"{node_name(router.name)} returned {', '.join(map(preview, router.returned))}.{choices}"


def frame_lines(frame: Frame, width: int = VARIABLE_CHARACTERS, most: int | None = None) -> Iterator[str]:
    """Yields a frame's place, its source, and at `most` so many of its variables."""
    yield f"{frame.file}:{frame.line} in {frame.function}"
    lines = dict(enumerate(textwrap.dedent(frame.source).split("\n"), frame.first_line)) if frame.source else {}
    digits = len(str(max(lines, default=0)))
    for number, text in lines.items():
        yield f"  {'>' if number == frame.line else ' '} {number:>{digits}}  {text}".rstrip()
    yield from (f"  {name} = {text}" for name, text in list(variables_of(frame, width).items())[:most])
    if most is not None and len(frame.variables) > most:
        yield f"  and {plural(len(frame.variables) - most, 'more variable')}"


def variables_of(frame: Frame, width: int) -> dict[str, str]:
    """Returns each variable in short, first those that the failing line names."""
    failing = "".join(frame.source.split("\n")[frame.line - frame.first_line :][:1])
    named = set(re.findall(r"\w+", failing))
    names = sorted(frame.variables, key=lambda name: name not in named)
    return {name: preview(frame.variables[name], width) for name in names}
