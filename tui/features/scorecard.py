"""A showcase's scorecard: how the graph does on its questions, and a way into each run."""

from backedge.errors import BackedgeError
from backedge.model.protocol import Ability
from backedge.showcase import Scores, Settings, Trial
from backedge.targets import showcase_of
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.scorecard import ScorecardDialog
from backedge.tui.state.view import View


def _has_scorecard(view: View) -> bool:
    showcase = showcase_of(view.program.target) if view.program else None
    return showcase is not None and showcase.evaluation is not None


class Scorecard(Feature):
    TITLE = "Starting a run"

    _kept: tuple[Settings, Scores] | None = None
    """Scoring may take minutes or cost money, so it is done again only on request or for other settings."""
    _chosen: Trial | None = None

    @command(
        "scorecard.open",
        "E",
        "eval",
        "Score the graph on its questions, and step through one that failed",
        needs=Ability.RUN,
        when=_has_scorecard,
        mode=None,
        footer=71,
    )
    def open(self) -> None:
        shown, program = self.bench.showcase, self.view.program
        if not (shown and shown.evaluation and program):
            raise BackedgeError("This graph has no scorecard.")

        def keep(scores: Scores) -> None:
            self._kept = (program.settings, scores)

        scores = self._kept[1] if self._kept and self._kept[0] == program.settings else None
        self.bench.ask(ScorecardDialog(shown.evaluation, program.settings, scores, self._chosen, keep), self._step_into)

    def _step_into(self, trial: Trial) -> None:
        self._chosen = trial
        self.control.begin(trial.input, stepping=True)
        self.bench.switch_to("thread")
