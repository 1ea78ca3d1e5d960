"""Answers questions about one stored thread. They need only a source, so no debugger is imported or started.

A `thread` is any name that `find_thread` takes.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from backedge.base.progress import counted
from backedge.errors import BackedgeError
from backedge.history.agents import InstanceLabel
from backedge.history.blame import changes_of
from backedge.history.calls import calls_from
from backedge.history.diff import Delta, diff
from backedge.history.gathering import Gathered, Gatherer, bare_label
from backedge.history.instances import in_task_order, instance_of
from backedge.history.prices import Prices
from backedge.history.run_tree import RunTree, TreeNode
from backedge.history.thread import History
from backedge.history.timeline import Timeline
from backedge.model import Call, Change, Entry, Failure, Finding, Interrupt, Step, Unknown
from backedge.model.masks import holds_mask
from backedge.sources.base import Source
from backedge.sources.lookup import find_thread


@dataclass(frozen=True)
class Entered:
    """The start of one run of a subgraph."""

    entry: Entry
    label: InstanceLabel


@dataclass(frozen=True)
class Failed:
    """A failure that ended a run at a checkpoint, and that no task stored."""

    entry: Entry
    failure: Failure


@dataclass(frozen=True)
class Cut:
    """A gap in the recording of the run that ended at a checkpoint."""

    entry: Entry
    reason: str


@dataclass(frozen=True)
class StateDiff:
    """How the state at one checkpoint differs from that at another."""

    thread_id: str
    old: Step
    new: Step
    deltas: tuple[Delta, ...]
    unknown: tuple[str, ...]
    """The channels that were not compared, as their values are not known."""
    masked: tuple[str, ...]
    """The channels that may also differ under a mask."""


@dataclass(frozen=True)
class PlacedCall:
    """A call, with its place in the thread and in the run tree."""

    call: Call
    origin: Step
    """The step that the call's task started from."""
    node: TreeNode
    agent: str | None
    """The name of the subgraph's run that made the call."""


def thread_history(
    source: Source, thread: str, *, ignore: Collection[str] = (), last: int | None = None
) -> Iterator[Step | Finding | Entered | Interrupt | Failed | Cut]:
    """Yields the steps of every branch, oldest first and each with its findings, and then how the thread stands.

    The steps of each run of a subgraph come together, although parallel ones were stored in turns.
    """
    from backedge.findings.scan import Scan  # The other queries must not wait for the rules.

    history = _open(source, thread, last=last)
    nested: list[tuple[Step, list[Finding]]] = []
    for step, findings in Scan(history, ignore, last=last).read_all():
        if step.entry.ns:
            nested.append((step, findings))
            continue
        yield from _by_instance(nested, history.timeline)
        nested.clear()
        yield step
        yield from findings
    yield from _by_instance(nested, history.timeline)
    if (head := history.timeline.head) is None:
        return
    yield from history.waiting(head)
    ending = history.ending(head)
    if ending and ending.failure and not any(task.failed for task in head.entry.tasks):
        yield Failed(head.entry, ending.failure)
    if ending and ending.cut:
        yield Cut(head.entry, ending.cut)


def channel_changes(source: Source, thread: str, channel: str) -> Iterator[tuple[Step, Change]]:
    """Yields the steps of the newest branch that changed a channel. A channel that the thread lacks is an error."""
    history, has_changed = _open(source, thread), False
    for step, change in changes_of(history, counted("Reading steps", history.line), channel):
        has_changed = True
        yield step, change
    if not has_changed:
        _require_channel(history, channel)


def state_diff(source: Source, thread: str, old_id: str, new_id: str) -> StateDiff:
    """Compares two checkpoints, each named by its id or by a start or an end of it."""
    history = _open(source, thread)
    old, new = (history.step(history.find(wanted)) for wanted in (old_id, new_id))
    for step in (old, new):
        if step.checkpoint.problem:
            raise BackedgeError(f"Checkpoint {step.id} cannot be read: {step.checkpoint.problem}.")
    unknown = sorted({name for step in (old, new) for name, value in step.values.items() if isinstance(value, Unknown)})
    deltas = (delta for delta in diff(dict(old.values), dict(new.values)) if delta.path[0] not in unknown)
    masked = [name for name, value in new.values.items() if holds_mask(value) and holds_mask(old.values.get(name))]
    return StateDiff(history.thread_id, old, new, tuple(deltas), tuple(unknown), tuple(masked))


def run_trees(source: Source, thread: str, prices: Prices) -> list[TreeNode]:
    """Returns a tree of nodes, subgraphs and calls for each run of the newest branch."""
    return _gather(_open(source, thread), prices)[0]


def placed_calls(source: Source, thread: str, prices: Prices) -> Iterator[PlacedCall]:
    """Yields the calls of the newest branch, in the order in which they began."""
    history = _open(source, thread)
    runs, gathered = _gather(history, prices)
    for node in sorted(call_nodes(runs), key=lambda node: (node.activity.period or (), node.key)):
        checkpoint_id, index = node.key
        step = history.step(history.timeline.outlines[checkpoint_id])
        label = gathered.labels.get(instance_of(step.entry) or "")
        yield PlacedCall(calls_from(step)[index], step, node, label.name if label else None)


def call_nodes(runs: Collection[TreeNode]) -> list[TreeNode]:
    """Returns those nodes of some run trees that are calls."""
    return [node for run in runs for node in run.walk() if node.activity.kind not in ("agent", "node")]


def _by_instance(read: Sequence[tuple[Step, list[Finding]]], timeline: Timeline) -> Iterator[Step | Finding | Entered]:
    """Orders the steps of subgraphs that were stored between two of the root graph's."""
    findings = {step.id: own for step, own in read}
    labels: dict[str | None, InstanceLabel] = {}
    for step, _ in read:
        instance = instance_of(step.entry)
        labels[instance] = (labels.get(instance) or bare_label(step.entry)).after(step)
    for step in in_task_order([step for step, _ in read], timeline):
        if label := labels.pop(instance_of(step.entry), None):
            yield Entered(step.entry, label)
        yield step
        yield from findings[step.id]


def _open(source: Source, thread: str, last: int | None = None) -> History:
    return History.open(source, find_thread(source, thread), last=last)


def _gather(history: History, prices: Prices) -> tuple[list[TreeNode], Gathered]:
    gatherer, line = Gatherer(history, prices), history.line
    for outline in counted("Reading steps", line):
        gatherer.read(history.step(outline))
    return list(RunTree(gatherer.gathered, line, history.timeline).runs), gatherer.gathered


def _require_channel(history: History, channel: str) -> None:
    last = history.step(history.timeline.root_of(history.line[-1]))
    known = dict.fromkeys([*((last.graph.channels or ()) if last.graph else ()), *last.values])
    if channel not in known:
        raise BackedgeError(f"The thread has no channel {channel!r}. It has: {', '.join(known) or 'none'}.")
