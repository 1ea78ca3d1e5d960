"""What only Backedge knows about a run. Notes are stored, so a field may be added (with a default) but never changed.

A note belongs to a checkpoint. Notes about a task belong to the checkpoint that the task started from.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from backedge.model.graph import GraphInfo
from backedge.model.messages import Message
from backedge.model.observations import Observation

INTERRUPTED = "interrupted"
"""The `error` of a call that stopped to ask a person."""


@dataclass(frozen=True)
class Launch:
    """The code that ran, from this checkpoint until the next launch."""

    target: str
    graph: GraphInfo
    settings: dict[str, Any] = field(default_factory=dict)
    command: tuple[str, ...] = ()
    """The watched command, for a run that a program began by itself."""
    folder: str = ""
    """Where that command was started."""
    program_thread_id: str | None = None
    """That program's own id for the thread."""
    grown: bool = False
    """The code is that of the launch before. Its graph has gained a subgraph that only running could show."""


@dataclass(frozen=True)
class Instance:
    """One run of a subgraph. It is noted on the first checkpoint that the run stores, and again if it is resumed."""

    name: str
    """The graph's."""
    caller_id: str
    """The task that called it."""
    call_id: str | None = None
    """The `Call.id` of the tool or `@task` within which it was called."""
    graph: GraphInfo | None = None
    """Given where the launch has another graph at this place, as when one node calls several."""


@dataclass(frozen=True)
class Failure:
    message: str
    """The exception's type and text."""
    traceback: str = ""
    node: str | None = None
    """Inside a subgraph, its path: `team/writer`."""


@dataclass(frozen=True)
class Ending:
    """How a run that had reached this checkpoint ended."""

    status: Literal["finished", "paused", "failed", "stopped"]
    failure: Failure | None = None


@dataclass(frozen=True)
class TaskRun:
    """One try of a task. A task that is resumed or retried has several."""

    task_id: str
    node: str
    started_at: float
    seconds: float
    """Without the time that the debugger held it."""
    outcome: Literal["finished", "interrupted", "failed", "cancelled"] = "finished"
    failure: Failure | None = None
    cached: bool = False
    """The node did not run: LangGraph's cache gave its writes."""


@dataclass(frozen=True)
class LogLine:
    task_id: str
    node: str
    stream: str
    """stdout, stderr, custom, a logging level, or backedge for a remark of our own."""
    text: str
    at: float


@dataclass(frozen=True)
class Call:
    """A call that a task made to a model, a tool or a `@task`."""

    task_id: str
    node: str
    kind: Literal["model", "tool", "task"]
    name: str
    started_at: float
    seconds: float
    prompt: tuple[Message, ...] = ()
    reply: tuple[Message, ...] = ()
    input_tokens: int | None = None
    output_tokens: int | None = None
    error: str | None = None
    durable: bool = False
    """It was made inside a `@task`, whose result a resumed run reuses."""
    stop_reason: str | None = None
    """Why a model's reply ended, in its provider's word."""
    id: str = ""
    parent_id: str | None = None
    """The call within which this one was made."""
    tool_call_id: str | None = None
    """For a tool, the id that the model gave the call."""
    provider: str | None = None
    tools: tuple[Any, ...] = ()
    """The schemas that a model was offered."""
    parameters: dict[str, Any] | None = None
    """The rest of a model's request, with its response format. None where it was not recorded."""
    blocks: tuple[Any, ...] = ()
    """A model's reply as LangChain's content blocks, where it holds more than text and tool calls."""
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider read from its cache."""
    cache_written_tokens: int = 0
    inferred: bool = False
    """It was never noted, and is known from a stored message. So it has no request and no time."""


@dataclass(frozen=True)
class Rebuilt:
    """The value of a channel that LangGraph stores as deltas, which only the graph's code can put together."""

    channel: str
    value: Any
    """It is written as a `Packed`, and read back as a plain value."""


@dataclass(frozen=True)
class Edited:
    """A person made this checkpoint by editing the state."""

    channels: tuple[str, ...]
    routes: tuple[tuple[str, str], ...] = ()
    """The edges that lead on from the edit."""


Note: TypeAlias = Launch | Instance | Ending | TaskRun | LogLine | Call | Rebuilt | Edited | Observation
