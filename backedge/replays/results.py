"""What came of replaying one thread."""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import indent
from typing import Literal

from backedge.base.text import one_line, plural
from backedge.model.verdicts import Blocked
from backedge.model.wording import node_name
from backedge.replays.compare import Divergence, DivergenceSearch, Side
from backedge.replays.tape import Counts, Tape


@dataclass(frozen=True)
class Replayed:
    """The verdict on one replayed thread, and how its calls were answered."""

    thread_id: str
    divergence: Divergence | None
    reused: int = 0
    live: int = 0
    masked: int = 0
    """How many calls and values matched only with dates or UUIDs masked."""
    ran_again: tuple[tuple[str, str], ...] = ()
    """The name of each tool that had to run, with the reason."""

    @property
    def result(self) -> Literal["same", "diverged"]:
        return "diverged" if self.divergence else "same"

    def __str__(self) -> str:
        facts = [self.result, f"{plural(self.reused, 'call')} reused", *([f"{self.live:,} live"] if self.live else [])]
        if self.masked:
            facts.append(f"{plural(self.masked, 'match', 'matches')} needed dates or UUIDs masked")
        lines = [f"{one_line(name, 60)} ran again: {why}." for name, why in self.ran_again]
        if found := self.divergence:
            where = f" in {'/'.join([*found.namespace, node_name(found.node)])}" if found.node else ""
            when = "" if found.step is None else f" at step {found.step:,}"
            lines += [f"The first difference is a {found.kind}{where}{when}.", found.message]
        return "\n".join([f"{self.thread_id}  {' · '.join(facts)}", *(indent(line, "  ") for line in lines)])


def result_of(recorded: Side, new: Side, tape: Tape, blocked: Sequence[Blocked]) -> Replayed:
    comparison = DivergenceSearch(recorded, new, tape, blocked)
    return _with_counts(recorded.history.thread_id, comparison.first(), tape.counts, comparison.masked)


def uncompared(thread_id: str, kind: Literal["call", "route"], message: str, counts: Counts) -> Replayed:
    """Returns the result for a thread that diverged as a whole, at no node or step."""
    return _with_counts(thread_id, Divergence(kind, None, (), None, message), counts)


def _with_counts(thread_id: str, divergence: Divergence | None, counts: Counts, masked_values: int = 0) -> Replayed:
    masked = counts.masked + masked_values
    return Replayed(thread_id, divergence, counts.reused, counts.live, masked, tuple(counts.ran_again))
