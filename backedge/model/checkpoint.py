"""Checkpoints as a source gives them: a cheap `Entry` for each one, and a full `Checkpoint` on demand."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from backedge.model.values import ABSENT, Value

Kind = Literal["input", "loop", "update", "fork", "unknown"]
"""Why a checkpoint was stored: LangGraph's `source`."""

Namespace = tuple[str, ...]
"""The path of subgraph nodes; empty at the root."""

CALLER = "__input__"
"""In place of a node, the writer of a `Command(update=…)` that a thread was resumed with."""

UNNAMED = "?"
"""The node of a task whose name the stored data does not give."""


@dataclass(frozen=True, slots=True)
class TaskOutline:
    """What a task did, without its values."""

    id: str
    node: str
    routes: tuple[str, ...] = ()
    """The nodes that it led to."""
    finished: bool = False
    failed: bool = False
    interrupted: bool = False


@dataclass(frozen=True, slots=True)
class Entry:
    id: str
    """Ids sort by time."""
    parent_id: str | None
    step: int
    kind: Kind
    tasks: tuple[TaskOutline, ...] = ()
    """The tasks that started from this checkpoint and stored something, in the order of reduction."""
    ns: str = ""
    """LangGraph's `checkpoint_ns`, which tells one call of a subgraph from another."""
    namespace: Namespace = ()
    anchor_id: str | None = None
    """In a subgraph, the checkpoint of the enclosing graph from which the subgraph's node started."""
    deltas: tuple[str, ...] = ()
    """The channels that LangGraph left out of this checkpoint, to be rebuilt from their writes."""
    is_reroute: bool = False
    """It is an update that edited nothing, and had a changed router decide again. Only its note tells."""
    metadata: Mapping[str, Value] | None = field(default=None, compare=False)
    """What another program's saver copied here from the run's metadata and config, masked."""
    ran: tuple[str, ...] = ()
    """The nodes that produced it, where an older release named them in its metadata."""


@dataclass(frozen=True, slots=True)
class Interrupt:
    id: str
    node: str
    value: Value
    response_schema: Mapping[str, Any] | None = None
    namespace: Namespace = ()
    answered: bool = False
    """Its task took the answer and then failed. LangGraph still lists it, and would give a new answer to the next."""


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    node: str
    writes: tuple[tuple[str, Value], ...] = ()
    """(channel, value), for the state's channels."""
    routes: tuple[str, ...] = ()
    finished: bool = False
    error: str | None = None
    """A task that was retried keeps the error of its earlier try."""
    interrupts: tuple[Interrupt, ...] = ()
    """The last that it raised, answered or not."""
    answers: tuple[Value, ...] = ()
    sent: Value = ABSENT
    """Its input, if `Send` started it."""


@dataclass(frozen=True, slots=True)
class Join:
    """A node that waits for several others."""

    node: str
    arrived: tuple[str, ...]
    missing: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Checkpoint:
    values: Mapping[str, Value] = field(default_factory=dict)
    next: tuple[str, ...] = ()
    """The nodes that it triggers, once per task."""
    tasks: tuple[Task, ...] = ()
    """As in `Entry.tasks`, with their values."""
    updated: tuple[str, ...] = ()
    """The channels that the step updated, where LangGraph recorded them."""
    input: Value = ABSENT
    callers_writes: tuple[tuple[str, Value], ...] = ()
    """The update that the thread was resumed with here. It is reduced before the tasks run."""
    asking_calls: tuple[Task, ...] = ()
    """The `@task` calls that raised an interrupt here. Each keeps its own answers."""
    joins: tuple[Join, ...] = ()
    created_at: datetime | None = None
    problem: str | None = None
    """Why the checkpoint could not be read. Its values and `next` are then not known."""
    may_lead_on: bool = field(default=False, compare=False)
    """An early LangGraph stored it, so `next` lacks any node that a plain edge has never yet led to."""
    writes: tuple[tuple[str, Value], ...] = field(default=(), compare=False)
    """Every write to the state that is stored here, an edit's too, in the order in which LangGraph replays them."""

    @property
    def failed(self) -> list[Task]:
        """The tasks that raised, and that no later try finished."""
        return [task for task in self.tasks if task.error and not task.finished]
