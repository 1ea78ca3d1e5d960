"""Shows one call whole: what went in, what came back, and what it took."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from backedge.history.calls import reuse_mark
from backedge.history.conversation import Item
from backedge.history.requests import WholeCall
from backedge.history.streaming import delivery_text
from backedge.model.wording import duration, node_name
from backedge.tui.dialogs.base import RowsDialog
from backedge.tui.styles import MUTED, joined
from backedge.tui.widgets.calls import call_mark, call_rows
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.rows import Row, note


class CallDialog(RowsDialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "cancel")]

    def __init__(self, item: Item, whole: WholeCall, *, is_marked: bool) -> None:
        call = whole.call
        title = f"Call {item.number} · {call.kind} {call.name} in {node_name(call.node)}"
        super().__init__(title, [Hint("down", "move"), Hint("enter", "open")])
        self._list.set_rows(partial(_rows, item, whole, is_marked))


def _rows(item: Item, whole: WholeCall, is_marked: bool) -> Iterator[Row]:
    call = whole.call
    time = "inferred" if call.inferred else "" if call.replay.reuse else duration(call.seconds)
    mark = call_mark(call.replay.reuse, reuse_mark(call), is_marked)
    yield Row(joined([mark, (time, MUTED), (str(item.usage), MUTED)]), "figures", lines=None)
    if call.delivery:
        yield note(delivery_text(call.delivery), key="delivery")
    yield from call_rows(*whole)
