"""Blames, pins and copies the value under the inspector's cursor."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

from textual.app import App
from textual.binding import Binding, BindingType
from textual.content import Content

from backedge.base.text import one_line, plural
from backedge.history.blame import Provenance, changes_of, trace_origin
from backedge.history.thread import History
from backedge.history.timeline import Line
from backedge.history.wording import label, summary
from backedge.model import ABSENT, Change, Entry, Path, Step, Value
from backedge.model.values import to_json
from backedge.model.wording import node_list, path_text, preview
from backedge.tui.commands import Feature, command, has_step
from backedge.tui.dialogs.base import RowsDialog
from backedge.tui.dialogs.fields import FieldsDialog
from backedge.tui.panels.inspector import Inspector
from backedge.tui.reading import Reader
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.totals import Totals
from backedge.tui.styles import INFO, MUTED, NAME, STRONG, joined, styled
from backedge.tui.tabs.conversation import ConversationTab
from backedge.tui.tabs.diff import DiffTab
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.rows import Row, paged

_PAGE = 200
_PREVIEW_CHARACTERS = 120


class _Written(NamedTuple):
    """A change in words alone: to keep the values of a long run would take gigabytes."""

    entry: Entry
    who: str
    what: str
    value: str


class BlameDialog(RowsDialog[str]):
    """Its result is the checkpoint to show."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "cancel")]

    def __init__(self, history: History, line: Line, position: int, path: Path) -> None:
        super().__init__(f"Who wrote {path_text(path)}", [Hint("enter", "go to the step"), Hint("down", "move")])
        self._history, self._line, self._position, self._path = history, line, position, path
        self._shown = line[position].entry
        # A subgraph's channel is not the one of the same name outside it.
        self._run = [outline for outline in line if outline.entry.ns == self._shown.ns]
        self._origin = Reader[Provenance](self, self._paint)
        self._changes = Reader[_Written](self, self._paint)

    def on_mount(self) -> None:
        history, channel = self._history, self._path[0]
        tracing = trace_origin(history, self._line, self._position, self._path)
        self._origin.read([origin] if origin else [] for origin in tracing)
        self._changes.read(
            [_in_words(*found) for found in changes_of(history, [outline], channel)] for outline in self._run
        )
        self._list.move_to(0)

    def _paint(self) -> None:
        self._list.set_rows(self._rows)
        self.show_error(self._origin.progress.problem or self._changes.progress.problem)

    def _rows(self) -> Iterator[Row]:
        found, changes = self._origin.found, self._changes.found
        if found:
            yield Row(_verdict(found[0]), key="origin", lines=None, action=partial(self.finish, found[0].step.id))
        else:
            progress = self._origin.progress
            words = progress.of(self._position) or ("Not known." if progress.problem else "It has no value here.")
            yield Row(styled((words, MUTED)), key="origin")
        yield Row(Content(), key="gap")
        heading = styled((one_line(self._path[0], 60), NAME), f": {plural(len(changes), 'change')} on this branch")
        yield Row(joined([heading, (self._changes.progress.of(len(self._run)), MUTED)]), key="heading")
        yield from paged(map(self._change_row, changes), _PAGE, len(changes))

    def _change_row(self, written: _Written) -> Row:
        entry = written.entry
        is_origin = any(origin.step.id == entry.id for origin in self._origin.found)

        def text() -> Content:
            step = (
                f"{'→' if is_origin else ' '} step {entry.step:<3,} ",
                INFO if entry.id <= self._shown.id else MUTED,
            )
            later = ("later", MUTED) if entry.id > self._shown.id else ""
            return styled(step, joined([(written.who, STRONG), written.what, later, (written.value, MUTED)]))

        return Row(text, key=entry.id, action=partial(self.finish, entry.id))


def _in_words(step: Step, change: Change) -> _Written:
    who = node_list(write.node for write in change.writes) or _unattributed(step)
    value = change.writes[-1].value if change.writes and change.effect in ("append", "merge") else change.after
    shown = "" if change.effect == "add" else preview(value, _PREVIEW_CHARACTERS)
    return _Written(step.entry, one_line(who, 60), summary(change), shown)


def _unattributed(step: Step) -> str:
    return "an edit" if step.entry.kind == "update" else "no stored write"


def _verdict(origin: Provenance) -> Content:
    step = origin.step
    where = (f"step {step.entry.step:,}", NAME)
    if origin.nodes:
        return styled("Written by ", (one_line(node_list(origin.nodes)), NAME), " at ", where)
    if step.entry.kind == "update":
        return styled("Written by ", ("an edit", NAME), " at ", where)
    return styled("There since ", where, f" ({label(step.entry, step.nodes)}), with no stored write to explain it")


_SURE_TO_BE_COPIED = 70_000
"""Characters. Some terminals drop a longer OSC 52 sequence, and none says so."""


@dataclass
class Values(Feature):
    TITLE = "Values"

    cursor: Cursor
    inspector: Inspector
    totals: Totals
    app: App[Any]

    @command(
        "value.blame",
        "w",
        "who wrote it",
        "Find the step and node that wrote this value, and list its channel's changes",
        when=has_step,
        footer=62,
    )
    def blame(self) -> None:
        self._with_path("Who wrote which field?", self._blame)

    @command("value.pin", "p", "pin", "Watch this value while scrubbing, or stop watching it", when=has_step, footer=64)
    def pin(self) -> None:
        if self.view.step and isinstance(self.inspector.tab, ConversationTab):  # A message is nothing to watch.
            self.ui.ask(FieldsDialog("Pin which field?", self.view.step.values), self.totals.toggle_pin)
        else:
            self._with_path("Pin which field?", self.totals.toggle_pin)

    @command("value.unpin_all", "P", "unpin all", "Remove every pin", when=lambda view: bool(view.pins))
    def unpin_all(self) -> None:
        for pin in self.view.pins:
            self.totals.toggle_pin(pin.path)

    @command("value.copy", "y", "copy", "Copy this value or, with no cursor, the state", when=has_step, footer=66)
    def copy(self) -> None:
        row, step = self.inspector.tab.current, self.view.step
        if row is None:
            name, text = "the state", _as_text(dict(step.values) if step else {})
        elif row.value is ABSENT:
            name, text = "the line", (row.text() if callable(row.text) else row.text).plain
        else:
            name, text = path_text(row.path) or "the value", _as_text(row.value)
        self.app.copy_to_clipboard(text)
        caution = " Some terminals refuse this much." if len(text) > _SURE_TO_BE_COPIED else ""
        self.ui.tell(f"Sent {name} to the clipboard: {plural(len(text), 'character')}.{caution}")

    def _with_path(self, question: str, then: Callable[[Path], None]) -> None:
        if selection := self.inspector.selection:
            then(selection.path)
        elif step := self.view.step:
            self.ui.ask(FieldsDialog(question, step.values), then)

    def _blame(self, path: Path) -> None:
        def go_to(checkpoint_id: str) -> None:
            self.cursor.go_to(checkpoint_id)
            self.inspector.reveal(DiffTab, checkpoint_id, path[:1])

        if history := self.view.thread:
            self.ui.ask(BlameDialog(history, self.view.line, self.view.position, path), go_to)


def _as_text(value: Value) -> str:
    """Text as it is, and anything else as JSON that the editor and `--set` read back."""
    return value if isinstance(value, str) else json.dumps(to_json(value, exact=True), indent=2, ensure_ascii=False)
