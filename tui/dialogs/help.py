"""Every command, the keys of the focused panel, and what the glyphs mean."""

from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from backedge.tui.commands import Mode
from backedge.tui.dialogs.base import Dialog
from backedge.tui.features import commands_by_title
from backedge.tui.ink import KEY, MUTED, NAME, ink
from backedge.tui.keys import spell_all
from backedge.tui.panels.graph import LEGEND as GRAPH_LEGEND
from backedge.tui.panels.history_tracks import LEGEND as HISTORY_LEGEND
from backedge.tui.state.view import View
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

_KEYS_WIDTH = 14
_Entry = tuple[str, str, bool]
"""Keys or a glyph, what it means, and whether it applies now."""


class HelpDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark,q", "cancel")]

    def __init__(self, view: View, mode: Mode, focused: Widget | None) -> None:
        super().__init__("Help", [Hint("down", "scroll"), Hint("pagedown", "page")])
        sections = [*_command_sections(view, mode), ("In the focused panel", _panel_keys(focused))]
        for title, legend in (("In the graph", GRAPH_LEGEND), ("In the history", HISTORY_LEGEND)):
            sections.append((title, [(glyph, meaning, True) for glyph, meaning in legend]))
        self._page = RowView(has_cursor=False)
        self._page.set_rows(lambda: _rows(sections))

    def compose_body(self) -> ComposeResult:
        yield self._page


def _command_sections(view: View, mode: Mode) -> Iterator[tuple[str, list[_Entry]]]:
    for title, commands in commands_by_title().items():
        possible = [command for command in commands if command.is_possible(view)]
        yield (
            title,
            [(spell_all(each.keys) or "palette", each.tooltip, each.is_available(view, mode)) for each in possible],
        )


def _panel_keys(focused: Widget | None) -> list[_Entry]:
    bindings = [binding for binding in (focused.BINDINGS if focused else ()) if isinstance(binding, Binding)]
    return [(spell_all(binding.key.split(",")), binding.tooltip, True) for binding in bindings if binding.tooltip]


def _rows(sections: Iterable[tuple[str, Sequence[_Entry]]]) -> Iterator[Row]:
    for title, entries in sections:
        if entries:
            yield Row(ink((title, NAME)))
            for keys, meaning, applies in entries:
                text = ink(
                    (f" {keys} ".ljust(_KEYS_WIDTH), KEY if applies else MUTED), (meaning, "" if applies else MUTED)
                )
                yield Row(text, lines=None, hang=_KEYS_WIDTH)
            yield Row(Content())
