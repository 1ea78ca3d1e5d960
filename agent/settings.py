"""The agent's settings, checked once on their way in from JSON."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self, get_args

from backedge.agent.models import check_base_url
from backedge.corpus import SAMPLE_DOCS, SAMPLE_GLOSSARY, SAMPLE_QUESTIONS
from backedge.errors import BackedgeError
from backedge.project.showcase import Settings

SEMANTIC_RELEVANCE = 0.4
RERANK_RELEVANCE = 0.21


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


@dataclass(frozen=True)
class AgentSettings:
    docs: Annotated[Path, _PATH] = SAMPLE_DOCS
    glossary: Annotated[Path | None, _PATH] = SAMPLE_GLOSSARY
    questions: Annotated[Path | None, _PATH] = SAMPLE_QUESTIONS
    top_k: Annotated[int, _COUNT] = 3
    threshold: Annotated[float, _SHARE] = 0.67
    max_attempts: Annotated[int, _COUNT] = 3
    rewrite: Annotated[bool, _SWITCH] = True
    review: Annotated[bool, _SWITCH] = True
    semantic: Annotated[bool, _SWITCH] = False
    rerank: Annotated[bool, _SWITCH] = False
    relevance: Annotated[float | None, _SHARE] = None
    embedder: Annotated[str, _NAME_OR_FOLDER] = "Xenova/all-MiniLM-L6-v2"
    reranker: Annotated[str, _NAME_OR_FOLDER] = "cross-encoder/ms-marco-MiniLM-L6-v2"
    model: Annotated[str | None, _NAME] = None
    base_url: Annotated[str | None, _NAME] = None
    llm_grade: Annotated[bool, _SWITCH] = False
    llm_rewrite: Annotated[bool, _SWITCH] = False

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


_KINDS: dict[str, _Kind] = {field.name: get_args(field.type)[1] for field in fields(AgentSettings)}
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
