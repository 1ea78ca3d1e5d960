"""What the agent asks a reviewer, and the answers that it takes."""

from typing import NotRequired, TypedDict

from backedge.agent.state import Decision, Grade
from backedge.corpus.evidence import Evidence
from backedge.text import one_line

APPROVE = "approve"
VETO = "veto"
EDIT = "edit:"
ANSWERS = (APPROVE, VETO, f"{EDIT}<query>")


class ReviewRequest(TypedDict):
    question: str
    query: str
    attempts: int
    grade: Grade
    citations: list[str]
    evidence: list[Evidence]
    answers: list[str]
    fallbacks: NotRequired[list[str]]
    problem: NotRequired[str]
    """Why the previous answer was not accepted."""


class UnclearAnswerError(ValueError):
    """The answer is none of `ANSWERS`. The message is for the reviewer."""


def parse_answer(answer: object) -> tuple[Decision, str]:
    """The decision, and the new query if it is an edit. Nothing is guessed: "yes" is not approval."""
    text = answer.strip() if isinstance(answer, str) else ""
    if text == APPROVE:
        return "approve", ""
    if text == VETO:
        return "veto", ""
    if not text.startswith(EDIT):
        shown = one_line(repr(answer), 60)
        raise UnclearAnswerError(f"{shown} is not a decision. Answer with one of: {', '.join(ANSWERS)}.")
    if query := text.removeprefix(EDIT).strip():
        return "edit", query
    raise UnclearAnswerError(f"The edit has no query. Write the new query after {EDIT!r}.")
