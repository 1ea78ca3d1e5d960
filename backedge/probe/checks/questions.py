"""Notes each call of `interrupt()`, and what came of it."""

import os
import zlib
from dataclasses import replace
from itertools import islice, takewhile
from traceback import walk_stack
from typing import Any

from langgraph.errors import GraphInterrupt, ParentCommand

from backedge.model.observations import Question
from backedge.model.values import fingerprint
from backedge.model.wording import preview
from backedge.probe.internals.loops import InterruptCall
from backedge.probe.serde import plain
from backedge.probe.usercode import is_users

_CALLERS = 4
"""A helper that asks for several callers is told apart by this many frames."""


class Questions:
    """The calls of one try of one task."""

    def __init__(self, task_id: str, node: str) -> None:
        self._task_id, self._node = task_id, node
        self._try_id = os.urandom(4).hex()
        self._calls: list[tuple[Any, Question]] = []

    def add(self, call: InterruptCall) -> None:
        scope, slot, answered, value, frame, _ = call
        callers = takewhile(lambda each: is_users(each[0].f_code.co_filename), walk_stack(frame))
        stack = list(islice(callers, _CALLERS)) or [(frame, frame.f_lineno)]
        codes, stored = [each.f_code for each, _ in stack], plain(value)
        question = Question(
            self._task_id,
            self._node,
            self._try_id,
            scope,
            slot,
            outcome="answered" if answered else "unseen",
            shown_as=preview(stored, 120),
            digest=zlib.crc32(fingerprint(stored)),
            caller=" → ".join(code.co_name for code in reversed(codes)),
            code=zlib.crc32(b"".join(code.co_code for code in codes)),
            offsets=tuple(each.f_lasti for each, _ in stack),
        )
        self._calls.append((value, question))

    def ended(self, error: BaseException | None) -> list[Question]:
        """Returns the calls, now that the try has ended with this exception or with none."""
        raised = error.args[0] if isinstance(error, GraphInterrupt) and error.args else ()
        finished = error is None or isinstance(error, ParentCommand)
        questions = []
        for value, question in self._calls:
            if question.outcome == "answered":
                questions.append(question)
            elif any(each.value is value for each in raised):
                questions.append(replace(question, outcome="shown"))
            else:
                questions.append(replace(question, outcome="swallowed") if finished else question)
        return questions
