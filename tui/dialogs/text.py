"""Edits one text, and stays open until it can be read as what it is for."""

from collections.abc import Callable
from typing import ClassVar, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import TextArea

from backedge.base.text import plural
from backedge.tui.dialogs.base import Dialog
from backedge.tui.editor import edit_text
from backedge.tui.styles import styled
from backedge.tui.widgets.key_bar import Hint

_Result = TypeVar("_Result")
_INLINE_CHARACTERS = 50_000
"""The text area wraps all of its text at once, which for more than this would hold up the screen."""


class BoundedTextArea(TextArea):
    """Holds a text that is too long to show, for `$EDITOR` to change."""

    DEFAULT_CSS = """
    BoundedTextArea, BoundedTextArea:focus {
        height: 1fr; min-height: 3; border: round $primary; background: $background;
    }
    """
    _unshown = ""

    @property
    def whole(self) -> str:
        return self._unshown if self.read_only else self.text

    @property
    def is_one_line(self) -> bool:
        return self.document.line_count == 1

    def hold(self, text: str) -> None:
        self.read_only, self._unshown = len(text) > _INLINE_CHARACTERS, text
        too_long = f"{plural(len(text), 'character')}: too long to edit here. Ctrl+O opens it in $EDITOR."
        self.text = too_long if self.read_only else text
        if self.is_one_line:
            self.move_cursor(self.document.end)


class EditorDialog(Dialog[_Result]):
    """A dialog around a text. Enter accepts a text of one line, and Ctrl+S any."""

    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "accept", priority=True),
        Binding("enter", "accept_line", priority=True),
        Binding("ctrl+j", "break_line", priority=True),
        Binding("ctrl+o", "open_editor", priority=True),
    ]

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._area = BoundedTextArea(highlight_cursor_line=False)

    def offer_keys(self, *own: Hint) -> None:
        done = Hint("enter" if self._area.is_one_line else "ctrl+s", "done", essential=True)
        self.set_hints([done, *own, Hint("ctrl+j", "new line")], cancel="cancel")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "accept_line" or (self.focused is self._area and self._area.is_one_line)

    def action_accept(self) -> None:
        raise NotImplementedError

    def action_accept_line(self) -> None:
        self.action_accept()

    def action_break_line(self) -> None:
        if not self._area.read_only:
            self._area.insert("\n")


class TextDialog(EditorDialog[_Result]):
    DEFAULT_CSS = "TextDialog > #frame { max-height: 28; }"

    def __init__(self, title: str, text: str, is_json: bool, read: Callable[[str], _Result]) -> None:
        """`read` raises `BackedgeError` for a text that will not do."""
        super().__init__(title)
        self._text, self._is_json, self._read = text, is_json, read
        self._area.border_title = styled("As JSON" if is_json else "As text")

    def compose_body(self) -> ComposeResult:
        yield self._area

    def on_mount(self) -> None:
        self._area.hold(self._text)
        self.on_text_area_changed()

    def on_text_area_changed(self) -> None:
        self.offer_keys(Hint("ctrl+o", "$EDITOR"))

    def action_accept(self) -> None:
        with self.showing_errors("✗ "):
            self.finish(self._read(self._area.whole))

    def action_open_editor(self) -> None:
        with self.showing_errors():
            self._area.hold(edit_text(self.app, self._area.whole, ".json" if self._is_json else ".txt"))
