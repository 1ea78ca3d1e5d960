"""A scorecard as text."""

from backedge.agent.scorecard import Row, Scorecard
from backedge.agent.tables import table
from backedge.text import one_line, plural

_QUESTION_WIDTH = 37  # The sample's rows then fit in 80 columns.


def render_scorecard(card: Scorecard) -> str:
    differing = ", ".join(card.disagreements)
    agreement = f"differ on: {differing}" if differing else "agree on every question"
    lines = [_questions(card), "", _totals(card), "", f"The loop and the graph {agreement}."]
    if card.fallbacks:
        lines.append(f"The model failed on {plural(card.fallbacks, 'question')}; `backedge ask --trace` shows how.")
    return "\n".join(lines)


def _questions(card: Scorecard) -> str:
    rows = [
        [one_line(row.question.id), one_line(row.question.ask, _QUESTION_WIDTH), *(_cell(row, a) for a in card.arms)]
        for row in card.rows
    ]
    legend = "×N: it took N attempts. unfounded: it answered a question that has no answer."
    return f"{table([['', 'Question', *card.arms], *rows])}\n\n{legend}"


def _cell(row: Row, arm: str) -> str:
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
