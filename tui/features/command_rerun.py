"""Asks before the command that made a thread is run again. Forks and edited calls both come to that."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from textual.app import App

from backedge.model.protocol import Ability
from backedge.replays.policy import Policy
from backedge.replays.rerunning import RecordedCommand
from backedge.service.replaying import rerun_session
from backedge.tui.commands import Shell
from backedge.tui.dialogs.fork import Decision, ForkDialog
from backedge.tui.dialogs.reuse import ForkRemark, Reuse
from backedge.tui.state.screen import ScreenState
from backedge.tui.styles import INFO, MUTED, STRONG, WARNING, styled
from backedge.tui.typeahead import Typeahead

_TITLE = "Run this command again?"


@dataclass
class CommandRerun:
    ui: Shell
    state: ScreenState
    typeahead: Typeahead
    app: App[Any]

    @property
    def is_needed(self) -> bool:
        """Whether there is no host, so that only the command can run the thread's calls."""
        return Ability.RUN not in self.ui.view.abilities

    def run(self, policy: Policy, start_id: str, said: Sequence[ForkRemark] = ()) -> None:
        """`start_id` is the checkpoint from which calls may be made afresh."""
        self._read(partial(self._confirm_run, policy, start_id, said))

    def confirm_trial(self, then: Callable[[RecordedCommand], object]) -> None:
        """Asks to run it for a trial."""

        def confirm(recorded: RecordedCommand) -> None:
            why = "Only the program has its model. It runs, with its side effects, up to its first call of that."
            remarks = [*_about(recorded), ForkRemark("!", why, WARNING)]
            self.ui.ask(ForkDialog(_TITLE, remarks, {"run": "Run it"}, self.typeahead), lambda _: then(recorded))

        self._read(confirm)

    def _read(self, then: Callable[[RecordedCommand], object]) -> None:
        if history := self.ui.view.thread:
            self.ui.wait_for(self.state.read(partial(RecordedCommand.of, history)), then)

    def _confirm_run(
        self, policy: Policy, start_id: str, said: Sequence[ForkRemark], recorded: RecordedCommand
    ) -> None:
        def decide(decision: Decision) -> None:
            chosen = (
                recorded.afresh_from(view.thread_id or "", start_id, reuse.policy)
                if decision == "afresh"
                else reuse.policy
            )
            opening = partial(rerun_session, recorded, chosen, hold=decision == "step")
            self.ui.wait_for(self.state.read(opening), self.app.exit)

        view = self.ui.view
        reuse = Reuse(recorded.reusable, policy, "The program and its nodes")
        remarks: list[ForkRemark | Reuse] = [*_about(recorded), *said, reuse]
        if view.watched and view.watched.exit_status is None:
            remarks.append(ForkRemark("■", "The program that is running now is ended first.", WARNING))
        remarks.append(ForkRemark("·", "Its runs are new threads. Stored ones stay as they are.", MUTED))
        choices: dict[Decision, str] = {"run": "Run it", "step": "Run it, and hold each run at its start"}
        if not policy.replacements:
            choices["afresh"] = "Run it, and make every call from this step on afresh"
        self.ui.ask(ForkDialog(_TITLE, remarks, choices, self.typeahead), decide)


def _about(recorded: RecordedCommand) -> list[ForkRemark]:
    """A thread may come from anyone, so its command is shown whole, with no character that could hide a part."""
    command, folder = (
        each if each.isprintable() else ascii(each) for each in (shlex.join(recorded.command), recorded.folder)
    )
    return [ForkRemark("$", styled((command, STRONG)), INFO), ForkRemark(" ", f"in {folder}", MUTED)]
