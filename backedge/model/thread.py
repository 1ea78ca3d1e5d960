"""Threads, as they are listed."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from backedge.model.checkpoint import Checkpoint, Task
from backedge.model.notes import Ending, Note

Status = Literal["finished", "paused", "failed", "unfinished"]


@dataclass(frozen=True, slots=True)
class Thread:
    id: str
    status: Status
    checkpoints: int
    """In the root graph, on every branch."""
    updated_at: datetime | None
    next: tuple[str, ...] = ()
    target: str | None = None
    """The graph that Backedge last ran on it."""
    title: str = ""
    """Its first input, in short."""


@dataclass(frozen=True, slots=True)
class ThreadQuery:
    text: str = ""
    """Part of the id."""
    status: Status | None = None
    newer_than: datetime | None = None
    older_than: datetime | None = None
    order: Literal["newest", "oldest", "id"] = "newest"
    limit: int = 50
    cursor: str | None = None
    """From the page before."""


@dataclass(frozen=True, slots=True)
class ThreadPage:
    threads: tuple[Thread, ...]
    cursor: str | None = None
    """Asks for the next page; None on the last."""


def is_waiting(task: Task) -> bool:
    """Whether a task on a thread's head waits for an answer. One that took its answer and then raised does not."""
    return bool(task.interrupts) and not task.finished and not (task.error and task.answers)


def last_ending(notes: Iterable[Note]) -> Ending | None:
    return next((note for note in reversed(list(notes)) if isinstance(note, Ending)), None)


def status_of(head: Checkpoint, ending: Ending | None) -> Status:
    """The status of a branch, from its last checkpoint and from what Backedge saw, if it ran it."""
    if ending and ending.status != "stopped":
        return ending.status
    if any(map(is_waiting, head.tasks)):
        return "paused"
    if any(task.error for task in head.tasks):
        return "failed"
    return "unfinished" if head.next or head.problem else "finished"
