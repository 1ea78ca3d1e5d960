"""Grades one set of evidence many times, to show how far each grader can be relied on to repeat itself."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from backedge.agent.assembly import assemble
from backedge.agent.llm import ModelGrader
from backedge.agent.models import chat_model
from backedge.agent.parts import Search
from backedge.agent.settings import AgentSettings
from backedge.agent.state import Grade
from backedge.agent.tables import table
from backedge.base.text import one_line
from backedge.corpus.evidence import citation
from backedge.corpus.progress import counted


@dataclass(frozen=True)
class Spread:
    question: str
    runs: int
    citations: tuple[str, ...]
    grades: Mapping[str, Sequence[Grade]]

    @classmethod
    def run(cls, question: str, settings: AgentSettings, runs: int) -> Self:
        model = chat_model(settings.model, settings.base_url) if settings.model else None
        parts = assemble(replace(settings, model=None))
        evidence, search = parts.retrieve(question), Search.verbatim(question)
        graders = {"deterministic": parts.grade}
        if model and evidence:
            graders["llm"] = ModelGrader(model, parts.grade)
        grades = {
            name: [grade(search, evidence) for _ in counted(range(runs), "Grading run")]
            for name, grade in graders.items()
        }
        return cls(question, runs, tuple(map(citation, evidence)), grades)

    def to_json(self) -> dict[str, Any]:
        graders = {name: _tally(grades) for name, grades in self.grades.items()}
        return {"question": self.question, "runs": self.runs, "evidence": self.citations, "graders": graders}

    def render(self) -> str:
        rows = [["Grader", "Grounded", "Weak", "Failed", "Agrees with itself"]]
        reasons = []
        for name, grades in self.grades.items():
            tally = _tally(grades)
            agreement = "no verdicts" if tally["agreement"] is None else f"{tally['agreement']:.0%}"
            rows.append([name, *(str(tally[key]) for key in ("grounded", "weak", "failed")), agreement])
            reasons += [f"{name} ×{count}: {one_line(reason)}" for reason, count in tally["reasons"].items()]
        evidence = [f"[{number}] {cited}" for number, cited in enumerate(self.citations, 1)]
        lines = [*(evidence or ["No passage matches, so a model has nothing to grade."]), "", table(rows), "", *reasons]
        if evidence and "llm" not in self.grades:
            lines += ["", "Give --model to see an LLM grader beside it."]
        return "\n".join(lines)


def _tally(grades: Sequence[Grade]) -> dict[str, Any]:
    """A fallback is the other grader's verdict, and must not make the model look steady."""
    verdicts = Counter(grade["verdict"] for grade in grades if "fallback" not in grade)
    reasons = Counter(grade.get("fallback") or f"{grade['verdict']}, {grade['reason']}" for grade in grades)
    return {
        "grounded": verdicts["grounded"],
        "weak": verdicts["weak"],
        "failed": len(grades) - verdicts.total(),
        "agreement": max(verdicts.values()) / verdicts.total() if verdicts else None,
        "reasons": dict(reasons.most_common()),
    }
