"""Asks a person to decide on an interrupt that the showcase knows how to present."""

from collections.abc import Iterator
from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.style import Style
from textual.widgets import Input

from backedge.base.text import one_line
from backedge.inputs.agenda import Resolution
from backedge.inputs.approvals import check_answer
from backedge.project.showcase import Choice, Passage, Review, Term
from backedge.tui.dialogs.asking import AgendaTurn, AskingDialog, Backdrop
from backedge.tui.styles import ACCENT, BAD, FAINT, GOOD, MUTED, NAME, marked, styled
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

_FATES = {"found": ("✓", GOOD), "replaced": ("↻", ACCENT), "missing": ("✗", BAD)}
_ROOMY = 30
"""Below this height of the terminal, the evidence comes before all but the first of the facts."""


class ReviewDialog(AskingDialog):
    DEFAULT_CSS = """
    ReviewDialog {
        Input { display: none; padding: 0 1; }
        Input, Input:focus { border: round $primary; }
    }
    """
    AUTO_FOCUS = "RowView"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+t", "raw"),
        *(Binding(str(index + 1), f"drop({index})") for index in range(9)),
    ]

    def __init__(self, review: Review, turn: AgendaTurn, backdrop: Backdrop) -> None:
        super().__init__(review.title, turn, backdrop)
        self._review = review
        self._choices = {} if turn.refusal else {choice.key: choice for choice in review.choices}
        self._can_drop = len(review.passages) > 1 and any(each.drops_passages for each in self._choices.values())
        self._dropped: set[int] = set()
        self._asking: Choice | None = None
        self._evidence = RowView(has_cursor=False)
        self._line = Input()
        self._offer_choices()

    def compose_body(self) -> ComposeResult:
        yield from (self._evidence, self.notes, self._line)

    def on_resize(self) -> None:
        self._evidence.set_rows(self._rows)

    def on_key(self, event: events.Key) -> None:
        if self._asking is None and (choice := self._choices.get(event.key)):
            event.stop()
            self._choose(choice)

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("passage")) is not None and self._asking is None:
            self._toggle(index, by_key=False)

    def on_input_submitted(self) -> None:
        if self._asking and (text := self._line.value.strip()):
            self._send(self._asking.answer(text))
        else:
            self.show_error("Type something first, or press Esc to go back.")

    def action_drop(self, index: int) -> None:
        if self._asking is None:
            self._toggle(index)

    def action_raw(self) -> None:
        if self._asking is None:
            self.finish("raw")

    def action_cancel(self) -> None:
        if self._asking is None:
            return super().action_cancel()
        self._asking, self._line.display = None, False
        self.show_error("")
        self.set_focus(self._evidence)
        return self._offer_choices()

    def _choose(self, choice: Choice) -> None:
        if not self.may_decide():
            return
        if choice.asks is None:
            without = choice.answer_without if self._dropped else None
            self._send(without(sorted(self._dropped)) if without else choice.answer(""))
            return
        self._asking = choice
        self._line.border_title = styled(choice.asks)
        self._line.value = one_line(choice.initial, len(choice.initial) * 6)
        self._line.display = True
        self.set_focus(self._line)
        self.offer([Hint("enter", "send")], [], is_first_page=False)

    def _toggle(self, index: int, *, by_key: bool = True) -> None:
        count = len(self._review.passages)
        if not self._can_drop or index >= count or (by_key and not self.may_decide()):
            return
        if len(self._dropped ^ {index}) == count:
            self.show_error("At least one passage must stay.")
            return
        self._dropped ^= {index}
        self.show_error("")
        self._evidence.set_rows(self._rows)
        self._offer_choices()

    def _send(self, value: object) -> None:
        with self.showing_errors():
            check_answer(self.turn.question.interrupt, value)
            self.finish(Resolution(value))

    def _offer_choices(self) -> None:
        count = len(self._review.passages)
        kept = f" {count - len(self._dropped)} of {count}" if self._dropped else ""
        buttons = [Hint(key, each.label + kept * each.drops_passages) for key, each in self._choices.items()]
        dropping = [Hint("1", "drop a passage", spelling=f"1…{min(count, 9)}")] if self._can_drop else []
        self.offer(buttons, [Hint("down", "scroll"), *dropping, Hint("ctrl+t", "raw")])

    def _rows(self) -> Iterator[Row]:
        review = self._review
        facts = [(name, styled(one_line(text, 2000))) for name, text in review.facts]
        terms = [
            (fate.capitalize(), styled((f"{glyph} ", style), Content(", ").join(found)))
            for fate, (glyph, style) in _FATES.items()
            if (found := [_term(each, style) for each in review.terms if each.fate == fate])
        ]
        width = max((len(name) for name, _ in (*facts, *terms)), default=0) + 1

        def row(name: str, text: Content) -> Row:
            return Row(styled((name.ljust(width), MUTED), text), lines=None, hang=width)

        early = len(facts) if self.app.size.height >= _ROOMY or not review.passages else 1
        yield from (row(*each) for each in (*facts[:early], *terms))
        for index, passage in enumerate(review.passages):
            yield from self._passage_rows(index, passage)
        if facts[early:]:
            yield Row(Content())
            yield from (row(*each) for each in facts[early:])

    def _passage_rows(self, index: int, passage: Passage) -> Iterator[Row]:
        is_dropped = index in self._dropped
        box = ("[ ] ", MUTED) if is_dropped else ("[✓] ", GOOD) if self._can_drop else ""
        title = styled(box, (f"{index + 1} {one_line(passage.title)}", f"strike {FAINT}" if is_dropped else NAME))
        score = None if passage.score is None else styled((f"score {passage.score:.2f}", MUTED))
        yield Row(Content())
        yield Row(title.stylize(Style.from_meta({"passage": index})), lines=None, aside=score)
        if not is_dropped:
            lines = marked(passage.text, passage.marks).split("\n")
            yield from (Row(line, lines=None) for line in lines if line.plain.strip())


def _term(term: Term, style: str) -> Content:
    if term.fate == "replaced":
        return styled(one_line(term.text), (" → ", MUTED), (one_line(term.replacement), style))
    return styled((one_line(term.text), style))
