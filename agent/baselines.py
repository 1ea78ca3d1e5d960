"""The two arms that need no LangGraph."""

from dataclasses import dataclass, replace

from backedge.agent.parts import CitedAnswer, Parts, Search
from backedge.agent.settings import AgentSettings


@dataclass(frozen=True)
class Result:
    answer: CitedAnswer | None
    """None where the arm abstained."""
    retrievals: int
    grades: int
    rewrites: int
    fallbacks: int
    """How often a deterministic part stood in for the model."""


def run_linear(parts: Parts, question: str) -> Result:
    """With no grader it answers from whatever came back, even if that is nothing."""
    answer = parts.generate(question, parts.retrieve(question))
    return Result(None if answer.declined else answer, 1, 0, 0, int(bool(answer.fallback)))


def run_loop(parts: Parts, settings: AgentSettings, question: str) -> Result:
    """The graph's logic with no LangGraph, and so with no checkpoints, review or history."""
    search = Search.verbatim(question)
    answer = None
    attempts = rewrites = fallbacks = 0
    while True:
        evidence = parts.retrieve(search.query)
        attempts += 1
        grade = parts.grade(replace(search, may_retry=settings.may_retry(attempts)), evidence)
        fallbacks += "fallback" in grade
        if grade["verdict"] == "grounded":
            answer = parts.generate(question, evidence)
            fallbacks += bool(answer.fallback)
            break
        if not settings.may_retry(attempts):
            break
        previous, search = search, parts.rewrite(search, grade)
        rewrites += 1
        fallbacks += bool(search.fallback)
        if search.query == previous.query:
            break
    return Result(None if answer is None or answer.declined else answer, attempts, attempts, rewrites, fallbacks)
