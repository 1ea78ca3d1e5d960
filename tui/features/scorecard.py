"""Scores a showcase on its questions in a child process, and offers a way into each run."""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from backedge.base.text import one_line, printable
from backedge.errors import BackedgeError
from backedge.model.protocol import Ability
from backedge.project.showcase import Evaluation, ScoredInput, Scores, Settings
from backedge.project.targets import showcase_of
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.base import Dialog
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.view import View
from backedge.tui.styles import BAD, GOOD, MUTED, STRONG, styled
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

_NARROW = 70
"""Below this width, a cell holds its mark alone."""


class ScorecardDialog(Dialog[ScoredInput]):
    """A grid of questions by arms, with the failed ones first. Its result is the trial to step through.

    Closing it ends the scoring.
    """

    DEFAULT_CSS = """
    ScorecardDialog {
        & > #frame { max-width: 120; max-height: 100%; }
        #summary { height: auto; max-height: 40%; padding: 0 1 1 1; }
        #arms { height: 1; }
        #detail { height: 2; padding: 0 1; background: $foreground 7%; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "score"), Binding("q", "app.quit", id="app.quit")]

    def __init__(
        self,
        evaluation: Evaluation,
        settings: Settings,
        scores: Scores | None,
        cursor: ScoredInput | None,
        on_scored: Callable[[Scores], None],
    ) -> None:
        super().__init__("Scorecard", [Hint("enter", "step through"), Hint("down", "move"), Hint("r", "score again")])
        self._evaluation, self._settings, self._on_scored = evaluation, settings, on_scored
        self._scores, self._cursor = scores, cursor
        self._summary = Static(id="summary")
        self._list, self._heads, self._detail = RowView(), RowView(has_cursor=False, id="arms"), Static(id="detail")
        self._heads.can_focus = False

    def compose_body(self) -> ComposeResult:
        yield from (self._summary, self._heads, self._list, self._detail)

    def on_resize(self) -> None:
        if self._scores:
            self._show(self._scores)

    def on_row_view_cursor_moved(self) -> None:
        if (row := self._list.current) and isinstance(trial := row.value, ScoredInput):
            self._cursor = trial
            self._detail.update(styled((one_line(trial.title), STRONG), " ", (one_line(trial.detail, 300), MUTED)))

    def on_mount(self) -> None:
        self._show(self._scores) if self._scores else self.action_score()

    def action_score(self) -> None:
        self.show_error("")
        self._scores = None
        self._list.set_rows(tuple)
        self._detail.update()
        self._show_progress("Scoring…")
        self._score()

    @work(exclusive=True)
    async def _score(self) -> None:
        try:
            scores = self._evaluation.read(await _run(self._evaluation.arguments(self._settings), self._show_progress))
        except (BackedgeError, OSError, ValueError) as error:
            self._show_progress("There is no scorecard.")
            self.show_error(printable(str(error)))
            return
        self._on_scored(scores)
        self._scores = scores
        self._show(scores)

    def _show_progress(self, line: str) -> None:
        self._summary.update(styled((one_line(line), MUTED)))

    def _show(self, scores: Scores) -> None:
        trials = sorted(scores.trials, key=lambda trial: trial.passed)
        passed = sum(trial.passed for trial in trials)
        details = "".join(f"\n{one_line(line)}" for line in scores.summary)
        self._summary.update(styled((f"{passed} of {len(trials)} right", STRONG), (details, MUTED)))
        grid = [trial.by_arm or ((trial.passed, trial.verdict),) for trial in trials]
        columns = zip(scores.arms or ("",), zip(*grid, strict=True), strict=False)
        is_narrow = self.app.size.width < _NARROW
        widths = [
            4 if is_narrow else max(len(arm) + 1, *(len(each) + 3 for _, each in cells)) for arm, cells in columns
        ]
        heads = styled(
            *((one_line(arm, width - 1).ljust(width), STRONG) for arm, width in zip(scores.arms, widths, strict=False))
        )
        self._heads.set_rows(lambda: [Row(styled(("Question", STRONG)), aside=heads)])
        self._list.set_rows(partial(self._rows, trials, grid, widths))
        self._list.move_to(trials.index(self._cursor) if self._cursor in trials else 0)

    def _rows(
        self, trials: Sequence[ScoredInput], grid: Sequence[Sequence[tuple[bool, str]]], widths: Sequence[int]
    ) -> Iterator[Row]:
        for trial, results in zip(trials, grid, strict=True):
            cells = styled(*(_cell(*each, width) for each, width in zip(results, widths, strict=True)))
            yield Row(styled(one_line(trial.title)), aside=cells, value=trial, action=partial(self.finish, trial))


def _cell(passed: bool, verdict: str, width: int) -> Content:
    mark, style = ("✓", GOOD) if passed else ("✗", BAD)
    return styled((f"{mark} {one_line(verdict, width - 3)}" if width > 4 else mark, style)).truncate(width, pad=True)


async def _run(arguments: Sequence[str], on_progress: Callable[[str], None]) -> str:
    """What the `backedge` command prints. It is killed if this is cancelled."""
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", "backedge", *arguments, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, limit=2**24
    )
    assert child.stdout is not None
    assert child.stderr is not None
    printed = asyncio.ensure_future(child.stdout.read())
    last = ""
    try:
        async for raw in child.stderr:
            if line := raw.decode(errors="replace").strip():
                on_progress(last := line)
        if await child.wait():
            raise BackedgeError(last or f"Scoring ended with status {child.returncode}.")
        return (await printed).decode()
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await asyncio.gather(printed, child.wait())


def _has_scorecard(view: View) -> bool:
    showcase = showcase_of(view.program.target) if view.program else None
    return showcase is not None and showcase.evaluation is not None


@dataclass
class Scorecard(Feature):
    TITLE = "Starting a run"

    control: ScreenControl
    _kept: tuple[Settings, Scores] | None = None
    """Scoring may take minutes or cost money, so it is done again only on request or for other settings."""
    _chosen: ScoredInput | None = None

    @command(
        "scorecard.open",
        "E f3",
        "eval",
        "Score the graph on its questions, and step through one that failed",
        needs=Ability.RUN,
        when=_has_scorecard,
        mode=None,
        footer=71,
    )
    def open(self) -> None:
        shown, program = self.ui.showcase, self.view.program
        if not (shown and shown.evaluation and program):
            raise BackedgeError("This graph has no scorecard.")

        def keep(scores: Scores) -> None:
            self._kept = (program.settings, scores)

        scores = self._kept[1] if self._kept and self._kept[0] == program.settings else None
        self.ui.ask(ScorecardDialog(shown.evaluation, program.settings, scores, self._chosen, keep), self._step_into)

    def _step_into(self, trial: ScoredInput) -> None:
        self._chosen = trial
        self.control.begin(trial.input, stepping=True)
        self.ui.switch_to("thread")
