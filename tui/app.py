"""The full-screen application. Wiring only: the workbench holds the panels, and features hold the behaviour."""

import asyncio
import signal
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from textual.app import App, SystemCommand
from textual.screen import Screen

from backedge.history.usage import Prices
from backedge.session import Session
from backedge.tui.keys import spell_all
from backedge.tui.opening import Opening
from backedge.tui.state.screen import ScreenState
from backedge.tui.themes import DARK, LIGHT, remembered_theme
from backedge.tui.workbench import Workbench

_PLAIN_OPENING = Opening()
_SECONDS_TO_EXIT = 10


class BackedgeApp(App[None]):
    TITLE = "Backedge"
    CSS_PATH = Path(__file__).with_name("app.tcss")

    def __init__(self, session: Session, *, opening: Opening = _PLAIN_OPENING, prices: Prices | None = None) -> None:
        super().__init__()
        self.state = ScreenState(session.source, session.driver, session.program, prices)
        self._session, self._opening = session, opening
        self.register_theme(DARK)
        self.register_theme(LIGHT)
        self.theme = remembered_theme().name

    def get_default_screen(self) -> Workbench:
        self.bench = Workbench(self._session, self.state, self._opening)
        return self.bench

    def get_system_commands(self, screen: Screen[object]) -> Iterator[SystemCommand]:
        if screen is not self.bench:
            return
        for command in self.bench.available_commands():
            if not command.takes_key:
                keys = f" ({spell_all(command.keys[:1])})" if command.keys else ""
                yield SystemCommand(
                    command.label.capitalize() + keys, command.tooltip, partial(self.bench.action_command, command.id)
                )

    def on_mount(self) -> None:
        if not self.is_headless:
            # Left to their defaults, these would end the process with the terminal still in raw mode.
            for number in (signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, partial(self._end_on_signal, asyncio.get_running_loop()))

    def _end_on_signal(self, loop: asyncio.AbstractEventLoop, number: int, _: object) -> None:
        # With the terminal gone, Textual's output queue can fill and block the loop for good. The alarm ends that.
        signal.alarm(_SECONDS_TO_EXIT)
        if not loop.is_closed():
            loop.call_soon_threadsafe(partial(self.exit, return_code=128 + number))

    def on_unmount(self) -> None:
        self.state.close()


def run(session: Session, *, opening: Opening = _PLAIN_OPENING, prices: Prices | None = None) -> int:
    """Returns the process's exit status."""
    app = BackedgeApp(session, opening=opening, prices=prices)
    app.run()
    return app.return_code or 0
