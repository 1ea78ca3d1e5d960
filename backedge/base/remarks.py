"""Lets a bundled graph tell the user something while it loads or runs, such as the name of a file that it skipped."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from backedge.base.text import printable

_listeners: list[Callable[[str], None]] = [lambda text: print(f"backedge: {printable(text)}", file=sys.stderr)]


def remark(text: str) -> None:
    """Sends a line to the front end that hosts the graph, or else to stderr."""
    _listeners[-1](text)


@contextmanager
def remarks_to(listener: Callable[[str], None]) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)
