"""Sends what a node prints or logs to that node's log, parallel nodes included."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from backedge.probe.tasklog import TaskLog
from backedge.probe.usercode import is_users

FindLog = Callable[[], TaskLog | None]
"""The log of the task that the caller is running in, if it is in one."""


class _Stream:
    def __init__(self, name: str, real: TextIO, find_log: FindLog) -> None:
        self._name, self._real, self._find_log = name, real, find_log

    def write(self, text: str) -> int:
        if log := self._find_log():
            log.write(self._name, text)
        else:
            self._real.write(text)
            self._real.flush()
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class _Handler(logging.Handler):
    def __init__(self, find_log: FindLog, alone: bool) -> None:
        super().__init__()
        self._find_log, self._alone = find_log, alone

    def emit(self, record: logging.LogRecord) -> None:
        # Libraries' chatter is left out: some of them log URLs that hold keys.
        if record.levelno < logging.WARNING and not is_users(record.pathname):
            return
        try:
            if log := self._find_log():
                log.add(record.levelname.lower(), self.format(record))
            elif self._alone and record.levelno >= logging.WARNING:
                print(self.format(record), file=sys.stderr)
        except Exception:
            self.handleError(record)


@contextmanager
def captured_streams(find_log: FindLog) -> Iterator[None]:
    """Enter before the user's code is imported, since that may keep a reference to a stream."""
    stdout: Any = _Stream("stdout", sys.stdout, find_log)
    stderr: Any = _Stream("stderr", sys.stderr, find_log)
    with redirect_stdout(stdout), redirect_stderr(stderr):
        yield


@contextmanager
def captured_logging(find_log: FindLog) -> Iterator[None]:
    """Enter after the user's code is imported, since `basicConfig` does nothing once there is a handler."""
    root = logging.getLogger()

    def outside_tasks(_: logging.LogRecord) -> bool:
        return find_log() is None

    with ExitStack() as undo:
        if alone := not root.handlers:
            undo.callback(root.setLevel, root.level)
            root.setLevel(min(root.level, logging.INFO))
        for existing in root.handlers:
            if isinstance(getattr(existing, "stream", None), _Stream):  # It would log each record a second time.
                existing.addFilter(outside_tasks)
                undo.callback(existing.removeFilter, outside_tasks)
        handler = _Handler(find_log, alone)
        root.addHandler(handler)
        undo.callback(root.removeHandler, handler)
        yield
