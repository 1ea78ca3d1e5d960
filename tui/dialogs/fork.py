"""Says what a fork will do, before anything runs or is stored."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import ClassVar, Literal, NamedTuple

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from backedge.tui.dialogs.base import Dialog
from backedge.tui.ink import KEY, Piece, ink
from backedge.tui.keys import spell
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row, wrap

Decision = Literal["run", "step", "edit", "answer"]

_KEYS: dict[Decision, str] = {"run": "c", "step": "s", "edit": "e", "answer": "a"}


class Remark(NamedTuple):
    glyph: str
    text: Piece
    style: str


class ForkDialog(Dialog[Decision]):
    DEFAULT_CSS = """
    ForkDialog {
        & > #frame { max-width: 80; height: auto; max-height: 100%; }
        #choices { height: auto; margin-top: 1; }
    }
    """
    AUTO_FOCUS = "#choices"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "cancel")]

    def __init__(self, title: str, remarks: Sequence[Remark], choices: dict[Decision, str]) -> None:
        super().__init__(title, [Hint("enter", "choose"), Hint("down", "move")], cancel="cancel")
        self._offered = choices
        self._remarks = _Remarks(has_cursor=False)
        self._remarks.set_rows(partial(_remark_rows, remarks))
        self._choices = RowView(id="choices")
        self._choices.set_rows(self._choice_rows)
        self._choices.styles.height = len(choices)
        self._choices.move_to(0)
        for decision in choices:
            self._bindings.bind(_KEYS[decision], f"decide({decision!r})")

    def compose_body(self) -> ComposeResult:
        yield self._remarks
        yield self._choices

    def on_resize(self, event: events.Resize) -> None:
        # The border, the gap and the keys take four lines. On a tiny screen the remarks scroll, and the choices stay.
        self._remarks.styles.max_height = max(event.size.height - len(self._offered) - 4, 1)

    def action_decide(self, decision: Decision) -> None:
        self.finish(decision)

    def _choice_rows(self) -> Iterator[Row]:
        for decision, text in self._offered.items():
            yield Row(ink((spell(_KEYS[decision]), KEY), " ", text), action=partial(self.finish, decision))


class _Remarks(RowView):
    DEFAULT_CSS = "_Remarks { height: auto; }"

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return sum(len(wrap(placed, width - 2, is_tree=False)) for placed in self._placed)


def _remark_rows(remarks: Sequence[Remark]) -> Iterator[Row]:
    for glyph, text, style in remarks:
        yield Row(ink(f"{glyph} ", text).stylize_before(style), lines=None, hang=2)
