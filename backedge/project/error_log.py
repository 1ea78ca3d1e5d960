"""Keeps the tracebacks of Backedge's own faults in a file, since a notice has no room for them."""

import os
import traceback
from datetime import datetime
from pathlib import Path

from backedge.base.paths import home
from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.model.secrets import Secrets, given

_MOST_BYTES = 1_000_000
"""A longer log is begun afresh."""


def log_path() -> Path:
    return home() / "errors.log"


def message_of(error: BaseException) -> str:
    """Returns what to tell the user. A fault of Backedge's own is logged, and its message names the log."""
    if isinstance(error, BackedgeError):
        return str(error)
    mask, path = Secrets(given()).mask_text, log_path()
    whole = mask("".join(traceback.format_exception(error)))
    summary = one_line(mask(f"{type(error).__name__}: {error}"))
    try:
        _append(path, f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S %z}\n{whole}\n")
    except OSError as problem:
        return f"Internal error, please report it: {summary}\nIts traceback could not be kept: {problem}"
    return f"Internal error, please report it with the traceback in {path}\n{summary}"


def _append(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if file.tell() > _MOST_BYTES:
            file.truncate(0)
        file.write(text.encode(errors="backslashreplace"))
