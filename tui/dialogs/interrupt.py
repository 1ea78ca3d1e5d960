"""Asks for the answer to any interrupt, as text or as JSON."""

import json
from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input

from backedge.explain.wording import node_name
from backedge.model import Interrupt, Value
from backedge.model.values import parts
from backedge.tui.dialogs.base import Dialog
from backedge.tui.dialogs.review import Answer
from backedge.tui.ink import ink
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row
from backedge.tui.widgets.values import part_rows, value_row

_QUESTION_CHARACTERS = 4000


class InterruptDialog(Dialog[Answer]):
    DEFAULT_CSS = """
    InterruptDialog {
        & > #frame { max-height: 22; border: round $warning; border-title-color: $text-warning; }
        Input, Input:focus { border: round $primary; padding: 0 1; }
    }
    """
    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+t", "switch_format")]

    def __init__(self, interrupt: Interrupt) -> None:
        hints = [Hint("enter", "send"), Hint("ctrl+t", "text or JSON")]
        super().__init__(f"{node_name(interrupt.node)} asks", hints, cancel="decide later")
        self._question = RowView()
        self._question.set_rows(partial(_rows, interrupt.value))
        self._line = Input()
        # The format is never guessed: to a graph, "false" and false are opposite answers.
        self._as_json = False
        self._name_format()

    def compose_body(self) -> ComposeResult:
        yield self._question
        yield self._line

    def action_switch_format(self) -> None:
        self._as_json = not self._as_json
        self._name_format()

    def on_input_submitted(self) -> None:
        text = self._line.value
        if not text:
            return self.complain('Type an answer first. An empty text is "" in JSON.')
        try:
            return self.finish(Answer(json.loads(text) if self._as_json else text))
        except (ValueError, RecursionError) as error:
            return self.complain(f"This is not JSON: {error}.")

    def _name_format(self) -> None:
        self._line.border_title = ink(f"Answer, as {'JSON' if self._as_json else 'text'}")


def _rows(value: Value) -> Iterable[Row]:
    if isinstance(value, str) and len(value) <= _QUESTION_CHARACTERS:
        return [Row(ink(value), lines=None)]
    return part_rows(value) if parts(value) else [value_row("", value)]
