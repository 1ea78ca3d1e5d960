"""What a retriever, a grader, a rewriter and a generator each take and give."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from backedge.agent.state import Grade
from backedge.corpus.evidence import Evidence

OR = " | "
"""Sets apart the alternatives in a replacement."""


@dataclass(frozen=True)
class Search:
    """A query, and what it stands for. A rewrite changes the query but never the wording, so nothing is forgotten."""

    wording: str
    query: str
    replacements: Mapping[str, str] = field(default_factory=dict)
    """Phrases of the wording, each with the words that stand for it in the query."""
    may_retry: bool = False
    """Whether weak evidence would be followed by a rewrite and another attempt."""
    fallback: str = field(default="", compare=False, repr=False)
    """Why the model's rewrite was not used, if it was not."""

    @classmethod
    def verbatim(cls, wording: str) -> Self:
        return cls(wording, query=wording)


@dataclass(frozen=True)
class CitedAnswer:
    text: str
    sources: list[str]
    declined: bool = False
    """The model read the evidence and found no answer in it."""
    fallback: str = field(default="", compare=False)
    """Why the model's answer was not used, if it was not."""


Grader = Callable[[Search, Sequence[Evidence]], Grade]

Rewriter = Callable[[Search, Grade], Search]
"""Leaves the query as it was when it has nothing better to try."""


@dataclass(frozen=True)
class Parts:
    retrieve: Callable[[str], list[Evidence]]
    """Finds the passages for a query, best first."""
    grade: Grader
    rewrite: Rewriter
    generate: Callable[[str, Sequence[Evidence]], CitedAnswer]
    """Answers the question from the evidence."""
    advise: Callable[[Grade], str]
    """Says what would help, given the grade that ended in a refusal."""
    skipped: tuple[str, ...] = ()
    """The files that `retrieve` cannot see, each with the reason."""
