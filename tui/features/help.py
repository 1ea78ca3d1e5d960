"""Shows the help and the command palette, and quits."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.command import CommandPalette
from textual.content import Content
from textual.widget import Widget

from backedge.layout import LEGEND as GRAPH_LEGEND
from backedge.project.config import config_path
from backedge.tui.commands import ALWAYS_SHOWN, Command, Feature, Mode, command
from backedge.tui.dialogs.base import Dialog
from backedge.tui.keys import Keymap, spell_all
from backedge.tui.panels.history_tracks import LEGEND as HISTORY_LEGEND
from backedge.tui.state.view import View
from backedge.tui.styles import KEY, MUTED, NAME, flow, styled
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

_KEYS_WIDTH = 14
_LEGEND_COLUMN = 38
_SECTIONS = ("Running", "History", "Time travel", "Values", "Starting a run", "Screen")


class HelpDialog(Dialog[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "cancel", id="app.help"),
        Binding("q", "cancel"),
        Binding("i", "switch"),
    ]

    def __init__(self, keys: Keymap, view: View, mode: Mode, focused: Widget | None) -> None:
        super().__init__("Help", [Hint("down", "scroll"), Hint("pagedown", "page"), Hint("i", "ids, to remap keys")])
        self._page = RowView(has_cursor=False)
        self._pages = cycle(
            [partial(_help_rows, keys, view, mode, focused, lambda: self._page.size.width), partial(_id_rows, keys)]
        )
        self.action_switch()

    def compose_body(self) -> ComposeResult:
        yield self._page

    def action_switch(self) -> None:
        self._page.set_rows(next(self._pages))


def _help_rows(keys: Keymap, view: View, mode: Mode, focused: Widget | None, width: Callable[[], int]) -> Iterator[Row]:
    for title, legend in (("In the graph", GRAPH_LEGEND), ("In the history", HISTORY_LEGEND)):
        yield from _section(title, [Row(partial(_legend, legend, width), lines=None)])
    # Each key is listed once, with all that it does in this view. The other view's keys are in that view's help.
    commands = [each for each in keys.commands.values() if each.mode in (None, mode)]
    sharing: dict[str, list[Command]] = {}
    for each in commands:
        for key in each.keys or [each.id]:
            sharing.setdefault(key, []).append(each)
    by_meaning: dict[tuple[Command, ...], list[str]] = {}
    for key, group in sharing.items():
        by_meaning.setdefault(tuple(group), []).extend([key] if group[0].keys else [])
    for title in dict.fromkeys([*_SECTIONS, *(each.section for each in commands)]):
        rows = [
            _row(spell_all(names) or "palette", _meanings(group, view, mode))
            for group, names in by_meaning.items()
            if group[0].section == title
        ]
        yield from _section(title, rows)
    own = [each for each in (focused.BINDINGS if focused else ()) if isinstance(each, Binding) and each.tooltip]
    own = [keys.panel_bindings.get(each.id or "", each) for each in own]
    own = [each for each in own if sharing.keys().isdisjoint(each.key.split(","))]
    yield from _section("In the focused panel", [_row(spell_all(b.key.split(",")), styled(b.tooltip)) for b in own])


def _legend(legend: Sequence[tuple[str, str]], width: Callable[[], int]) -> Content:
    entries = [styled((f" {glyph} ", KEY), meaning) for glyph, meaning in legend]
    padded = (each.pad_right(-each.cell_length % _LEGEND_COLUMN) for each in entries)
    return Content("\n").join(line.rstrip() for line in flow(padded, width() - 2, ""))


def _meanings(commands: Sequence[Command], view: View, mode: Mode) -> Content:
    def meaning(command: Command) -> Content:
        if refusal := command.refusal(view):
            return styled((f"{command.tooltip}. Not offered: {refusal}", MUTED))
        return styled((command.tooltip, "" if command.is_available(view, mode) else MUTED))

    return Content("\n").join(map(meaning, commands))


def _id_rows(keys: Keymap) -> Iterator[Row]:
    yield Row(styled(f'Under [keys] in {config_path()}, write lines such as run.step = "f10".'), key="how", lines=None)
    for id_, each in sorted(keys.commands.items()):
        yield _row(spell_all(each.keys), styled(id_, (f"  {each.tooltip}", MUTED)))
    for id_, binding in keys.panel_bindings.items():
        yield _row(spell_all(keys.panel_keys(id_)), styled(id_, (f"  {binding.tooltip}", MUTED)))


def _row(keys: str, meaning: Content) -> Row:
    return Row(styled((f" {keys} ".ljust(_KEYS_WIDTH), KEY), meaning), lines=None, hang=_KEYS_WIDTH)


def _section(title: str, rows: Sequence[Row]) -> list[Row]:
    return [Row(styled((title, NAME))), *rows, Row(Content())] if rows else []


@dataclass
class Help(Feature):
    TITLE = "Screen"

    app: App[Any]
    keys: Keymap

    @command("app.palette", "ctrl+p colon", "commands", "Search the commands by name", mode=None, footer=90)
    def palette(self) -> None:
        self.app.push_screen(CommandPalette())

    @command("app.help", "question_mark f1", "help", "Show the keys and the legends", mode=None, footer=ALWAYS_SHOWN)
    def help(self) -> None:
        self.ui.ask(HelpDialog(self.keys, self.view, self.ui.mode, self.app.focused))

    @command(
        "app.quit",
        "q ctrl+q",
        "quit",
        "Quit. Threads are stored, and can be resumed",
        mode=None,
        footer=ALWAYS_SHOWN + 1,
    )
    def quit(self) -> None:
        self.app.exit()
