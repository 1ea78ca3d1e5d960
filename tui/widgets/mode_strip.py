"""A few choices on one line, of which one is on. It never takes the focus from the text beside it."""

from collections.abc import Callable, Sequence

from textual import events
from textual.content import Content

from backedge.tui.ink import CHOSEN, MUTED, ink
from backedge.tui.widgets.lines import LineWidget


class ModeStrip(LineWidget):
    DEFAULT_CSS = "ModeStrip { height: 1; }"

    def __init__(self, captions: Sequence[str], choose: Callable[[int], None]) -> None:
        super().__init__()
        self._captions, self._choose, self._chosen = captions, choose, 0

    def show(self, chosen: int) -> None:
        self._chosen = chosen
        self.refresh()

    def line_at(self, y: int) -> Content:
        return ink(
            *(
                (_label("●", caption), CHOSEN) if index == self._chosen else (_label("○", caption), MUTED)
                for index, caption in enumerate(self._captions)
            )
        )

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for index, caption in enumerate(self._captions):
            if (x := x - len(_label("○", caption))) < 0:
                self._choose(index)
                return


def _label(glyph: str, caption: str) -> str:
    return f" {glyph} {caption} "
