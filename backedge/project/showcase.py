"""How a bundled graph presents itself: sample inputs, settings, its outcome and its review.

This is all that the debugger knows about the bundled agent and the examples. The screen's process imports showcases,
so a module that defines one must not import LangGraph.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Settings = Mapping[str, Any]
"""Setting values by key, as JSON. They are stored with each thread, so they never hold a secret."""


@dataclass(frozen=True)
class Setting:
    """An option of a bundled graph that the user may change."""

    key: str
    label: str
    default: bool | int | float | str
    help: str = ""
    minimum: float | None = None
    maximum: float | None = None


@dataclass(frozen=True)
class Sample:
    """An input that the start view offers."""

    title: str
    input: Any
    why: str = ""
    badge: str = ""
    """A word or two on how it goes, such as "loops"."""


@dataclass(frozen=True)
class Outcome:
    """A run's result, as the screen words it."""

    label: str
    tone: Literal["good", "neutral", "bad"]
    text: str
    citations: tuple[str, ...] = ()


@dataclass(frozen=True)
class Passage:
    """A piece of evidence in a review."""

    title: str
    text: str
    marks: tuple[tuple[int, int], ...] = ()
    """Spans of `text` to emphasise."""
    score: float | None = None


@dataclass(frozen=True)
class Term:
    """A word of the question, and what became of it in the search."""

    text: str
    fate: Literal["found", "replaced", "missing"]
    replacement: str = ""


@dataclass(frozen=True)
class Choice:
    """One answer that a reviewer may give."""

    key: str
    label: str
    answer: Callable[[str], Any]
    """Makes the resume value from the typed text, which is empty unless the choice `asks`."""
    asks: str | None = None
    initial: str = ""
    answer_without: Callable[[Collection[int]], Any] | None = None
    """Makes the resume value when the reviewer has dropped the passages with these indexes."""

    @property
    def drops_passages(self) -> bool:
        return self.answer_without is not None


@dataclass(frozen=True)
class Review:
    """An interrupt, laid out for a person to decide on."""

    title: str
    facts: tuple[tuple[str, str], ...]
    passages: tuple[Passage, ...]
    choices: tuple[Choice, ...]
    terms: tuple[Term, ...] = ()


@dataclass(frozen=True)
class ScoredInput:
    """One input, and how the graph did on it."""

    title: str
    input: Any
    passed: bool
    verdict: str
    detail: str = ""
    by_arm: tuple[tuple[bool, str], ...] = ()
    """Whether it passed, and the verdict, for each of `Scores.arms`."""


@dataclass(frozen=True)
class Scores:
    """The results of an evaluation."""

    summary: tuple[str, ...]
    trials: tuple[ScoredInput, ...]
    arms: tuple[str, ...] = ()
    """The names of the ways of answering that are compared."""


@dataclass(frozen=True)
class Evaluation:
    """Scores a graph in a process of its own, which reports its progress as lines on stderr."""

    arguments: Callable[[Settings], Sequence[str]]
    """Returns the arguments of the `backedge` command that does the scoring."""
    read: Callable[[str], Scores]
    """Reads the scores from what that command printed."""


def _nothing(_: object) -> None:
    return None


@dataclass(frozen=True)
class Showcase:
    """All that the core knows of a bundled graph."""

    name: str
    summary: str
    factory: str
    """`module:function`. The host calls it with the settings, and gets a graph or its builder."""
    samples: Callable[[Settings], Sequence[Sample]]
    from_text: Callable[[str], Any] | None = None
    """Makes a graph input from a typed line."""
    prompt: str = "Ask a question"
    settings: tuple[Setting, ...] = ()
    outcome: Callable[[Mapping[str, Any]], Outcome | None] = _nothing
    """Reads the result from a state, if it holds one."""
    review: Callable[[Any], Review | None] = _nothing
    """Presents an interrupt's value, if it recognises it."""
    badge: Callable[[Settings], str | None] = _nothing
    """A few words that must stay on screen, such as "scripted model"."""
    evaluation: Evaluation | None = None
    first_sample: int = 0
    """The index of the sample that is selected at the start."""
    subject: Callable[[Settings], str | None] = _nothing
    """Names what the graph works on, such as "~/handbook · 42 files". It is called off the UI thread."""
    scope: Callable[[Settings], str | None] = _nothing
    """The key for the graph's recent inputs, where they make sense only with some settings."""

    def with_defaults(self, chosen: Settings) -> dict[str, Any]:
        return {setting.key: setting.default for setting in self.settings} | dict(chosen)
