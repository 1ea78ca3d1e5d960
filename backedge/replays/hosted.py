"""Replays one thread on a hosted graph: does to it what the recorded caller did, and compares."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from backedge.errors import BackedgeError
from backedge.history.continuation import continuation
from backedge.history.thread import History
from backedge.model import Ending, masks
from backedge.model.protocol import Action, Resume, Start
from backedge.model.verdicts import Blocked
from backedge.replays.branching import Reusable
from backedge.replays.compare import Side
from backedge.replays.policy import Policy
from backedge.replays.recorded import own_work
from backedge.replays.results import Replayed
from backedge.replays.script import Answers, Leg, legs_of
from backedge.replays.tape import Tape
from backedge.replays.verdict import of_whole_thread, unless_spoilt, verdict_on
from backedge.sources.base import Source

Finish = Callable[[Action, Tape, int | None], Ending]
"""Makes one run on the new thread, of at most so many steps, and refreshes the thread once it has ended."""


def id_for_replay(recorded: History, source: Source) -> str:
    """Returns the new thread's id. It is the one that the recorded program used if that is free, as nodes read it."""
    own_id = recorded.launch and recorded.launch.program_thread_id
    return own_id if own_id and not source.index(own_id) else recorded.thread_id


class Replayer:
    """Gives a new thread the inputs and answers of a recorded one, for as long as it keeps pace."""

    def __init__(self, recorded: History, new: History, policy: Policy, finish: Finish) -> None:
        self._recorded, self._new, self._finish = recorded, new, finish
        self._work = own_work(recorded, recorded.line)
        self._tape = Reusable.read(recorded, self._work, with_failures=True).tape(policy)
        self._answers = Answers(recorded, new)
        self._refusal = ""
        """Why the graph refused to begin a run, if it did."""

    def run(self) -> None:
        legs, policy = legs_of(self._recorded), self._tape.policy
        if policy.live or policy.rerun:  # A call that is made must not be sent a mask in place of a secret.
            masks.refuse_mask(
                [each.action.input if isinstance(each.action, Start) else dict(each.action.values) for each in legs]
            )
        for leg in legs:
            try:
                has_kept_pace = self._follow(leg)
            except BackedgeError as error:
                self._refusal = f"The graph refused a run of the recording. {error}"
                break
            if not (has_kept_pace or policy.live):
                break

    def result(self, blocked: Sequence[Blocked]) -> Replayed:
        """Compares the two threads. `blocked` is all that the probe has stopped, on any thread."""
        recorded, new, tape = self._recorded, self._new, self._tape
        own = [each for each in blocked if each.thread_id in (None, new.thread_id)]
        if self._refusal and not (tape.misses or any(each.thread_id for each in own)):
            return unless_spoilt(Side(recorded, self._work), of_whole_thread(self._refusal), tape, own)
        return verdict_on(Side(recorded, self._work), Side(new, own_work(new, new.line)), tape, own)

    def _follow(self, leg: Leg) -> bool:
        """Makes the runs of one leg, and says whether the new thread has taken as many steps as the recorded one."""
        last, before, endings = len(leg.stops) - 1, self._steps(), Counter[int]()
        action: Action | None = leg.action
        taken = 0
        while action:
            # One step too many is enough to tell, and keeps a loop that has lost its end from running away.
            most = last - taken if leg.is_stopped else None if self._tape.policy.live else last - taken + 1
            ending = self._finish(action, self._tape, most)
            taken = self._steps() - before
            endings[taken] += 1
            is_resumable = ending.status in ("paused", "failed") and taken <= last
            action = self._resumption(leg, taken, endings[taken]) if is_resumable else None
        return taken == last and (self._tape.policy.live or not self._tape.misses)

    def _resumption(self, leg: Leg, taken: int, endings: int) -> Action | None:
        stop, head = leg.stops[taken], self._new.timeline.head
        went_on = taken < len(leg.stops) - 1
        if head is None or endings >= stop.endings + went_on:
            return None
        waiting = self._new.waiting(head) if self._new.status(head) == "paused" else ()
        action = Resume(head.entry.id, self._answers.at(stop, head, waiting)) if waiting else continuation(self._new)
        if isinstance(action, Resume):
            update = self._recorded.step(stop.outline).checkpoint.callers_writes if endings == 1 else ()
            return replace(action, update=update, is_recorded=True)
        return action

    def _steps(self) -> int:
        return sum(each.entry.kind == "loop" and not each.entry.ns for each in self._new.line)
