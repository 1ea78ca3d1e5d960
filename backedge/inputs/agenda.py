"""The questions that a paused thread asks, and the answers given so far.

They are sent together, because each resume runs again every node that still waits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from backedge.inputs.approvals import AskedCall, approval_of
from backedge.model import ABSENT, Interrupt


@dataclass(frozen=True, eq=False)
class AgendaItem:
    """An interrupt, or one of the tool calls that it asks about."""

    interrupt: Interrupt
    call: AskedCall | None = None


@dataclass(frozen=True)
class Resolution:
    value: Any
    whole: bool = True
    """It is the interrupt's resume value, and not the decision on one of its calls."""


class Agenda:
    def __init__(self, interrupts: Sequence[Interrupt]) -> None:
        self._approvals = {each.id: approval for each in interrupts if (approval := approval_of(each))}
        self.questions = [
            AgendaItem(each, call)
            for each in interrupts
            for call in (self._approvals[each.id].calls if each.id in self._approvals else [None])
        ]
        self._given: dict[AgendaItem, Resolution] = {}

    @property
    def answered(self) -> int:
        return len(self._given)

    def given(self, question: AgendaItem) -> Any:
        """ABSENT until it is answered."""
        return self._given[question].value if question in self._given else ABSENT

    def give(self, question: AgendaItem, answer: Resolution) -> None:
        for each in self._siblings(question):
            if answer.whole or each is question:
                self._given[each] = answer
            elif each in self._given and self._given[each].whole:
                del self._given[each]

    def unanswered(self, after: AgendaItem | None = None) -> AgendaItem | None:
        """The next one, going round."""
        start = self.questions.index(after) + 1 if after else 0
        return next((q for q in (*self.questions[start:], *self.questions[:start]) if q not in self._given), None)

    def following(self, question: AgendaItem) -> AgendaItem:
        return self.questions[(self.questions.index(question) + 1) % len(self.questions)]

    def resume_value(self, question: AgendaItem) -> Any:
        """That of its interrupt, with a sample for each call that is still open. ABSENT if nothing can be said."""
        given, approval = self._given.get(question), self._approvals.get(question.interrupt.id)
        if approval is None or (given and given.whole):
            return self.given(question)
        pairs = zip(self._siblings(question), approval.calls, strict=True)
        return approval.answer([self.given(each) if each in self._given else call.sample for each, call in pairs])

    def resume_values(self) -> dict[str, Any]:
        """By interrupt id, once no question is unanswered."""
        return {each.interrupt.id: self.resume_value(each) for each in self.questions}

    def _siblings(self, question: AgendaItem) -> list[AgendaItem]:
        return [each for each in self.questions if each.interrupt is question.interrupt]
