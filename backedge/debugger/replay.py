"""The debugger's client for `replay`: it does to a hosted graph what the recorded caller did, and compares."""

from collections import Counter
from dataclasses import replace

from backedge.debugger.batch import Batch
from backedge.debugger.planning import continuation
from backedge.errors import BackedgeError
from backedge.history.thread import History
from backedge.model import masks
from backedge.model.protocol import Action, Resume, Start
from backedge.replays.branching import Reusable
from backedge.replays.compare import Side
from backedge.replays.recorded import own_work
from backedge.replays.results import Replayed, result_of, uncompared
from backedge.replays.script import Answers, Leg, legs_of
from backedge.replays.tape import Policy, Tape
from backedge.sources.base import Source


def replay_thread(batch: Batch, source: Source, recorded: History, policy: Policy) -> Replayed:
    """The new thread is stored in `source`, under the id that the recorded program used, since a node may read that."""
    work = own_work(recorded, recorded.line)
    tape = Reusable.read(recorded, work, with_failures=True).tape(policy)
    own_id = recorded.launch and recorded.launch.program_thread_id
    new = History(source, own_id if own_id and not source.index(own_id) else recorded.thread_id)
    refusal = _Replayer(batch, recorded, new, tape).follow()
    blocked = [each for each in batch.debugger.blocked if each.thread_id in (None, new.thread_id)]
    if refusal and not (tape.misses or blocked):
        return uncompared(recorded.thread_id, "route", refusal, tape.counts)
    return result_of(Side(recorded, work), Side(new, own_work(new, new.line)), tape, blocked)


class _Replayer:
    def __init__(self, batch: Batch, recorded: History, new: History, tape: Tape) -> None:
        self._batch, self._recorded, self._new, self._tape = batch, recorded, new, tape
        self._answers = Answers(recorded, new)

    def follow(self) -> str:
        """Returns why the graph refused to begin a run, if it did."""
        legs, policy = legs_of(self._recorded), self._tape.policy
        if policy.live or policy.rerun:  # A call that is made must not be sent a mask in place of a secret.
            masks.refuse_mask(
                [each.action.input if isinstance(each.action, Start) else dict(each.action.values) for each in legs]
            )
        for leg in legs:
            try:
                has_kept_pace = self._follow(leg)
            except BackedgeError as error:
                return f"The graph refused a run of the recording. {error}"
            if not (has_kept_pace or policy.live):
                break
        return ""

    def _follow(self, leg: Leg) -> bool:
        """Says whether the new thread has taken as many steps as the recorded one."""
        last, before, endings = len(leg.stops) - 1, self._steps(), Counter[int]()
        action: Action | None = leg.action
        taken = 0
        while action:
            # One step too many is enough to tell, and keeps a loop that has lost its end from running away.
            most = last - taken if leg.is_cut else None if self._tape.policy.live else last - taken + 1
            ending = self._batch.finish(self._new, action, self._tape, most)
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
