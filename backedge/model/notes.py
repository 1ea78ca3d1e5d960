"""What only Backedge knows about a run. Notes are stored, so a field may be added (with a default) but never changed.

A note belongs to a checkpoint. Notes about a task belong to the checkpoint that the task started from.
"""

import os
import time
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias
from uuid import UUID

from backedge.model.graph import GraphInfo
from backedge.model.messages import Message
from backedge.model.observations import Observation
from backedge.model.packing import FieldGroup

INTERRUPTED = "interrupted"
"""The `error` of a call that stopped to ask a person."""


@dataclass(frozen=True)
class Streaming:
    """How a program called its graph."""

    method: str
    """Such as `invoke`, `astream` or `astream_events`."""
    modes: tuple[str, ...] = ()
    subgraphs: bool = False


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
    keeps_answers: bool = False
    """Its calls were recorded for replay, as those of early releases were not."""
    key_names: tuple[str, ...] = ()
    """The names of the environment variables that held keys. A replay gives each a placeholder."""
    command_started_at: float = 0.0
    """It tells the threads of one start of the command from those of another."""
    routing: dict[str, str] = field(default_factory=dict)
    """By a node's path, a digest of the code of its conditional edges."""
    streaming: Streaming | None = None
    """None where Backedge called the graph itself, and in the recordings of early releases."""
    replay_version: int = 1
    """From 2 on, it has the calls of every HTTP client, of the store and outside nodes.

    From 3 on, it has `OwnIds`, and custom chunks are not cut with the rest of a task's log.
    """
    loaded_at: float = field(default=0.0, compare=False)
    """When the program's process first met Backedge."""
    utc_offset: int | None = None
    """The seconds by which the program's clock was ahead of UTC."""
    lane: tuple[int, ...] = field(default=(), compare=False)
    """Which of the program's jobs and asyncio tasks began the run."""

    def is_same_graph(self, other: "Launch") -> bool:
        """A target stays one graph through edits to its code. A watched command may run any number of graphs."""
        if self.target == other.target and not self.command:
            return True
        return self.graph.name == other.graph.name and self.graph.nodes.keys() == other.graph.nodes.keys()


@dataclass(frozen=True)
class Invocation:
    """How a run was called. It is noted on the run's first checkpoint."""

    tags: tuple[str, ...] = ()
    metadata: dict[str, Any] = field(default_factory=dict)
    origin: str = ""
    """The test that was running, or else the file and line that invoked the graph."""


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
class Frame:
    """A function of the user's own that an exception passed through."""

    file: str
    line: int
    function: str
    source: str = ""
    """The lines around `line`, from `first_line` on."""
    first_line: int = 0
    variables: dict[str, Any] = field(default_factory=dict)
    """Its local variables, each cut down to a small value."""


@dataclass(frozen=True)
class FailedRouter:
    """A conditional edge that failed after its node had returned."""

    name: str
    returned: tuple[Any, ...] = ()
    """What it gave that LangGraph could not follow. Empty if the router itself raised."""
    choices: tuple[Any, ...] = ()
    """The keys of its path map."""


@dataclass(frozen=True)
class Failure:
    message: str
    """The exception's type and text."""
    traceback: str = ""
    node: str | None = None
    """Inside a subgraph, its path: `team/writer`."""
    frames: tuple[Frame, ...] = ()
    """Outermost first. Those of the exception's cause follow its own."""
    router: FailedRouter | None = None
    """Set where it was a router of `node` that failed, and not the node."""


@dataclass(frozen=True)
class Ending:
    """How a run that had reached this checkpoint ended."""

    status: Literal["finished", "paused", "failed", "stopped", "unfinished"]
    """A watched run is `unfinished` until its end is stored, so that a recording that breaks off never looks whole."""
    failure: Failure | None = None
    at: float = field(default_factory=time.time, compare=False)
    """When the run ended, or now if that was not stored."""
    cut: str = ""
    """Why the recording lacks part of the thread. Empty if it is whole."""

    @property
    def is_cut(self) -> bool:
        """Whether the gap is all that there is to say. A run that waits or has failed is listed as that."""
        return bool(self.cut) and self.status not in ("paused", "failed")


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
    holds: tuple[tuple[float, float], ...] = ()
    """The start and end of each period in which all its subgraphs were held."""


CHUNKS_LEFT_OUT = "What it wrote to the custom stream from here on is left out."


@dataclass(frozen=True)
class LogLine:
    task_id: str
    node: str
    stream: str
    """stdout, stderr, custom, a logging level, or backedge for a remark of our own."""
    text: str
    at: float


@dataclass(frozen=True)
class Answer:
    """All that came of a call, as `probe/intercept/freezing.py` spells it."""

    value: Any = None
    chunks: tuple[Any, ...] = ()
    """What a model streamed, or what a tool wrote to the custom stream."""
    error: Any = None
    complete: bool = True
    """False where the call was cancelled, or its stream was left early."""
    questions: tuple[Any, ...] = ()
    """What a tool gave `interrupt()`, in order. If it is not `complete`, the last had no answer."""


CallKind: TypeAlias = Literal["model", "tool", "task", "http", "store"]
Reuse: TypeAlias = Literal["exact", "masked", "edited"]
"""The request was as recorded; or was so but for what the run generated; or a person gave the answer."""
Delivery: TypeAlias = Literal["streamed", "nostream", "subgraph", "filtered", "detached"]
"""A model's reply reached the run's caller, or why not: it has the tag `nostream`; it is in a subgraph, and those were
not asked for; a filter of `astream_events` left it out; or it is no chat model's, or was made without the run's config.
"""


@dataclass(frozen=True)
class ModelSettings(FieldGroup):
    """What a model's request holds beside its prompt."""

    provider: str | None = None
    tools: tuple[Any, ...] = ()
    """The schemas that the model was offered."""
    parameters: dict[str, Any] | None = None
    """The rest of the request, with its response format. None where it was not recorded."""


@dataclass(frozen=True)
class TokenCounts(FieldGroup):
    """The tokens of one model call, as its provider counted them."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider read from its cache."""
    cache_written_tokens: int = 0
    cache_written_1h_tokens: int = 0
    """The part of `cache_written_tokens` that is kept for an hour, which costs more."""
    service_tier: str | None = None
    speed: str | None = None

    @property
    def total(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)


@dataclass(frozen=True)
class ReplayRecord(FieldGroup):
    """What a replay needs of a call, and what one did with it.

    It is taken below LangChain's validation and callbacks, so that both stay real when the call is answered.
    """

    path: tuple[str, ...] = ()
    """The nodes that lead to its task. Empty for a call that only callbacks told of, and cannot be replayed."""
    position: tuple[int, ...] = ()
    """Which of several parallel tasks made it: the index of each `Send` and `@task` on the way."""
    lane: tuple[int, ...] = ()
    """Which job of each thread pool on the way made it."""
    within: tuple[str, ...] = ()
    """The ids of all the calls that enclose it, through subgraphs too."""
    arguments: Any = None
    """All that a tool was given, with any injected state, or an HTTP request."""
    headers: dict[str, str] | None = None
    """Those of an HTTP or a model's request that count. None for a tool, and where they were not recorded."""
    basis: dict[str, str] = field(default_factory=dict)
    """Digests of what else a tool's result depends on: its code and values, its config, and so on."""
    changes: tuple[int, ...] = ()
    """Which of those values the tool changed as it ran, by their order in its fingerprint."""
    answer: Answer | None = None
    must_run: str = ""
    """Why its answer cannot stand in for it, such as "it ran a graph"."""
    reuse: Reuse | None = None
    """Set where it was not made, but answered from a recording."""
    recorded_seconds: float = 0.0
    """How long a reused call took when it was made."""
    why_made: str = ""
    """Why it was made, in a run that answered others from a recording."""


@dataclass(frozen=True)
class Call:
    """A call that a task made to a model, a tool, a `@task`, an HTTP server or the store, as its caller saw it."""

    task_id: str
    node: str
    kind: CallKind
    name: str
    started_at: float
    seconds: float
    prompt: tuple[Message, ...] = ()
    reply: tuple[Message, ...] = ()
    blocks: tuple[Any, ...] = ()
    """A model's reply as LangChain's content blocks, where it holds more than text and tool calls."""
    stop_reason: str | None = None
    """Why a model's reply ended, in its provider's word."""
    error: str | None = None
    id: str = ""
    parent_id: str | None = None
    """The call within which this one was made."""
    tool_call_id: str | None = None
    """For a tool, the id that the model gave the call."""
    durable: bool = False
    """It was made inside a `@task`, whose result a resumed run reuses."""
    inferred: bool = False
    """It was never noted, and is known from a stored message. So it has no request and no time."""
    overflowed: bool = False
    """Its provider refused the request as too long."""
    delivery: Delivery | None = None
    """None where the run's caller asked for no tokens."""
    settings: ModelSettings = field(default_factory=ModelSettings)
    tokens: TokenCounts = field(default_factory=TokenCounts)
    replay: ReplayRecord = field(default_factory=ReplayRecord)

    def with_replay(self, **changes: Any) -> "Call":
        """Returns the call with some fields of `replay` changed."""
        return replace(self, replay=replace(self.replay, **changes))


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


@dataclass(frozen=True)
class OutsideCall:
    """A call that a command made outside any node. It is noted on the thread that was nearest to it in time."""

    call: Call
    command_started_at: float


@dataclass(frozen=True)
class Seed:
    """A checkpoint as a command found it in the program's own database, from which a replay starts that thread."""

    command_started_at: float
    ns: str
    parent_id: str | None
    checkpoint: dict[str, Any]
    metadata: dict[str, Any]
    writes: tuple[tuple[str, str, Any], ...] = ()
    """The task's id, the channel and the value of each that was pending."""


@dataclass(frozen=True)
class Checksums:
    """Stands for the secrets that were masked in a task's writes or prompts, as `model/checksums.py` spells them."""

    task_id: str
    sums: tuple[str, ...]


@dataclass(frozen=True)
class OwnIds:
    """The first digits of ids that the program drew at random or gave its tasks, where the thread first holds them."""

    starts: tuple[str, ...]


@dataclass(frozen=True)
class DamagedNote:
    """Is read in place of a note that cannot be, and is never stored."""

    kind: str


Note: TypeAlias = (
    Launch
    | Invocation
    | Instance
    | Ending
    | TaskRun
    | LogLine
    | Call
    | Rebuilt
    | Edited
    | Observation
    | OutsideCall
    | Seed
    | Checksums
    | OwnIds
    | DamagedNote
)


def new_id() -> str:
    """Returns one for a call, a run or a thread. A watched test suite may have pinned `uuid.uuid4`."""
    return str(UUID(bytes=os.urandom(16), version=4))
