"""Shared memory in which each sandboxed thread says whom it is working for.

The sandbox reads it while the thread waits in a system call. Posting does no I/O, so an event loop may do it.
"""

from __future__ import annotations

import json
import mmap
import os
from typing import NamedTuple

from backedge.probe.guard.rules import NOBODY, Actor, Effect

_SLOTS, _SLOT_BYTES = 2**15, 2**11
BOARD_BYTES = 2 * _SLOTS * _SLOT_BYTES
"""The file is sparse. Threads have its first half, and processes its second."""
LIBRARY_THREADS = 0
"""Stands for the threads of a process that Python did not start, which cannot post for themselves."""


class Post(NamedTuple):
    actor: Actor = NOBODY
    effect: Effect | None = None
    """What Python last saw the thread about to do."""


class Board:
    def __init__(self, path: str) -> None:
        with open(path, "r+b") as file:  # noqa: PTH123
            self._memory = mmap.mmap(file.fileno(), BOARD_BYTES)

    def write(self, thread_id: int, post: Post | None) -> None:
        """Replaces the post of one of this process's threads."""
        pid = os.getpid()
        text = json.dumps([pid, thread_id, post])
        if post and len(text) >= _SLOT_BYTES:
            text = json.dumps([pid, thread_id, Post(post.actor._replace(path=(), tool=""))])
        start = _start_of(pid, thread_id)
        self._memory[start : start + len(text) + 1] = text.encode() + b"\n"

    def read(self, pid: int, thread_id: int) -> Post | None:
        start = _start_of(pid, thread_id)
        try:
            *owner, (actor, effect) = json.loads(self._memory[start : start + _SLOT_BYTES].partition(b"\n")[0])
        except (ValueError, TypeError):  # The slot is empty.
            return None
        if owner != [pid, thread_id]:
            return None
        found = Actor(*actor)
        return Post(found._replace(path=tuple(found.path)), effect and Effect(*effect))

    def close(self) -> None:
        self._memory.close()


def _start_of(pid: int, thread_id: int) -> int:
    return _SLOT_BYTES * (_SLOTS + pid % _SLOTS if thread_id == LIBRARY_THREADS else thread_id % _SLOTS)
