"""The full-screen application. Wiring only: the workbench holds the panels, and features hold the behaviour."""

import asyncio
import os
import signal
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual import events
from textual.app import SystemCommand
from textual.binding import Binding, BindingType
from textual.notifications import SeverityLevel
from textual.screen import Screen
from textual.scrollbar import ScrollBar

from backedge.base.text import printable
from backedge.errors import BackedgeError
from backedge.history.prices import Prices
from backedge.project.config import config_path, read_config
from backedge.project.error_log import message_of
from backedge.service.session import Session
from backedge.tui.commands import Feature
from backedge.tui.dialogs.base import Dialog
from backedge.tui.features import COMMANDS, FEATURES
from backedge.tui.keys import Keymap, spell_all
from backedge.tui.opening import Opening
from backedge.tui.panels.graph import GraphPanel
from backedge.tui.state.screen import ScreenState
from backedge.tui.textual_private import PALETTE_CSS, TerseApp
from backedge.tui.themes import DARK, LIGHT, remembered_theme
from backedge.tui.typeahead import Typeahead
from backedge.tui.widgets.lines import ThinScrollBar
from backedge.tui.widgets.notices import NoticeBar
from backedge.tui.widgets.row_view import RowView
from backedge.tui.workbench import Workbench

_PLAIN_OPENING = Opening()
_SECONDS_TO_EXIT = 10


class BackedgeApp(TerseApp[Session], inherit_bindings=False):
    """It may end with another session, for a new app to show."""

    TITLE = "Backedge"
    CSS_PATH = Path(__file__).with_name("app.tcss")
    CSS = PALETTE_CSS
    ENABLE_COMMAND_PALETTE = False  # That is, with no key of Textual's choosing.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+q", "quit", show=False, priority=True)]

    def __init__(
        self,
        session: Session,
        *,
        opening: Opening = _PLAIN_OPENING,
        prices: Prices | None = None,
        features: Sequence[type[Feature]] = FEATURES,
    ) -> None:
        super().__init__()
        self._keys = read_keymap(config_path())
        self.state = ScreenState(session, prices)
        self.typeahead = Typeahead(self, super().on_event, lambda: self.bench.catch_up())
        self._session, self._opening, self._features = session, opening, features
        self._clicked_at = 0.0
        ScrollBar.renderer = ThinScrollBar
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = remembered_theme().name

    def get_default_screen(self) -> Workbench:
        self.bench = Workbench(self._session, self.state, self._opening, self._keys, self.typeahead, self._features)
        return self.bench

    def get_system_commands(self, screen: Screen[object]) -> Iterator[SystemCommand]:
        for command in self.bench.available_commands():
            if not command.numbered:
                keys = f" ({spell_all(command.keys[:1])})" if command.keys else ""
                title = command.label[0].upper() + command.label[1:] + keys
                yield SystemCommand(title, command.tooltip, partial(self.bench.action_command, command.id))

    def notify(self, message: str, *, severity: SeverityLevel = "information", **_: object) -> None:
        """Shows a notice where it covers nothing, in place of a toast."""
        for screen in self.screen_stack:
            for bar in screen.query(NoticeBar):
                bar.add(message, severity)

    def describe_error(self, error: BaseException) -> str:
        return printable(message_of(error))

    def copy_to_clipboard(self, text: str) -> None:
        super().copy_to_clipboard(text.encode(errors="backslashreplace").decode())  # A lone surrogate has no UTF-8.

    def action_command(self, id: str) -> None:
        self.bench.action_command(id)

    def simulate_key(self, key: str) -> None:
        """A click on a key's hint counts from when the button went down."""
        event = events.Key(key, None)
        event.time = self._clicked_at or event.time
        self.typeahead.put(event)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            return self.typeahead.put(event)
        if isinstance(event, events.MouseDown):
            self._clicked_at = event.time
        return await super().on_event(event)

    def on_mount(self) -> None:
        self.set_keymap(self._keys.for_textual())
        self.run_worker(self.typeahead.run())
        if not self.is_headless:
            # Left to their defaults, these would end the process with the terminal still in raw mode.
            for number in (signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, partial(self._end_on_signal, asyncio.get_running_loop()))
            if os.isatty(0):
                self.set_interval(1, _end_without_terminal)

    def _end_on_signal(self, loop: asyncio.AbstractEventLoop, number: int, _: object) -> None:
        # With the terminal gone, Textual's output queue can fill and block the loop for good. The alarm ends that.
        signal.alarm(_SECONDS_TO_EXIT)
        if not loop.is_closed():
            loop.call_soon_threadsafe(partial(self.exit, return_code=128 + number))

    def on_unmount(self) -> None:
        self.state.close()


def _end_without_terminal() -> None:
    """Not every terminal sends a signal as it goes, and Textual would then read it for ever."""
    if not os.isatty(0):
        signal.raise_signal(signal.SIGHUP)


def read_keymap(path: Path) -> Keymap:
    chosen = read_config(path).keys
    in_panels = (each for panel in (GraphPanel, RowView) for each in panel.BINDINGS if isinstance(each, Binding))
    try:
        return Keymap(COMMANDS, in_panels, Dialog.fixed_keys(), chosen)
    except BackedgeError as error:
        raise BackedgeError(f"{path}: {error}") from error


def run(session: Session, *, opening: Opening = _PLAIN_OPENING, prices: Prices | None = None) -> int:
    """Returns the process's exit status."""
    try:
        app = BackedgeApp(session, opening=opening, prices=prices)
    except BackedgeError:
        session.close()
        raise
    if following := app.run():
        return run(
            following, opening=Opening(delay=opening.delay, breakpoints=app.bench.view.breakpoints), prices=prices
        )
    if not app.return_code and (exit_message := app.bench.exit_message()):
        print(printable(exit_message))
    return app.return_code or 0
