"""Shows an answer or a traceback in full."""

from dataclasses import dataclass

from backedge.history.failures import failure_text
from backedge.tui.commands import Feature, command, has_step
from backedge.tui.dialogs.viewer import Viewer
from backedge.tui.keys import Keymap
from backedge.tui.panels.banner import Banner
from backedge.tui.state.view import View


@dataclass
class RunOutcome(Feature):
    TITLE = "Running"

    banner: Banner
    keys: Keymap

    def view_changed(self, before: View) -> None:
        # Someone who has scrubbed away would not see the banner.
        if self.view.failure and before.live and not self.view.at_end:
            self.ui.tell(f"The run failed. {self.keys.first('history.last')} shows where and why.", "error")

    @command(
        "outcome.traceback",
        "v",
        "traceback",
        "Read why the run, or the loading of the graph, failed",
        mode=None,
        when=lambda view: bool(view.failure and view.failure.traceback) or view.load_failed,
        footer=20,
    )
    def traceback(self) -> None:
        if self.view.load_failed:
            self.ui.ask(Viewer("The graph did not load", self.view.loading.message))
        elif failure := self.view.failure:
            self.ui.ask(Viewer("Traceback", failure_text(failure)))

    @command("outcome.read", "v", "read the outcome", "Read the outcome in full", when=has_step)
    def read(self) -> None:
        if (summary := self.banner.summary) and summary.details:
            self.ui.ask(Viewer(summary.title, summary.details))
        else:
            self.ui.tell("There is no outcome at this step.")
