"""Remembers where a program made each of its in-memory savers."""

from __future__ import annotations

import os
import time
import traceback
import weakref
from types import FrameType
from typing import NamedTuple

from langgraph.checkpoint.memory import InMemorySaver

from backedge.probe.usercode import is_users


class SaverOrigin(NamedTuple):
    path: str
    line: int
    callers: tuple[object, ...]
    """The test that was running, and the user's functions on the stack."""
    made_at: int


_origins: weakref.WeakKeyDictionary[object, SaverOrigin] = weakref.WeakKeyDictionary()


def saver_made(saver: object, frame: FrameType) -> None:
    """A subclass may keep its threads elsewhere, and nothing tells one of `unittest`'s set-ups from another."""
    frames = [each for each, _ in traceback.walk_stack(frame)] if type(saver) is InMemorySaver else []
    own = [each for each in frames if is_users(each.f_code.co_filename)]
    if own and not any(each.f_globals.get("__name__") == "unittest.case" for each in frames):
        callers = (os.environ.get("PYTEST_CURRENT_TEST"), *(each.f_code for each in own))
        _origins[saver] = SaverOrigin(own[0].f_code.co_filename, own[0].f_lineno, callers, time.perf_counter_ns())


def origin_of(saver: object) -> SaverOrigin | None:
    return _origins.get(saver) if type(saver) is InMemorySaver else None
