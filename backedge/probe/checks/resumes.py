"""Tells whether the answer with which a program resumed a thread went to any interrupt."""

import re

from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from backedge.model.observations import IgnoredResume
from backedge.probe.internals.loops import Loop

_INTERRUPT_ID = re.compile(r"[0-9a-f]{32}")


class Resumption:
    """What waited on a thread as a run began, and what the run was given."""

    def __init__(self, loop: Loop) -> None:
        self._loop, self._waiting = loop, loop.waiting_ids()
        self._is_none = loop.input is None and not (loop.is_addressed or loop.has_failed_tasks)
        self._answer = loop.input.resume if isinstance(loop.input, Command) else None

    def ignored(self, error: BaseException | None, *, has_answered: bool) -> IgnoredResume | None:
        """Takes what the run ended with, and whether any `interrupt()` in it returned."""
        answer, waiting = self._answer, self._waiting
        if isinstance(answer, dict) and all(isinstance(key, str) and _INTERRUPT_ID.fullmatch(key) for key in answer):
            is_ignored = answer.keys().isdisjoint(waiting) and not (has_answered and not waiting)
            return IgnoredResume("ids", tuple(answer), waiting) if is_ignored else None
        if answer is not None:
            return None if waiting or has_answered else IgnoredResume("value")
        # A node may ask only on a condition, which the program has since met.
        asks_again = waiting and isinstance(error, GraphInterrupt) and self._loop.waiting_ids() == waiting
        return IgnoredResume("none", (), waiting) if self._is_none and asks_again else None
