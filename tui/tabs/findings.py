"""The silent mistakes on the shown branch, each with its evidence and its fix."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.content import Content

from backedge.findings.wording import source_line, where
from backedge.model import Finding
from backedge.tui.state.view import View
from backedge.tui.styles import GOOD, INFO, MUTED, WARNING, joined, styled
from backedge.tui.tabs.base import Tab
from backedge.tui.widgets.rows import Row, note


class FindingsTab(Tab):
    TITLE = "Findings"

    def __init__(self, show_checkpoint: Callable[[str], object]) -> None:
        super().__init__()
        self._show_checkpoint = show_checkpoint

    def has_content(self, view: View) -> bool:
        return bool(view.findings)

    def basis(self, view: View) -> tuple[object, ...]:
        return (view.findings, view.scanning)

    def rows(self, view: View) -> Iterator[Row]:
        if not view.findings:
            yield note("Still reading…" if view.scanning else "Nothing was found on this branch.")
        for finding in view.findings:
            yield Row(_text(finding), finding.key, lines=None, hang=2, action=partial(self._go_to, finding))

    @property
    def selected(self) -> Finding | None:
        row = self.current
        return next((finding for finding in self.view.findings if row and finding.key == row.key), None)

    def on_row_view_cursor_moved(self) -> None:
        if finding := self.selected:
            self._go_to(finding)

    def _go_to(self, finding: Finding) -> None:
        self._show_checkpoint(finding.checkpoint_id)


def _text(finding: Finding) -> Content:
    lines = [
        joined([(f"! {finding.code}", f"bold {WARNING}"), where(finding)]),
        styled(finding.message),
        styled(("Fix: ", f"bold {GOOD}"), finding.fix),
        *(styled(("│ ", MUTED), line) for line in finding.evidence),
        styled((source_line(finding), INFO)),
    ]
    return Content("\n").join([line for line in lines if line])
