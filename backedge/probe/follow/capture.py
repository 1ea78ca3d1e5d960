"""Copies what a node prints or logs to that node's log, parallel nodes included.

No stream is replaced and no handler added, since a program can tell: `logging.basicConfig` would do nothing.
"""

import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, wraps

from backedge.probe.code.failures import message_of
from backedge.probe.run.scopes import current_scope
from backedge.probe.usercode import is_users

_is_noted: ContextVar[bool] = ContextVar("is_noted", default=False)
"""What is being written has been noted already, as a log record or by a stream that wraps this one."""


def capture_output() -> None:
    """Taps the streams that the program has now. Outside a recorded task, a tap only passes text on."""
    _tap_logging()
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        with suppress(AttributeError, TypeError):  # There is no stream, or it takes no attributes.
            if not isinstance(stream.write, _Tap):
                stream.write = _Tap(name, stream.write)


class _Tap:
    def __init__(self, name: str, write: Callable[[str], int]) -> None:
        self._name, self._write = name, write

    def __call__(self, text: str) -> int:
        if (scope := current_scope()) is None or not isinstance(text, str):
            return self._write(text)
        task = scope.task
        if not _is_noted.get():
            task.run.guarded(task.log.write, self._name, text)
        if task.run.is_hosted:  # The host has no terminal of its own to show it on.
            return len(text)
        token = _is_noted.set(True)
        try:
            return self._write(text)
        finally:
            _is_noted.reset(token)


@cache
def _tap_logging() -> None:
    original = logging.Logger.callHandlers

    @wraps(original)
    def call_handlers(logger: logging.Logger, record: logging.LogRecord) -> None:
        if (scope := current_scope()) is None:
            return original(logger, record)
        token = _is_noted.set(True)
        try:
            return original(logger, record)
        finally:
            _is_noted.reset(token)
            # Libraries' chatter is left out: some of them log URLs that hold keys.
            if record.levelno >= logging.WARNING or is_users(record.pathname):
                with suppress(Exception):  # The arguments do not fit the message, which `logging` reports itself.
                    scope.task.log.add(record.levelname.lower(), _text_of(record))

    logging.Logger.callHandlers = call_handlers  # type: ignore[method-assign, assignment]


def _text_of(record: logging.LogRecord) -> str:
    """Takes what a handler has formatted, since to format it again would call the program's code and read files."""
    message = vars(record).get("message") or record.getMessage()
    error = record.exc_info[1] if record.exc_info else None
    return "\n".join(
        filter(None, [message, record.exc_text or (message_of(error) if error else ""), record.stack_info])
    )
