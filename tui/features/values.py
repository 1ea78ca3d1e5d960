"""Traces, pins and copies the value under the inspector's cursor."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from textual.app import App

from backedge.base.text import plural
from backedge.history.calls import parsed
from backedge.model import ABSENT, Path, Value
from backedge.model.messages import as_message
from backedge.model.values import at, parts, to_json
from backedge.model.wording import path_text
from backedge.tui.commands import Feature, command, has_step
from backedge.tui.dialogs.fields import FieldsDialog
from backedge.tui.dialogs.why import Subject, Visit, WhyDialog
from backedge.tui.panels.inspector import Inspector
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.totals import Totals
from backedge.tui.tabs.conversation import ConversationTab
from backedge.tui.tabs.diff import DiffTab
from backedge.tui.tabs.state import StateTab

_MOST_CHARACTERS = 20_000
"""So much of a value is offered to choose a word from."""
_SURE_TO_BE_COPIED = 70_000
"""Characters. Some terminals drop a longer OSC 52 sequence, and none says so."""


@dataclass
class Values(Feature):
    TITLE = "Values"

    cursor: Cursor
    inspector: Inspector
    totals: Totals
    app: App[Any]
    _asked: Subject | None = None

    @command(
        "value.blame",
        "w",
        "where from",
        "Find where a word or a number came from, and who wrote this value",
        when=has_step,
        footer=62,
    )
    def blame(self) -> None:
        tab, view = self.inspector.tab, self.view
        row, selection = tab.current, self.inspector.selection
        path = selection.path if selection else ()
        if isinstance(tab, ConversationTab) and row and (item := tab.item):
            own = [item.error or item.text, *(each.args for each in item.asks), item.arguments]
            self._ask(Subject(view, _words(list(map(parsed, own))), path, item))
        elif row and (path or row.value is not ABSENT):
            value = at(dict(view.step.values), path) if row.value is ABSENT and view.step else row.value
            self._ask(Subject(view, _words(value), path))
        elif step := view.step:
            self.ui.ask(
                FieldsDialog("Who wrote which field?", step.values),
                lambda chosen: self._ask(Subject(view, _words(at(dict(step.values), chosen)), chosen)),
            )

    @command("value.blame_again", "ctrl+w", "back to the path", "Return to the path of the last word", when=has_step)
    def blame_again(self) -> None:
        if self._asked and self._asked.view.thread is self.view.thread:
            self._ask(self._asked)
        else:
            self.ui.tell("No word's path has been visited in this thread.")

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

    def _ask(self, subject: Subject) -> None:
        if history := self.view.thread:
            self.ui.ask(WhyDialog(history, subject), self._visit)

    def _visit(self, visit: Visit) -> None:
        self._asked, place = visit
        if isinstance(place, str):
            self.cursor.go_to(place)
            self.inspector.reveal(DiffTab, place, visit.subject.path[:1])
            return
        self.cursor.go_to(place.checkpoint_id)
        if place.call_id:
            self.inspector.find(ConversationTab).seek_call(place.call_id, opens=place.kind == "prompt")
        if place.call:
            self.inspector.open_tab(ConversationTab)
        elif place.path:
            self.inspector.reveal(StateTab, place.checkpoint_id, place.path)
        else:
            self.inspector.open_default()


def _words(value: Value) -> str:
    """Returns the texts and numbers in a value."""
    text, waiting = "", [value]
    while waiting and len(text) < _MOST_CHARACTERS:
        each = waiting.pop()
        if message := as_message(each):
            waiting += reversed([message.text, *(parsed(ask.args) for ask in message.tool_calls)])
        elif (held := parts(each)) is not None:
            waiting += reversed([*held.values()] if isinstance(held, dict) else held)
        elif isinstance(each, str | int | float) and not isinstance(each, bool) and each != "":
            text += f"{' · ' if text else ''}{each}"
    return text[:_MOST_CHARACTERS]


def _as_text(value: Value) -> str:
    """Text as it is, and anything else as JSON that the editor and `--set` read back."""
    return value if isinstance(value, str) else json.dumps(to_json(value, exact=True), indent=2, ensure_ascii=False)
