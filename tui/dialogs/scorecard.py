"""Scores a graph in a child process, and lists its trials with the failed ones first."""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from backedge.errors import BackedgeError
from backedge.showcase import Evaluation, Scores, Settings, Trial
from backedge.text import one_line, printable
from backedge.tui.dialogs.base import Dialog
from backedge.tui.ink import BAD, GOOD, MUTED, STRONG, ink
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

_VERDICT_WIDTH = 13
_PREFIX = "backedge: "


class ScorecardDialog(Dialog[Trial]):
    """Its result is the trial to step through. Closing it ends the scoring."""

    DEFAULT_CSS = """
    ScorecardDialog #summary { height: auto; max-height: 40%; padding: 0 1 1 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("r", "score"), Binding("q", "app.quit")]

    def __init__(
        self,
        evaluation: Evaluation,
        settings: Settings,
        scores: Scores | None,
        cursor: Trial | None,
        on_scored: Callable[[Scores], None],
    ) -> None:
        super().__init__("Scorecard", [Hint("enter", "step through"), Hint("down", "move"), Hint("r", "score again")])
        self._evaluation, self._settings, self._on_scored = evaluation, settings, on_scored
        self._scores, self._cursor = scores, cursor
        self._summary = Static(id="summary")
        self._list = RowView()

    def compose_body(self) -> ComposeResult:
        yield self._summary
        yield self._list

    def on_mount(self) -> None:
        self._show(self._scores) if self._scores else self.action_score()

    def action_score(self) -> None:
        self.complain("")
        self._list.set_rows(tuple)
        self._show_progress("Scoring…")
        self._score()

    @work(exclusive=True)
    async def _score(self) -> None:
        try:
            scores = self._evaluation.read(await _run(self._evaluation.arguments(self._settings), self._show_progress))
        except (BackedgeError, OSError, ValueError) as error:
            self._show_progress("There is no scorecard.")
            self.complain(printable(str(error)))
            return
        self._on_scored(scores)
        self._show(scores)

    def _show_progress(self, line: str) -> None:
        self._summary.update(ink((one_line(line), MUTED)))

    def _show(self, scores: Scores) -> None:
        trials = sorted(scores.trials, key=lambda trial: trial.passed)
        passed = sum(trial.passed for trial in trials)
        details = "".join(f"\n{one_line(line)}" for line in scores.summary)
        self._summary.update(ink((f"{passed} of {len(trials)} right", STRONG), (details, MUTED)))
        self._list.set_rows(partial(self._rows, trials))
        self._list.move_to(trials.index(self._cursor) if self._cursor in trials else 0)

    def _rows(self, trials: Sequence[Trial]) -> Iterator[Row]:
        for trial in trials:
            yield Row(partial(_describe, trial), lines=4, hang=_VERDICT_WIDTH, action=partial(self.finish, trial))


def _describe(trial: Trial) -> Content:
    mark, colour = ("✓", GOOD) if trial.passed else ("✗", BAD)
    verdict = (f"{mark} {trial.verdict}".ljust(_VERDICT_WIDTH), colour)
    return ink(verdict, (one_line(trial.title, 120), STRONG), "\n", (one_line(trial.detail, 300), MUTED))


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
            if line := raw.decode(errors="replace").strip().removeprefix(_PREFIX):
                on_progress(last := line)
        if await child.wait():
            raise BackedgeError(last or f"Scoring ended with status {child.returncode}.")
        return (await printed).decode()
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await asyncio.gather(printed, child.wait())
