"""Lends the terminal to pdb when a node calls `breakpoint()`."""

import os
import signal

from textual.app import SuspendNotSupported
from textual.message import Message

from backedge.tui.commands import Feature
from backedge.tui.messages import TerminalRequest


class Terminal(Feature):
    TITLE = "Running"

    def hear(self, message: Message) -> None:
        if not isinstance(message, TerminalRequest):
            return
        try:
            with self.bench.app.suspend():
                self._lend()
        except SuspendNotSupported:
            self.bench.state.grant_terminal(None)
            self.bench.tell("A node called breakpoint(). There is no terminal for pdb, so it was skipped.", "warning")

    def _lend(self) -> None:
        """Blocks the screen, which must not paint. Ctrl+C reaches this process and not pdb's, so it stops the run."""
        previous = signal.signal(signal.SIGINT, lambda *_: self.control.stop())
        try:
            self.bench.state.grant_terminal(os.ttyname(0) if os.isatty(0) else None).wait()
        finally:
            signal.signal(signal.SIGINT, previous)
