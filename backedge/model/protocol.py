"""What a front end tells a driver, and what it hears back.

A driver runs graphs: the host in its child process, or an Agent Server. Steps do not travel this way. A driver says
that one is stored, and the front end reads it from its source, so nothing is shown that is not stored.
"""

import enum
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Final, Literal, Protocol, TypeAlias

from backedge.model import Call, Change, ChannelInfo, Ending, GraphInfo, Link, Namespace, Value
from backedge.model.location import Location
from backedge.model.notes import Frame
from backedge.model.topology import NodePath
from backedge.model.verdicts import Asked, Asking, Blocked, MadeIds, Trial, Verdict

ANY_DEPTH: Final = sys.maxsize
STORE_ITEMS: Final = 1_000
"""The most that a listing of the store gives."""


class Ability(enum.Enum):
    STEP = enum.auto()
    """Hold, step and continue a run, and set breakpoints on nodes."""
    RUN = enum.auto()
    """Start, answer and stop a run, and replay from a checkpoint. That takes a host."""
    EDIT = enum.auto()
    STEP_INTO = enum.auto()
    LINGER = enum.auto()
    """Wait between two steps and leave the run as it is. A server must end the run, and begin another."""
    WATCH = enum.auto()
    """Breakpoints on a channel, a condition or a visit."""
    RELOAD = enum.auto()
    STORE = enum.auto()
    STACKS = enum.auto()
    """Say where each running task stands."""
    TYPE = enum.auto()
    """The program has a terminal of its own, which takes keys."""


@dataclass(frozen=True)
class Program:
    """What to run, and with what."""

    target: str
    db: str = field(repr=False)
    """Its address, which may hold a password."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    config: Mapping[str, Any] = field(default_factory=dict)
    context: Any = None
    python: str | None = None
    """The interpreter that the user chose."""
    mode: Literal["sync", "async"] | None = None
    """Whether to drive the graph as `invoke` or as `ainvoke` does. None lets the graph's nodes decide."""
    stream: bool = False
    """Whether to ask chat models to stream, which can change what they return."""
    own_store: bool = False
    """Whether the graph keeps a store and a cache of its own that outlive the process."""
    write: bool = False
    """Whether a fork may become the head of another program's thread."""


@dataclass(frozen=True)
class Breakpoint:
    when: Literal["before", "after", "change", "condition"]
    subject: NodePath = ()
    """A node's path, or a channel's (its subgraph's nodes, then its name). Empty for a bare condition."""
    condition: str = ""
    """A Python expression over the state. On its own, it holds the run when it becomes true."""
    visit: int | None = None

    def __str__(self) -> str:
        subject = "/".join(self.subject)
        words = {"change": f"when {subject} changes", "condition": ""}.get(self.when, f"{self.when} {subject}")
        visit = f", visit {self.visit}" if self.visit else ""
        return f"{words}{visit}{f' if {self.condition}' if self.condition else ''}".strip()


@dataclass(frozen=True)
class Stride:
    """How far a run goes before it is held."""

    depth: int = -1
    """Hold at the next checkpoint that is nested no deeper than this. The root is 0, so -1 runs on."""
    delay: float = 0.0
    """Seconds to linger at each checkpoint."""


@dataclass(frozen=True)
class CheckpointAddress:
    """A checkpoint to fork from."""

    checkpoint_id: str
    ns: str = ""
    parents: Mapping[str, str] = field(default_factory=dict)
    """For a subgraph's checkpoint, the id of each enclosing graph's, by its `ns`."""


@dataclass(frozen=True)
class Edit:
    channel: str
    value: Value
    overwrite: bool = False
    """Bypass the channel's reducer."""


@dataclass(frozen=True)
class Start:
    input: Any
    is_recorded: bool = False
    """The input is a value from a recording, and so may name classes that must not be built."""


@dataclass(frozen=True)
class Resume:
    """Go on from the thread's head, unless something else has moved it."""

    head_id: str
    answers: Mapping[str, Any] = field(default_factory=dict)
    """By interrupt id."""
    update: tuple[tuple[str, Value], ...] = ()
    """What a recorded caller wrote to the state as it resumed."""
    is_recorded: bool = False


@dataclass(frozen=True)
class Fork:
    place: CheckpointAddress
    edits: tuple[Edit, ...] = ()
    authors: tuple[str, ...] = ()
    """The nodes that produced the checkpoint. Edits count as their writes, and their edges are decided again."""
    routes: tuple[Link, ...] = ()
    """The edges that the authors took. Those that a `Command` chose cannot be decided again, and are kept."""
    routing: Mapping[str, str] | None = None
    """`Launch.routing` as it was there. If it is given, an author whose routers have changed decides again."""
    in_place: bool = False
    """It is made in the thread itself even if that is another program's, and not in a copy."""


@dataclass(frozen=True)
class Restore:
    """Give the state a recording's values, as an `update_state` did, and go on to the nodes that followed."""

    values: Mapping[str, Value]
    next: tuple[str, ...] = ()
    sends: tuple[tuple[str, Value], ...] = ()


Action: TypeAlias = Start | Resume | Fork | Restore


@dataclass(frozen=True)
class RunMessage:
    """A command to one run, or an event of one."""

    run_id: str = field(default="", kw_only=True, compare=False)


# Commands


@dataclass(frozen=True)
class Run(RunMessage):
    thread_id: str
    action: Action
    stride: Stride = Stride()
    visits: Mapping[NodePath, int] = field(default_factory=dict)
    """How often each node has run before the point that this goes on from."""
    stream_tokens: bool = False
    asking: Asking | None = None
    most_steps: int | None = None
    """The run is stopped once the root graph has taken so many."""
    is_copy: bool = False
    """The thread came from `CopyThread`, so a host finds it in Backedge's store and not in the program's database."""


@dataclass(frozen=True)
class Proceed(RunMessage):
    """Release a held run with a new stride. To a run that is moving, it gives only the stride."""

    stride: Stride
    release: bool = True


@dataclass(frozen=True)
class SetBreakpoints:
    breakpoints: tuple[Breakpoint, ...]
    stop_when_stuck: bool = True
    """Hold a run whose cycle comes round with its state unchanged."""
    ignore: tuple[str, ...] = ()
    """The findings that hold no run, each as "CODE" or "CODE:path/node"."""


@dataclass(frozen=True)
class Stop(RunMessage):
    """End the run now, even in a node that hangs."""


@dataclass(frozen=True)
class Reload:
    """Load the program afresh. If that fails, the old one stays."""

    program: Program


@dataclass(frozen=True)
class PreviewEdit:
    ticket: int
    thread_id: str
    fork: Fork
    is_copy: bool = False
    """As in `Run`."""


@dataclass(frozen=True)
class CopyThread:
    """Copy a thread for a fork, unless that fork would be refused. The copy keeps the checkpoints' ids."""

    ticket: int
    thread_id: str
    fork: Fork


@dataclass(frozen=True)
class ListStore:
    ticket: int


@dataclass(frozen=True)
class DigestTools:
    ticket: int
    names: tuple[str, ...]


@dataclass(frozen=True)
class ListStacks(RunMessage):
    ticket: int


@dataclass(frozen=True)
class TryCall(RunMessage):
    ticket: int
    trial: Trial


@dataclass(frozen=True)
class GrantTerminal:
    device: str | None
    """None when there is no terminal to give."""


@dataclass(frozen=True)
class Type:
    keys: bytes
    """For a watched command's terminal, as a keyboard spells them."""


@dataclass(frozen=True)
class Resize:
    """Set the size of a watched command's terminal."""

    columns: int
    rows: int


@dataclass(frozen=True)
class Freeze:
    """Stop or continue the program's processes, as Ctrl+Z and `fg` would. It has happened when `send` returns."""

    frozen: bool


@dataclass(frozen=True)
class Abandon(RunMessage):
    """Backedge cannot store any more of a watched run, so the probe lets it go."""


@dataclass(frozen=True)
class Load:
    """The first message to a host."""

    program: Program
    location: Location


@dataclass(frozen=True)
class Watch:
    """The settings of a watched command. A probe reads them from a file, so that it never waits for Backedge."""

    stride: Stride
    breakpoints: SetBreakpoints
    asking: Asking | None = None


Command: TypeAlias = (
    Run
    | Proceed
    | SetBreakpoints
    | Stop
    | Reload
    | PreviewEdit
    | CopyThread
    | ListStore
    | ListStacks
    | DigestTools
    | TryCall
    | Verdict
    | GrantTerminal
    | Type
    | Resize
    | Freeze
    | Abandon
)

# Events


@dataclass(frozen=True)
class Loaded:
    program: Program
    graph: GraphInfo
    notices: tuple[str, ...] = ()
    files: Mapping[str, int] = field(default_factory=dict)
    """The user's source files, each with its time of change in nanoseconds."""
    siblings: tuple[str, ...] = ()
    """The targets of all the graphs in the same file, project or server, where there are several."""
    python: str = ""
    """The interpreter that runs it."""
    badges: tuple[str, ...] = ()
    """A few words for each way in which it does not run as it would by itself, such as "own store replaced"."""


@dataclass(frozen=True)
class LoadFailed:
    message: str
    choices: tuple[str, ...] = ()
    """Targets to choose from, where the one given holds several graphs."""


@dataclass(frozen=True)
class Output:
    """Text from outside any node, such as what a module prints as it is imported."""

    text: str


@dataclass(frozen=True)
class Remark:
    """Something to tell the user once: a bundled graph's warning, or a fault in the probe."""

    text: str


@dataclass(frozen=True)
class Missed(Remark):
    """A run, or a whole process, went unrecorded."""


@dataclass(frozen=True)
class Unanswerable(Remark):
    """A task has used something that a replay cannot answer."""


@dataclass(frozen=True)
class CheckedIn:
    """A process of the watched command has imported LangGraph."""

    pid: int
    langgraph: str
    """Its version."""


@dataclass(frozen=True)
class Exited:
    """The watched command has ended, and so have all its runs."""

    status: int
    """As a shell gives it."""


@dataclass(frozen=True)
class Opened(RunMessage):
    """The probe's first message about a watched run. Backedge chooses its thread, and tells of it as `Began`."""

    graph: str
    program_thread_id: str | None
    loaded_ids: tuple[str, ...] = ()
    """The checkpoints that it goes on from, newest first. It joins the thread of the first that is recorded."""
    blocks_loop: bool = False
    updates: int = 0
    """How many of those a call of `update_state` has just stored. It counts as a run only if they are not recorded."""
    must_join: bool = False
    """It updates a subgraph, so it cannot start a thread."""
    is_encrypted: bool = False
    is_outside: bool = False
    """It is no run of a graph, and stands for one call outside any node."""


@dataclass(frozen=True)
class Leaving:
    """A watched process is about to exit by itself, and has sent all that it had."""


@dataclass(frozen=True)
class Began(RunMessage):
    """The watched program has started a run by itself."""

    thread_id: str
    graph: str
    pid: int
    program_thread_id: str | None = None
    blocks_loop: bool = False
    """It is a sync call on the thread of an event loop, which a hold would freeze."""


@dataclass(frozen=True)
class Stored(RunMessage):
    """The source has something new."""

    settled_id: str | None = None
    """A root checkpoint. The steps up to it are stored whole, with their notes."""


@dataclass(frozen=True)
class Revealed:
    """A host has met secrets, which its driver must mask in all that follows. They are kept in memory only."""

    secrets: tuple[tuple[str, str], ...] = field(repr=False)
    """The name and the text of each."""


@dataclass(frozen=True)
class Encrypted:
    """A program encrypts its checkpoints, so what Backedge has in clear must go when the session ends."""

    thread_id: str = ""
    """A thread that is about to be written to Backedge's store in clear."""
    target: str = ""
    """A graph whose recent inputs are not to be kept."""


@dataclass(frozen=True)
class TaskStarted(RunMessage):
    task_id: str
    path: NodePath
    at: float = field(default_factory=time.time, compare=False)


@dataclass(frozen=True)
class TaskEnded(RunMessage):
    task_id: str


@dataclass(frozen=True)
class Token(RunMessage):
    task_id: str
    node: str
    text: str


@dataclass(frozen=True)
class Hold:
    checkpoint_id: str
    namespace: Namespace
    reason: str = ""
    """Empty for a plain step or pause."""
    stall: str = ""
    """Where the run is held because it is stuck, the code of the finding that says so."""


@dataclass(frozen=True)
class Held(RunMessage):
    """Where the run is held: at several places in parallel subgraphs, and at none once it moves again."""

    holds: tuple[Hold, ...]


@dataclass(frozen=True)
class Ended(RunMessage):
    """Every `Run` is answered by one `Ended` or one `Refused`, and every `Began` is followed by one `Ended`."""

    ending: Ending
    noted: bool = True
    """False where the ending could not be stored, so that this event is all that tells of it."""


@dataclass(frozen=True)
class Refused(RunMessage):
    """A run did not start, and stored nothing."""

    message: str


@dataclass(frozen=True)
class StoreItem:
    namespace: tuple[str, ...]
    key: str
    value: Value


@dataclass(frozen=True)
class TaskStack:
    """Where a running task stands, on one of its threads or in one of its coroutines."""

    path: NodePath
    seconds: float
    calls: tuple[str, ...]
    """The kind and name of each call that it has begun and not ended."""
    frames: tuple[Frame, ...]
    """Outermost first."""
    users: tuple[int, ...]
    """The indexes of the frames of the user's own code."""


@dataclass(frozen=True)
class Preview:
    """What an edit would do, by the graph's own reducers. Each mapping holds the edited channels alone."""

    before: Mapping[str, Value]
    writes: Mapping[str, Value]
    after: Mapping[str, Value]
    channels: Mapping[str, ChannelInfo] | None


@dataclass(frozen=True)
class Reply:
    ticket: int
    changes: tuple[Change, ...] = ()
    items: tuple[StoreItem, ...] = ()
    stacks: tuple[TaskStack, ...] = field(default=(), kw_only=True)
    error: str | None = None
    preview: Preview | None = None
    """What a host sends for an edit. Its driver explains it as `changes`."""
    call: Call | None = None
    """What came of a trial."""
    copy_id: str = ""
    """The thread that `CopyThread` made."""
    bases: dict[str, dict[str, str]] = field(default_factory=dict)
    """For `DigestTools`, the basis of each tool that was found."""


@dataclass(frozen=True)
class TerminalWanted:
    """A node called `breakpoint()`; `wanted` is False when pdb has finished."""

    wanted: bool


Event: TypeAlias = (
    Loaded
    | LoadFailed
    | Output
    | Remark
    | Missed
    | Unanswerable
    | CheckedIn
    | Exited
    | Began
    | Stored
    | Revealed
    | Encrypted
    | TaskStarted
    | TaskEnded
    | Token
    | Held
    | Ended
    | Refused
    | Reply
    | Asked
    | Blocked
    | MadeIds
    | TerminalWanted
)
Listener: TypeAlias = Callable[[Event], None]


class Driver(Protocol):
    abilities: frozenset[Ability]

    def start(self, listener: Listener) -> None:
        """Begin loading, and return at once. Any thread may call the listener."""

    def send(self, command: Command) -> None:
        """Any thread may call this. A run that is sent while the graph loads starts when it has loaded."""

    def close(self) -> None: ...
