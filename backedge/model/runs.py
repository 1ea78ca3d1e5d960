"""A run as a state machine, which its driver's events move."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from backedge.model.notes import Ending
from backedge.model.protocol import Ended, Event, Held, Hold, Refused, Stored, Stride, TaskEnded, TaskStarted, Token
from backedge.model.topology import NodePath

RunPhase = Literal["reloading", "queued", "forking", "running", "held", "stopping", "ended", "refused"]
"""A run is `reloading` until its code has loaded, and `queued` until the host's earlier run has stopped and any
copy of its thread is made. A fork is `forking` until its branch is stored. A `refused` run never began, and stored
nothing."""

_STREAMED_CHARACTERS = 20_000


@dataclass(frozen=True)
class Origin:
    """The place in a watched program that began a run."""

    graph: str
    pid: int
    thread_id: str | None
    """The program's own id for the thread."""
    blocks_loop: bool


@dataclass(frozen=True)
class RunState:
    id: str
    thread_id: str
    phase: RunPhase = "running"
    stride: Stride = field(default_factory=Stride)
    origin: Origin | None = None
    """None for a run that the debugger began."""
    holds: tuple[Hold, ...] = ()
    tasks: Mapping[str, NodePath] = field(default_factory=dict)
    """The tasks that run now, by id."""
    started: Mapping[str, float] = field(default_factory=dict)
    """When each of them began."""
    streams: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """(node, text so far) for each of those tasks whose model is replying."""
    settled_id: str = ""
    """The newest checkpoint that is stored whole."""
    ending: Ending | None = None
    refusal: str = ""

    @property
    def is_pending(self) -> bool:
        """Whether the run has yet to be sent to its driver."""
        return self.phase in ("reloading", "queued")

    @property
    def is_over(self) -> bool:
        return self.phase in ("ended", "refused")

    @property
    def is_live(self) -> bool:
        return not (self.is_pending or self.is_over)

    @property
    def running(self) -> Counter[NodePath]:
        return Counter(self.tasks.values())

    def elapsed(self, now: float) -> dict[NodePath, int]:
        """Returns the whole seconds for which each node has run, except those whose subgraph runs or is held."""
        inner = (*(path[:-1] for path in self.tasks.values()), *(hold.namespace for hold in self.holds))
        enclosing = {path[:end] for path in inner for end in range(1, len(path) + 1)}
        oldest_last = reversed([*self.tasks.items()])
        return {path: max(int(now - self.started[id_]), 0) for id_, path in oldest_last if path not in enclosing}

    @property
    def depth(self) -> int:
        """How many subgraphs enclose the deepest hold."""
        return max((len(hold.namespace) for hold in self.holds), default=0)

    def after(self, event: Event) -> RunState:
        match event:
            case Held(holds):
                return replace(self, holds=holds, phase=self._unless_stopping("held" if holds else "running"))
            case Stored(settled_id) if settled_id:
                phase = "running" if self.phase == "forking" else self.phase
                return replace(self, settled_id=max(self.settled_id, settled_id), phase=phase)
            case TaskStarted(task_id, path, at):
                return replace(self, tasks={**self.tasks, task_id: path}, started={**self.started, task_id: at})
            case TaskEnded(task_id):
                tasks, started, streams = dict(self.tasks), dict(self.started), dict(self.streams)
                for each in (tasks, started, streams):
                    each.pop(task_id, None)
                return replace(self, tasks=tasks, started=started, streams=streams)
            case Token(task_id, node, text) if task_id in self.tasks:
                _, so_far = self.streams.get(task_id, (node, ""))
                return replace(self, streams={**self.streams, task_id: (node, (so_far + text)[-_STREAMED_CHARACTERS:])})
            case Ended(ending):
                return replace(self, phase="ended", ending=ending, holds=(), tasks={}, started={}, streams={})
            case Refused(message):
                return replace(self, phase="refused", refusal=message)
        return self

    def _unless_stopping(self, phase: RunPhase) -> RunPhase:
        return "stopping" if self.phase == "stopping" else phase
