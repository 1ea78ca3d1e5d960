"""A watched program: its runs and its terminal."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.geometry import Size

from backedge.base.text import one_line, plural
from backedge.model.runs import RunState
from backedge.model.secrets import given
from backedge.model.wording import node_list
from backedge.tui.keys import spell
from backedge.tui.panels.terminal import TerminalPanel
from backedge.tui.state.terminal import ProgramTerminal
from backedge.tui.state.view import Picture, View, Watched
from backedge.tui.styles import BAD, GOOD, INFO, KEY, MUTED, NAME, STATUS, joined, styled
from backedge.tui.textual_private import retitle
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row, note, paged

_ROOMY = 30
"""On a screen with fewer rows, only the last line of the output shows."""
_FEW_ROWS = 4
"""On such a screen, typing into more rows than these takes all of it."""
_BORDER = _BARS = _LEAST_CELLS = 2
_FINISHED_SHOWN = 3
"""So many of the newest finished runs are listed. Those that move, wait or failed all are."""


def terminal_size(screen: Size) -> tuple[int, int]:
    """Returns the columns and rows that the program is told of: those of its panel with the whole screen to itself."""
    return max(screen.width - _BORDER, _LEAST_CELLS), max(screen.height - _BARS - _BORDER, _LEAST_CELLS)


def status_of(run: RunState) -> str:
    if run.ending is None:
        return "held" if run.holds else "running"
    if run.ending.is_cut:
        return "cut"
    return "unfinished" if run.ending.status == "stopped" else run.ending.status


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
        choose: Callable[[str | None], None],
        terminal: ProgramTerminal,
        leave: Callable[[], None],
        repaint: Callable[[], None],
    ) -> None:
        """`choose` is given the thread of a run, or None to follow the newest. `leave` takes the focus away."""
        super().__init__()
        self._command, self._choose = one_line(given().mask_text(shlex.join(command)), 60), choose
        self.runs = RowView(id="runs").add_class("panel")
        self._terminal, self._panel, self._leave, self._repaint = (
            terminal,
            TerminalPanel(terminal, leave),
            leave,
            repaint,
        )
        self._listed: tuple[Watched, str | None] | None = None

    @property
    def shows_output(self) -> bool:
        return self._panel.display

    @property
    def takes_screen(self) -> bool:
        return self.has_class("-whole")

    def compose(self) -> ComposeResult:
        yield from (self.runs, self._panel)

    def start_typing(self) -> None:
        self._panel.is_typing = True
        self._repaint()
        self.screen.set_focus(self._panel)

    def show(self, view: View, watched: Watched, runs_key: str, type_key: str, *, is_enlarged: bool) -> None:
        self._terminal.resize(*terminal_size(self.app.size))
        self._panel.show(view.picture or Picture())
        if watched.exit_status is not None and self._panel.is_typing:
            self._panel.is_typing = False
            self.call_later(self._leave)
        self._arrange(view, watched, is_enlarged)
        if (watched, view.thread_id) != self._listed:
            self._listed = watched, view.thread_id
            self.runs.set_rows(partial(self._rows, watched, view.thread_id))
        counts = Counter(map(status_of, watched.runs))
        tally = joined(
            ((f"{glyph} {counts[name]:,}", style) for name, (glyph, style) in STATUS.items() if counts[name])
        )
        following = "following the newest" if watched.follows_newest else "staying on one"
        retitle(self.runs, joined(["Runs", tally]), styled(following, "  ", (runs_key, KEY), " choose"))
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
        listed = runs + 1 if self.runs.display else 0
        most = height * 2 // 5 if is_typing else max(height // 8, 3) if is_roomy or listed else 1
        self.styles.height = "1fr" if self.takes_screen else min(max(rows, listed), most) + _BORDER
        self.runs.styles.height = (
            max(listed, 1 + 3 * bool(watched.why_no_runs)) + _BORDER if self.takes_screen else None
        )

    def _rows(self, watched: Watched, shown: str | None) -> Iterator[Row]:
        if not watched.runs:
            yield note(_why_no_run(watched))
        if not watched.follows_newest:
            yield Row(styled(("  follow the newest again", INFO)), key="follow", action=partial(self._choose, None))
        finished = [run for run in watched.runs if status_of(run) == "finished"]
        older = {run.id for run in finished[_FINISHED_SHOWN:]}
        row = partial(self._row, watched, shown)
        yield from paged(row(run) for run in watched.runs if run.id not in older)
        if older:
            title = styled((plural(len(older), "older finished run"), MUTED))
            yield Row(title, key="older", children=lambda: paged(map(row, finished[_FINISHED_SHOWN:])))

    def _row(self, watched: Watched, shown: str | None, run: RunState) -> Row:
        text = partial(_describe, run, watched.thread_name(run.thread_id), run.thread_id == shown)
        return Row(text, run.thread_id, action=partial(self._choose, run.thread_id))


def _describe(run: RunState, thread: str, is_shown: bool) -> Content:
    status, origin = status_of(run), run.origin
    glyph, style = STATUS[status]
    name = one_line(origin.graph, 30) if origin else ""
    failure = run.ending.failure if run.ending else None
    doing = one_line(failure.message) if failure else node_list(path[-1] for path in run.tasks.values())
    return styled(
        ("› " if is_shown else "  ", NAME),
        (f"{glyph} {status} ", style),
        joined([(name, NAME if is_shown else ""), (thread, MUTED), doing]),
    )


def _why_no_run(watched: Watched) -> str:
    if watched.exit_status is None:
        return "No graph has run yet." if watched.processes else "Waiting for the program to import LangGraph."
    return watched.why_no_runs
