"""Answers a node that calls `breakpoint()`, which would otherwise wait for the terminal for ever."""

from textual.message import Message

from backedge.tui.commands import Feature
from backedge.tui.messages import TerminalRequest


class Terminal(Feature):
    TITLE = "Running"

    def hear(self, message: Message) -> None:
        if isinstance(message, TerminalRequest) and message.wanted:
            self.bench.debugger.grant_terminal(None)
            self.bench.tell("A node called breakpoint(). The screen holds the terminal, so it was skipped.", "warning")
