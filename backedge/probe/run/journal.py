"""Where a recording goes. A hosted run's journal is its checkpointer; a watched run's sends a copy to Backedge."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from langgraph.checkpoint.base import WRITES_IDX_MAP

from backedge.errors import internal_error
from backedge.model import Ending
from backedge.model.codec import Packed
from backedge.model.conventions import RESUME
from backedge.model.protocol import Event, Remark
from backedge.model.records import Learned, PackedNote, PackedWrites
from backedge.probe.internals.loops import Loop, Saved, Writes

LaterNote: TypeAlias = PackedNote | Callable[[], PackedNote]
"""A note, or a function that makes one. What reads source files is given so, to be done on the journal's thread."""
Digests: TypeAlias = Mapping[str, Hashable]
"""By channel, something that is equal for equal values."""


class Resumed(NamedTuple):
    """A loop goes on from a checkpoint that is in the journal."""

    digests: Digests
    may_hold: bool


class Journal(ABC):
    """Takes one run's checkpoints, writes, notes and events. Any thread may call it."""

    is_open = True
    """False once it takes no more."""

    @abstractmethod
    def attach(self, loop: Loop, notes: Callable[[str], Sequence[LaterNote]]) -> Resumed | None:
        """Arranges for a loop's saves to reach its level. `notes` gives what goes with a checkpoint that it adopts."""

    @abstractmethod
    def save(self, loop: Loop, saved: Saved, notes: Sequence[LaterNote]) -> Digests:
        """Takes a checkpoint, with the notes that must be found with it. Returns the digests of what was written."""

    @abstractmethod
    def save_writes(self, ns: str, checkpoint_id: str, task: "TaskWrites", *, ends_step: bool) -> None:
        """With `ends_step`, a checkpoint is about to follow."""

    @abstractmethod
    def reached(self, loop: Loop, checkpoint_id: str) -> None:
        """Says that a loop is about to take a step from the checkpoint that it loaded."""

    @abstractmethod
    def add(self, note: LaterNote | Learned) -> None: ...

    @abstractmethod
    def emit(self, event: Event | Callable[[], Event]) -> None: ...

    @abstractmethod
    def flush(self) -> None:
        """Makes what it has taken safe from a kill, as far as it can without stalling the program."""

    @abstractmethod
    def end(self, head_id: str, ending: Callable[[], Ending]) -> None:
        """Takes how the run ended at its root graph's last checkpoint, and closes."""


class TaskWrites(NamedTuple):
    id: str
    path: str
    writes: Writes

    def packed(self, ns: str, checkpoint_id: str, pack: Callable[[Any], Packed]) -> list[PackedWrites]:
        values = [(WRITES_IDX_MAP.get(name, at), name, pack(value)) for at, (name, value) in enumerate(self.writes)]
        # Among other writes, a task's later answers would not replace its first, as `SqliteSaver` has it.
        answers = [each for each in values if each[1] == RESUME][-1:]
        return [PackedWrites(ns, checkpoint_id, self.id, self.path, each) for each in (values, answers) if each]


def by_task(pending: Iterable[tuple[str, str, Any]]) -> list[TaskWrites]:
    """Groups writes as a checkpointer gives them back, each with its task's id."""
    tasks: dict[str, list[tuple[str, Any]]] = {}
    for task_id, channel, value in pending:
        tasks.setdefault(task_id, []).append((channel, value))
    return [TaskWrites(task_id, "", writes) for task_id, writes in tasks.items()]


def digests_of(packed: Mapping[str, Packed], new_versions: Mapping[str, Hashable]) -> Digests:
    """An untracked value is never stored, so it counts as changed whenever it is written."""
    return {name: packed[name].digest if name in packed else version for name, version in new_versions.items()}


def fault_remark(error: Exception) -> Callable[[], Remark]:
    """Words a fault in the probe for the user. That reads source files, so it is left to the journal's thread."""
    return lambda: Remark(f"The probe missed part of a run, which itself went on. {internal_error(error).rstrip()}")


def fault_reason(error: Exception) -> str:
    """Returns what a recording that a fault has cut says of it."""
    return f"The probe met a fault of its own ({type(error).__name__})."
