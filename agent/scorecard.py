"""Scores the arms against the expected sources. No part of the agent ever sees those."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from backedge.agent.arms import Arm
from backedge.agent.baselines import Result
from backedge.agent.tables import table
from backedge.base.text import one_line, plural
from backedge.corpus.progress import counted
from backedge.corpus.questions import Question

Mark = Literal["correct", "wrong", "refused", "abstained", "unfounded"]
"""The first three are for questions that have an answer, the last two for those that have none."""

_QUESTION_WIDTH = 37  # The sample's rows then fit in 80 columns.


@dataclass(frozen=True)
class ScoredQuestion:
    question: Question
    results: Mapping[str, Result]

    def top_source(self, arm: str) -> str | None:
        answer = self.results[arm].answer
        return answer.sources[0] if answer and answer.sources else None

    def mark(self, arm: str) -> Mark:
        answered = self.results[arm].answer is not None
        if self.question.expect is None:
            return "unfounded" if answered else "abstained"
        if not answered:
            return "refused"
        return "correct" if self.top_source(arm) == self.question.expect else "wrong"


@dataclass(frozen=True)
class Totals:
    correct: int
    wrong: int
    refused: int
    abstained: int
    retrievals: int
    grades: int
    rewrites: int


@dataclass(frozen=True)
class Scorecard:
    arms: tuple[str, ...]
    rows: tuple[ScoredQuestion, ...]

    @classmethod
    def run(cls, arms: Mapping[str, Arm], questions: Sequence[Question]) -> Self:
        asked = counted(questions, "Scoring question")
        rows = (ScoredQuestion(question, {name: arm(question.ask) for name, arm in arms.items()}) for question in asked)
        return cls(tuple(arms), tuple(rows))

    @property
    def answerable(self) -> int:
        return sum(row.question.expect is not None for row in self.rows)

    @property
    def unanswerable(self) -> int:
        return len(self.rows) - self.answerable

    @property
    def disagreements(self) -> list[str]:
        """The questions on which the loop and the graph differ, in their answer or in the work done."""
        return [row.question.id for row in self.rows if row.results["loop"] != row.results["graph"]]

    @property
    def passed(self) -> int:
        """The questions that the graph answered from the right file, or rightly left unanswered."""
        return sum(row.mark("graph") in ("correct", "abstained") for row in self.rows)

    @property
    def fallbacks(self) -> int:
        """The questions on which the graph's model failed, and a deterministic part stood in."""
        return sum(bool(row.results["graph"].fallbacks) for row in self.rows)

    def totals(self, arm: str) -> Totals:
        marks = [row.mark(arm) for row in self.rows]
        results = [row.results[arm] for row in self.rows]
        return Totals(
            correct=marks.count("correct"),
            wrong=marks.count("wrong"),
            refused=marks.count("refused"),
            abstained=marks.count("abstained"),
            retrievals=sum(result.retrievals for result in results),
            grades=sum(result.grades for result in results),
            rewrites=sum(result.rewrites for result in results),
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "answerable": self.answerable,
            "unanswerable": self.unanswerable,
            "loop_equals_graph": not self.disagreements,
            "passed": self.passed,
            "fallbacks": self.fallbacks,
            "arms": {arm: asdict(self.totals(arm)) for arm in self.arms},
            "questions": [self._row_json(row) for row in self.rows],
        }

    def render(self) -> str:
        differing = ", ".join(self.disagreements)
        agreement = f"differ on: {differing}" if differing else "agree on every question"
        lines = [_questions(self), "", _totals(self), "", f"The loop and the graph {agreement}."]
        if self.fallbacks:
            lines.append(f"The model failed on {plural(self.fallbacks, 'question')}; `backedge ask --trace` shows how.")
        return "\n".join(lines)

    def _row_json(self, row: ScoredQuestion) -> dict[str, Any]:
        arms = {
            arm: {"mark": row.mark(arm), "source": row.top_source(arm), "attempts": row.results[arm].retrievals}
            for arm in self.arms
        }
        return {"id": row.question.id, "ask": row.question.ask, "expect": row.question.expect, "arms": arms}


def _questions(card: Scorecard) -> str:
    rows = [
        [one_line(row.question.id), one_line(row.question.ask, _QUESTION_WIDTH), *(_cell(row, a) for a in card.arms)]
        for row in card.rows
    ]
    legend = "×N: it took N attempts. unfounded: it answered a question that has no answer."
    return f"{table([['', 'Question', *card.arms], *rows])}\n\n{legend}"


def _cell(row: ScoredQuestion, arm: str) -> str:
    attempts = row.results[arm].retrievals
    return f"{row.mark(arm)} ×{attempts}" if attempts > 1 else row.mark(arm)


def _totals(card: Scorecard) -> str:
    arms = [card.totals(arm) for arm in card.arms]
    return table(
        [
            ["", *card.arms],
            ["Top source right", *(f"{arm.correct}/{card.answerable}" for arm in arms)],
            ["Top source wrong", *(f"{arm.wrong}/{card.answerable}" for arm in arms)],
            ["Wrongly refused", *(f"{arm.refused}/{card.answerable}" for arm in arms)],
            ["Rightly abstained", *(f"{arm.abstained}/{card.unanswerable}" for arm in arms)],
            ["Retrievals", *(str(arm.retrievals) for arm in arms)],
            ["Grades", *(str(arm.grades) for arm in arms)],
            ["Rewrites", *(str(arm.rewrites) for arm in arms)],
        ]
    )
