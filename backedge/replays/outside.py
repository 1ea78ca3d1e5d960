"""Answers the calls that a command makes outside any node."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from backedge.model.verdicts import Asked, Blocked, Verdict
from backedge.replays.branching import Reusable
from backedge.replays.policy import Policy
from backedge.replays.recorded import RecordedCall
from backedge.replays.times import Period


class OutsideTape:
    """A call with no answer is no difference in itself: it may be for the command's own server."""

    def __init__(self, calls: Sequence[RecordedCall], period: Period, policy: Policy, made: set[str]) -> None:
        self._tape = Reusable(tuple(sorted(calls, key=lambda each: each.call.started_at)), period).tape(policy)
        self._tape.matching.made = made

    def decide(self, asked: Asked) -> Verdict:
        verdict = self._tape.decide(asked)
        return replace(verdict, refusal="", is_guarded=True) if verdict.refusal else verdict

    def changes(self) -> Iterator[Blocked]:
        """Yields each recorded request that the command has made in another form, and that got no answer."""
        names = {each.call.name for each in self._tape.calls}
        for miss in () if self._tape.policy.live else self._tape.misses:
            if miss.call.name in names:
                yield Blocked(f"{miss.message}\nIt is outside any node. `--live` makes it.", what="the program")
