"""What every headless command prints with."""

import json
import os
import signal
import sys
from typing import Any

import click

from backedge.base.text import printable
from backedge.errors import BackedgeError

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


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
