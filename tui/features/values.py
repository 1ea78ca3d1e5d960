"""What can be done with the value under the inspector's cursor: blame it, pin it, copy it."""

import json
from collections.abc import Callable

from backedge.model import ABSENT, Path, Value
from backedge.model.values import to_json
from backedge.model.wording import path_text
from backedge.text import plural
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.blame import BlameDialog
from backedge.tui.dialogs.fields import FieldsDialog
from backedge.tui.state.view import View
from backedge.tui.tabs.diff import DiffTab

_SURE_TO_BE_COPIED = 70_000
"""Characters. Some terminals drop a longer OSC 52 sequence, and none says so."""


def _has_step(view: View) -> bool:
    return view.step is not None


class Values(Feature):
    TITLE = "Values"

    @command(
        "value.blame",
        "w",
        "who wrote it",
        "Find the step and node that wrote this value, and list its channel's changes",
        when=_has_step,
        footer=62,
    )
    def blame(self) -> None:
        self._with_path("Who wrote which field?", self._blame)

    @command(
        "value.pin", "p", "pin", "Watch this value while scrubbing, or stop watching it", when=_has_step, footer=64
    )
    def pin(self) -> None:
        self._with_path("Pin which field?", self.bench.state.scan.toggle_pin)

    @command("value.unpin_all", "P", "unpin all", "Remove every pin", when=lambda view: bool(view.pins))
    def unpin_all(self) -> None:
        for pin in self.view.pins:
            self.bench.state.scan.toggle_pin(pin.path)

    @command("value.copy", "y", "copy", "Copy this value or, with no cursor, the state", when=_has_step, footer=66)
    def copy(self) -> None:
        row, step = self.bench.inspector.tab.current, self.view.step
        if row is None:
            name, text = "the state", _as_text(dict(step.values) if step else {})
        elif row.value is ABSENT:
            name, text = "the line", (row.text() if callable(row.text) else row.text).plain
        else:
            name, text = path_text(row.path) or "the value", _as_text(row.value)
        self.bench.app.copy_to_clipboard(text.encode(errors="backslashreplace").decode())
        caution = " Some terminals refuse this much." if len(text) > _SURE_TO_BE_COPIED else ""
        self.bench.tell(f"Sent {name} to the clipboard: {plural(len(text), 'character')}.{caution}")

    def _with_path(self, question: str, then: Callable[[Path], None]) -> None:
        if selection := self.bench.inspector.selection:
            then(selection.path)
        elif step := self.view.step:
            self.bench.ask(FieldsDialog(question, step.values), then)

    def _blame(self, path: Path) -> None:
        def go_to(checkpoint_id: str) -> None:
            self.cursor.go_to(checkpoint_id)
            self.bench.inspector.reveal(DiffTab, checkpoint_id, path[:1])

        if (history := self.cursor.history) and history.thread_id == self.view.thread_id:
            self.bench.ask(BlameDialog(history, self.view.line, self.view.position, path), go_to)


def _as_text(value: Value) -> str:
    """Text as it is, and anything else as JSON that the editor and `--set` read back."""
    return value if isinstance(value, str) else json.dumps(to_json(value, exact=True), indent=2, ensure_ascii=False)
