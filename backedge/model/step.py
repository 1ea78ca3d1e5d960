"""A checkpoint explained: what ran to produce it, what changed, and what comes next."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from backedge.model.checkpoint import Checkpoint, Entry, Task
from backedge.model.graph import GraphInfo
from backedge.model.notes import Note, TaskRun
from backedge.model.values import Value

Effect = Literal["set", "replace", "append", "add", "merge", "overwrite", "unchanged", "edit"]
_N = TypeVar("_N", bound=Note)


@dataclass(frozen=True, slots=True)
class Write:
    node: str
    value: Value


@dataclass(frozen=True, slots=True)
class Change:
    channel: str
    effect: Effect
    before: Value
    after: Value
    writes: tuple[Write, ...] = ()
    """In the order of reduction."""
    reducer: str | None = None
    inferred: bool = False
    """The effect is guessed from the values, without the graph's code."""


@dataclass(frozen=True, slots=True)
class Crossing:
    """An edge that a run took."""

    source: str
    target: str
    back: bool = False


@dataclass(frozen=True, slots=True)
class Step:
    entry: Entry
    checkpoint: Checkpoint
    """What is stored on this checkpoint: `next`, and the tasks that started from it."""
    values: Mapping[str, Value]
    before: Mapping[str, Value]
    tasks: tuple[Task, ...] = ()
    """The tasks that ran to produce it, in the order of reduction."""
    asking_calls: tuple[Task, ...] = ()
    """The `@task` calls of those tasks that raised an interrupt."""
    departed: tuple[tuple[str, ...], ...] = ()
    """The paths of nodes that ran inside those tasks and left their subgraph by a command, which stores no step."""
    changes: tuple[Change, ...] = ()
    edges: tuple[Crossing, ...] = ()
    """The edges that led to those tasks."""
    exits: tuple[Crossing, ...] = ()
    """The edges that lead on from here."""
    caveats: tuple[str, ...] = ()
    """What cannot be known about this step, and why."""
    graph: GraphInfo | None = None
    """The graph or subgraph that ran it, where its code is known."""
    notes: tuple[Note, ...] = ()
    """About the tasks that produced it."""
    own_notes: tuple[Note, ...] = ()
    """About this checkpoint, and the tasks that started from it."""
    inferred: tuple[str, ...] = ()
    """The delta channels whose values were rebuilt from their writes, without the graph's code."""

    @property
    def id(self) -> str:
        return self.entry.id

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(task.node for task in self.tasks)

    @property
    def next(self) -> tuple[str, ...]:
        return self.checkpoint.next

    @property
    def cached(self) -> tuple[str, ...]:
        """The nodes that did not run, since LangGraph's cache gave their writes."""
        return tuple(run.node for run in self.noted(TaskRun) if run.cached)

    def change_to(self, channel: str) -> Change | None:
        return next((change for change in self.changes if change.channel == channel), None)

    def last_writer(self, channel: str) -> str | None:
        change = self.change_to(channel)
        return change.writes[-1].node if change and change.writes else None

    def noted(self, kind: type[_N]) -> list[_N]:
        return [note for note in self.notes if isinstance(note, kind)]

    def own_noted(self, kind: type[_N]) -> list[_N]:
        return [note for note in self.own_notes if isinstance(note, kind)]
