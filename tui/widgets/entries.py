"""The two ways to fill in a field: by typing, and by picking. Both hold their value as `text`."""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget
from textual.widgets import TextArea

from backedge.base.text import one_line
from backedge.tui.styles import CHOSEN, MUTED, flow, styled

_NEIGHBOURS = "TextEntry, Picker, RowView"
"""Where a key in an entry may take the focus."""
_MOVES = (Binding("tab", "leave(1)"), Binding("shift+tab", "leave(-1)"))


class Submitted(Message):
    """Enter was pressed in an entry."""


class _Entry(Widget):
    def action_leave(self, by: int) -> None:
        (self.screen.focus_next if by > 0 else self.screen.focus_previous)(_NEIGHBOURS)


class TextEntry(TextArea, _Entry):
    """One line, which grows with its text."""

    DEFAULT_CSS = """
    TextEntry, TextEntry:focus {
        height: auto;
        max-height: 8;
        padding: 0 1;
        border: none;
        background: $foreground 7%;
    }
    TextEntry:focus { background: $primary 20%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        *_MOVES,
        Binding("ctrl+j,shift+enter", "new_line", "New line", id="entry.new_line", tooltip="Start a new line"),
    ]

    def __init__(self, text: str = "", placeholder: str = "") -> None:
        super().__init__(text, placeholder=styled(one_line(placeholder)), highlight_cursor_line=False)
        self.cursor_blink = False

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter":
            event.stop()
            event.prevent_default()
            self.post_message(Submitted())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Ctrl+Z suspends the program, and with no text to move in, the arrows scrub."""
        return action != "undo" and (bool(self.text) or action not in ("cursor_left", "cursor_right"))

    def action_new_line(self) -> None:
        self.insert("\n")

    def action_cursor_up(self, select: bool = False) -> None:
        if select or not self.navigator.is_first_wrapped_line(self.cursor_location):
            super().action_cursor_up(select)
        else:
            self.action_leave(-1)

    def action_cursor_down(self, select: bool = False) -> None:
        if select or not self.navigator.is_last_wrapped_line(self.cursor_location):
            super().action_cursor_down(select)
        else:
            self.action_leave(1)


class Picker(_Entry, can_focus=True):
    """Radio buttons in a row. With none chosen, its text is empty."""

    ALLOW_SELECT = False
    DEFAULT_CSS = """
    Picker { height: auto; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }
    Picker:focus { background: $primary 20%; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right,space", "move(1)", "Next", id="picker.next", tooltip="Choose the next option"),
        Binding("left", "move(-1)", "Previous", id="picker.previous", tooltip="Choose the option before"),
        Binding("up", "leave(-1)"),
        Binding("down", "leave(1)"),
        *_MOVES,
        Binding("enter", "submit"),
    ]

    text = reactive("")

    class Changed(Message):
        pass

    def __init__(self, options: Sequence[tuple[str, str]], text: str = "") -> None:
        """Each option is a label and its text."""
        super().__init__()
        self._options = options
        self.text = text

    def render(self) -> Content:
        return Content("\n").join(self._lines(self.size.width))

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return len(self._lines(width))

    def on_click(self, event: events.Click) -> None:
        if (index := event.style.meta.get("option")) is not None:
            self._choose(index)

    def action_move(self, by: int) -> None:
        texts = [text for _, text in self._options]
        self._choose((texts.index(self.text) + by) % len(texts) if self.text in texts else min(by, 0))

    def action_submit(self) -> None:
        self.post_message(Submitted())

    def _choose(self, index: int) -> None:
        self.text = self._options[index][1]
        self.post_message(self.Changed())

    def _lines(self, width: int) -> list[Content]:
        def button(index: int, label: str, text: str) -> Content:
            glyph, style = ("●", CHOSEN) if text == self.text else ("○", MUTED)
            return styled((f"{glyph} {one_line(label, 60)}", style)).stylize(Style.from_meta({"option": index}))

        return flow((button(index, *option) for index, option in enumerate(self._options)), width)
