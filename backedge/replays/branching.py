"""The calls that a new branch may reuse from the branch that it leaves."""

from collections import Counter
from dataclasses import dataclass, replace

from backedge.history.thread import History
from backedge.history.timeline import Line
from backedge.model.comparing import comparable
from backedge.model.protocol import Fork
from backedge.model.values import same
from backedge.replays.recorded import Recorded, calls_in, own_work, times_of, why_unrecorded
from backedge.replays.requests import Mask, clock_mask
from backedge.replays.tape import ASKED_FOR, Policy, Tape, why_not_reusable


@dataclass(frozen=True)
class Forecast:
    """What a fork will reuse, if no request and no tool has changed."""

    reused: Counter[str]
    """By kind."""
    tokens: int
    made: Counter[tuple[str, str]]
    """By name and reason."""


@dataclass(frozen=True)
class Reusable:
    calls: tuple[Recorded, ...]
    clock: Mask
    unrecorded: str = ""
    """Why some of the branch has no recording."""

    @classmethod
    def read(cls, history: History, work: Line, *, with_failures: bool, unrecorded: str = "") -> "Reusable":
        calls = calls_in(history, work, with_failures=with_failures)
        return cls(tuple(calls), clock_mask(times_of(history, calls)), unrecorded)

    def tape(self, policy: Policy, fork: Fork | None = None) -> Tape:
        """An edit may have changed a date on purpose, and then no date is taken for the clock's."""
        edited = [edit.value for edit in fork.edits] if fork else []
        has_a_date = not same(comparable(edited), comparable(edited, self.clock))
        return Tape(self.calls, policy, None if has_a_date else self.clock)

    def forecast(self, policy: Policy) -> Forecast:
        tape, reused, made, tokens = self.tape(policy), Counter[str](), Counter[tuple[str, str]](), 0
        for each in self.calls:
            if each.call.id in policy.replacements:
                continue
            if why := ASKED_FOR if tape.is_asked_for(each) else why_not_reusable(each.call, policy):
                made[each.call.name, why] += 1
            else:
                reused[each.call.kind] += 1
                tokens += each.call.tokens
        return Forecast(reused, tokens, made)

    def all_again(self, policy: Policy, since: str = "") -> Policy:
        """Returns a policy that makes every call from a checkpoint on."""
        later = (each.call.id for each in self.calls if each.checkpoint_id >= since)
        return replace(policy, rerun=policy.rerun.union(later))


def reusable_from(history: History, line: Line, checkpoint_id: str) -> Reusable:
    """`line` is the branch that is left, and holds the checkpoint."""
    later = tuple(outline for outline in own_work(history, line) if outline.entry.id >= checkpoint_id)
    return Reusable.read(history, later, with_failures=False, unrecorded=why_unrecorded(history, checkpoint_id))


def line_through(history: History, checkpoint_id: str) -> Line:
    """Returns the newest branch that holds a checkpoint."""
    lines = (history.timeline.line(index) for index in range(len(history.timeline.branches)))
    holding = (line for line in lines if any(outline.entry.id == checkpoint_id for outline in line))
    return max(holding, key=lambda line: max(outline.entry.id for outline in line))
