"""Hands the terminal to another program: the user's editor, pdb, or the shell."""

import os
import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported
from textual.message import Message

from backedge.errors import BackedgeError
from backedge.tui.commands import Feature, command
from backedge.tui.editor import open_at
from backedge.tui.panels.graph import GraphPanel
from backedge.tui.panels.inspector import Inspector
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.screen import ScreenState
from backedge.tui.tabs.source import node_now, nodes_in_view, spans_of


class TerminalRequest(Message):
    """A node called `breakpoint()`."""


@dataclass
class Terminal(Feature):
    TITLE = "Running"

    control: ScreenControl
    graph: GraphPanel
    inspector: Inspector
    state: ScreenState
    app: App[Any]

    @command(
        "source.open",
        "O",
        "open in editor",
        "Open $EDITOR at the node that failed or ran, or at the one selected in the graph",
        when=lambda view: view.graph is not None,
    )
    def open_editor(self) -> None:
        graph = self.graph
        paths = [graph.selected] if graph.has_focus and graph.selected else nodes_in_view(self.view, graph.selected)
        nodes = [(node, path[-1]) for path in paths if (node := node_now(self.view, path))]
        spans = [span for node, name in nodes for _, _, span in spans_of(self.view, node, name)]
        row = self.inspector.tab.current
        span = next((span for span in spans if row and row.value == span.text), spans[0] if spans else None)
        if span is None:
            raise BackedgeError("No source is known here. Select a node in the graph.")
        if not Path(span.path).is_file():
            raise BackedgeError(f"{span.path} is not on this machine.")
        open_at(self.app, span.path, span.line)

    def started(self) -> None:
        self.app.app_resume_signal.subscribe(self.graph, self._resume, immediate=True)

    def _resume(self, _: object) -> None:
        self.state.freeze(False)
        self.app.screen.refresh()  # The terminal has been cleared, and Textual would draw only what changes.

    @command("run.interrupt", "ctrl+c", "interrupt", "Pause a run that moves", mode=None)
    def interrupt(self) -> None:
        if self.view.phase == "running":
            self.control.pause()
        else:
            self.ui.tell("No run is moving. ^q quits.")

    @command("app.suspend", "ctrl+z", "suspend", "Stop Backedge and the graph, until the shell's fg", mode=None)
    def suspend(self) -> None:
        if not self.app.is_headless:
            self.state.freeze(True)
            self.app.action_suspend_process()

    def handle_message(self, message: Message) -> None:
        if not isinstance(message, TerminalRequest):
            return
        try:
            with self.app.suspend():
                self._lend()
        except SuspendNotSupported:
            self.state.grant_terminal(None)
            self.ui.tell("A node called breakpoint(). There is no terminal for pdb, so it was skipped.", "warning")

    def _lend(self) -> None:
        """Blocks the screen, which must not paint. Ctrl+C reaches this process and not pdb's, so it stops the run."""
        previous = signal.signal(signal.SIGINT, lambda *_: self.control.stop())
        try:
            self.state.grant_terminal(os.ttyname(0) if os.isatty(0) else None).wait()
        finally:
            signal.signal(signal.SIGINT, previous)
