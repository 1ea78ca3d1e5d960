"""What the dialogs that ask about an interrupt share: their place among the questions, and their warnings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from backedge.inputs.agenda import Answer, Question
from backedge.inputs.forms import json_text
from backedge.model import ABSENT, Finding
from backedge.text import one_line
from backedge.tui.dialogs.base import Dialog
from backedge.tui.ink import GOOD, MUTED, WARNING, ink
from backedge.tui.widgets.key_bar import Hint

Reply = Answer | Literal["next", "raw"]
"""An answer, or a wish to see the next question, or to see this one without its showcase."""


@dataclass(frozen=True)
class Turn:
    question: Question
    number: int = 1
    count: int = 1
    given: Any = ABSENT
    """An earlier answer to it, not yet sent."""
    draft: Any = ABSENT
    """A resume value to start from, as raw JSON."""
    refusal: str = ""
    """Why it can be read but not answered."""


class AskingDialog(Dialog[Reply]):
    DEFAULT_CSS = """
    AskingDialog {
        & > #frame {
            height: auto;
            max-height: 100%;
            margin-top: 1;
            border: round $warning;
            border-title-color: $text-warning;
        }
        RowView { min-height: 1; }
        #notes { height: auto; max-height: 40%; padding: 0 1; background: $foreground 7%; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "app.quit"), Binding("ctrl+n", "next")]

    def __init__(self, title: str, turn: Turn) -> None:
        super().__init__(f"{turn.number} of {turn.count} · {title}" if turn.count > 1 else title)
        self.turn = turn
        self.notes = Static(id="notes")
        self.warn(())

    def warn(self, findings: Sequence[Finding]) -> None:
        """Of what the answer will cause. Findings may arrive after the dialog has opened."""
        lines = [ink((f"! {one_line(f.message, 400)} ", WARNING), one_line(f.fix, 400)) for f in findings]
        if self.turn.given is not ABSENT:
            lines.append(ink(("✓ Answered, not yet sent: ", GOOD), one_line(json_text(self.turn.given))))
        if self.turn.refusal:
            lines.append(ink((self.turn.refusal, MUTED)))
        self.notes.display = bool(lines)
        self.notes.update(Content("\n").join(lines))

    def offer(self, hints: Sequence[Hint]) -> None:
        """Shows the keys of the question's first page."""
        following = [Hint("ctrl+n", "next")] if self.turn.count > 1 else []
        self.set_hints([*hints, *following], cancel="close" if self.turn.refusal else "decide later")

    def action_next(self) -> None:
        if self.turn.count > 1:
            self.finish("next")
