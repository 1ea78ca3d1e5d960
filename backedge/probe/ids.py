"""Notes the random ids that a program makes, since only those may differ between a recording and its replay."""

from __future__ import annotations

import os
import secrets
import uuid
from collections import deque
from contextlib import suppress
from functools import cache
from typing import Any

from backedge.base.generated import SHORTEST_ID, IdSet, id_start

MADE = IdSet()
_untold: deque[str] = deque(maxlen=100_000)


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
    if len(id_) >= SHORTEST_ID:
        MADE.add(id_)
        _untold.append(id_start(id_))


def take() -> tuple[str, ...]:
    """Returns the start of each id that has been made since the last call."""
    taken = []
    with suppress(IndexError):
        while True:
            taken.append(_untold.popleft())
    return tuple(taken)
