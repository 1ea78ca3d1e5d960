"""Rules about lists of chat messages."""

import re
from collections.abc import Iterator, Sequence

from backedge.findings.scene import Scene, who, written
from backedge.model import START, Change, Finding, Message, Value
from backedge.model.messages import as_message, is_conversation
from backedge.text import one_line, plural

_REPLIES = {("human", "ai"), ("ai", "tool"), ("tool", "ai")}
_ON_PURPOSE = re.compile(r"summar|compact|compress|condens|reset|clear|trim|prune", re.IGNORECASE)
_SUMMARY = re.compile(r"summary|so far|recap", re.IGNORECASE)


def missing_reducer(scene: Scene) -> Iterator[Finding]:
    for change in scene.step.changes:
        info = scene.channel(change.channel)
        if change.effect != "replace" or not change.writes or (info and (info.kind != "LastValue" or info.ignored)):
            continue
        node = change.writes[0].node
        new = _messages(change.after if isinstance(change.after, list) else [change.after])
        old = _messages(change.before) if new and isinstance(change.before, list) else []
        if not old or (node == START and scene.step.entry.ns):
            continue
        if _continues(old, new, node) and not _kept_elsewhere(scene, change.channel, old[-1]):
            yield scene.finding(
                node,
                f"{who(node)} replaced {change.channel!r}, which has no reducer, "
                f"and its {plural(len(old), 'earlier message')} {'was' if len(old) == 1 else 'were'} lost.",
                f"Declare it as {change.channel}: Annotated[list, add_messages].",
                [*(f"lost: {_line(each)}" for each in old[-3:]), *(f"now: {_line(each)}" for each in new[:3])],
                about=[*scene.step.entry.namespace, change.channel],
                shared=True,
                clue=written(change.channel),
            )


def _kept_elsewhere(scene: Scene, channel: str, message: Message) -> bool:
    """A channel may hold the latest turn on purpose, while another holds them all."""
    others = (value for name, value in scene.step.values.items() if name != channel and isinstance(value, list))
    return any((each.role, each.text) == (message.role, message.text) for value in others for each in _messages(value))


def _continues(old: Sequence[Message], new: Sequence[Message], node: str) -> bool:
    """Whether the new list is the next turn of the old one, and not a trim, a summary or a fresh start."""
    said = {(each.role, each.text, each.tool_calls) for each in old}
    if any((each.role, each.text, each.tool_calls) in said for each in new):
        return False
    if node == START:
        return old[-1].role == "ai" and [each.role for each in new] == ["human"]
    deliberate = _ON_PURPOSE.search(node) or (len(old) > 1 and _SUMMARY.search(new[0].text[:60]))
    return (old[-1].role, new[0].role) in _REPLIES and not deliberate


def orphan_tool_call(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    changes = {change.channel: change for change in step.changes if change.effect != "unchanged"}
    failed = next((task.node for task in step.checkpoint.tasks if task.error and not task.finished), None)
    # Until a model replies or the run stops, a node may still mend the conversation.
    stopped = failed is not None or (not step.next and bool(step.tasks))
    for channel, value in step.values.items():
        change = changes.get(channel)
        if not ((change or stopped) and isinstance(value, list) and is_conversation(value[-1:])):
            continue
        start = _unchecked(change) if change and not stopped else 0
        if not any(_orphans(_messages(value[start:]), start, stopped=stopped)):
            continue
        # The stretch that was checked may lack a call that stands further back.
        for message, about, evidence in _orphans(_messages(value), 0, stopped=stopped):
            node = change.writes[-1].node if change and change.writes else failed or next(iter(step.nodes), None)
            fix = "Keep each tool call and its result together: add a ToolMessage for every call, or remove both."
            yield scene.finding(
                node,
                f"In {channel!r}, {message}.",
                fix,
                evidence,
                about=[channel, about],
                shared=True,
                clue=written(channel),
            )


def _unchecked(change: Change) -> int:
    """After an append, everything before the last reply that was already there has been looked at."""
    if change.effect != "append" or not isinstance(change.before, list):
        return 0
    replies = (i for i in reversed(range(len(change.before))) if (m := _message(change.before[i])) and m.role == "ai")
    return next(replies, 0)


def _orphans(messages: Sequence[Message], start: int, *, stopped: bool) -> Iterator[tuple[str, str, list[str]]]:
    """(what is wrong, what it is about, evidence). `start` is the index of the first of `messages` in their list."""
    if len({each.role for each in messages}) < 2 and not start:
        return  # A list of results, or of drafts, is no conversation.
    answered = {each.answers for each in messages}
    called: set[str | None] = set()
    last_turn = max(
        (i for i, each in enumerate(messages) if each.role == "ai" or (stopped and each.role != "tool")), default=-1
    )
    for index, message in enumerate(messages):
        place = f"[{start + index}] {_line(message)}"
        if message.answers and message.answers not in called and (stopped or index < last_turn):
            yield f"a tool result answers the call {message.answers!r}, which no earlier message makes", "", [place]
        for call in message.tool_calls:
            called.add(call.id)
            if call.id and call.id not in answered and index < last_turn:
                after = f"[{start + last_turn}] {_line(messages[last_turn])}"
                yield (
                    f"the conversation went on past a call to {call.name} that has no result",
                    call.name,
                    [place, after],
                )


def _messages(values: Sequence[Value]) -> list[Message]:
    """Empty unless every one is a message."""
    messages = []
    for value in values:
        if (message := _message(value)) is None:
            return []
        messages.append(message)
    return messages


def _message(value: Value) -> Message | None:
    is_pair = isinstance(value, list) and len(value) == 2
    return as_message({"role": value[0], "content": value[1]} if is_pair else value)


def _line(message: Message) -> str:
    calls = (f"calls {call.name} ({call.id})" for call in message.tool_calls)
    return f"{message.role}: {one_line(' '.join(filter(None, [message.text[:100], *calls])), 100)}"
