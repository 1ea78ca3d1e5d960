"""Everything that a screen shows at one moment, as one immutable value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from backedge.history.agents import TOOLS
from backedge.history.conversation import Conversation
from backedge.history.gathering import Gathered
from backedge.history.instances import instance_of, neighbour
from backedge.history.thread import History
from backedge.history.timeline import Branch, Line
from backedge.history.usage import Usage
from backedge.layout.canvas import GraphMarks
from backedge.model import Entry, Failure, Finding, GraphInfo, Interrupt, Path, Step, Topology, Value
from backedge.model.copies import Copy
from backedge.model.loading import Loading
from backedge.model.messages import is_conversation
from backedge.model.protocol import Ability, Breakpoint, Program
from backedge.model.runs import RunState
from backedge.model.topology import NodePath
from backedge.model.wording import short_id

Phase = Literal["empty", "running", "held", "paused", "finished", "failed", "unfinished", "cut"]
"""Of the branch that is shown. `running` and `held` are a live run; `paused` waits for an answer or a static
breakpoint; `unfinished` was stopped or killed between steps; `empty` has no checkpoint yet."""


@dataclass(frozen=True)
class Pin:
    path: Path
    """A channel, then the keys within it."""
    value: Value
    """At the step that is shown."""
    series: tuple[float, ...] = ()
    """Its numbers in the steps up to that one, oldest first."""


@dataclass(frozen=True)
class Comparison:
    other: Step
    """The step that the shown one is compared with."""
    split_id: str | None
    """Where the shown branch first differs from the other's, if it does."""


@dataclass(frozen=True, eq=False)
class Picture:
    """What a program's terminal shows."""

    rows: Sequence[Sequence[tuple[Any, str]]] = ()
    """Those that have scrolled off, and then those in use. Each cell is the emulator's style, and a character."""
    cursor: tuple[int, int] | None = None
    is_full_screen: bool = False


@dataclass(frozen=True)
class Watched:
    """A program that starts its own runs."""

    runs: tuple[RunState, ...] = ()
    """The last run of each thread, newest first."""
    follows_newest: bool = True
    processes: int = 0
    """How many of its processes have imported LangGraph."""
    exit_status: int | None = None
    why_no_runs: str = ""
    """Why the program has ended with no run, if it has."""

    @cached_property
    def own_ids(self) -> Mapping[str, str]:
        """The program's own id for each thread. If it used one twice, that names the newer, as in a command."""
        newest = {run.origin.thread_id: run.thread_id for run in reversed(self.runs) if run.origin}
        return {thread_id: own_id for own_id, thread_id in newest.items() if own_id}

    def thread_name(self, thread_id: str) -> str:
        """Returns what the screen calls a thread, which commands take too."""
        return short_id(self.own_ids.get(thread_id, thread_id))


@dataclass(frozen=True)
class View:
    source: str
    """The source's label."""
    abilities: frozenset[Ability] = frozenset()
    """What can be done on this thread."""
    program: Program | None = None
    command: tuple[str, ...] = ()
    """The command that is watched."""
    watched: Watched | None = None
    loading: Loading = field(default_factory=Loading)
    graph: GraphInfo | None = None
    """The code that is loaded or, with none or on another graph's thread, the code that last ran on this thread."""
    loaded: GraphInfo | None = None
    """The code that a new run would use."""
    topology: Topology = field(default_factory=Topology)
    drawn: Topology = field(default_factory=Topology)
    """The topology without the hooks that are folded away. The marks are on this."""
    hides_hooks: bool = False
    marks: GraphMarks = field(default_factory=GraphMarks)

    thread_id: str | None = None
    copy: Copy | None = None
    """Set where the thread is a copy that was made for a fork."""
    thread: History | None = None
    """The thread as it was when this view was made. Its steps come from the database, so read them in a worker."""
    branches: tuple[Branch, ...] = ()
    reasons: tuple[str, ...] = ()
    """Why each branch began."""
    branch: int = 0
    line: Line = ()
    position: int = 0
    step: Step | None = None
    """The step at `line[position]`."""
    stale: Mapping[str, int] = field(default_factory=dict)
    """The channels of that step that were last written in an earlier turn, with its number."""
    question: str = ""
    """The input of the run that the step is part of, in a line."""
    following: bool = True
    """The position moves with the run."""
    at_head: bool = True
    """The shown branch is the thread's newest: the only one that LangGraph can resume."""
    gathered: Gathered = field(default_factory=Gathered)
    """What has been read of the thread so far, such as the label of each run of a subgraph."""
    conversation: Conversation = field(default_factory=Conversation)
    """Of the shown branch. It may lag behind a long thread that is being read or written."""
    folded: frozenset[str] = frozenset()
    """The steps of idle hooks, and the inputs of turns, which are passed over. By checkpoint id."""
    lap: int | None = None
    """None in a graph with no cycle."""
    step_usage: Usage = field(default_factory=Usage)
    run_usage: Usage | None = None
    """From the run's input to the shown step. None until the steps between have been read."""

    phase: Phase = "empty"
    reason: str = ""
    """Why the run is held or paused, where there is more to say than that."""
    running: Mapping[NodePath, int] = field(default_factory=dict)
    """How many tasks of each node run now."""
    elapsed: Mapping[NodePath, int] = field(default_factory=dict)
    """The whole seconds for which each of the innermost of them has run."""
    streaming: tuple[tuple[str, str], ...] = ()
    """(node, text so far) for each model reply that has not reached a checkpoint."""
    waiting: tuple[Interrupt, ...] = ()
    """The interrupts that wait at the end of the shown branch."""
    failure: Failure | None = None
    """What ended the shown branch."""
    output: tuple[str, ...] = ()
    """The last lines that a host printed outside any node."""
    picture: Picture | None = None
    """The terminal of a watched program."""

    playing: int = 0
    """1 while the stored steps play forwards, and -1 while they play backwards."""
    stopped_by: str = ""
    """The breakpoints and findings at which playing stopped, while that step is shown."""
    answers: Mapping[str, str] = field(default_factory=dict)
    """By checkpoint id, the answer that the step's task was resumed with, in a word or two."""
    stream_tokens: bool = False
    """Models are asked to stream."""
    delay: float = 0.0
    breakpoints: tuple[Breakpoint, ...] = ()
    marked: frozenset[str] = frozenset()
    """The ids of the calls that the next fork makes again."""
    pins: tuple[Pin, ...] = ()
    comparison: Comparison | None = None
    findings: tuple[Finding, ...] = ()
    scanning: bool = False
    """Steps are still being read for findings, totals and pins."""

    @property
    def thread_name(self) -> str:
        """What the screen calls the shown thread, which commands take too. Empty with none."""
        return (self.watched.thread_name if self.watched else short_id)(self.thread_id or "")

    @property
    def at_end(self) -> bool:
        """Whether nothing follows the shown step, except folded ones in a run that has finished."""
        later = range(self.position + 1, len(self.line))
        return not later or (self.phase == "finished" and all(self.line[n].entry.id in self.folded for n in later))

    @property
    def has_messages(self) -> bool:
        """Whether the thread is a conversation, as far as it has been read."""
        return bool(self.gathered.messages) or (
            self.step is not None and any(map(is_conversation, self.step.values.values()))
        )

    @property
    def subagent(self) -> NodePath:
        """The path to the agent that the shown step is in, if a tool called it."""
        inside = self.step.entry.namespace if self.step else ()
        return inside if inside[-1:] == (TOOLS,) else ()

    @cached_property
    def hooks_ahead(self) -> Line:
        """The folded steps of hooks that follow the shown step at once."""
        hooks, position = [], self.position
        while self.step and self.folded and (after := neighbour(self.line, position, 1)) is not None:
            outline, last_id = self.line[after], self.line[position].entry.id
            if outline.entry.id not in self.folded or outline.entry.parent_id != last_id or not outline.flow.nodes:
                break
            hooks.append(outline)
            position = after
        return tuple(hooks)

    @property
    def live(self) -> bool:
        return self.phase in ("running", "held")

    @property
    def load_failed(self) -> bool:
        """Whether the code did not load, as against there being several graphs to choose from."""
        return self.loading.state == "failed" and not self.loading.choices

    @property
    def can_rerun(self) -> bool:
        """Whether a host could run the thread's calls again, or the command that made it could."""
        launch = self.thread.launch if self.thread else None
        return launch is not None and (Ability.RUN in self.abilities or bool(launch.command))

    @property
    def is_watched(self) -> bool:
        """Whether the runs are a program's own, which Backedge can hold but not start or answer."""
        return Ability.STEP in self.abilities and Ability.RUN not in self.abilities

    @property
    def can_answer(self) -> bool:
        return bool(self.waiting) and self.at_head and Ability.RUN in self.abilities

    @property
    def leaf(self) -> Entry:
        """The last checkpoint in the root graph, of a line that has any."""
        return next(outline.entry for outline in reversed(self.line) if not outline.entry.ns)

    @property
    def failed_nodes(self) -> list[NodePath]:
        """The node that ended the branch, if one did and the end is shown."""
        return [tuple(self.failure.node.split("/"))] if self.at_end and self.failure and self.failure.node else []

    def instance_name(self, entry: Entry) -> str:
        """Names the run of a subgraph that a checkpoint is in. The root graph has no name."""
        return str(self.gathered.labels.get(instance_of(entry) or "") or "/".join(entry.namespace))
