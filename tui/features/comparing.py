"""Compares the shown checkpoint with a marked one, on any branch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from textual.content import Content

from backedge.history.branches import trace_parting
from backedge.history.timeline import StepOutline, line_of
from backedge.tui.commands import Feature, command, has_branches
from backedge.tui.panels.history_tracks import MARK
from backedge.tui.panels.inspector import Inspector
from backedge.tui.reading import Reader
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, styled
from backedge.tui.tabs.compare import CompareTab


def _is_on_mark(view: View) -> bool:
    return view.comparison is not None and view.step is not None and view.comparison.other.id == view.step.id


@dataclass
class Comparing(Feature):
    TITLE = "Time travel"

    cursor: Cursor
    inspector: Inspector
    _length = 0

    @command(
        "compare.mark",
        "m",
        "mark",
        "Mark this checkpoint, to compare any other with it",
        when=lambda view: view.step is not None and not _is_on_mark(view),
        footer=69,
    )
    def mark(self) -> None:
        if self.view.step:
            self.cursor.compare_with(self.view.step.id)
            self.inspector.open_tab(CompareTab)

    @command("compare.clear", "M m", "unmark", "Stop comparing", when=lambda view: bool(view.comparison), footer=70)
    def unmark(self) -> None:
        self.cursor.compare_with(None)
        if isinstance(self.inspector.tab, CompareTab):
            self.inspector.open_default()

    @command(
        "compare.difference",
        "d",
        "difference",
        "Go to where this branch first differs from the marked one, or else from the one that it left",
        when=has_branches,
        footer=50,
    )
    def first_difference(self) -> None:
        view = self.view
        if history := view.thread:
            self._length = len(view.line)
            tracing = trace_parting(history, view.line, line_of(view.branches, _other_branch(view)))
            self._reader.read([pair] if pair else [] for pair in tracing)

    def view_changed(self, before: View) -> None:
        if self.view.thread_id != before.thread_id:
            self._reader.stop()

    def badge(self) -> Content | None:
        if progress := self._reader.progress.of(self._length):
            return styled((progress, ACCENT))
        comparison = self.view.comparison
        return styled((f"{MARK} step {comparison.other.entry.step:,}", ACCENT)) if comparison else None

    @cached_property
    def _reader(self) -> Reader[Sequence[StepOutline]]:
        return Reader(self.inspector, self._show_progress)

    def _show_progress(self) -> None:
        progress = self._reader.progress
        if self._reader.found and progress.done:
            own, theirs = self._reader.found[0]
            self.cursor.compare_with(theirs.entry.id)
            self.cursor.go_to(own.entry.id)
            self.inspector.open_tab(CompareTab)
        elif progress.problem:
            self.ui.tell(progress.problem, "error")
        elif progress.done:
            self.ui.tell("The two branches ran the same nodes, to the same states.")
        self.ui.repaint()


def _other_branch(view: View) -> int:
    marked = view.thread.timeline.branch_of(view.comparison.other.id) if view.thread and view.comparison else None
    if marked is not None and marked != view.branch:
        return marked
    parent = view.branches[view.branch].parent
    return (view.branch + 1) % len(view.branches) if parent is None else parent
