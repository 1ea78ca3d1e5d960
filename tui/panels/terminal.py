"""Paints a watched program's terminal, and gives it the keyboard while the user types."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, ClassVar, Literal

from bittty import constants
from rich.color import Color as RichColor
from textual import events
from textual.binding import Binding, BindingType
from textual.color import Color
from textual.content import Content
from textual.style import Style

from backedge.base.text import printable
from backedge.tui.state.terminal import ProgramTerminal
from backedge.tui.state.view import Picture
from backedge.tui.widgets.lines import LineWidget

RELEASE = "ctrl+right_square_bracket"
_WHEEL_LINES = 3
_CURSOR = Style(reverse=True)


class TerminalPanel(LineWidget, can_focus=True):
    """It shows the end of the picture. Where it is narrower than the terminal, long rows are wrapped."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "scroll(1)", tooltip="Scroll up"),
        Binding("down", "scroll(-1)", tooltip="Scroll down"),
        Binding("pageup,shift+pageup", "page(1)", tooltip="Scroll up a page"),
        Binding("pagedown,shift+pagedown", "page(-1)", tooltip="Scroll down a page"),
    ]

    def __init__(self, terminal: ProgramTerminal, leave: Callable[[], None]) -> None:
        """`leave` takes the focus away."""
        super().__init__(id="console", classes="panel")
        self._terminal, self._leave = terminal, leave
        self.is_typing = False
        self._picture = Picture()
        self._back = 0
        """How many rows it has been scrolled up by."""
        self._lines: tuple[tuple[object, ...], list[Content]] = ((), [])

    @property
    def row_count(self) -> int:
        """Without the empty row on which the cursor waits, unless the user types there."""
        rows = self._picture.rows
        is_waiting = bool(rows) and not (self.is_typing or self._picture.is_full_screen or _content(rows[-1]))
        return len(rows) - is_waiting

    @property
    def leaving_key(self) -> str:
        """A full-screen program needs Esc for itself."""
        return RELEASE if self._picture.is_full_screen else "escape"

    def show(self, picture: Picture) -> None:
        self._picture = picture
        self.repaint()

    def line_at(self, y: int) -> Content:
        if (basis := (self._picture, self.size, self._back, self.is_typing)) != self._lines[0]:
            self._lines = basis, self._visible_lines()
        return self._lines[1][y] if y < len(self._lines[1]) else Content()

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return self.is_typing and key not in (RELEASE, self.leaving_key, "ctrl+q", "shift+pageup", "shift+pagedown")

    def on_key(self, event: events.Key) -> None:
        if self.check_consume_key(event.key, event.character):
            self._terminal.press(event.key, event.character)
            self.action_scroll(-self._back)
        elif self.is_typing and event.key in (RELEASE, self.leaving_key):
            self.is_typing = False
            self._leave()
        else:
            return
        event.stop()
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        if self.is_typing:
            event.stop()
            self._terminal.paste(event.text)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._point(event, event.button - 1, "press")

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self._point(event, event.button - 1, "release")

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        if not self._point(event, constants.MOUSE_BUTTON_WHEEL_UP, "press"):
            self.action_scroll(_WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        if not self._point(event, constants.MOUSE_BUTTON_WHEEL_DOWN, "press"):
            self.action_scroll(-_WHEEL_LINES)

    def action_scroll(self, rows: int) -> None:
        self._back = max(min(self._back + rows, self.row_count - self.size.height), 0)
        self.repaint()

    def action_page(self, by: int) -> None:
        self.action_scroll(by * max(self.size.height - 1, 1))

    def _point(self, event: events.MouseEvent, button: int, action: Literal["press", "release"]) -> bool:
        """Says whether the mouse is the program's. Only a full-screen one is drawn where it believes itself to be."""
        is_programs = self.is_typing and self._picture.is_full_screen
        if is_programs and (offset := event.get_content_offset(self)) is not None:
            self._terminal.point(*offset, button, action)
        return is_programs

    def _visible_lines(self) -> list[Content]:
        picture, (width, height) = self._picture, self.size
        end = max(self.row_count - self._back, min(height, self.row_count))
        if picture.is_full_screen and not self._back:
            end = min(height, self.row_count)
        lines: list[Content] = []
        for y in range(max(end - height, 0), end):
            line = _content(picture.rows[y])
            if self.is_typing and picture.cursor and picture.cursor[1] == y:
                at = len(_text(picture.rows[y][: picture.cursor[0]]))
                line = line.pad_right(max(at + 1 - len(line), 0)).stylize(_CURSOR, at, at + 1)
            lines += line.fold(width) if line.cell_length > width > 1 and not picture.is_full_screen else [line]
        return lines[-height:]


def _content(row: Sequence[tuple[Any, str]]) -> Content:
    """Returns a row of the emulator's cells, without the blanks at its end."""
    runs = []
    for style, cells in groupby(row, key=lambda cell: cell[0]):
        text = _text(cells)
        runs.append((" " * len(text) if style.conceal else text, _style(style)))
    while runs and runs[-1][0].endswith(" ") and not (runs[-1][1].background or runs[-1][1].reverse):
        text, style = runs.pop()
        runs += [(text.rstrip(" "), style)] if text.strip(" ") else []
    return Content.assemble(*runs)


def _text(cells: Iterable[tuple[Any, str]]) -> str:
    """Leaves out the selector that widens an emoji in some terminals, and would push the border aside."""
    return printable("".join(character for _, character in cells)).replace("\N{VARIATION SELECTOR-16}", "")


@lru_cache(maxsize=1024)
def _style(style: Any) -> Style:
    return Style(
        background=_colour(style.bg),
        foreground=_colour(style.fg),
        **{name: getattr(style, name) for name in ("bold", "dim", "italic", "underline", "reverse", "strike")},
    )


def _colour(colour: Any) -> Color | None:
    """The sixteen named colours are the theme's."""
    if colour is None or colour.mode == "default":
        return None
    if colour.mode == "rgb":
        return Color(*colour.value)
    return Color(*RichColor.from_ansi(colour.value).get_truecolor(), ansi=colour.value if colour.value < 16 else None)
