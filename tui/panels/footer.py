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
        hints = []
        for command in placed:
            if keys := [key for key in command.keys if not _is_typed(key, focused)]:
                hints.append(Hint(keys[0], command.label, command.tooltip, (command.footer or 0) >= ALWAYS_SHOWN))
        self.set_hints(hints)


def _is_typed(key: str, focused: Widget | None) -> bool:
    """While a text field has the focus, letters are text."""
    return focused is not None and focused.check_consume_key(key, key_to_character(key))
