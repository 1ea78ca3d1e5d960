"""A scorecard as text."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from backedge.agent.scorecard import Row, Scorecard
from backedge.text import one_line

_QUESTION_WIDTH = 37  # The sample's rows then fit in 80 columns.


def render_scorecard(card: Scorecard) -> str:
    differing = ", ".join(card.disagreements)
    agreement = f"differ on: {differing}" if differing else "agree on every question"
    return f"{_questions(card)}\n\n{_totals(card)}\n\nThe loop and the graph {agreement}."


def _questions(card: Scorecard) -> str:
    rows = [
        [one_line(row.question.id), one_line(row.question.ask, _QUESTION_WIDTH), *(_cell(row, a) for a in card.arms)]
        for row in card.rows
    ]
    legend = "×N: it took N attempts. unfounded: it answered a question that has no answer."
    return f"{_table([['', 'Question', *card.arms], *rows])}\n\n{legend}"


def _cell(row: Row, arm: str) -> str:
    attempts = row.results[arm].retrievals
    return f"{row.mark(arm)} ×{attempts}" if attempts > 1 else row.mark(arm)


def _totals(card: Scorecard) -> str:
    arms = [card.totals(arm) for arm in card.arms]
    return _table(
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


def _table(rows: Sequence[Sequence[str]]) -> str:
    """One line a row at any terminal width, so that the output can be searched and compared."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)
