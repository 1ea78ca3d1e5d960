"""What the rules remember of the steps before the one that they look at. It holds no states, so it stays small."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from backedge.findings.chat import FaultyReply, added_messages, follow
from backedge.history.wording import summary
from backedge.model import ABSENT, START, Change, Crossing, Interrupt, Link, Step, TaskRun, Unknown, Value
from backedge.model.conventions import JOIN, SENDS, is_overwrite
from backedge.model.progress import WAIT_SECONDS, Progress, Waits, mark_of
from backedge.model.thread import waiting
from backedge.model.values import at, id_of, listed, measure
from backedge.model.wording import preview

_REDUCED = ("append", "add", "merge", "overwrite")


class Tracked(NamedTuple):
    """One channel at one step."""

    digest: bytes = b""
    size: int = 0
    """Its size, which is close to its bytes in a checkpoint."""
    since: int = 0
    """The step that gave it this value."""
    growths: int = 0
    """How often it has grown in this run since it last shrank."""
    grown: int = 0
    """The bytes that those growths added."""
    writes: int = 0
    reduces: bool | None = None
    """Whether its writes have been seen to go through a reducer; None until they show either way."""
    extended: bool = False
    """A node has written it whole, with messages added to those that it held."""
    removed: frozenset[str | None] = frozenset()
    """In a subgraph, the ids of the messages that this call of it has removed."""


class Abandoned(NamedTuple):
    interrupts: tuple[Interrupt, ...]
    input: Value


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Trail:
    """A step, and through `previous` those that led to it in the same graph or call of a subgraph."""

    previous: Trail | None
    step: int
    nodes: tuple[str, ...]
    channels: Mapping[str, Tracked]
    edges: tuple[Crossing, ...]
    created_at: datetime | None
    progress: Progress
    unaided: bool
    """The graph came here from the previous step by itself: with no input, edit or answer."""
    changed: str
    awaited: tuple[Link, ...]
    """Routes whose targets have yet to run."""
    input_keys: tuple[str, ...]
    added: Mapping[str, Sequence[Value]]
    """The messages that the step added to each channel."""
    replies: tuple[FaultyReply, ...]
    """The faulty replies that no other had followed before this step."""
    asked: tuple[Interrupt, ...]
    """What the tasks that started from this step asked, if it is still unanswered."""
    abandoned: Abandoned | None
    """The interrupts that this run's input left unanswered, until the run asks anything."""

    def back(self) -> Iterator[Trail]:
        """Yields this step and those before it, newest first."""
        trail: Trail | None = self
        while trail:
            yield trail
            trail = trail.previous

    def stretch(self) -> Iterator[Trail]:
        """Yields as `back` does, as far as the step from which the graph has run by itself."""
        for trail in self.back():
            yield trail
            if not trail.unaided:
                return


def extend(previous: Trail | None, step: Step, callers: Collection[str]) -> Trail:
    """`callers` holds the nodes of the step that ran a subgraph."""
    added = added_messages(step)
    channels = _channels(previous.channels if previous else {}, step, added)
    unaided = bool(step.tasks) and not any(task.interrupts or task.answers for task in step.tasks)
    awaited = previous.awaited if previous and step.tasks else ()
    routes = [link for link in awaited if link[1] not in step.nodes]
    routes += [(task.node, target) for task in step.tasks for target in task.routes]
    given = step.checkpoint.input if step.entry.kind == "input" else None
    nodes = tuple(dict.fromkeys(step.nodes))
    mark = None if step.checkpoint.problem else _mark(step, channels)
    if previous and unaided and nodes != (START,):
        progress = previous.progress.after(mark, nodes, added, waited=_has_waited(previous, step))
    else:
        progress = Progress.start(mark)
    return Trail(
        previous=previous,
        step=step.entry.step,
        nodes=nodes,
        channels=channels,
        edges=step.edges,
        created_at=step.checkpoint.created_at,
        progress=progress,
        unaided=unaided,
        changed=", ".join(_described(change) for change in step.changes[:6] if change.effect != "unchanged"),
        awaited=tuple(dict.fromkeys(routes)),
        input_keys=tuple(map(str, given)) if isinstance(given, dict) else (),
        added=added,
        replies=follow(previous.replies if previous and step.entry.kind != "input" else (), step, added, callers),
        asked=waiting(step.checkpoint),
        abandoned=_abandoned(previous, step) if previous else None,
    )


def _has_waited(previous: Trail, step: Step) -> bool:
    if step.noted(TaskRun):
        return Waits(step.notes).are_long
    began, ended = previous.created_at, step.checkpoint.created_at
    return began is not None and ended is not None and (ended - began).total_seconds() >= WAIT_SECONDS


def _abandoned(previous: Trail, step: Step) -> Abandoned | None:
    if step.entry.kind == "input":
        return Abandoned(previous.asked, step.checkpoint.input) if previous.asked else None
    return None if any(task.interrupts for task in step.tasks) else previous.abandoned


def _channels(earlier: Mapping[str, Tracked], step: Step, added: Mapping[str, Sequence[Value]]) -> dict[str, Tracked]:
    changes = {change.channel: change for change in step.changes}
    channels = {}
    for name, value in step.values.items():
        old, change = earlier.get(name), changes.get(name)
        if isinstance(value, Unknown):  # It counts as changed whenever it is written.
            written = change is not None or name in step.checkpoint.updated
            channels[name] = old if old and not written else Tracked(step.id.encode())
        elif old and change is None:
            is_new_run = step.entry.kind == "input"
            channels[name] = old._replace(growths=0, grown=0, removed=frozenset()) if is_new_run else old
        else:
            channels[name] = _tracked(old or Tracked(), value, change, step.entry.step)
            if change and isinstance(change.before, list) and isinstance(value, list) and change.effect != "append":
                channels[name] = _rewritten(channels[name], step, change, len(added.get(name, ())))
    return channels


def _tracked(old: Tracked, value: Value, change: Change | None, step: int) -> Tracked:
    writes, reduces = old.writes + len(change.writes if change else ()), old.reduces
    if change and change.writes and change.effect in (*_REDUCED, "replace"):
        reduces = reduces or change.effect in _REDUCED
    digest, size = measure(value)
    if old.size and digest == old.digest:
        return old._replace(writes=writes, reduces=reduces)
    gain = size - old.size
    growths, grown = (old.growths + (gain > 0), old.grown + gain) if old.size and gain >= 0 else (0, 0)
    return Tracked(digest, size, step, growths, grown, writes, reduces, old.extended, old.removed)


def _rewritten(tracked: Tracked, step: Step, change: Change, added: int) -> Tracked:
    """Notes how a list was changed other than by appending to it."""
    items = (item for write in change.writes for item in listed(write.value))
    if step.entry.ns and any(is_overwrite(item) or at(item, ("type",)) == "remove" for item in items):
        gone = set(map(id_of, change.before)) - set(map(id_of, change.after))
        return tracked._replace(removed=tracked.removed | gone)
    is_extended = change.effect == "replace" and 0 < added < len(change.after)
    return tracked._replace(extended=True) if is_extended else tracked


def _mark(step: Step, channels: Mapping[str, Tracked]) -> int:
    # A loop of `Send`s may keep its progress in their payloads.
    sends_on = SENDS in step.checkpoint.updated or not step.checkpoint.updated
    payloads = (task.sent for task in step.tasks if task.sent is not ABSENT and sends_on)
    sent = [step.id if isinstance(payload, Unknown) else measure(payload) for payload in payloads]
    digests: dict[str, Hashable] = {name: each.digest for name, each in channels.items()}
    return mark_of(step.next, {**digests, SENDS: tuple(sent), JOIN: step.checkpoint.joins})


def _described(change: Change) -> str:
    if change.effect in ("set", "replace"):
        return f"{change.channel} = {preview(change.after, 30)}"
    return f"{change.channel}: {summary(change)}"
