"""A line of keys and what they do. A click presses the key."""

from collections.abc import Sequence
from typing import NamedTuple

from textual import events
from textual.content import Content

from backedge.tui.ink import KEY, ink
from backedge.tui.keys import spell
from backedge.tui.widgets.lines import LineWidget


class Hint(NamedTuple):
    key: str
    label: str
    tooltip: str = ""
    essential: bool = False
    """Stays when room is short."""

    @property
    def text(self) -> Content:
        return ink(" ", (spell(self.key), KEY), f" {self.label} ")


class KeyBar(LineWidget):
    DEFAULT_CSS = "KeyBar { height: 1; background: $panel; }"

    def __init__(self, hints: Sequence[Hint] = ()) -> None:
        super().__init__()
        self._hints = list(hints)

    def set_hints(self, hints: Sequence[Hint]) -> None:
        if list(hints) != self._hints:
            self._hints = list(hints)
            self.refresh()

    def line_at(self, y: int) -> Content:
        return ink(*(hint.text for hint in self._fitting()))

    def on_click(self, event: events.Click) -> None:
        if hint := self._hint_at(event.x):
            self.app.simulate_key(hint.key)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        hint = self._hint_at(event.x)
        self.tooltip = ink(hint.tooltip) if hint and hint.tooltip else None

    def _fitting(self) -> list[Hint]:
        hints = self._hints.copy()
        for hint in reversed(self._hints):
            if not hint.essential and sum(each.text.cell_length for each in hints) > self.size.width:
                hints.remove(hint)
        return hints

    def _hint_at(self, x: int) -> Hint | None:
        for hint in self._fitting():
            x -= hint.text.cell_length
            if x < 0:
                return hint
        return None
