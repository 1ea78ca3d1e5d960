"""Shows one value in full."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from backedge.base.text import plural
from backedge.model import Value
from backedge.model.values import parts
from backedge.model.wording import preview
from backedge.tui.dialogs.base import RowsDialog
from backedge.tui.styles import styled
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.rows import Row, paged
from backedge.tui.widgets.values import part_rows

_ROW_CHARACTERS = 4000
"""A longer line is broken into several rows, so that only what is in view is ever wrapped."""
_PAGE = 5000
_LONG = 2000
"""From this many characters, the title says how many there are."""


class Viewer(RowsDialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("q", "cancel"),
        Binding("home", "jump(0)"),
        Binding("end", "jump(-1)"),
    ]

    def __init__(self, title: str, value: Value) -> None:
        size = f" · {plural(len(value), 'character')}" if isinstance(value, str) and len(value) > _LONG else ""
        super().__init__(title + size, [Hint("down", "move"), Hint("pagedown", "page"), Hint("end", "end")])
        self._list.set_rows(partial(_rows, value))

    def action_jump(self, index: int) -> None:
        self._list.move_to(index)


def _rows(value: Value) -> Iterable[Row]:
    if parts(value):
        return part_rows(value)
    text = value if isinstance(value, str) else repr(value) if isinstance(value, bytes) else preview(value, 10_000)
    return paged((Row(partial(styled, line), lines=None) for line in _lines(text)), _PAGE)


def _lines(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        limit = start + _ROW_CHARACTERS
        end = text.find("\n", start, limit)
        yield text[start : limit if end < 0 else end]
        start = limit if end < 0 else end + 1
