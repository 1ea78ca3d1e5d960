"""Hands the terminal to the user's editor."""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from backedge.errors import BackedgeError

_TAKES_FILE_COLON_LINE = {"subl", "zed", "hx", "helix"}
_TAKES_GOTO = {"code", "code-insiders", "codium", "cursor", "windsurf"}


def open_at(app: App[Any], path: str, line: int) -> None:
    editor = _editor()
    name, file = Path(editor[0]).name, str(Path(path).absolute())
    if name in _TAKES_GOTO:
        _run(app, [*editor, "--goto", f"{file}:{line}"])
    elif name in _TAKES_FILE_COLON_LINE:
        _run(app, [*editor, f"{file}:{line}"])
    else:
        _run(app, [*editor, f"+{line}", file])


def edit_text(app: App[Any], text: str, suffix: str = ".txt") -> str:
    with tempfile.TemporaryDirectory(prefix="backedge-") as folder:
        file = Path(folder, f"value{suffix}")
        file.write_bytes(text.encode(errors="backslashreplace"))
        _run(app, [*_editor(), str(file)])
        try:
            edited = file.read_bytes().decode("utf-8-sig", errors="replace")
        except OSError as error:
            raise BackedgeError(f"Cannot read what the editor saved: {error.strerror}.") from error
    return edited if text.endswith("\n") else edited.removesuffix("\n")  # Most editors end a file with one.


def _editor() -> list[str]:
    setting = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        return shlex.split(setting) or ["vi"]
    except ValueError as error:
        raise BackedgeError(f"$EDITOR is not a command ({error}): {setting}") from error


def _run(app: App[Any], command: list[str]) -> None:
    try:
        with app.suspend():
            problem = _problem_running(command)  # An exception here would leave the screen suspended.
    except SuspendNotSupported:
        problem = _problem_running(command)
    if problem:
        raise BackedgeError(problem)


def _problem_running(command: list[str]) -> str | None:
    try:
        status = subprocess.run(command, check=False).returncode
    except OSError as error:
        return f"Cannot start {command[0]}: {error.strerror}. Set $EDITOR to your editor."
    return f"{command[0]} ended with status {status}." if status else None
