"""A watched program: its runs and its terminal."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import PurePath

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.geometry import Size

from backedge.base.text import one_line
from backedge.model.secrets import given
from backedge.tui.keys import spell
from backedge.tui.panels.runs import RunsPanel
from backedge.tui.panels.terminal import TerminalPanel
from backedge.tui.state.terminal import ProgramTerminal
from backedge.tui.state.view import Picture, View, Watched
from backedge.tui.styles import BAD, GOOD, KEY, styled
from backedge.tui.textual_private import retitle

_ROOMY = 30
"""On a screen with fewer rows, only the last line of the output shows."""
_FEW_ROWS = 4
"""On such a screen, typing into more rows than these takes all of it."""
_BORDER = _BARS = _LEAST_CELLS = 2


def terminal_size(screen: Size) -> tuple[int, int]:
    """Returns the columns and rows that the program is told of: those of its panel with the whole screen to itself."""
    return max(screen.width - _BORDER, _LEAST_CELLS), max(screen.height - _BARS - _BORDER, _LEAST_CELLS)


class ProgramPane(Horizontal):
    DEFAULT_CSS = """
    ProgramPane {
        #runs { width: 1fr; min-width: 30; height: 1fr; }
        #console { width: 1fr; height: 1fr; }
        &.-whole { layout: vertical; }
        &.-whole #runs { max-height: 33%; }
    }
    """

    def __init__(
        self,
        command: Sequence[str],
        runs: RunsPanel,
        terminal: ProgramTerminal,
        leave: Callable[[], None],
        repaint: Callable[[], None],
    ) -> None:
        """`leave` takes the focus away."""
        super().__init__()
        words = (PurePath(word).name if word.startswith("/") else word for word in map(given().mask_text, command))
        self._command, self.runs = one_line(given().mask_text(shlex.join(words)), 60), runs
        self._terminal, self._panel, self._leave, self._repaint = (
            terminal,
            TerminalPanel(terminal, leave),
            leave,
            repaint,
        )
        self._terminal_size = 0, 0
        self._heights: tuple[str | int, int | None] = (0, None)

    @property
    def shows_output(self) -> bool:
        return self._panel.display

    @property
    def is_typing(self) -> bool:
        return self._panel.is_typing

    @property
    def takes_screen(self) -> bool:
        return self.has_class("-whole")

    def compose(self) -> ComposeResult:
        yield from (self.runs, self._panel)

    def focus_output(self) -> None:
        if self.is_mounted:
            self.screen.set_focus(self._panel)

    def start_typing(self) -> None:
        self._panel.is_typing = True
        self._repaint()
        self.screen.set_focus(self._panel)

    def show(self, view: View, watched: Watched, runs_key: str, type_key: str, *, is_enlarged: bool) -> None:
        if (size := terminal_size(self.app.size)) != self._terminal_size:
            self._terminal_size = size
            self._terminal.resize(*size)
        self._panel.show(view.picture or Picture())
        if watched.exit_status is not None and self._panel.is_typing:
            self._panel.is_typing = False
            self.call_later(self._leave)
        self._arrange(view, watched, is_enlarged)
        self.runs.show(view, watched, runs_key, is_large=self.takes_screen)
        if watched.exit_status is not None:
            hint = styled((f"exited with status {watched.exit_status}", BAD if watched.exit_status else GOOD))
        elif self._panel.is_typing:
            hint = styled("keys go to the program  ", (spell(self._panel.leaving_key), KEY), " leave")
        else:
            hint = styled((type_key, KEY), " type")
        retitle(self._panel, styled(self._command), hint)

    def on_descendant_blur(self) -> None:
        self._panel.is_typing &= self.screen.focused is self._panel or not self.app.app_focus
        self._repaint()

    def _arrange(self, view: View, watched: Watched, is_enlarged: bool) -> None:
        """A list of one run and an empty output take no room, and the rest no more than it fills."""
        height, runs, rows, is_typing = (
            self.app.size.height,
            len(watched.runs),
            self._panel.row_count,
            self._panel.is_typing,
        )
        is_roomy, is_full_screen = height >= _ROOMY, bool(view.picture and view.picture.is_full_screen)
        needs_all = is_typing and (is_full_screen or (not is_roomy and rows > _FEW_ROWS))
        self.set_class(is_enlarged or needs_all, "-whole")
        self.runs.display = runs != 1 and not is_typing and not (is_full_screen and self.takes_screen)
        self._panel.display = bool(rows) or is_typing or is_enlarged
        self.display = self.runs.display or self._panel.display
        listed = max(runs + (not watched.follows_newest), 1) if self.runs.display else 0
        most = height * 2 // 5 if is_typing else max(height // 8, 3) if is_roomy or listed else 1
        heights: tuple[str | int, int | None] = (min(max(rows, listed), most) + _BORDER, None)
        if self.takes_screen:
            heights = "1fr", max(listed + bool(runs), 1 + 3 * bool(watched.why_no_runs)) + _BORDER
        if heights != self._heights:  # To set even the same height has the screen laid out again.
            self.styles.height, self.runs.styles.height = self._heights = heights
