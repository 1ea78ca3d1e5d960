"""A text in which one word, or a run of words, is chosen by keys or by a click."""

import re
from typing import NamedTuple

from rich.cells import cell_len
from textual import events
from textual.content import Content
from textual.message import Message

from backedge.base.text import printable
from backedge.tui.styles import MUTED, styled
from backedge.tui.widgets.lines import LineWidget

_WORD = re.compile(r"\w(?:[\w@'’]|[-.,:/](?=\w))*%?")
_MOST_LINES = 4
_LIST_NUMBER = re.compile(r"\d{1,2}[.)] ")


class _Line(NamedTuple):
    start: int
    end: int


class WordPicker(LineWidget):
    """It starts on the first number, as that is what is mostly asked about."""

    DEFAULT_CSS = "WordPicker { height: auto; padding: 0 1; margin-bottom: 1; }"

    class Changed(Message):
        pass

    def __init__(self, text: str) -> None:
        super().__init__()
        self._text = text = printable(re.sub(r"\s+", " ", text).strip())
        self._words = [each.span() for each in _WORD.finditer(text)]
        numbers = (
            i for i, (at, _) in enumerate(self._words) if text[at].isdigit() and not _LIST_NUMBER.match(text, at)
        )
        self.choice = (next(numbers, 0),) * 2
        """The indexes of the word at which the choice began, and of the one that it has reached."""
        self._wrapped: tuple[int, list[_Line]] = (0, [])
        self.display = bool(self._words)

    @property
    def chosen(self) -> str:
        return self._text[slice(*self._span)] if self._words else ""

    def move(self, by: int, *, extends: bool = False) -> None:
        self._choose(max(min(self.choice[1] + by, len(self._words) - 1), 0), extends)

    def next_number(self) -> None:
        here, count = self.choice[1], len(self._words)
        others = ((here + by) % count for by in range(1, count))
        self._choose(next((each for each in others if self._text[self._words[each][0]].isdigit()), here), False)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return min(len(self._lines(width)), _MOST_LINES)

    def line_at(self, y: int) -> Content:
        if y >= len(lines := self._shown()):
            return Content()
        (start, end), text = lines[y], self._text
        first, last = (min(max(each, start), end) for each in self._span)
        return styled((text[start:first], MUTED), (text[first:last], "bold reverse"), (text[last:end], MUTED))

    def on_click(self, event: events.Click) -> None:
        if (at := event.get_content_offset(self)) is None or at.y >= len(lines := self._shown()):
            return
        start, end = lines[at.y]
        within = [
            i for i, (a, b) in enumerate(self._words) if b > start and a < end and cell_len(self._text[start:a]) <= at.x
        ]
        if within:
            self._choose(within[-1], event.shift)

    @property
    def _span(self) -> tuple[int, int]:
        return self._words[min(self.choice)][0], self._words[max(self.choice)][1]

    def _choose(self, index: int, extends: bool) -> None:
        if (choice := (self.choice[0] if extends else index, index)) != self.choice:
            self.choice = choice
            self.repaint()
            self.post_message(self.Changed())

    def _shown(self) -> list[_Line]:
        """Returns the page of lines that has the cursor."""
        lines, at = self._lines(self.size.width), self._words[self.choice[1]][0] if self._words else 0
        own = next((index for index, line in enumerate(lines) if at < line.end), 0)
        top = max(min(own - own % _MOST_LINES, len(lines) - _MOST_LINES), 0)
        return lines[top : top + _MOST_LINES]

    def _lines(self, width: int) -> list[_Line]:
        if self._wrapped[0] != width:
            lines, end = [], 0
            for line in Content(self._text).wrap(max(width, 2)):
                start = self._text.find(line.plain.strip(), end)
                lines.append(_Line(start, end := start + len(line.plain.strip())))
            self._wrapped = width, lines
        return self._wrapped[1]
