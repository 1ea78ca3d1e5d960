"""Notes the random ids that a program makes, since only those may differ between a recording and its replay."""

from __future__ import annotations

import os
import secrets
import uuid
from collections import deque
from contextlib import suppress
from functools import cache
from typing import Any

from backedge.base.generated import id_start

_KEPT = 8_000
_first: set[str] = set()
"""Those made as the program started, which it is likely to keep."""
_recent: deque[str] = deque(maxlen=_KEPT)
_untold: deque[str] = deque(maxlen=_KEPT)


class _Os:
    """Stands for the module `os` inside `uuid`, so that `uuid4` is seen however the program imported it."""

    def __getattr__(self, name: str) -> Any:
        return getattr(os, name)

    def urandom(self, size: int) -> bytes:
        return _noted(os.urandom(size))


@cache
def track() -> None:
    token_bytes = secrets.token_bytes
    uuid.os = _Os()  # type: ignore[attr-defined]
    secrets.token_bytes = lambda nbytes=None: _noted(token_bytes(nbytes))


def _noted(drawn: bytes) -> bytes:
    add(bytes(drawn[:4]).hex())
    return drawn


def add(id_: str) -> None:
    """Only the start of an id is kept, which gives no key away."""
    starts = id_start(id_), id_start(id_[:6])
    (_first.update if len(_first) < _KEPT else _recent.extend)(starts)
    _untold.extend(starts)


def was_made(id_: str) -> bool:
    return (start := id_start(id_)) in _first or start in _recent.copy()


def take() -> tuple[str, ...]:
    """Returns the start of each id that has been made since the last call."""
    taken = []
    with suppress(IndexError):
        while True:
            taken.append(_untold.popleft())
    return tuple(taken)
