"""The last lines that a host printed, as a dumb terminal would show them."""

import re
from collections import deque

_LINES = 2_000
_LINE_CHARACTERS = 4_000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Console:
    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=_LINES)
        self._unfinished = ""
        """A line with no end yet, such as a prompt."""
        self._shown: tuple[str, ...] | None = ()

    @property
    def lines(self) -> tuple[str, ...]:
        """The same object until more is written."""
        if self._shown is None:
            self._shown = (*self._lines, visible(self._unfinished)) if self._unfinished else tuple(self._lines)
        return self._shown

    def write(self, text: str) -> None:
        *finished, rest = (self._unfinished + text).split("\n")
        self._lines.extend(map(visible, finished[-_LINES:]))
        self._unfinished, self._shown = rest[-_LINE_CHARACTERS:], None


def visible(line: str) -> str:
    """A progress bar returns to the start of its line, and writes over it."""
    return _COLOUR.sub("", line.rstrip("\r").rpartition("\r")[2])[:_LINE_CHARACTERS]
