"""What the rules remember of the steps before the one that they look at. It holds no values, so it stays small."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import xxhash

from backedge.history.wording import summary
from backedge.model import ABSENT, Change, Link, Step, Unknown
from backedge.model.conventions import SENDS
from backedge.model.values import fingerprint
from backedge.model.wording import preview

_REDUCED = ("append", "add", "merge", "overwrite")


class Tracked(NamedTuple):
    """One channel at one step."""

    digest: int = 0
    size: int = 0
    """Close to its bytes in a checkpoint."""
    since: int = 0
    """The step that gave it this value."""
    growths: int = 0
    """How often it has grown in this run since it last shrank."""
    grown: int = 0
    """By how many bytes."""
    writes: int = 0
    reduces: bool | None = None
    """Whether its writes have been seen to go through a reducer; None until they show either way."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Trail:
    """A step, and through `previous` those that led to it in the same graph or call of a subgraph."""

    previous: Trail | None
    step: int
    nodes: tuple[str, ...]
    channels: Mapping[str, Tracked]
    mark: int | None
    """Equal for steps with the same state and the same tasks to come. None where the state is not known."""
    unaided: bool
    """The graph came here from the previous step by itself: with no input, edit or answer."""
    changed: str
    awaited: tuple[Link, ...]
    """Routes whose targets have yet to run."""
    input_keys: tuple[str, ...]

    def back(self) -> Iterator[Trail]:
        """This step and those before it, newest first."""
        trail: Trail | None = self
        while trail:
            yield trail
            trail = trail.previous

    def stretch(self) -> Iterator[Trail]:
        """As `back`, as far as the step from which the graph has run by itself."""
        for trail in self.back():
            yield trail
            if not trail.unaided:
                return


def extend(previous: Trail | None, step: Step) -> Trail:
    channels = _channels(previous.channels if previous else {}, step)
    unaided = bool(step.tasks) and not any(task.interrupts or task.answers for task in step.tasks)
    routes = [*(previous.awaited if previous and step.tasks else ())]
    routes = [link for link in routes if link[1] not in step.nodes]
    routes += [(task.node, target) for task in step.tasks for target in task.routes]
    given = step.checkpoint.input if step.entry.kind == "input" else None
    return Trail(
        previous=previous,
        step=step.entry.step,
        nodes=tuple(dict.fromkeys(step.nodes)),
        channels=channels,
        mark=None if step.checkpoint.problem else _mark(step, channels),
        unaided=unaided,
        changed=", ".join(_described(change) for change in step.changes[:6] if change.effect != "unchanged"),
        awaited=tuple(dict.fromkeys(routes)),
        input_keys=tuple(map(str, given)) if isinstance(given, dict) else (),
    )


def _channels(earlier: Mapping[str, Tracked], step: Step) -> dict[str, Tracked]:
    changes = {change.channel: change for change in step.changes}
    channels = {}
    for name, value in step.values.items():
        old, change = earlier.get(name), changes.get(name)
        if isinstance(value, Unknown):  # It counts as changed whenever it is written.
            written = change is not None or name in step.checkpoint.updated
            channels[name] = old if old and not written else Tracked(hash(step.id))
        elif old and change is None:
            channels[name] = old._replace(growths=0, grown=0) if step.entry.kind == "input" else old
        else:
            channels[name] = _tracked(old or Tracked(), fingerprint(value), change, step.entry.step)
    return channels


def _tracked(old: Tracked, data: bytes, change: Change | None, step: int) -> Tracked:
    new = old._replace(writes=old.writes + len(change.writes if change else ()))
    if change and change.writes and change.effect in (*_REDUCED, "replace"):
        new = new._replace(reduces=old.reduces or change.effect in _REDUCED)
    if old.size and change and change.effect == "unchanged":
        return new
    gain = len(data) - old.size
    growths, grown = (old.growths + (gain > 0), old.grown + gain) if old.size and gain >= 0 else (0, 0)
    return new._replace(digest=xxhash.xxh3_64_intdigest(data), size=len(data), since=step, growths=growths, grown=grown)


def _mark(step: Step, channels: Mapping[str, Tracked]) -> int:
    # A loop of `Send`s may keep its progress in their payloads.
    sends_on = SENDS in step.checkpoint.updated or not step.checkpoint.updated
    payloads = (task.sent for task in step.tasks if task.sent is not ABSENT and sends_on)
    sent = [step.id if isinstance(payload, Unknown) else fingerprint(payload) for payload in payloads]
    return hash(
        (step.next, step.checkpoint.joins, frozenset((name, each.digest) for name, each in channels.items()), *sent)
    )


def _described(change: Change) -> str:
    if change.effect in ("set", "replace"):
        return f"{change.channel} = {preview(change.after, 30)}"
    return f"{change.channel}: {summary(change)}"
