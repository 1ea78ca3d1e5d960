"""A line of numbered tabs. Those that do not fit shrink to their numbers, furthest from the chosen one first."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message

from backedge.tui.ink import CHOSEN, FAINT, MUTED, ink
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
        return ink(*self._labels())

    def on_click(self, event: events.Click) -> None:
        x = event.x
        for index, label in enumerate(self._labels()):
            x -= label.cell_length
            if x < 0:
                self.post_message(self.Chosen(index))
                return

    def _labels(self) -> list[Content]:
        labels = [
            ink((f"[{index + 1} {caption}]", CHOSEN))
            if index == self._chosen
            else ink((f" {index + 1} ", FAINT), (f"{caption} ", MUTED))
            for index, caption in enumerate(self._captions)
        ]
        for index in sorted(range(len(labels)), key=lambda index: -abs(index - self._chosen))[:-1]:
            if sum(label.cell_length for label in labels) > self.size.width:
                labels[index] = ink((f" {index + 1}", FAINT), (self._captions[index][:1], MUTED))
        return labels
