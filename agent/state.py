"""The graph's state. Every value is plain JSON, so it reads well in a diff and needs no code to load."""

import operator
from typing import Annotated, Literal, NotRequired

# Pydantic, which LangGraph builds schemas with, refuses typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

from backedge.corpus.evidence import Evidence

Ending = Literal["answered", "abstained", "vetoed"]
Decision = Literal["approve", "veto", "edit"]


class Grade(TypedDict):
    verdict: Literal["grounded", "weak"]
    score: float
    matched: list[str]
    """The words found in the evidence: the question's own, or those that replaced them."""
    replaced: NotRequired[dict[str, str]]
    """The question's words that were found only as others, each with its entry in `matched`."""
    missing: list[str]
    reason: str
    fallback: NotRequired[str]
    """Why the model's grade was not used."""


class Turn(TypedDict):
    question: str
    status: Ending
    answer: str
    sources: list[str]
    attempts: int


class Input(TypedDict):
    question: str


class State(TypedDict, total=False):
    # Replaced by each write. These describe the current question.
    question: str
    asked: str
    """The question that the other fields belong to. It lags `question` until `retrieve` takes up a new one."""
    wording: str
    """What the evidence is graded against: the question, or a reviewer's query."""
    replacements: dict[str, str]
    query: str
    attempt: int
    docs: list[Evidence]
    sources: list[str]
    grade: Grade | None
    decision: Decision | None
    answer: str
    status: Literal["working", "retrying"] | Ending
    fallbacks: list[str]
    """Each time that the model failed on this question, and what stood in. Absent until one does."""
    skipped: list[str]
    """The files that were not searched. Absent if there are none."""

    # Reduced. These add up over the whole thread.
    trace: Annotated[list[str], operator.add]
    turns: Annotated[list[Turn], operator.add]
    retrievals: Annotated[int, operator.add]
    grades: Annotated[int, operator.add]
    rewrites: Annotated[int, operator.add]
