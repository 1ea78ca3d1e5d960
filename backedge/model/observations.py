"""The notes that the probe's checks make for the rules in `backedge.findings`. They are stored, as all notes are."""

from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class Returned:
    """What a task's return value showed and its stored writes do not. Noted only where there is something to say."""

    task_id: str
    node: str
    strange_keys: tuple[str, ...] = ()
    """Keys that are not known to be channels."""
    echoed: tuple[str, ...] = ()
    """Channels with a reducer, to which it gave back the very list that it was given."""
    goto: tuple[str, ...] = ()
    """Where its `Command` led, if the node also has a static edge, or if it led to END and the node has a router."""
    bare_texts: tuple[str, ...] = ()
    """Conversations to which it gave a plain string, which LangGraph stores as a message."""


@dataclass(frozen=True)
class Mutation:
    """A value of the state changed in place while a task ran, or while its write was reduced."""

    task_id: str
    node: str
    channel: str
    how: Literal["changed", "reduced", "assigned", "trimmed", "routed"]
    """The last three assign to a copy of the state: a node's, a node's that shortens a list, and a router's."""
    path: str
    before: str
    after: str
    alongside: tuple[str, ...] = ()
    """Other nodes that held the same object at the time."""


@dataclass(frozen=True)
class LossyValue:
    """Part of this checkpoint will be read back as another type."""

    channel: str
    path: str
    went_in: str
    comes_back: str | None
    """None where LangGraph cannot store it at all."""
    importable: bool = True
    """Whether LangGraph can find its class by module and name."""


@dataclass(frozen=True)
class OutOfSteps:
    """The graph or subgraph met its recursion limit at this checkpoint."""


@dataclass(frozen=True)
class Question:
    """One call of `interrupt()`."""

    task_id: str
    node: str
    try_id: str
    scope: str
    """The task, or the `@task` within it, whose answers it draws on."""
    slot: int
    """The place among those answers of the one that it took or waits for."""
    outcome: Literal["answered", "shown", "unseen", "swallowed"]
    """Of several that raise in one try, one is shown and the rest go unseen."""
    shown_as: str
    digest: int
    """The digest of its value."""
    caller: str
    """The functions that made the call, outermost first."""
    code: int
    """The digest of their code, within which `offsets` places the call."""
    offsets: tuple[int, ...]


@dataclass(frozen=True)
class UnfinishedCall:
    """A call to a model or a tool was still running when its task was interrupted."""

    task_id: str
    node: str
    kind: str
    name: str
    started_at: float


@dataclass(frozen=True)
class BlockedLoop:
    """A coroutine of a task kept the event loop from other tasks."""

    task_id: str
    node: str
    function: str
    path: str
    line: int
    kept_waiting: tuple[str, ...] = ()
    """The nodes of those tasks."""


@dataclass(frozen=True)
class StreamedMessage:
    """An AI message that a node returned was streamed to the run's caller whole, since its id was new to the stream."""

    task_id: str
    node: str
    message_id: str
    text: str


@dataclass(frozen=True)
class IgnoredResume:
    """The run that ended at this checkpoint began with a resume that answered no interrupt."""

    given: Literal["ids", "value", "none"]
    ids: tuple[str, ...] = ()
    """The interrupts that it named."""
    waiting: tuple[str, ...] = ()


@dataclass(frozen=True)
class NoContext:
    """The run that failed at this checkpoint had been given no context."""

    schema: str = ""
    """The name of the graph's `context_schema`, if it has one."""


@dataclass(frozen=True)
class Addressed:
    """The run that begins here was given a checkpoint's id to start from."""


@dataclass(frozen=True)
class Overlapped:
    """The run that begins here found its thread empty, while the thread's first run was under way."""


@dataclass(frozen=True)
class NewSaver:
    """The run that begins here has the thread id of an earlier one, and another saver from the same line of code."""

    thread_id: str
    path: str
    line: int


Observation: TypeAlias = (
    Returned
    | Mutation
    | LossyValue
    | OutOfSteps
    | Question
    | UnfinishedCall
    | BlockedLoop
    | StreamedMessage
    | IgnoredResume
    | NoContext
    | Addressed
    | Overlapped
    | NewSaver
)
