"""What the agent asks a reviewer, and the answers that it takes."""

import re
from collections.abc import Collection
from typing import NamedTuple, NotRequired, TypedDict

from backedge.agent.state import Decision, Grade
from backedge.base.text import one_line
from backedge.corpus.evidence import Evidence

APPROVE = "approve"
VETO = "veto"
EDIT = "edit:"
APPROVE_WITHOUT = "approve without "
ANSWERS = (APPROVE, VETO, f"{EDIT}<query>", f"{APPROVE_WITHOUT}<passage numbers>")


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


class Ruling(NamedTuple):
    decision: Decision
    query: str = ""
    """The new query of an edit."""
    dropped: frozenset[int] = frozenset()
    """The indexes of the passages that an approval leaves out."""


def approve_without(dropped: Collection[int]) -> str:
    """Returns the answer that approves all passages but those at these indexes."""
    return APPROVE_WITHOUT + ", ".join(str(index + 1) for index in sorted(dropped)) if dropped else APPROVE


def parse_answer(answer: object, passages: int) -> Ruling:
    """Reads an answer about this many passages. Nothing is guessed: "yes" is not approval."""
    text = answer.strip() if isinstance(answer, str) else ""
    if text == APPROVE:
        return Ruling("approve")
    if text == VETO:
        return Ruling("veto")
    if text.startswith(APPROVE_WITHOUT):
        return Ruling("approve", dropped=_dropped(text.removeprefix(APPROVE_WITHOUT), passages))
    if not text.startswith(EDIT):
        shown = one_line(repr(answer), 60)
        raise UnclearAnswerError(f"{shown} is not a decision. Answer with one of: {', '.join(ANSWERS)}.")
    if query := text.removeprefix(EDIT).strip():
        return Ruling("edit", query)
    raise UnclearAnswerError(f"The edit has no query. Write the new query after {EDIT!r}.")


def _dropped(listed: str, passages: int) -> frozenset[int]:
    indexes = {str(index + 1): index for index in range(passages)}
    numbers = re.findall(r"[^,\s]+", listed)
    if not numbers or not indexes.keys() >= set(numbers):
        raise UnclearAnswerError(f"{one_line(listed, 60)!r} is not a list of passage numbers from 1 to {passages}.")
    if len(set(numbers)) == passages:
        raise UnclearAnswerError("That leaves no passage to answer from. Keep one, or veto.")
    return frozenset(indexes[number] for number in numbers)
