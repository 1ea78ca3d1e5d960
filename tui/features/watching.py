"""The runs, output and input of a program under `backedge exec`."""

from dataclasses import dataclass
from typing import Any

from textual.app import App
from textual.content import Content

from backedge.model.protocol import Ability
from backedge.service.session import Session
from backedge.tui.commands import Feature, command
from backedge.tui.keys import Keymap
from backedge.tui.panels.inspector import Inspector
from backedge.tui.panels.panels import Panels
from backedge.tui.state.screen import ScreenState
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, MUTED, WARNING, styled


def _is_watched(view: View) -> bool:
    return view.watched is not None


def _has_several_runs(view: View) -> bool:
    return view.watched is not None and len(view.watched.runs) > 1


def _takes_input(view: View) -> bool:
    return view.watched is not None and view.watched.exit_status is None


@dataclass
class Watching(Feature):
    TITLE = "A watched program"

    session: Session
    state: ScreenState
    keys: Keymap
    panels: Panels
    inspector: Inspector
    app: App[Any]

    _is_enlarged = False

    def __post_init__(self) -> None:
        if Ability.TYPE in self.view.abilities:
            from backedge.tui.panels.program import ProgramPane, terminal_size  # The emulator is slow to import.
            from backedge.tui.panels.runs import RunsPanel

            terminal, leave = self.state.open_terminal(*terminal_size(self.app.size)), self._leave
            runs = RunsPanel(self.session.source, self.state.prices, self.state.runs.choose)
            self._pane = ProgramPane(self.session.command, runs, terminal, leave, self.ui.repaint)

    def started(self) -> None:
        if Ability.TYPE in self.view.abilities:
            self.panels.screen.mount(self._pane, after=self.panels)
            self.ui.repaint()
            self.panels.call_after_refresh(self._focus_what_shows)

    def view_changed(self, before: View) -> None:
        view = self.view
        if view.watched is None:
            return
        # Until a graph runs, the program's output is all that there is to see.
        keys = map(self.keys.first, ("program.runs", "program.type"))
        self._pane.show(view, view.watched, *keys, is_enlarged=self._is_enlarged or view.thread_id is None)
        was_shown, self.panels.display = self.panels.display, not self._pane.takes_screen
        if self.panels.display != was_shown and not self._pane.is_typing:
            self._focus_what_shows()

    def _leave(self) -> None:
        self.ui.repaint()
        self._focus_what_shows()

    def _focus_what_shows(self) -> None:
        """While the output has the screen, the arrow keys scroll it."""
        if self.panels.display:
            self.inspector.take_focus()
        elif not self._pane.has_focus_within:
            self._pane.focus_output()

    def badge(self) -> Content | None:
        runs = self.view.watched.runs if self.view.watched else ()
        blocking = [run for run in runs if run.is_live and run.origin and run.origin.blocks_loop]
        if any(run.holds for run in blocking):
            return styled(("the hold freezes the program's event loop", WARNING))
        if any(run.thread_id == self.view.thread_id for run in blocking):
            return styled(("a hold would freeze its event loop", WARNING))
        if self.view.watched and (status := self.view.watched.exit_status) is not None and not self._pane.shows_output:
            return styled((f"exited with status {status}", BAD if status else MUTED))
        return None

    def exit_message(self) -> str:
        watched = self.view.watched
        if watched is None or not watched.runs:
            return ""
        ended = "" if watched.exit_status is not None else "The program was ended. "
        return f"{ended}Its runs are stored: `backedge threads` lists them."

    @command(
        "program.type", "I", "type", "Give the keyboard to the program, until Esc or ^]", when=_takes_input, footer=20
    )
    def type(self) -> None:
        self._pane.start_typing()

    @command("program.runs", "l", "runs", "Choose among the program's runs", when=_has_several_runs, footer=21)
    def choose_run(self) -> None:
        runs = self._pane.runs.table
        if runs.has_focus:
            self.inspector.take_focus()
            return
        self.panels.screen.set_focus(runs)
        if runs.current is None:
            runs.move_to(0)

    @command("program.zoom", "L", "output", "Enlarge the runs and the output, or shrink them", when=_is_watched)
    def enlarge(self) -> None:
        self._is_enlarged = not self._is_enlarged
        self.ui.repaint()
