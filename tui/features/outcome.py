"""Reading an answer or a traceback in full."""

from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.viewer import Viewer
from backedge.tui.state.view import View


def _did_not_load(view: View) -> bool:
    return view.loading.state == "failed" and not view.loading.choices


class Outcome(Feature):
    TITLE = "Running"

    def view_changed(self, before: View) -> None:
        # Someone who has scrubbed away would not see the banner.
        if self.view.failure and before.live and not self.view.at_end:
            self.bench.tell("The run failed. End shows where and why.", "error")

    @command(
        "outcome.traceback",
        "v",
        "traceback",
        "Read why the run, or the loading of the graph, failed",
        mode=None,
        when=lambda view: bool(view.failure and view.failure.traceback) or _did_not_load(view),
        footer=20,
    )
    def traceback(self) -> None:
        if _did_not_load(self.view):
            self.bench.ask(Viewer("The graph did not load", self.view.loading.message))
        elif failure := self.view.failure:
            self.bench.ask(Viewer("Traceback", failure.traceback))

    @command(
        "outcome.read", "v", "read the outcome", "Read the outcome in full", when=lambda view: view.step is not None
    )
    def read(self) -> None:
        if (news := self.bench.banner.news) and news.details:
            self.bench.ask(Viewer(news.title, news.details))
        else:
            self.bench.tell("There is no outcome at this step.")
