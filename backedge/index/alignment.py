"""Lines up the steps of two threads, to be read side by side."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from backedge.base.text import cut
from backedge.history.instances import in_task_order
from backedge.history.thread import History
from backedge.history.wording import full_label
from backedge.index.said import gained
from backedge.model import START, Message, Step, Value
from backedge.model.comparing import comparable
from backedge.model.messages import as_message, as_text
from backedge.model.values import measure

_LONGEST_TEXT = 4_000


class Beat(NamedTuple):
    """What one step did."""

    checkpoint_id: str
    step: int
    who: str
    text: str
    tools: tuple[str, ...]
    """Those that it called, or that answered."""
    digest: bytes
    """Is equal for steps that ran the same nodes and wrote the same, but for generated ids."""


class Aligned(NamedTuple):
    left: Beat | None
    right: Beat | None

    @property
    def is_same(self) -> bool:
        return bool(self.left and self.right and self.left.digest == self.right.digest)


def align(left: History, right: History) -> list[Aligned]:
    """Pairs the steps that are the same and, between those, the steps of the same nodes and tools."""
    rows: list[Aligned] = []
    for ours, theirs in _blocks(_beats(left), _beats(right), "digest"):
        for old, new in _blocks(ours, theirs, "who", "tools"):
            rows += map(Aligned._make, zip_longest(old, new))
    return rows


def _blocks(left: Sequence[Beat], right: Sequence[Beat], *fields: str) -> Iterator[tuple[Sequence[Beat], ...]]:
    """Cuts both sides into stretches that are equal in these fields, and the stretches between."""
    from rapidfuzz.distance import Levenshtein  # The overview's first page must not wait for it.

    numbers: dict[Hashable, int] = {}
    keys = ([numbers.setdefault(tuple(getattr(b, f) for f in fields), len(numbers)) for b in s] for s in (left, right))
    ours = theirs = 0
    for start, their_start, size in Levenshtein.opcodes(*keys).as_matching_blocks():
        yield left[ours:start], right[theirs:their_start]
        ours, theirs = start + size, their_start + size
        yield left[start:ours], right[their_start:theirs]


def _beats(history: History) -> list[Beat]:
    """An input's checkpoint is left out, since the step after it shows what the input wrote."""
    steps = (history.step(outline) for outline in in_task_order(history.line, history.timeline))
    return [_beat(step) for step in steps if step.entry.kind != "input" or _stops(step)]


def _beat(step: Step) -> Beat:
    written = {change.channel: items for change in step.changes if (items := list(gained(change)))}
    messages = [message for items in written.values() for message in map(as_message, items) if message]
    lines = [*(line for name, items in written.items() for line in _lines(name, items)), *_stops(step)]
    who = full_label(step.entry, [node for node in step.nodes if node != START] or ["input"] * bool(step.nodes))
    tools = tuple(name for each in messages for name in _tools_in(each))
    digest = measure(comparable([who, written, _stops(step)]))[0]
    return Beat(step.id, step.entry.step, who, cut("\n".join(lines), _LONGEST_TEXT), tools, digest)


def _tools_in(message: Message) -> list[str]:
    return [message.name or ""] if message.role == "tool" else [call.name for call in message.tool_calls]


def _lines(channel: str, items: Sequence[Value]) -> Iterator[str]:
    messages = [*filter(None, map(as_message, items))]
    if len(messages) < len(items):
        yield f"{channel}: {cut(as_text(items[0] if len(items) == 1 else items), _LONGEST_TEXT)}"
        return
    for message in messages:
        yield from filter(None, [cut(message.text, _LONGEST_TEXT)])
        yield from (f"→ {call.name}({call.args})" for call in message.tool_calls)


def _stops(step: Step) -> list[str]:
    """Says how the tasks that started from a step failed, or what they asked."""
    tasks = step.checkpoint.tasks
    failures = [f"✗ {task.node} raised {task.error}" for task in tasks if task.error]
    return [*failures, *(f"? {task.node} asks: {as_text(each.value)}" for task in tasks for each in task.interrupts)]
