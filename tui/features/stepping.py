"""Stepping, continuing and pausing a run."""

from backedge.debugger.view import View
from backedge.protocol import Ability
from backedge.tui.commands import Feature, command


def can_go_on(view: View) -> bool:
    """Whether the shown branch can move with no new input and no answer."""
    return view.live or (view.at_head and view.phase in ("paused", "unfinished", "failed") and not view.waiting)


class Stepping(Feature):
    TITLE = "Running"

    @command("run.step", "s", "step", "Run one super-step", needs=Ability.RUN, when=can_go_on, footer=10)
    def step(self) -> None:
        self.control.step()

    @command(
        "run.continue",
        "c",
        "continue",
        "Run on until something stops it",
        needs=Ability.RUN,
        when=lambda view: can_go_on(view) and view.phase not in ("running", "failed"),
        footer=11,
    )
    def run_on(self) -> None:
        self.control.run_on()

    @command(
        "run.pause",
        "c",
        "pause",
        "Hold the run at its next checkpoint",
        needs=Ability.RUN,
        when=lambda view: view.phase == "running",
        footer=11,
    )
    def pause(self) -> None:
        self.control.pause()

    @command(
        "run.retry",
        "c",
        "retry",
        "Run the step that failed again",
        needs=Ability.RUN,
        when=lambda view: can_go_on(view) and view.phase == "failed",
        footer=11,
    )
    def retry(self) -> None:
        self.control.run_on()
