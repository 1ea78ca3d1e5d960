"""Edits the context that the graph's runs are given."""

from typing import Any

from textual.app import ComposeResult

from backedge.errors import BackedgeError
from backedge.inputs.forms import forms_of
from backedge.inputs.validation import Schema
from backedge.model import ABSENT
from backedge.tui.dialogs.base import Dialog
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.schema_form import SchemaForm


class ContextDialog(Dialog[tuple[Any]]):
    """Its result holds the context, which may be None."""

    DEFAULT_CSS = """
    ContextDialog {
        & > #frame { height: auto; max-height: 100%; }
        SchemaForm { max-height: 70vh; }
    }
    """

    def __init__(self, schema: Schema | None, context: Any) -> None:
        super().__init__("Context")
        self._editor = SchemaForm("runtime.context", forms_of(schema), ABSENT if context is None else context)
        self.on_schema_form_format_changed()

    def compose_body(self) -> ComposeResult:
        yield self._editor

    def on_mount(self) -> None:
        self._editor.take_focus()

    def on_schema_form_format_changed(self) -> None:
        self.set_hints([Hint("enter", "apply"), *self._editor.hints], cancel="cancel")

    def on_submitted(self) -> None:
        try:
            self.finish((self._editor.read(),))
        except BackedgeError as error:
            self.complain(str(error))
