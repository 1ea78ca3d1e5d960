"""Asks a person to decide on an interrupt that the showcase knows how to present."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input

from backedge.errors import BackedgeError
from backedge.inputs.agenda import Answer
from backedge.inputs.approvals import check_answer
from backedge.showcase import Choice, Review
from backedge.text import one_line
from backedge.tui.dialogs.asking import AskingDialog, Turn
from backedge.tui.ink import MUTED, NAME, ink, marked
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row


class ReviewDialog(AskingDialog):
    DEFAULT_CSS = """
    ReviewDialog {
        Input { display: none; padding: 0 1; }
        Input, Input:focus { border: round $primary; }
        /* Where there is room, the graph stays in sight. */
        &.-wide { align: right top; background: $background 15%; }
        &.-wide > #frame { width: 57%; max-width: 57%; margin: 1 0 6 0; }
    }
    """
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    AUTO_FOCUS = "RowView"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+t", "raw")]

    def __init__(self, review: Review, turn: Turn) -> None:
        super().__init__(review.title, turn)
        self._review = review
        self._asking: Choice | None = None
        self._evidence = RowView(has_cursor=False)
        self._evidence.set_rows(partial(_rows, review))
        self._line = Input()
        self._offer_choices()

    def compose_body(self) -> ComposeResult:
        yield self._evidence
        yield self.notes
        yield self._line

    def on_key(self, event: events.Key) -> None:
        for index, choice in enumerate(self._review.choices):
            if choice.key == event.key:
                event.stop()
                self.action_choose(index)

    def action_choose(self, index: int) -> None:
        choice = self._review.choices[index]
        if self._asking or self.turn.refusal:
            return
        if choice.asks is None:
            self._send(choice.answer(""))
            return
        self._asking = choice
        self._line.border_title = ink(choice.asks)
        self._line.value = one_line(choice.initial, len(choice.initial) * 6)
        self._line.display = True
        self.set_focus(self._line)
        self.set_hints([Hint("enter", "send")], cancel="back")

    def on_input_submitted(self) -> None:
        if self._asking and (text := self._line.value.strip()):
            self._send(self._asking.answer(text))
        else:
            self.complain("Type something first, or press Esc to go back.")

    def action_raw(self) -> None:
        if self._asking is None:
            self.finish("raw")

    def action_cancel(self) -> None:
        if self._asking is None:
            return super().action_cancel()
        self._asking, self._line.display = None, False
        self.complain("")
        self.set_focus(self._evidence)
        return self._offer_choices()

    def _send(self, value: object) -> None:
        try:
            check_answer(self.turn.question.interrupt, value)
        except BackedgeError as error:
            return self.complain(str(error))
        return self.finish(Answer(value))

    def _offer_choices(self) -> None:
        choices = () if self.turn.refusal else self._review.choices
        hints = [Hint(choice.key, choice.label.lower(), essential=True) for choice in choices]
        self.offer([*hints, Hint("down", "scroll"), Hint("ctrl+t", "raw")])


def _rows(review: Review) -> Iterator[Row]:
    width = max((len(name) for name, _ in review.facts), default=0) + 2
    for name, text in review.facts:
        yield Row(ink((name.ljust(width), MUTED), one_line(text, 2000)), lines=None, hang=width)
    for number, passage in enumerate(review.passages, 1):
        yield Row(Content())
        yield Row(ink((f"[{number}] {one_line(passage.title)}", NAME)), lines=None)
        for line in marked(passage.text, passage.marks).split("\n"):
            if line.plain.strip():
                yield Row(line, lines=None)
