"""A watched program's runs, in the overview's table."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from textual import work
from textual.app import ComposeResult
from textual.containers import Vertical

from backedge.base.text import one_line, plural
from backedge.errors import BackedgeError
from backedge.history.prices import Prices
from backedge.model import Thread
from backedge.model.runs import RunState
from backedge.model.wording import node_list
from backedge.sources.base import Source
from backedge.tui.state.view import View, Watched
from backedge.tui.styles import INFO, KEY, MUTED, STATUS, joined, styled
from backedge.tui.textual_private import retitle
from backedge.tui.widgets.rows import Row, note
from backedge.tui.widgets.thread_table import ThreadLine, ThreadTable

if TYPE_CHECKING:
    from backedge.index.summary import ThreadSummary

_FEW, _MANY = 3, 100
"""So many of the newest finished runs are listed, as the panel is small or large. The others are listed up to many."""
_REST_SECONDS = 0.5


def status_of(run: RunState) -> str:
    if run.ending is None:
        return "held" if run.holds else "running"
    if run.ending.is_cut:
        return "cut"
    return "unfinished" if run.ending.status == "stopped" else run.ending.status


def live_phases(view: View) -> dict[str, tuple[str, str]]:
    """Returns the `phase` and the `doing` of a `ThreadLine`, for each thread of a watched program."""
    return {run.thread_id: _phase(run) for run in view.watched.runs} if view.watched else {}


class RunsPanel(Vertical):
    """A thread's summary is read once its run has ended, and not at each step."""

    def __init__(self, source: Source, prices: Prices, choose: Callable[[str | None], object]) -> None:
        """`choose` is given the thread of a run, or None to follow the newest."""
        super().__init__(id="runs", classes="panel")
        self._source, self._prices, self._choose = source, prices, choose
        self.table = ThreadTable(lambda line: choose(line.thread.id))
        self._shown: tuple[Watched, str | None, bool] = Watched(), "", False
        self._summaries: Mapping[str, ThreadSummary] = {}
        """By the id of the run after which each was read."""
        self._ended: Sequence[RunState] = ()
        self._has_changed = asyncio.Event()

    def compose(self) -> ComposeResult:
        yield from (self.table.heading, self.table)

    def show(self, view: View, watched: Watched, key: str, *, is_large: bool) -> None:
        if (watched, view.thread_id, is_large) != self._shown:
            self._shown = watched, view.thread_id, is_large
            self._paint()
        counts = Counter(map(status_of, watched.runs))
        tally = joined((f"{glyph} {counts[name]:,}", style) for name, (glyph, style) in STATUS.items() if counts[name])
        following = "following the newest" if watched.follows_newest else "staying on one"
        hint = styled(following, "  ", (key, KEY), " choose") if watched.runs else None
        retitle(self, joined(["Runs", tally]), hint)

    @work
    async def on_mount(self) -> None:
        while await self._has_changed.wait():
            self._has_changed.clear()
            with suppress(BackedgeError):  # The rows then say only what the runs themselves tell.
                self._summaries = await asyncio.to_thread(self._read, self._ended)
                self._paint()
            await asyncio.sleep(_REST_SECONDS)

    def _read(self, runs: Sequence[RunState]) -> dict[str, "ThreadSummary"]:
        # A program with one run need not wait for these imports.
        from backedge.index.summary import Criteria
        from backedge.service.overview import Overview

        with closing(Overview(self._source, Criteria(self._prices))) as overview:
            found = overview.summaries_of([_thread(run) for run in runs])
        return {run.id: found[run.thread_id] for run in runs if run.thread_id in found}

    def _paint(self) -> None:
        watched, thread_id, is_large = self._shown
        room = Counter({True: _MANY if is_large else _FEW, False: _MANY})
        listed = []
        for run in watched.runs:
            room[is_finished := status_of(run) == "finished"] -= 1
            listed += [run] * (room[is_finished] >= 0)
        ended = [run for run in listed if run.ending]
        if ended != self._ended and len(watched.runs) > 1:
            self._ended = ended
            self._has_changed.set()
        self.table.heading.display = is_large and bool(listed)
        lines = [self._line(run, watched) for run in listed]
        self.table.show(
            lines, {thread_id: "›"}, self._first_rows(watched), self._last_rows(len(watched.runs) - len(lines))
        )

    def _line(self, run: RunState, watched: Watched) -> ThreadLine:
        summary, (phase, doing) = self._summaries.get(run.id), _phase(run)
        thread = replace(
            summary.thread if summary else _thread(run), program_thread_id=watched.own_ids.get(run.thread_id)
        )
        return ThreadLine(thread, summary, False, phase, doing)

    def _first_rows(self, watched: Watched) -> Iterator[Row]:
        if not watched.runs:
            yield note(_why_no_run(watched))
        if not watched.follows_newest:
            yield Row(styled(("   follow the newest again", INFO)), ("follow",), action=partial(self._choose, None))

    def _last_rows(self, unlisted: int) -> Iterator[Row]:
        if unlisted:
            text = styled((f"   {plural(unlisted, 'older run')}, in the overview", MUTED))
            yield Row(text, ("older",), action=partial(self.call_later, self.run_action, "app.command('threads.list')"))


def _thread(run: RunState) -> Thread:
    return Thread(run.thread_id, "unfinished", 0, None, title=one_line(run.origin.graph, 30) if run.origin else "")


def _phase(run: RunState) -> tuple[str, str]:
    status = status_of(run)
    if run.ending:
        return status, one_line(run.ending.failure.message) if run.ending.failure else ""
    return status, f"{status} {node_list(path[-1] for path in run.tasks.values())}"


def _why_no_run(watched: Watched) -> str:
    if watched.exit_status is None:
        return "No graph has run yet." if watched.processes else "Waiting for the program to import LangGraph."
    return watched.why_no_runs
