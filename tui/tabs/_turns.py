"""A list of messages as a conversation, in which each tool call has its result."""

from collections.abc import Sequence
from dataclasses import dataclass

from backedge.model import Message, ToolCall, Value
from backedge.model.messages import as_message


@dataclass(frozen=True, slots=True)
class Turn:
    index: int
    message: Message | None
    """None for an item of the list that is no message."""
    calls: tuple[tuple[ToolCall, "Turn | None"], ...] = ()


def turns(items: Sequence[Value]) -> list[Turn]:
    """A result stands under its call only if nothing but other results comes between, so that order is never hidden."""
    messages = [as_message(item) for item in items]
    found, index = [], 0
    while index < len(messages):
        message, first = messages[index], index
        index += 1
        wanted = {call.id for call in message.tool_calls} - {None} if message else set()
        results: dict[str | None, Turn] = {}
        while index < len(messages) and (result := messages[index]) and result.answers in wanted - results.keys():
            results[result.answers] = Turn(index, result)
            index += 1
        calls = tuple((call, results.get(call.id)) for call in (message.tool_calls if message else ()))
        found.append(Turn(first, message, calls))
    return found
