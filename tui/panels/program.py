"""A watched program: its runs, what it prints, and a line to type into it."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Input

from backedge.base.text import one_line, plural
from backedge.model.runs import RunState
from backedge.model.secrets import given
from backedge.model.wording import node_list
from backedge.tui.state.view import View, Watched
from backedge.tui.styles import BAD, GOOD, INFO, KEY, MUTED, NAME, STATUS, joined, styled
from backedge.tui.tabs.base import TailTab
from backedge.tui.textual_private import retitle
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row, note, paged

_ROOMY = 30
"""On a screen with fewer rows, only the last line of the output shows."""
_FINISHED_SHOWN = 3
"""So many of the newest finished runs are listed. Those that move, wait or failed all are."""


def status_of(run: RunState) -> str:
    if run.ending is None:
        return "held" if run.holds else "running"
    if run.ending.is_cut:
        return "cut"
    return "unfinished" if run.ending.status == "stopped" else run.ending.status


class _Output(TailTab):
    def basis(self, view: View) -> tuple[object, ...]:
        return (view.output,)

    def rows(self, view: View) -> Iterator[Row]:
        return (Row(partial(styled, line), lines=None, value=line) for line in view.output)


class _InputLine(Input):
    DEFAULT_CSS = "_InputLine, _InputLine:focus { height: 1; border: none; padding: 0 1; background: $boost; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "leave", "Leave", id="program.leave", tooltip="Give the keys back to Backedge"),
        Binding("ctrl+d", "end_input", "End input", id="program.end", tooltip="End the program's input"),
    ]

    def __init__(self, send: Callable[[str | None], None], leave: Callable[[], None]) -> None:
        super().__init__(placeholder="a line for the program", select_on_focus=False)
        self._send, self._leave = send, leave
        self.display = False

    async def action_submit(self) -> None:
        self._send(self.value)
        self.clear()

    def action_end_input(self) -> None:
        self._send(None)
        self.action_leave()

    def action_leave(self) -> None:
        self._leave()
        self.display = False


class ProgramPane(Horizontal):
    DEFAULT_CSS = """
    ProgramPane {
        #runs { width: 1fr; min-width: 30; height: 1fr; }
        #console { width: 1fr; }
    }
    """

    def __init__(
        self,
        command: Sequence[str],
        choose: Callable[[str | None], None],
        send: Callable[[str | None], None],
        leave: Callable[[], None],
    ) -> None:
        """`choose` is given the thread of a run, or None to follow the newest. `leave` takes the focus away."""
        super().__init__()
        self._command, self._choose = one_line(given().mask_text(shlex.join(command)), 60), choose
        self.runs = RowView(id="runs").add_class("panel")
        self._output, self._line = _Output(), _InputLine(send, leave)
        self._terminal = Vertical(self._output, self._line, id="console", classes="panel")
        self._view = View("")
        self._is_enlarged = False
        self._listed: tuple[Watched, str | None] | None = None

    @property
    def shows_output(self) -> bool:
        return self._terminal.display

    def compose(self) -> ComposeResult:
        yield from (self.runs, self._terminal)

    def start_typing(self) -> None:
        self._line.display = True
        self._arrange()
        self.screen.set_focus(self._line)

    def show(self, view: View, watched: Watched, runs_key: str, type_key: str, *, is_enlarged: bool) -> None:
        self._view, self._is_enlarged = view, is_enlarged
        self._arrange()
        self._output.show(view)
        if (watched, view.thread_id) != self._listed:
            self._listed = watched, view.thread_id
            self.runs.set_rows(partial(self._rows, watched, view.thread_id))
        counts = Counter(map(status_of, watched.runs))
        tally = joined(
            ((f"{glyph} {counts[name]:,}", style) for name, (glyph, style) in STATUS.items() if counts[name])
        )
        following = "following the newest" if watched.follows_newest else "staying on one"
        retitle(self.runs, joined(["Runs", tally]), styled(following, "  ", (runs_key, KEY), " choose"))
        if watched.exit_status is None:
            hint = styled((type_key, KEY), " type")
        else:
            hint = styled((f"exited with status {watched.exit_status}", BAD if watched.exit_status else GOOD))
            if self._line.display:
                self._line.action_leave()
        retitle(self._terminal, styled(self._command), hint)

    def on_descendant_blur(self) -> None:
        self._arrange()

    def _arrange(self) -> None:
        """A list of one run and an empty output take no room, and the rest no more than it fills."""
        view, screen_height = self._view, self.app.size.height
        runs = len(view.watched.runs) if view.watched else 0
        self.runs.display = runs > 1 or not runs
        self._terminal.display = bool(view.output) or self._line.display or self._is_enlarged
        self.display = self.runs.display or self._terminal.display
        most = max(screen_height // 8, 3) if screen_height >= _ROOMY or runs > 1 else 1
        lines = min(max(len(view.output), runs + 1 if runs > 1 else 0), most) + self._line.display
        self.styles.height = "1fr" if self._is_enlarged else lines + 2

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
