"""How the agent presents itself to the debugger. The screen's process imports this, so it stays free of LangGraph."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, cast

from backedge.agent.evaluation import EVALUATION
from backedge.agent.review import APPROVE, EDIT, VETO, ReviewRequest, approve_without
from backedge.agent.settings import AgentSettings
from backedge.agent.state import Grade
from backedge.base.text import plural
from backedge.corpus import SAMPLE_DOCS
from backedge.corpus.evidence import Evidence, citation
from backedge.corpus.questions import load_questions
from backedge.corpus.terms import content_words, terms
from backedge.project.showcase import Choice, Outcome, Passage, Review, Sample, Setting, Settings, Showcase, Term

_TONES: dict[str, Literal["good", "neutral", "bad"]] = {"answered": "good", "abstained": "neutral", "vetoed": "bad"}
_SAMPLE_BADGES = [*["one pass"] * 3, *["loops"] * 5, "abstains"]


def _from_text(question: str) -> dict[str, str]:
    return {"question": question}


def _samples(settings: Settings) -> list[Sample]:
    parsed = AgentSettings.parse(settings)
    questions = load_questions(parsed.questions) if parsed.questions else []
    # How a question goes is known only for the sample, searched as it is by default.
    known = replace(parsed, review=AgentSettings.review) == AgentSettings()
    badges = _SAMPLE_BADGES if known else [""] * len(questions)
    return [
        Sample(question.ask, _from_text(question.ask), question.why, badge)
        for question, badge in zip(questions, badges, strict=True)
    ]


def _scope(settings: Settings) -> str | None:
    docs = AgentSettings.parse(settings).docs
    return None if docs == SAMPLE_DOCS else str(docs)


def _subject(settings: Settings) -> str | None:
    from backedge.corpus.formats import READERS
    from backedge.corpus.loading import find_documents

    docs = AgentSettings.parse(settings).docs
    if docs == SAMPLE_DOCS:
        return None
    files = sum(path.suffix.lower() in READERS for path in find_documents(docs).values())
    shown = "~" / docs.relative_to(Path.home()) if docs.is_relative_to(Path.home()) else docs
    return f"{shown} · {plural(files, 'file')}"


def _outcome(state: Mapping[str, Any]) -> Outcome | None:
    status = str(state.get("status"))
    # A thread's next question arrives one step before the last one's answer is cleared.
    if status not in _TONES or state.get("asked") != state.get("question"):
        return None
    fallbacks, skipped = state.get("fallbacks", ()), state.get("skipped", ())
    label = [
        status,
        *["model fell back"] * bool(fallbacks),
        *[f"{plural(len(skipped), 'file')} skipped"] * bool(skipped),
    ]
    paragraphs = [
        "\n".join(f"Fell back in {each}." for each in dict.fromkeys(fallbacks)),
        state.get("answer", ""),
        "\n".join(f"Skipped {each}." for each in skipped),
    ]
    text = "\n\n".join(filter(None, paragraphs))
    return Outcome(" · ".join(label), _TONES[status], text, tuple(state.get("sources", ())))


def _badge(settings: Settings) -> str | None:
    search = next((key for key in ("rerank", "semantic") if settings.get(key)), None)
    return " + ".join(filter(None, [search, settings.get("model")])) or None


def _review(value: object) -> Review | None:
    if not isinstance(value, Mapping) or not ReviewRequest.__required_keys__ <= value.keys():
        return None
    request = cast(ReviewRequest, value)
    grade = request["grade"]
    matched = set(terms(" ".join(grade["matched"])))
    problem = [("Not accepted", request["problem"])] if "problem" in request else []
    return Review(
        title="Answer from this evidence?",
        facts=(
            *problem,
            ("Question", request["question"]),
            ("Query", request["query"]),
            ("Attempts", str(request["attempts"])),
            ("Grade", f"{grade['score']:.2f}, {grade['reason']}"),
            *(("Fell back", each) for each in dict.fromkeys(request.get("fallbacks", ()))),
        ),
        passages=tuple(_marked(passage, matched) for passage in request["evidence"]),
        choices=(
            Choice("a", "Approve", lambda _: APPROVE, answer_without=approve_without),
            Choice("v", "Veto", lambda _: VETO),
            Choice("e", "Edit query", lambda query: EDIT + query, asks="New query", initial=request["query"]),
        ),
        terms=_terms(grade),
    )


def _terms(grade: Grade) -> tuple[Term, ...]:
    replaced = grade.get("replaced", {})
    return (
        *(Term(word, "found") for word in grade["matched"] if word not in replaced.values()),
        *(Term(word, "replaced", replacement) for word, replacement in replaced.items()),
        *(Term(word, "missing") for word in grade["missing"]),
    )


def _marked(passage: Evidence, stems: set[str]) -> Passage:
    marks = tuple(word.span for word in content_words(passage["text"]) if word.stem in stems)
    return Passage(citation(passage), passage["text"], marks, passage["score"])


SHOWCASE = Showcase(
    name="rag",
    summary="A corrective-RAG agent: it grades its evidence, rewrites weak queries and asks before it answers.",
    factory="backedge.agent.graph:create_graph",
    samples=_samples,
    from_text=_from_text,
    settings=(
        Setting("top_k", "Top k", AgentSettings.top_k, "Passages to retrieve.", minimum=1),
        Setting(
            "threshold",
            "Threshold",
            AgentSettings.threshold,
            "Share of the question's terms that the evidence must hold.",
            minimum=0,
            maximum=1,
        ),
        Setting("max_attempts", "Attempts", AgentSettings.max_attempts, "Retrievals before it abstains.", minimum=1),
        Setting("rewrite", "Rewrite", AgentSettings.rewrite, "Retry weak evidence in the documents' words."),
        Setting("review", "Review", AgentSettings.review, "Ask a person before answering."),
    ),
    outcome=_outcome,
    review=_review,
    badge=_badge,
    evaluation=EVALUATION,
    first_sample=_SAMPLE_BADGES.index("loops"),
    subject=_subject,
    scope=_scope,
)
