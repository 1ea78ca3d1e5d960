"""What came of replaying one thread, and of a whole recording."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import indent
from typing import Any, Literal

from backedge.base.text import one_line, plural
from backedge.model.wording import node_name

_MOST_UNRUN = 5


@dataclass(frozen=True)
class Divergence:
    """The first place at which a replay differs from its recording."""

    kind: Literal["call", "write", "route"]
    node: str | None
    namespace: tuple[str, ...]
    step: int | None
    message: str
    is_an_absence: bool = field(default=False, repr=False, compare=False)
    """Something recorded did not happen, which is only to be expected of a run that was stopped."""

    def __str__(self) -> str:
        where = f" in {'/'.join([*self.namespace, node_name(self.node)])}" if self.node else ""
        when = "" if self.step is None else f" at step {self.step:,}"
        return f"The first difference is a {self.kind}{where}{when}.\n{self.message}" if where or when else self.message


@dataclass(frozen=True)
class Unchecked:
    """A part of a run that a replay could not compare."""

    what: str
    why: str
    """The cause, and how to have it checked."""
    spoils: bool = field(default=False, repr=False, compare=False)
    """The run was changed by it, so that a later difference proves nothing."""


@dataclass(frozen=True)
class Replayed:
    """The verdict on one replayed thread, and how its calls were answered."""

    thread_id: str
    input: str
    """The start of the thread's first input."""
    divergence: Divergence | None = None
    unchecked: tuple[Unchecked, ...] = ()
    reused: int = 0
    live: int = 0
    masked: int = 0
    """How many calls and values differed in a time, an id or another thing that the run generated."""
    ran_again: tuple[tuple[str, str], ...] = ()
    """The name of each tool that had to run, with the reason."""
    state: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The state at which the replay ended."""
    was_run: bool = field(default=True, repr=False)
    """False if the command made no run like it, as when it stopped at an earlier difference."""

    @property
    def result(self) -> Literal["same", "diverged", "incomplete"]:
        return "diverged" if self.divergence else "incomplete" if self.unchecked else "same"

    def __str__(self) -> str:
        lines = [*_ran_again([self]), *(f"{one_line(each.what, 60)}: {each.why}" for each in self.unchecked)]
        lines += [str(self.divergence)] if self.divergence else []
        title = " · ".join([f"{self.result}  {self.input}", f"thread {self.thread_id}", *_counts([self])])
        return "\n".join([title, *(indent(line, "  ") for line in lines)])


def listed(results: Iterable[Replayed]) -> Iterator[str]:
    """Yields those that are not the same. Many that were never run would bury the one that stopped the command."""
    unrun = 0
    for result in (each for each in results if each.result != "same"):
        unrun += not result.was_run
        if result.was_run or unrun <= _MOST_UNRUN:
            yield str(result)
    if unrun > _MOST_UNRUN:
        yield f"and {plural(unrun - _MOST_UNRUN, 'more thread')} that the command did not run, which --json lists"


def totals(results: Sequence[Replayed]) -> str:
    """Sums up the verdicts and the calls. The tools that ran in threads that are the same are named here."""
    verdicts = Counter(each.result for each in results)
    counted = ", ".join(f"{verdicts[each]:,} {each}" for each in ("same", "diverged", "incomplete") if verdicts[each])
    lines = _ran_again([each for each in results if each.result == "same"])
    return "\n".join([*lines, " · ".join([f"{plural(len(results), 'thread')}: {counted}", *_counts(results)])])


def _counts(results: Sequence[Replayed]) -> Iterator[str]:
    yield f"{plural(sum(each.reused for each in results), 'call')} reused"
    if live := sum(each.live for each in results):
        yield f"{live:,} live"
    if masked := sum(each.masked for each in results):
        yield f"{plural(masked, 'match', 'matches')} allowed for generated times or ids"


def _ran_again(results: Sequence[Replayed]) -> list[str]:
    tools = dict.fromkeys(tool for each in results for tool in each.ran_again)
    return [f"{one_line(name, 60)} ran again: {why}." for name, why in tools]
