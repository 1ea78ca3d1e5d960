"""Threads as they are listed, and the rules for whether one waits and may be resumed."""

import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from backedge.model import conventions as lg
from backedge.model.checkpoint import UNNAMED, Checkpoint, Interrupt, Task
from backedge.model.notes import Ending, Note

Status = Literal["finished", "paused", "failed", "unfinished", "cut"]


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
    program_thread_id: str | None = None
    """The id that a recorded program used for it."""
    origin: str = ""
    """The test, or the line, that began its first run."""


@dataclass(frozen=True, slots=True)
class ThreadQuery:
    text: str = ""
    """Part of the id, or of the id that a recorded program used."""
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
    """A task on a thread's head waits until it finishes, or fails after taking its answer."""
    return not task.finished and any(not each.answered for each in task.interrupts)


def waiting(head: Checkpoint, inner: Iterable[Checkpoint] = ()) -> tuple[Interrupt, ...]:
    """Returns the interrupts that wait for an answer at a root checkpoint, each with the node that raised it.

    A subgraph's interrupt is stored again at each level above, but its answer is stored only where it was asked.
    `inner` gives the checkpoints of the subgraphs that started from `head`, outermost first. It is read only if needed.
    """
    asked = [each for task in head.tasks if is_waiting(task) for each in task.interrupts]
    if not asked:
        return ()
    tasks = [task for checkpoint in inner for task in checkpoint.tasks]
    origins = {each.id: (each, is_waiting(task)) for task in tasks for each in task.interrupts if each.id}
    return tuple(origin for origin, waits in (origins.get(each.id, (each, True)) for each in asked) if waits)


def pending_interrupts(checkpoint: Mapping[str, Any], writes: Iterable[Sequence[Any]]) -> list[Interrupt]:
    """Returns what LangGraph counts as pending, given a live root checkpoint and its `pending_writes`.

    That includes the question of a task that took its answer and then failed, which is marked `answered`.
    """
    tasks: dict[str, dict[str, Any]] = {}
    for task_id, channel, value in writes:
        tasks.setdefault(task_id, {})[channel] = value
    pending: list[Interrupt] = []
    for task_id, own in tasks.items():
        if lg.INTERRUPT in own and lg.STATUS_CHANNELS.issuperset(own):
            raised = own[lg.INTERRUPT] if isinstance(own[lg.INTERRUPT], list | tuple) else [own[lg.INTERRUPT]]
            answered = {id_ for node in lg.next_nodes(checkpoint) for id_ in lg.answered_ids("", node, task_id, own)}
            pending += [Interrupt(each.id, UNNAMED, each.value, answered=each.id in answered) for each in raised]
    return pending


def resume_problem(
    thread_id: str, seen_id: str, answers: Collection[str], head_id: str | None, pending: Iterable[Interrupt]
) -> str | None:
    """Says why a thread that the user saw at `seen_id` must not go on with answers to these interrupt ids."""
    if "" in answers:
        return (
            "This interrupt is encrypted, pickled or damaged, and Backedge answers none that it cannot show. "
            "Answer it from your application, or start a run without --db."
        )
    if head_id != seen_id or not {each.id for each in pending if not each.answered}.issuperset(answers):
        return f"Another process has moved thread {thread_id!r} on. Nothing was sent; look at it again."
    return None


def last_ending(notes: Iterable[Note]) -> Ending | None:
    return next((note for note in reversed(list(notes)) if isinstance(note, Ending)), None)


def status_of(head: Checkpoint, ending: Ending | None, inner: Iterable[Checkpoint] = ()) -> Status:
    """Returns a branch's status, from its last checkpoint and from what Backedge saw, if it ran it.

    `inner` is as for `waiting`.
    """
    if ending and ending.is_cut:
        return "cut"
    if ending and ending.status != "stopped":
        return ending.status
    if waiting(head, inner):
        return "paused"
    if any(task.error for task in head.tasks):
        return "failed"
    return "unfinished" if head.next or head.problem else "finished"


def new_thread_id() -> str:
    """Returns a UUID, which an Agent Server insists on."""
    return str(uuid.uuid4())
