"""Counts the findings, and goes from one to the next."""

from dataclasses import dataclass

from textual.content import Content

from backedge.base.text import plural
from backedge.tui.commands import Feature, command
from backedge.tui.panels.inspector import Inspector
from backedge.tui.styles import WARNING, styled
from backedge.tui.tabs.findings import FindingsTab


@dataclass
class Findings(Feature):
    TITLE = "History"

    inspector: Inspector

    def badge(self) -> Content | None:
        count = len(self.view.findings)
        return (
            styled((f"! {plural(count, 'finding')}", f"bold {WARNING}")) if count and self.ui.mode == "thread" else None
        )

    @command(
        "findings.next",
        "exclamation_mark",
        "findings",
        "Go to the next finding: a mistake that raised no error",
        when=lambda view: bool(view.findings),
        footer=15,
    )
    def next(self) -> None:
        inspector, index = self.inspector, self._following()
        inspector.open_tab(FindingsTab)
        # The tab has no size to scroll within until it has been laid out.
        inspector.tab.call_after_refresh(inspector.tab.move_to, index)

    def _following(self) -> int:
        """The index of the finding after the one in view; failing that, of this step's first, or of the very first."""
        findings, tab, step = self.view.findings, self.inspector.tab, self.view.step
        here = [index for index, finding in enumerate(findings) if step and finding.checkpoint_id == step.id]
        selected = tab.selected if isinstance(tab, FindingsTab) else None
        if selected and (index := findings.index(selected)) in here:
            return (index + 1) % len(findings)
        return here[0] if here else 0
