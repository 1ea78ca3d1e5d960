"""The commands that matter most right now."""

from collections.abc import Iterable

from textual.keys import key_to_character
from textual.widget import Widget

from backedge.tui.commands import Command
from backedge.tui.widgets.key_bar import Hint, KeyBar

ALWAYS_SHOWN = 1000
"""Commands from this place on stay in the footer however narrow it is."""


class CommandFooter(KeyBar):
    def show(self, available: Iterable[Command], focused: Widget | None) -> None:
        placed = sorted((each for each in available if each.footer is not None), key=lambda each: each.footer or 0)
        self.set_hints(
            [
                Hint(each.keys[0], each.label, each.tooltip, essential=(each.footer or 0) >= ALWAYS_SHOWN)
                for each in placed
                # While a text field has the focus, letters are text.
                if not (focused and focused.check_consume_key(each.keys[0], key_to_character(each.keys[0])))
            ]
        )
