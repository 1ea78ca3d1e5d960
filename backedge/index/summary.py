"""One thread in short. Summaries are derived, so their fields may change freely."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from backedge.model import Status, Thread
from backedge.model.topology import EdgeKey

ProblemKind = Literal["failure", "tool-error", "finding"]
ProblemKey = tuple[ProblemKind, str, str, str]
"""A problem's kind, place, cause or subject, and code. Problems with the same key are one group."""


@dataclass(frozen=True)
class Criteria:
    """All that a summary depends on, beside its thread and the project's config."""

    prices: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    ignore: frozenset[str] = frozenset()
    """The findings to leave out."""
    prices_reuse: bool = False
    """A call that a recording answered counts at what it would have cost, and its thread's time is not known."""
    problems_only: bool = False
    """Costs and the text for a search are not wanted."""


class Problem(Struct, frozen=True, array_like=True, gc=False):
    """One thing that went wrong in a thread, once or more."""

    kind: ProblemKind
    where: str
    """A tool's name, or a node's path."""
    cause: str
    """What it said, without ids and numbers."""
    said: str
    """What it said the first time."""
    checkpoint_id: str
    """The step that shows the first time."""
    count: int = 1
    code: str = ""
    """A finding's code."""
    fix: str = ""
    location: tuple[str, int] | None = None
    evidence: tuple[str, ...] = ()
    subject: str = ""
    """What a finding is about. It groups findings, whose messages may quote the run's values."""

    @property
    def key(self) -> ProblemKey:
        return self.kind, self.where, self.subject or self.cause, self.code


class Work(Struct, array_like=True, gc=False):
    """What one node or one tool did in a thread."""

    calls: int = 0
    errors: int = 0
    cost: float | None = None
    seconds: list[float] = []
    """The time of each call that was timed."""
    checkpoint_id: str = ""
    """The step that shows a tool's first result."""


class TakenEdge(Struct, frozen=True, array_like=True, gc=False):
    namespace: tuple[str, ...]
    source: str
    target: str
    back: bool
    count: int
    checkpoint_id: str
    """The step that first took it."""

    @property
    def key(self) -> EdgeKey:
        return self.namespace, self.source, self.target


class ThreadSummary(Struct, frozen=True, array_like=True, gc=False):
    """Its figures are those of the newest branch. Its findings are those of every branch."""

    id: str
    status: Status
    checkpoints: int
    updated_at: datetime | None
    next: tuple[str, ...]
    program_thread_id: str | None
    graph: tuple[str, ...]
    """Its graph's name and then its nodes, or nothing where the graph's code is not known."""
    input: str
    answer: str
    asks: str
    """What it waits to be told, in a line."""
    steps: int
    laps: int
    """The most that one run of the graph, or of a subgraph, went."""
    seconds: float | None
    tokens: int
    cost: float | None
    """None where no token has a price."""
    tags: tuple[str, ...]
    metadata: dict[str, Any]
    origin: str
    problems: tuple[Problem, ...]
    nodes: dict[str, Work]
    """By each node's path."""
    tools: dict[str, Work]
    edges: tuple[TakenEdge, ...]

    @property
    def errors(self) -> int:
        return sum(each.count for each in self.problems if each.kind != "finding")

    @property
    def findings(self) -> list[str]:
        return list(dict.fromkeys(each.code for each in self.problems if each.code))

    @property
    def name(self) -> str:
        """The id by which the user knows it."""
        return self.program_thread_id or self.id

    @property
    def thread(self) -> Thread:
        listed = self.id, self.status, self.checkpoints, self.updated_at, self.next
        return Thread(*listed, program_thread_id=self.program_thread_id, origin=self.origin)


def is_test(origin: str) -> bool:
    """Tells a test's name from a line of code."""
    return "::" in origin
