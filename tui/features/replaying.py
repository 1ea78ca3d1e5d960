"""What can be done to one recorded call: have it made again, answer it by hand, or try it with changes."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from backedge.base.text import one_line
from backedge.errors import BackedgeError
from backedge.model import Answer, Call
from backedge.model.verdicts import Trial
from backedge.model.wording import node_name
from backedge.replays.editing import answer_from, answer_text, in_place_of
from backedge.replays.policy import Policy
from backedge.replays.recorded import RecordedCall, find_call
from backedge.replays.rerunning import RecordedCommand
from backedge.service.branching import ForkPlan
from backedge.service.replaying import CommandTrials
from backedge.tui.commands import Feature, command
from backedge.tui.dialogs.fork import Decision, closing_remarks, fork_dialog, fork_reuse
from backedge.tui.dialogs.reuse import ForkRemark, Reuse
from backedge.tui.dialogs.text import TextDialog
from backedge.tui.dialogs.trial import TrialDialog
from backedge.tui.features.command_rerun import CommandRerun
from backedge.tui.panels.inspector import Inspector
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.screen import ScreenState
from backedge.tui.state.view import View
from backedge.tui.styles import GOOD
from backedge.tui.typeahead import Typeahead


def _can_rerun(view: View) -> bool:
    return view.step is not None and view.can_rerun


@dataclass
class Replaying(Feature):
    TITLE = "Replay"

    control: ScreenControl
    inspector: Inspector
    state: ScreenState
    command_rerun: CommandRerun
    typeahead: Typeahead

    @command(
        "call.again", "a", "again", "Mark the call under the cursor to be made again, or unmark it", when=_can_rerun
    )
    def mark(self) -> None:
        self._with_call(lambda recorded: self.control.toggle_mark(recorded.call.id))

    @command("call.answer", "A", "answer", "Write another answer to that call, and go on from it", when=_can_rerun)
    def answer(self) -> None:
        def ask(recorded: RecordedCall) -> None:
            call = recorded.call
            dialog = TextDialog(f"Answer {_name(call)} by hand", *answer_text(call), partial(answer_from, call))
            self.ui.ask(dialog, partial(self._go_on, recorded))

        self._with_call(ask)

    @command(
        "call.try", "C", "change and try", "Change that model call, send it, and compare the replies", when=_can_rerun
    )
    def try_call(self) -> None:
        def begin(recorded: RecordedCall) -> None:
            if recorded.call.kind != "model":
                raise BackedgeError("Only a model's call can be tried.")
            if self.command_rerun.is_needed:
                self.command_rerun.confirm_trial(partial(self._try_by_command, recorded))
            else:
                self._open_trial(recorded, self._send_by_host)

        self._with_call(begin)

    def _with_call(self, then: Callable[[RecordedCall], object]) -> None:
        view, call_id = self.view, self.inspector.tab.call_id
        if call_id and view.thread:
            self.ui.wait_for(self.state.read(partial(find_call, view.thread, view.line, view.position, call_id)), then)
        else:
            self.ui.tell("Put the cursor on a call first, in the conversation.")

    def _go_on(self, recorded: RecordedCall, answer: Answer) -> None:
        policy = Policy(rerun=self.view.marked, replacements={recorded.call.id: answer})
        said = [ForkRemark("✎", f"{_name(recorded.call)} gets your answer, and is not called.", GOOD)]
        if self.command_rerun.is_needed:
            self.command_rerun.run(policy, recorded.checkpoint_id, said)
        else:
            self.ui.wait_for(self.state.plan_fork(recorded.checkpoint_id), partial(self._confirm_fork, policy, said))

    def _confirm_fork(self, policy: Policy, said: list[ForkRemark], plan: ForkPlan) -> None:
        def decide(decision: Decision) -> None:
            if decision == "write":
                self._confirm_fork(reuse.policy, said, plan.in_place)
                return
            # The call is to be reached again, so the route to it is kept.
            self.control.fork(plan.on_same_route.reusing(reuse.policy), stepping=decision == "step")

        reuse = fork_reuse(plan, policy)
        remarks: list[ForkRemark | Reuse] = [*said, reuse, *closing_remarks(self.view)]
        choices: dict[Decision, str] = {"run": "Branch, and run on", "step": "Branch, one step at a time"}
        title = f"Go on with your answer, from step {plan.step.entry.step:,}"
        self.ui.ask(fork_dialog(title, remarks, choices, plan, self.view, self.typeahead), decide)

    def _try_by_command(self, recorded: RecordedCall, command: RecordedCommand) -> None:
        def begin(trials: CommandTrials) -> None:
            self._open_trial(recorded, lambda trial: asyncio.to_thread(trials.send, trial), trials.close)

        self.ui.wait_for(self.state.read(partial(CommandTrials, command, recorded.call.name)), begin)

    def _open_trial(
        self, recorded: RecordedCall, send: Callable[[Trial], Awaitable[Call]], close: Callable[[], None] = lambda: None
    ) -> None:
        dialog = TrialDialog(recorded.call, self.state.prices, send, close)
        self.ui.ask(dialog, lambda tried: self._go_on(recorded, in_place_of(recorded.call, tried)))

    async def _send_by_host(self, trial: Trial) -> Call:
        reply = await self.state.try_call(trial)
        if reply.call is None:
            raise BackedgeError(reply.error)
        return reply.call


def _name(call: Call) -> str:
    return f"{one_line(call.name, 40)} in {node_name(call.node)}"
