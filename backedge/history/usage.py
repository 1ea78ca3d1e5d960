"""Time, tokens and cost, summed from notes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from backedge.model import Call, Step, TaskRun
from backedge.model.wording import duration

Prices = Mapping[str, tuple[float, float]]
"""By model name: the price of a million input tokens, and of a million output tokens."""


@dataclass(frozen=True, slots=True)
class Usage:
    seconds: float | None = None
    """None where nothing was timed."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    unpriced_tokens: int = 0

    @property
    def untimed(self) -> "Usage":
        """For a step in a subgraph, whose time is already part of the task that called it."""
        return replace(self, seconds=None)

    def __add__(self, other: "Usage") -> "Usage":
        timed = [seconds for seconds in (self.seconds, other.seconds) if seconds is not None]
        return Usage(
            sum(timed) if timed else None,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cost + other.cost,
            self.unpriced_tokens + other.unpriced_tokens,
        )

    def __str__(self) -> str:
        words = [] if self.seconds is None else [duration(self.seconds)]
        if tokens := self.input_tokens + self.output_tokens:
            words.append(f"{self.input_tokens:,} in, {self.output_tokens:,} out tokens")
            if self.unpriced_tokens < tokens:
                words.append(f"{'over ' if self.unpriced_tokens else ''}${self.cost:.4f}")
        return " · ".join(words)


def usage_of_notes(notes: Iterable[object], prices: Prices) -> Usage:
    """Tasks that ran together count once towards the time."""
    total, spans = Usage(), []
    for note in notes:
        if isinstance(note, TaskRun):
            spans.append((note.started_at, note.started_at + note.seconds))
        elif isinstance(note, Call):
            sent, received = note.input_tokens or 0, note.output_tokens or 0
            if price := prices.get(note.name):
                total += Usage(None, sent, received, cost=(sent * price[0] + received * price[1]) / 1e6)
            else:
                total += Usage(None, sent, received, unpriced_tokens=sent + received)
    seconds = covered = 0.0
    for start, end in sorted(spans):
        seconds += max(end - max(start, covered), 0)
        covered = max(covered, end)
    return total + Usage(seconds) if spans else total


def usage_of(step: Step, prices: Prices) -> Usage:
    return usage_of_notes(step.notes, prices)
