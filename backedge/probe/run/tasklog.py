"""One task's log, kept within bounds however much the task prints."""

import threading
from collections import deque
from collections.abc import Callable

from backedge.base.text import cut, plural
from backedge.model import LogLine
from backedge.model.notes import CHUNKS_LEFT_OUT
from backedge.probe.background import now

FIRST_LINES = 1_000
LAST_LINES = 200
LINE_CHARACTERS = 4_000
MOST_CHUNKS, CHUNK_CHARACTERS = 20_000, 16_000_000
"""So much of a task's custom stream is kept, in all."""


class TaskLog:
    def __init__(self, task_id: str, node: str, keep: Callable[[LogLine], None]) -> None:
        self._task_id, self._node, self._keep = task_id, node, keep
        self._lock = threading.RLock()
        self._unfinished: dict[str, str] = {}
        self._count = 0
        self._chunks_left, self._characters_left = MOST_CHUNKS, CHUNK_CHARACTERS
        self._last: deque[tuple[str, str, float]] = deque(maxlen=LAST_LINES)

    def write(self, stream: str, text: str) -> None:
        """Text as a file gets it: lines may come in pieces."""
        with self._lock:
            *lines, rest = (self._unfinished.pop(stream, "") + text).split("\n")
            if rest:
                self._unfinished[stream] = cut(rest, LINE_CHARACTERS)
            for line in lines:
                self.add(stream, line)

    def add(self, stream: str, text: str) -> None:
        text = cut(text, LINE_CHARACTERS)
        with self._lock:
            self._count += 1
            if self._count > FIRST_LINES:
                self._last.append((stream, text, now()))
                return
            self._store(stream, text, now())
            if self._count == FIRST_LINES:
                warning = f"Of what follows, the last {LAST_LINES} lines are kept when the task ends."
                self._store("backedge", warning, now())

    def add_chunk(self, text: str) -> None:
        """A chunk of the custom stream is kept whole, since a replay compares it."""
        with self._lock:
            if self._chunks_left > 0 and len(text) <= self._characters_left:
                self._chunks_left, self._characters_left = self._chunks_left - 1, self._characters_left - len(text)
                self._store("custom", text, now())
            elif self._chunks_left >= 0:
                self._chunks_left = -1
                self._store("backedge", CHUNKS_LEFT_OUT, now())

    def close(self) -> None:
        with self._lock:
            while self._unfinished:
                self.add(*self._unfinished.popitem())
            if (dropped := self._count - FIRST_LINES - len(self._last)) > 0:
                self._store("backedge", f"{plural(dropped, 'line')} left out.", self._last[0][2])
            while self._last:
                self._store(*self._last.popleft())

    def _store(self, stream: str, text: str, at: float) -> None:
        self._keep(LogLine(self._task_id, self._node, stream, text, at))
