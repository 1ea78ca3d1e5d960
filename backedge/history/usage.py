"""Time, tokens and cost, summed from notes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import chain

from backedge.history.prices import Prices, cost_of
from backedge.model import Call, Step, TaskRun
from backedge.model.wording import duration

Period = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Usage:
    seconds: float | None = None
    """None where nothing was timed."""
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    unpriced_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that providers read from their caches."""
    estimated: bool = False
    """Some of the cost is from list prices."""
    saved_tokens: int = 0
    """Those of calls that were answered from a recording. They are in no other figure."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def dollars(self) -> str:
        """The cost in words, or nothing where no token has a price."""
        if self.unpriced_tokens >= self.tokens:
            return ""
        return f"{'over ' if self.unpriced_tokens else ''}{'≈' if self.estimated else ''}${self.cost:.4f}"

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
            self.cached_tokens + other.cached_tokens,
            self.estimated or other.estimated,
            self.saved_tokens + other.saved_tokens,
        )

    def __str__(self) -> str:
        words = [] if self.seconds is None else [duration(self.seconds)]
        if self.tokens:
            cached = f" ({self.cached_tokens:,} cached)" if self.cached_tokens else ""
            words += [f"{self.input_tokens:,} in{cached}, {self.output_tokens:,} out tokens", self.dollars]
        if self.saved_tokens:
            words.append(f"{self.saved_tokens:,} tokens saved")
        return " · ".join(filter(None, words))


def usage_of_call(call: Call, prices: Prices) -> Usage:
    sent, received = call.tokens.input_tokens or 0, call.tokens.output_tokens or 0
    if call.replay.reuse:
        return Usage() if call.replay.reuse == "edited" else Usage(saved_tokens=call.tokens.total)
    if cost := cost_of(call, prices):
        return Usage(None, sent, received, cost.dollars, 0, call.tokens.cached_tokens, cost.estimated)
    return Usage(None, sent, received, 0.0, call.tokens.total, call.tokens.cached_tokens)


def usage_of(step: Step, prices: Prices) -> Usage:
    """Tasks that ran together count once towards the time."""
    total = sum((usage_of_call(call, prices) for call in step.noted(Call)), Usage())
    periods = busy_periods(step.noted(TaskRun))
    return replace(total, seconds=sum(end - start for start, end in periods)) if periods else total


def period_of(work: TaskRun | Call) -> Period:
    """From its start to its end, with any holds."""
    held = sum(end - start for start, end in work.holds) if isinstance(work, TaskRun) else 0
    return work.started_at, work.started_at + work.seconds + held


def busy_periods(work: Iterable[TaskRun | Call]) -> list[Period]:
    """Returns the times in which any of these ran and was not held."""
    return merged(period for each in work for period in _between_holds(each))


def merged(periods: Iterable[Period]) -> list[Period]:
    """Returns the same times, in order and with no overlap."""
    union: list[Period] = []
    for start, end in sorted(periods):
        if union and start <= union[-1][1]:
            union[-1] = union[-1][0], max(end, union[-1][1])
        else:
            union.append((start, end))
    return union


def _between_holds(work: TaskRun | Call) -> Iterable[Period]:
    start, end = period_of(work)
    edges = [start, *chain.from_iterable(work.holds if isinstance(work, TaskRun) else ()), end]
    return zip(edges[::2], edges[1::2], strict=True)
