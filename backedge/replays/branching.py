"""The calls that a new branch may reuse from the branch that it leaves."""

import re
import time
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, replace

from backedge.history.thread import History
from backedge.history.timeline import Line
from backedge.model import Call
from backedge.model.protocol import Fork
from backedge.model.values import fingerprint
from backedge.replays.matchers import Matching
from backedge.replays.policy import Policy
from backedge.replays.recorded import RecordedCall, calls_in, own_ids, own_work, period_of, why_unrecorded
from backedge.replays.tape import Tape
from backedge.replays.times import DATE, Period

_LOADED_AT = time.time()
"""No program that this process replays was loaded much earlier."""
_NEVER = Period(0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Reusable:
    """The recorded calls of a branch, from which a `Tape` is made for each new run."""

    calls: tuple[RecordedCall, ...]
    period: Period = _NEVER
    unrecorded: str = ""
    """Why some of the branch has no recording."""
    is_early: bool = False
    """Release 0.1 recorded it, and kept fewer kinds of call."""
    own_ids: frozenset[str] | None = None

    @classmethod
    def read(cls, history: History, work: Line, *, with_failures: bool) -> "Reusable":
        is_early = any(each.replay_version < 2 for each in history.launches().values())
        calls = calls_in(history, work, with_failures=with_failures)
        return cls(tuple(calls), period_of(history, work), is_early=is_early, own_ids=own_ids(history))

    def tape(self, policy: Policy, fork: Fork | None = None) -> Tape:
        """Returns a tape for one thread. If a fork edits a date, dates must match exactly: the change is meant."""
        edited = fingerprint([edit.value for edit in fork.edits]).decode(errors="replace") if fork else ""
        matching = Matching(self.period, Period(_LOADED_AT), made_then=self.own_ids)
        matching = matching.without_times if re.search(DATE, edited) else matching
        return Tape(self.calls, policy, matching, is_early=self.is_early)

    def all_again(self, policy: Policy, since: str = "") -> Policy:
        """Returns a policy that makes every call from a checkpoint on."""
        later = (each.call.id for each in self.calls if each.checkpoint_id >= since)
        return replace(policy, rerun=policy.rerun.union(later))


def reusable_from(history: History, line: Line, checkpoint_id: str) -> Reusable:
    """Returns the calls from a checkpoint on, along the branch `line` that a fork there leaves."""
    calls = _calls_since(history, line, checkpoint_id) if line else []
    period = period_of(history, tuple(history.timeline.outlines.values()))
    # A hosted graph's store is Backedge's, and a fork really uses it.
    reusable = tuple(each for each in calls if each.call.kind != "store")
    return Reusable(reusable, period, why_unrecorded(history, checkpoint_id), own_ids=own_ids(history, checkpoint_id))


def _calls_since(history: History, line: Line, checkpoint_id: str) -> list[RecordedCall]:
    """Returns a branch's calls from a checkpoint on. If it is unfinished, its parent's later calls count too."""

    def own(since: str) -> list[RecordedCall]:
        work = [outline for outline in own_work(history, line) if outline.entry.id >= since]
        return calls_in(history, work, with_failures=False)

    timeline, last = history.timeline, line[-1]
    branch = timeline.branches[timeline.branch_of(last.entry.id) or 0]
    left_at, calls = branch.outlines[0].entry.parent_id, own(checkpoint_id)
    if branch.parent is not None and left_at and history.status(timeline.root_of(last)) != "finished":
        made = Counter(_loose_key(each.call) for each in own(left_at))
        for each in _calls_since(history, timeline.line(branch.parent), left_at):
            made[_loose_key(each.call)] -= 1
            if made[_loose_key(each.call)] < 0:
                calls.append(RecordedCall(each.call, last.entry.id))
    return calls


def _loose_key(call: Call) -> Hashable:
    """Returns enough of a call to tell that a branch has reached it, even with a changed prompt."""
    last_text = call.prompt[-1].text if call.prompt else ""
    return call.replay.path, call.replay.position, call.name, len(call.prompt), last_text
