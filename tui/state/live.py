"""What a run is doing right now, as its driver tells it."""

from collections import Counter
from dataclasses import dataclass, field

from backedge.model.protocol import Event, Held, Hold, TaskEnded, TaskStarted, Token
from backedge.model.topology import NodePath

_STREAMED_CHARACTERS = 20_000


@dataclass
class LiveRun:
    thread_id: str
    holds: tuple[Hold, ...] = ()
    tasks: dict[str, NodePath] = field(default_factory=dict)
    streams: dict[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def running(self) -> Counter[NodePath]:
        return Counter(self.tasks.values())

    @property
    def depth(self) -> int:
        return max((len(hold.namespace) for hold in self.holds), default=0)

    def hear(self, event: Event) -> None:
        match event:
            case Held(holds):
                self.holds = holds
            case TaskStarted(task_id, path):
                self.tasks[task_id] = path
            case TaskEnded(task_id):
                self.tasks.pop(task_id, None)
                self.streams.pop(task_id, None)
            case Token(task_id, node, text) if task_id in self.tasks:
                _, so_far = self.streams.get(task_id, (node, ""))
                self.streams[task_id] = (node, (so_far + text)[-_STREAMED_CHARACTERS:])
