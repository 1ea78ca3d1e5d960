"""Tells the user's code from libraries' and Backedge's, for tracebacks, logs and reloading."""

import os
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from traceback import walk_stack
from typing import TypeVar

from backedge.probe.background import now

_LIBRARIES = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))
_INSTALL_FOLDERS = ("site-packages", "dist-packages")
_FRAMEWORKS = ("langchain", "langgraph", "deepagents", "backedge")
_CORE = str(Path(__file__).parent) + os.sep
_PARSE_TRIES = 5
_T = TypeVar("_T")
_claimed: set[str] = set()
_loading_began = now()


def note_loading() -> None:
    """Call this as the program starts to load its graph."""
    global _loading_began
    _loading_began = now()


def loaded_at() -> float:
    return _loading_began


def claim(filename: str) -> None:
    """Counts the installed package that holds this file as the user's, since their graph is in it."""
    package = _installed_package(filename)
    if package and package not in _claimed and not package.startswith(_FRAMEWORKS):
        _claimed.add(package)
        is_users.cache_clear()


@lru_cache(maxsize=4096)
def is_users(filename: str) -> bool:
    if filename.startswith((_CORE, "<")):
        return False
    package = _installed_package(filename)
    return package in _claimed if package else not filename.startswith(_LIBRARIES)


def users_line(suffix: str = "", excused: tuple[str, ...] = ()) -> str | None:
    """Returns the user's innermost file with that `suffix` on this thread, and its line, or "" if there is none.

    Returns None if one of the `excused` modules comes first.
    """
    for frame, line in walk_stack(sys._getframe(1)):
        if (file := frame.f_code.co_filename).endswith(suffix) and is_users(file):
            return f"{file}:{line}"
        if excused and str(frame.f_globals.get("__name__")).startswith(excused):
            return None
    return ""


def is_plumbing(filename: str) -> bool:
    """Whether a frame is the probe's or the import system's, and so no part of the program's own story."""
    return filename.startswith((_CORE, "<frozen"))


def parsing(parse: Callable[[], _T]) -> _T:
    """Before Python 3.11.8, a parse fails if a garbage collection in its midst lets another thread parse too."""
    for _ in range(_PARSE_TRIES - 1):
        with suppress(SystemError):
            return parse()
    return parse()


def _installed_package(filename: str) -> str:
    for folder in _INSTALL_FOLDERS:
        _, found, rest = filename.rpartition(os.sep + folder + os.sep)
        if found:
            return rest.partition(os.sep)[0]
    return ""
