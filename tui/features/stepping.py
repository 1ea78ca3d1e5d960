"""Stepping, continuing and pausing a run."""

from dataclasses import dataclass

from backedge.model.protocol import Ability
from backedge.tui.commands import Feature, command
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.view import View


def can_go_on(view: View) -> bool:
    """Whether the shown branch can move with no new input and no answer."""
    is_resumable = view.at_head and view.phase in ("paused", "unfinished", "cut", "failed") and not view.waiting
    return view.live or (is_resumable and view.watched is None)


def _subgraph_is_next(view: View) -> bool:
    step = view.step
    return step is not None and not view.topology.at(step.entry.namespace).subgraphs.keys().isdisjoint(step.next)


@dataclass
class Stepping(Feature):
    TITLE = "Running"

    control: ScreenControl

    @command("run.step", "s", "step", "Run one super-step", needs=Ability.STEP, when=can_go_on, footer=10)
    def step(self) -> None:
        self.control.go_on("step")

    @command(
        "run.continue",
        "c",
        "continue",
        "Run on until something stops it",
        needs=Ability.STEP,
        when=lambda view: can_go_on(view) and view.phase not in ("running", "failed"),
        footer=11,
    )
    def run_on(self) -> None:
        self.control.go_on("on")

    @command(
        "run.pause",
        "c",
        "pause",
        "Hold the run at its next checkpoint",
        needs=Ability.STEP,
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
        self.control.go_on("on")

    @command(
        "run.step_into",
        "i",
        "into",
        "Step into the subgraph that runs next",
        needs=Ability.STEP_INTO,
        when=lambda view: can_go_on(view) and _subgraph_is_next(view),
        footer=12,
    )
    @command(
        "run.step_into_unknown",
        "i",
        "into any graph",
        "Step, and stop inside any graph that the next node calls",
        needs=Ability.STEP_INTO,
        when=lambda view: can_go_on(view) and not _subgraph_is_next(view),
    )
    def step_into(self) -> None:
        self.control.go_on("into")

    @command(
        "run.step_out",
        "o",
        "out",
        "Run to the end of this subgraph",
        needs=Ability.STEP_INTO,
        when=lambda view: can_go_on(view) and bool(view.line and view.line[-1].entry.ns),
        footer=13,
    )
    def step_out(self) -> None:
        self.control.go_on("out")

    @command(
        "run.stop",
        "x",
        "stop",
        "End the run now, even in a node that hangs. The thread can be resumed",
        needs=Ability.RUN,
        when=lambda view: view.live,
        footer=14,
    )
    def stop(self) -> None:
        self.control.stop()
