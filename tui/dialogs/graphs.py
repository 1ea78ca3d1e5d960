"""Lists the graphs that can be opened in place of this one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from backedge.tui.dialogs.base import Dialog
from backedge.tui.ink import MUTED, ink
from backedge.tui.panels.start_offers import Offer
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView


class GraphsDialog(Dialog[str]):
    """Its result is a target."""

    DEFAULT_CSS = "GraphsDialog > #frame { height: auto; max-height: 92%; }"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "app.quit")]

    def __init__(self, offers: Sequence[Offer], current: str) -> None:
        super().__init__("Graphs", [Hint("enter", "open"), Hint("down", "move")])
        marked = [replace(o, title=ink(o.title, ("  open now", MUTED))) if o.target == current else o for o in offers]
        self._list = RowView()
        self._list.set_rows(lambda: (each.row(partial(self.finish, each.target), with_why=True) for each in marked))

    def compose_body(self) -> ComposeResult:
        yield self._list

    def on_mount(self) -> None:
        self._list.move_to(0)
