"""Picks a part of the state, for a command that was given with no row under the cursor."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.model import Path, Value
from backedge.tui.dialogs.base import RowsDialog
from backedge.tui.styles import INFO
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.rows import Row
from backedge.tui.widgets.values import value_row


class FieldsDialog(RowsDialog[Path]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("space", "fold")]

    def __init__(self, title: str, values: Mapping[str, Value]) -> None:
        if not values:
            raise BackedgeError("No field has a value at this step. Go to a later one.")
        super().__init__(title, [Hint("enter", "choose"), Hint("space", "unfold"), Hint("down", "move")], cancel="back")
        self._list.set_rows(partial(self._choosable, partial(_fields, values)))
        self._list.move_to(0)

    def action_fold(self) -> None:
        self._list.action_fold()

    def _choosable(self, rows: Callable[[], Iterable[Row]]) -> Iterator[Row]:
        for row in rows():
            children = partial(self._choosable, row.children) if row.children else None
            yield replace(row, lines=1, children=children, action=partial(self.finish, row.path) if row.path else None)


def _fields(values: Mapping[str, Value]) -> Iterator[Row]:
    for channel, value in values.items():
        yield value_row((f"{one_line(channel, 60)}  ", INFO), value, key=channel, path=(channel,))
