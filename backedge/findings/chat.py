"""Reads what a step added to its conversations, and follows each faulty reply until its outcome is known."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from backedge.base.text import one_line
from backedge.model import START, Call, Change, Message, Step, Unknown, Value
from backedge.model.messages import as_message, is_message, response_metadata
from backedge.model.progress import new_items
from backedge.model.providers import how_cut, stop_reason_in
from backedge.model.values import at, identity, listed


@dataclass(frozen=True)
class FaultyReply:
    """A model's reply that was cut, or that holds a call which did not parse."""

    channel: str
    node: str
    step: int
    value: Value
    message: Message
    stop_reason: str
    """The provider's word for why it was cut. It is empty if the reply is whole."""
    following: tuple[Message, ...] = ()
    """The messages after it, as far as the next reply."""
    was_retried: bool = False
    """The task that got it went on to get a whole one."""

    @property
    def is_superseded(self) -> bool:
        return bool(self.following) and self.following[-1].role == "ai"


def added_messages(step: Step) -> dict[str, Sequence[Value]]:
    """Returns the messages that each channel gained. Those that a subgraph starts with are not new."""
    if not step.tasks or (step.entry.ns and step.nodes == (START,)):
        return {}
    return {change.channel: added for change in step.changes if (added := _added(change)) and read_message(added[-1])}


def _added(change: Change) -> Sequence[Value]:
    if isinstance(change.before, Unknown) or isinstance(change.after, Unknown):
        # Only the writes of a delta channel are stored.
        return [item for write in change.writes for item in listed(write.value) if is_message(item)]
    if not isinstance(change.after, list) or change.effect == "unchanged":
        return ()
    return new_items(change.before if isinstance(change.before, list) else [], change.after, identity)


def follow(
    replies: Sequence[FaultyReply], step: Step, added: Mapping[str, Sequence[Value]], callers: Collection[str]
) -> tuple[FaultyReply, ...]:
    """Returns the faulty replies that were still open before this step, and its own, with what has followed each.

    `callers` holds the nodes that ran a subgraph. The replies that they hand up have been judged inside it.
    """
    if not (replies or added):
        return ()
    followed = (_followed(reply, added.get(reply.channel, ())) for reply in replies if not reply.is_superseded)
    return (*followed, *(reply for reply in _faulty(step, added) if reply.node not in callers))


def _faulty(step: Step, added: Mapping[str, Sequence[Value]]) -> Iterator[FaultyReply]:
    for change in step.changes:
        values = added.get(change.channel, ())
        for index, value in enumerate(values):
            reason = cut_reason(value)
            if not (reason or invalid_calls(value)) or (message := as_message(value)) is None:
                continue
            node = _writer(change, message)
            if node and node != START:
                reply = FaultyReply(change.channel, node, step.entry.step, value, message, reason)
                reply = _followed(reply, values[index + 1 :])
                yield replace(reply, was_retried=_was_retried(step, reply))


def _was_retried(step: Step, reply: FaultyReply) -> bool:
    calls = [call for call in step.noted(Call) if call.node == reply.node]
    if cut := [call for call in calls if how_cut(call.stop_reason)]:
        retried = all(any(map(is_whole_reply, calls_after(call, calls))) for call in cut)
    else:
        retried = reply.is_superseded and step.nodes == (reply.node,)
    # A cut call that is kept may still be run.
    return retried and not reply.message.tool_calls


def calls_after(call: Call, calls: Sequence[Call]) -> list[Call]:
    """Returns the calls that the same task began once this one had ended."""
    ended = call.started_at + call.seconds
    return [each for each in calls if each.task_id == call.task_id and each is not call and each.started_at >= ended]


def is_whole_reply(call: Call) -> bool:
    return call.kind == "model" and call.error is None and not how_cut(call.stop_reason)


def _writer(change: Change, message: Message) -> str | None:
    # A message may get its id only as it is reduced.
    unnamed = replace(message, id=None)
    for write in change.writes:
        if any(each and replace(each, id=None) == unnamed for each in map(as_message, listed(write.value)[::-1])):
            return write.node
    return None


def _followed(reply: FaultyReply, values: Sequence[Value]) -> FaultyReply:
    for message in filter(None, map(read_message, values)):
        if reply.is_superseded:
            break
        reply = replace(reply, following=(*reply.following, message))
    return reply


def cut_reason(value: Value) -> str:
    """Returns the provider's word for why a stored reply was cut, or nothing if it is whole."""
    reason = stop_reason_in(response_metadata(value)) or ""
    return reason if how_cut(reason) else ""


def invalid_calls(value: Value) -> list[Value]:
    calls = at(value, ("invalid_tool_calls",))
    return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []


def read_message(value: Value) -> Message | None:
    """Reads a message, or a pair of a role and a text."""
    is_pair = isinstance(value, list) and len(value) == 2
    return as_message({"role": value[0], "content": value[1]} if is_pair else value)


def read_messages(values: Sequence[Value]) -> list[Message]:
    """Returns nothing unless every value is a message."""
    messages = []
    for value in values:
        if (message := read_message(value)) is None:
            return []
        messages.append(message)
    return messages


def message_line(message: Message) -> str:
    calls = (f"calls {call.name} ({call.id})" for call in message.tool_calls)
    return f"{message.role}: {one_line(' '.join(filter(None, [message.text[:100], *calls])), 100)}"
