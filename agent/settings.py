"""The agent's settings, checked once on their way in from JSON."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from backedge.agent.models import check_base_url
from backedge.corpus.bundled import SAMPLE_DOCS, SAMPLE_GLOSSARY, SAMPLE_QUESTIONS
from backedge.errors import BackedgeError
from backedge.showcase import Settings

SEMANTIC_RELEVANCE = 0.4
RERANK_RELEVANCE = 0.21


@dataclass(frozen=True)
class AgentSettings:
    docs: Path = SAMPLE_DOCS
    glossary: Path | None = SAMPLE_GLOSSARY
    questions: Path | None = SAMPLE_QUESTIONS
    top_k: int = 3
    threshold: float = 0.67
    max_attempts: int = 3
    rewrite: bool = True
    review: bool = True
    semantic: bool = False
    rerank: bool = False
    relevance: float | None = None
    embedder: str = "Xenova/all-MiniLM-L6-v2"
    reranker: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    model: str | None = None
    base_url: str | None = None
    llm_grade: bool = False
    llm_rewrite: bool = False

    @property
    def least_relevance(self) -> float:
        default = RERANK_RELEVANCE if self.rerank else SEMANTIC_RELEVANCE
        return default if self.relevance is None else self.relevance

    def may_retry(self, attempts: int) -> bool:
        return self.rewrite and attempts < self.max_attempts

    @classmethod
    def parse(cls, given: Settings) -> Self:
        """Keys that are absent or null take their defaults."""
        chosen = {key: _convert(key, value) for key, value in given.items() if value is not None}
        if chosen.get("docs", SAMPLE_DOCS) != SAMPLE_DOCS:
            # The sample's glossary and questions say nothing about other documents.
            own_questions = chosen["docs"] / "questions.json"
            chosen.setdefault("glossary", None)
            chosen.setdefault("questions", own_questions if own_questions.is_file() else None)
        if "base_url" in chosen:
            check_base_url(chosen["base_url"])
        for key, needed in _NEEDS.items():
            if chosen.get(key) and not any(map(chosen.get, needed)):
                raise BackedgeError(f"--{key.replace('_', '-')} needs --{' or --'.join(needed)}.")
        return cls(**chosen)


class _Kind(NamedTuple):
    description: str
    accepts: Callable[[Any], bool]
    convert: Callable[[Any], Any]


# Types are compared exactly, because to `isinstance` a bool is an int.
_COUNT = _Kind("a whole number of at least 1", lambda value: type(value) is int and value >= 1, int)
_SHARE = _Kind("a number from 0 to 1", lambda value: type(value) in (int, float) and 0 <= value <= 1, float)
_SWITCH = _Kind("true or false", lambda value: type(value) is bool, bool)
_PATH = _Kind("a path", lambda value: isinstance(value, str) and value != "", lambda value: Path(value).resolve())
_NAME = _Kind("a name", lambda value: isinstance(value, str) and value.strip() != "", str.strip)
_NAME_OR_FOLDER = _NAME._replace(convert=lambda value: str(Path(value).resolve()) if Path(value).is_dir() else value)

_KINDS = {
    "docs": _PATH,
    "glossary": _PATH,
    "questions": _PATH,
    "top_k": _COUNT,
    "threshold": _SHARE,
    "max_attempts": _COUNT,
    "rewrite": _SWITCH,
    "review": _SWITCH,
    "semantic": _SWITCH,
    "rerank": _SWITCH,
    "relevance": _SHARE,
    "embedder": _NAME_OR_FOLDER,
    "reranker": _NAME_OR_FOLDER,
    "model": _NAME,
    "base_url": _NAME,
    "llm_grade": _SWITCH,
    "llm_rewrite": _SWITCH,
}
_NEEDS = {
    "base_url": ["model"],
    "llm_grade": ["model"],
    "llm_rewrite": ["model"],
    "relevance": ["semantic", "rerank"],
    "embedder": ["semantic", "rerank"],
    "reranker": ["rerank"],
}


def _convert(key: str, value: object) -> Any:
    kind = _KINDS.get(key)
    if kind is None:
        raise BackedgeError(f"The agent has no setting {key!r}. Its settings are {', '.join(_KINDS)}.")
    if not kind.accepts(value):
        raise BackedgeError(f"The setting {key} must be {kind.description}, not {value!r}.")
    return kind.convert(value)
