"""Everything that relies on Textual's private API. tests/tui/test_textual_private.py checks each assumption."""

from typing import Any, TypeVar

from rich.text import Text
from textual._context import visible_screen_stack
from textual.app import App
from textual.containers import Vertical
from textual.content import Content
from textual.geometry import Region
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Checkbox
from textual.worker import WorkerFailed

_Result = TypeVar("_Result")

PALETTE_CSS = """
CommandPalette {
    background: $background 55%;

    & > #--container { margin-top: 1; max-width: 100; background: $surface; }
    #--input, #--input.--list-visible { height: 3; border: round $primary; background: $surface; }
    SearchIcon { display: none; }
    CommandInput, CommandInput:focus { height: 1; border: none; padding: 0 1; }
    CommandList, CommandList:focus { border: round $primary; background: $surface; }
}
"""
"""Frames the command palette as our own dialogs are, by the names of its inner parts."""


def retitle(widget: Widget, title: Content | None, subtitle: Content | None) -> None:
    """Repaints the border alone. Textual's own setters repaint the whole widget, and with it all that it holds."""
    if (title, subtitle) != (widget._border_title, widget._border_subtitle):
        widget._border_title, widget._border_subtitle = title, subtitle
        width, height = widget.size
        widget.refresh(*(Region(0, y, width, 1) for y in (-1, height) if widget.size))


def paint_now(screen: Screen[Any]) -> None:
    """Paints what has changed at once, and in one piece. Textual would wait up to 17 ms for the next tick of a timer.

    Anything that needs a new layout is left to that.
    """
    widgets = list(screen._compositor.visible_widgets)
    if screen.is_active and not any(each._layout_required or each._scroll_required for each in widgets):
        for each in widgets:
            if each._repaint_required and each is not screen:
                each._repaint_required = False
                screen._dirty_widgets.add(each)
        screen._on_timer_update()


def refresh_scrollbars(widget: Widget) -> None:
    """Makes the scrollbars match a new virtual size now, and not after the next layout."""
    widget._refresh_scrollbars()


def screen_lines(screen: Screen[object]) -> list[Strip]:
    """Gives what a screen shows, line by line."""
    # A dialog that is due a repaint is drawn now, and would otherwise have nothing behind it.
    visible_screen_stack.set(screen.app._background_screens)
    return screen._compositor.render_strips()


class TerseApp(App[_Result], inherit_bindings=False):
    """An app that an error ends with a message. Textual would print every frame's variables, secrets included."""

    def describe_error(self, error: BaseException) -> str:
        raise NotImplementedError

    def _handle_exception(self, error: Exception) -> None:
        super()._handle_exception(error)
        cause = error.error if isinstance(error, WorkerFailed) else error
        self._exit_renderables[:] = [Text(self.describe_error(cause))]

    def _fatal_error(self) -> None:
        self._close_messages_no_wait()


class Shrinking(Vertical):
    """A container whose `height: auto` holds even though a child takes the room that is left."""

    @property
    def _has_relative_children_height(self) -> bool:
        return False


class Toggle(Checkbox):
    """A checkbox that shows its state by shape. Textual's own differs only in colour."""

    def __init__(self, label: str = "", value: bool = False) -> None:
        super().__init__(Content(label), value, compact=True)

    @property
    def _button(self) -> Content:
        return Content.styled("[✓]", "bold $text-success") if self.value else Content("[ ]")
