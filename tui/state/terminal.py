"""The terminal of a watched program, as an emulator makes it out from what the program writes."""

import re
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, Literal

from bittty import XTERM, Board, KeyEvent, KeyModifiers, MemoryConnection
from bittty.present import RowsScrolledOff, ScrollbackCleared
from bittty.video import Cell

from backedge.service.session import Session
from backedge.tui.state.mailbox import Mailbox, intent
from backedge.tui.state.view import Picture

_SCROLLBACK = 2_000
_MOST_UNREAD = 200_000
"""Of a flood, only this many characters are emulated for each picture. The rest would scroll away unseen."""
_PRIVATE_MODE = re.compile(r"\x1b\[\?[\d;]+[hl]")
_ECHO_SECONDS = 0.5
_MODIFIERS = {"shift": KeyModifiers.SHIFT, "alt": KeyModifiers.ALT, "ctrl": KeyModifiers.CTRL}


class ProgramTerminal:
    """What the program asks of its terminal, such as to set the clipboard or the title, goes no further than this."""

    keeps_scrollback = True

    def __init__(self, mailbox: Mailbox, session: Session, columns: int, rows: int) -> None:
        self.mailbox, self._session = mailbox, session
        self._board = Board(width=columns, height=rows, model=XTERM)
        self._board.attach_display(self)
        self._board.host.attach(_Keyboard(session))
        self._scrolled: deque[Sequence[Cell]] = deque(maxlen=_SCROLLBACK)
        self._unread = ""
        self._picture: Picture | None = None
        self._typed_at = 0.0
        session.control.resize_terminal(columns, rows)

    @property
    def awaits_echo(self) -> bool:
        """Whether the user has just typed, and so waits for whatever the program writes."""
        return time.monotonic() - self._typed_at < _ECHO_SECONDS

    @property
    def picture(self) -> Picture:
        """The same object until something changes."""
        self._catch_up()
        if self._picture is None:
            board, page = self._board, self._board.display.page
            is_full_screen, rows = board.blitter.in_alt_screen, [page.line(y).cells for y in range(page.height)]
            above = () if is_full_screen else self._scrolled
            while not is_full_screen and len(rows) > board.cursor.y + 1 and _is_blank(rows[-1]):
                rows.pop()
            cursor = board.display.cursor and (board.display.cursor[0], len(above) + board.cursor.y)
            self._picture = Picture((*above, *rows), cursor, is_full_screen)
        return self._picture

    def write(self, text: str) -> None:
        self._unread += text
        if len(self._unread) > 2 * _MOST_UNREAD:
            cut = self._unread.find("\n", -_MOST_UNREAD) + 1 or -_MOST_UNREAD
            modes = _PRIVATE_MODE.findall(self._unread[:cut])
            self._unread = "".join(reversed(dict.fromkeys(reversed(modes)))) + self._unread[cut:]

    def present(self, event: object) -> None:
        """Takes the emulator's news."""
        if isinstance(event, RowsScrolledOff):
            self._scrolled.extend(line.cells for line in event.lines)
        elif isinstance(event, ScrollbackCleared):
            self._scrolled.clear()

    @intent
    def resize(self, columns: int, rows: int) -> None:
        if (columns, rows) != (self._board.width, self._board.height):
            self._catch_up()
            self._board.resize_from_frontend(columns, rows)
            self._picture = None

    @intent
    def press(self, key: str, character: str | None) -> None:
        """Takes a key as Textual names it."""
        self._before_input()
        if character and character.isprintable() and not key.startswith("alt+"):
            self._board.input_text(character)
            return
        *held, name = key.split("+")
        modifiers = KeyModifiers(sum(_MODIFIERS.get(each, 0) for each in held))
        if character and "ctrl" in held:
            self._board.input(character)
        else:
            self._board.input_key_event(KeyEvent(" " if name == "space" else name, modifiers))

    @intent
    def paste(self, text: str) -> None:
        self._before_input()
        self._board.input_paste(text)

    @intent
    def point(self, x: int, y: int, button: int, action: Literal["press", "release"]) -> None:
        """Tells the program of the mouse, if it has asked for that."""
        self._before_input()
        self._board.input_mouse(x + 1, y + 1, button, action, set())

    def _before_input(self) -> None:
        self._catch_up()  # How a key is spelled depends on the modes that the program has set.
        self._typed_at = time.monotonic()

    def _catch_up(self) -> None:
        if self._unread:
            unread, self._unread, self._picture = self._unread, "", None
            self._board.feed_host_data(unread.encode(errors="replace"))


class _Keyboard(MemoryConnection):
    """The emulator's line to the program, for keys, for answers to its questions, and for new sizes."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session

    def write(self, data: str) -> int:
        return self.write_bytes(data.encode(errors="replace"))

    def write_bytes(self, data: bytes) -> int:
        if self._session.state.exit_status is None:
            self._session.control.type(data)
        return len(data)

    def resize(self, rows: int, cols: int) -> None:
        self._session.control.resize_terminal(cols, rows)


def _is_blank(row: Sequence[tuple[Any, str]]) -> bool:
    return all(character == " " for _, character in row)
