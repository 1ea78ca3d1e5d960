"""What a step did to the lists of messages in its state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from backedge.base.text import cut
from backedge.history.diff import pair_items
from backedge.model import Change, Message, Path, Step, Task, Unknown, Value
from backedge.model.messages import as_message, from_shorthand, is_conversation
from backedge.model.values import listed

KEPT_CHARACTERS = 20_000
"""A conversation keeps this much of each text, so that a whole thread's fits in memory."""


class MessageChange(NamedTuple):
    effect: Literal["added", "replaced", "removed"]
    message: Message
    path: Path
    """Where the message stands in the step's state. Only the channel, if it is gone or the list is not known."""
    node: str = ""
    task_id: str = ""


def message_changes(step: Step) -> Iterator[MessageChange]:
    for change in filter(is_to_conversation, step.changes):
        writers = [task for task in step.tasks if any(channel == change.channel for channel, _ in task.writes)]
        by_gist = {_gist(each): task for task in writers for each in _written(task, change)} if writers[1:] else {}
        for effect, message, path in _compared(change):
            task = by_gist.get(_gist(message)) if writers[1:] else next(iter(writers), None)
            kept = replace(message, text=cut(message.text, KEPT_CHARACTERS))
            yield MessageChange(effect, kept, path, *((task.node, task.id) if task else ()))


def is_to_conversation(change: Change) -> bool:
    """Says whether a change is to a list of messages."""
    if isinstance(change.after, Unknown):
        return any(is_conversation(listed(write.value)) for write in change.writes)
    return change.effect != "unchanged" and (is_conversation(change.after) or is_conversation(change.before))


def _compared(change: Change) -> Iterator[tuple[Literal["added", "replaced", "removed"], Message, Path]]:
    channel = change.channel
    if isinstance(change.before, Unknown) or isinstance(change.after, Unknown):
        written = (_message(item) for write in change.writes for item in listed(write.value))
        yield from (("removed" if each.role == "remove" else "added", each, (channel,)) for each in written if each)
        return
    before, after = (side if isinstance(side, list) else [] for side in (change.before, change.after))
    for old, new in _pairs(change, before, after):
        was, now = (None if at is None else _message(side[at]) for side, at in ((before, old), (after, new)))
        if was and now and was.role == now.role and was.id == now.id:
            if was != now:
                yield "replaced", now, (channel, new)
            continue
        if was:
            yield "removed", was, (channel,)
        if now:
            yield "added", now, (channel, new)


def _pairs(change: Change, before: Sequence[Value], after: Sequence[Value]) -> Iterator[tuple[int | None, int | None]]:
    if change.effect == "append":
        return ((None, index) for index in range(len(before), len(after)))
    return pair_items(before, after)


def _written(task: Task, change: Change) -> Iterator[Message]:
    items = (item for channel, value in task.writes if channel == change.channel for item in listed(value))
    return filter(None, map(_message, items))


def _message(item: Value) -> Message | None:
    return as_message(from_shorthand(item))


def _gist(message: Message) -> tuple[object, ...]:
    """What a reducer leaves as it was written. It may give a message its id."""
    return message.text, message.answers, message.tool_calls
