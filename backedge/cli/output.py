"""What every headless command prints with."""

import json
import os
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import monotonic
from typing import Any

import click

from backedge.base.progress import Work, progress_to
from backedge.base.text import printable
from backedge.errors import BackedgeError

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


class ProgressLine:
    """Shows on a terminal how far work has come, once a command has been silent for a while. A log gets few lines."""

    PATIENCE, LOGS_PATIENCE, _INTERVAL = 1.0, 10.0, 0.1

    def __init__(self) -> None:
        self._is_drawn = False
        self._due = 0.0

    def __call__(self, under_way: Sequence[Work]) -> None:
        if not under_way:
            self.erase()
            return
        if (now := monotonic()) < self._due:
            return
        long = [each for each in under_way if now - each.began >= self.PATIENCE and each.total != 1]
        if not long:
            return
        text = " · ".join(map(str, long))
        if sys.stderr.isatty():
            self._is_drawn, self._due = True, now + self._INTERVAL
            _send(f"\r{text[: shutil.get_terminal_size().columns - 1]}\x1b[K", err=True)
        elif now - long[0].began >= self.LOGS_PATIENCE:
            self._due = now + self.LOGS_PATIENCE
            _send(f"{text}\n", err=True)

    def erase(self) -> None:
        if self._is_drawn:
            self._is_drawn = False
            _send("\r\x1b[K", err=True)

    def postpone(self) -> None:
        self._due = monotonic() + self.PATIENCE


_progress_line = ProgressLine()


@contextmanager
def showing_progress() -> Iterator[None]:
    try:
        with progress_to(_progress_line):
            yield
    finally:
        _progress_line.erase()


def say(text: str = "", *, err: bool = False) -> None:
    """Print text that may come from a run or a user's file."""
    _write(printable(text) + "\n", err)


def tell(text: str) -> None:
    """Print a remark of Backedge's own, away from stdout."""
    say(f"backedge: {text}", err=True)


def say_json(*lines: Any) -> None:
    """Print a line of strict JSON for each. It is ASCII, so no control sequence can pass through."""
    _write("".join(json.dumps(data, allow_nan=False) + "\n" for data in lines).replace("\x7f", "\\u007f"), err=False)


def pass_on(text: str) -> None:
    """Show what the user's code printed, away from stdout."""
    _write(printable(text.replace("\r", "\n")), err=True)


def _write(text: str, err: bool) -> None:
    _progress_line.erase()
    _send(text, err)
    _progress_line.postpone()


def _send(text: str, err: bool) -> None:
    stream = sys.stderr if err else sys.stdout
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        # Python flushes again as it exits, and that must be quiet too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if isinstance(error, BrokenPipeError):  # The reader, such as `head`, has had enough.
            sys.exit(128 + signal.SIGPIPE)
        raise BackedgeError(f"Cannot write the output: {error.strerror}.") from error
