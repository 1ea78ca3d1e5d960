"""A line of numbered tabs. Where they do not all fit, it shows those around the chosen one, and arrows to the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message

from backedge.tui.ink import CHOSEN, FAINT, KEY, MUTED, ink
from backedge.tui.widgets.lines import LineWidget


class TabStrip(LineWidget):
    DEFAULT_CSS = "TabStrip { height: 1; background: $surface; }"

    @dataclass
    class Chosen(Message):
        index: int

    def __init__(self) -> None:
        super().__init__()
        self._captions: list[str] = []
        self._chosen = 0

    def show(self, captions: Sequence[str], chosen: int) -> None:
        if (list(captions), chosen) != (self._captions, self._chosen):
            self._captions, self._chosen = list(captions), chosen
            self.refresh()

    def line_at(self, y: int) -> Content:
        return ink(*(label for _, label in self._labels()))

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for index, label in self._labels():
            x -= label.cell_length
            if x < 0:
                self.post_message(self.Chosen(index))
                return

    def _labels(self) -> list[tuple[int, Content]]:
        """Each with the tab that a click on it opens."""
        first, last = 0, len(self._captions) - 1
        while first < last and sum(label.cell_length for _, label in self._window(first, last)) > self.size.width:
            if last - self._chosen > max(self._chosen - first - 1, 0):
                last -= 1
            else:
                first += 1
        return self._window(first, last)

    def _window(self, first: int, last: int) -> list[tuple[int, Content]]:
        labels = [(index, self._label(index)) for index in range(first, last + 1)]
        before = [(first - 1, ink(("‹", KEY)))] if first else []
        hidden = len(self._captions) - last - 1
        after = [(last + 1, ink((f" +{hidden}›", KEY)))] if hidden else []
        return [*before, *labels, *after]

    def _label(self, index: int) -> Content:
        number, caption = (index + 1) % 10, self._captions[index]
        if index == self._chosen:
            return ink(" " if index else "", (f"[{number} {caption}]", CHOSEN))
        return ink((f" {number} ", FAINT), (caption, MUTED))
