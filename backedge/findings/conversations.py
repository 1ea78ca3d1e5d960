"""Rules about lists of chat messages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile

from backedge.base.text import plural
from backedge.findings.chat import invalid_calls, message_line, read_message, read_messages
from backedge.findings.scene import Scene, written
from backedge.model import START, Call, Change, Finding, Message, Value
from backedge.model.messages import is_conversation
from backedge.model.values import shared_start
from backedge.model.wording import who

_REPLIES = {("human", "ai"), ("ai", "tool"), ("tool", "ai")}
_SUMMARY = re.compile(r"summar|so far|recap|condense", re.IGNORECASE)
_OPENING = 20
"""A system prompt is looked for among this many of a conversation's first messages."""


def missing_reducer(scene: Scene) -> Iterator[Finding]:
    for change in scene.step.changes:
        info = scene.channel(change.channel)
        if change.effect != "replace" or not change.writes or (info and (info.kind != "LastValue" or info.ignored)):
            continue
        node = change.writes[0].node
        now = scene.trail.added.get(change.channel, ()) if isinstance(change.after, list) else [change.after]
        if isinstance(change.after, list) and len(now) < len(change.after):
            continue
        new = read_messages(now)
        old = read_messages(change.before) if new and isinstance(change.before, list) else []
        if not old or not _continues(old, new, node):
            continue
        if not _is_summary(scene, change, old, new) and not _kept_elsewhere(scene, change.channel, old[-1]):
            yield scene.finding(
                node,
                f"{who(node)} replaced {change.channel!r}, which has no reducer, "
                f"and its {plural(len(old), 'earlier message')} {'was' if len(old) == 1 else 'were'} lost.",
                f"Declare it as {change.channel}: Annotated[list, add_messages].",
                [
                    *(f"lost: {message_line(each)}" for each in old[-3:]),
                    *(f"now: {message_line(each)}" for each in new[:3]),
                ],
                about=[*scene.step.entry.namespace, change.channel],
                shared=True,
                clue=written(change.channel),
            )


def _kept_elsewhere(scene: Scene, channel: str, message: Message) -> bool:
    """A channel may hold the latest turn on purpose, while another holds them all."""
    others = (value for name, value in scene.step.values.items() if name != channel and isinstance(value, list))
    held = (each for value in others for each in takewhile(bool, map(read_message, reversed(value))) if each)
    return any((each.role, each.text) == (message.role, message.text) for each in held)


def _continues(old: Sequence[Message], new: Sequence[Message], node: str) -> bool:
    """Says whether the new list is the next turn of the old one, and not a trim or a fresh start."""
    said = {(each.role, each.text, each.tool_calls) for each in old}
    if any((each.role, each.text, each.tool_calls) in said for each in new):
        return False
    if node == START:
        return old[-1].role == "ai" and [each.role for each in new] == ["human"]
    return (old[-1].role, new[0].role) in _REPLIES


def _is_summary(scene: Scene, change: Change, old: Sequence[Message], new: Sequence[Message]) -> bool:
    """Says whether a model's message stands for the conversation that it replaced, and does not answer it."""
    if len(old) < 2 or new[0].role != "ai" or new[0].tool_calls:
        return False
    if _SUMMARY.search(new[0].text[:60]):
        return True
    calls = [call for call in scene.step.noted(Call) if call.kind == "model" and call.node == change.writes[0].node]
    if calls:
        said = {each.text for each in old}
        return any(_SUMMARY.search(each.text) for each in calls[-1].prompt if each.text not in said)
    # Nodes that extend the list by hand know that a write replaces it.
    return scene.trail.channels[change.channel].extended


def repeated_messages(scene: Scene) -> Iterator[Finding]:
    for change in scene.step.changes:
        old, added = change.before, scene.trail.added.get(change.channel, ())
        if not (added and change.writes and is_conversation(old)):
            continue
        if not isinstance(change.after, list) or len(change.after) < len(old) + len(added):
            continue
        if len(added) >= len(old) and shared_start(old, added) == len(old):
            continue  # The very same items again are `duplicated-items`.
        node, new = change.writes[0].node, read_messages(added)
        if repeats := _said_again(old, new, node):
            about, what = "conversation", f"{plural(len(repeats), 'message')} that {change.channel!r} already held"
            fix = "Give only the new messages, or keep each message's id, by which add_messages knows it."
        elif repeats := _prompts_again(old, new):
            about, what = "system", f"the system prompt to {change.channel!r} again"
            fix = "Add the prompt as the model is called and keep it out of the state, or give it a fixed id."
        else:
            continue
        yield scene.finding(
            node,
            f"{who(node)} appended {what}, so the model gets one more copy each time.",
            fix,
            (f"again: {message_line(each)}" for each in repeats),
            about=[change.channel, about],
            shared=True,
            clue=written(change.channel),
        )


def _said_again(old: Sequence[Value], new: Sequence[Message], node: str) -> list[Message]:
    """Returns the start of `new` that repeats the end of `old`. A client may resend only some turns, and no tool's."""
    again = list(_spoken(new))
    if len(again) < 2:
        return []
    ending = list(islice(_spoken(map(read_message, reversed(old))), len(again) + 1))[::-1]
    for count in range(min(len(again), len(ending)), 0, -1):
        if all((a.role, a.text) == (b.role, b.text) for a, b in zip(ending[-count:], again, strict=False)):
            is_whole, goes_on = count == len(ending), count < len(again)
            if count == 1:  # A person may say the same thing twice.
                return again[:1] if is_whole and node != START else []
            is_exchange = len({each.role for each in again[:count]}) > 1
            return again[:count] if is_exchange and (goes_on or (is_whole and count > 2)) else []
    return []


def _spoken(messages: Iterable[Message | None]) -> Iterator[Message]:
    return (each for each in messages if each and each.role in ("human", "ai") and each.text)


def _prompts_again(old: Sequence[Value], new: Sequence[Message]) -> list[Message]:
    """A system message that first came after a reply is a reminder, which may well be given again."""
    if not (added := [each for each in new if each.role == "system" and each.text]):
        return []
    opening = takewhile(lambda each: each.role != "ai", read_messages(old[:_OPENING]))
    prompts = {each.text for each in opening if each.role == "system"}
    return [each for each in added if each.text in prompts]


def orphan_tool_call(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    changes = {change.channel: change for change in step.changes if change.effect != "unchanged"}
    # Until a model replies or the run stops, a node may still mend the conversation.
    stopped = scene.has_stopped
    for channel, value in step.values.items():
        change = changes.get(channel)
        if not ((change or stopped) and isinstance(value, list) and is_conversation(value[-1:])):
            continue
        start = _unchecked(change) if change else _last_reply(value, len(value))
        if not any(_orphans(value, start, stopped=stopped)):
            continue
        node = (change and step.last_writer(channel)) or scene.failed_node or next(iter(step.nodes), None)
        fix = "Keep each tool call and its result together: add a ToolMessage for every call, or remove both."
        # The stretch that was checked may lack a call that stands further back.
        for problem, about, evidence in _orphans(value, 0, stopped=stopped):
            message = f"In {channel!r}, {problem}."
            yield scene.finding(
                node, message, fix, evidence, about=[channel, about], shared=True, clue=written(channel)
            )


def _unchecked(change: Change) -> int:
    """Everything before the last reply that the step left in its place has been looked at."""
    if not isinstance(change.before, list):
        return 0
    return _last_reply(change.before, shared_start(change.before, change.after))


def _last_reply(values: Sequence[Value], end: int) -> int:
    for index in reversed(range(end)):
        if (message := read_message(values[index])) and message.role == "ai":
            return index
    return 0


def _orphans(values: Sequence[Value], start: int, *, stopped: bool) -> Iterator[tuple[str, str, list[str]]]:
    """Yields (what is wrong, what it is about, evidence) for the messages from `start` on."""
    messages = read_messages(values[start:])
    if len({each.role for each in messages}) < 2 and not start:
        return  # A list of results, or of drafts, is no conversation.
    answered = {each.answers for each in messages}
    called: set[str | None] = set()
    last_turn = max(
        (i for i, each in enumerate(messages) if each.role == "ai" or (stopped and each.role != "tool")), default=-1
    )

    def place(index: int) -> str:
        return f"[{start + index}] {message_line(messages[index])}"

    for index, message in enumerate(messages):
        if message.answers and message.answers not in called and (stopped or index < last_turn):
            problem = f"a tool result answers the call {message.answers!r}, which no earlier message makes"
            yield problem, "", [place(index)]
        for call in message.tool_calls:
            called.add(call.id)
            if not call.id or call.id in answered or index >= last_turn:
                continue
            # A call that did not parse is an `invalid-tool-call`.
            if all(each.get("id") != call.id for each in invalid_calls(values[start + index])):
                problem = f"the conversation went on past a call to {call.name} that has no result"
                yield problem, call.name, [place(index), place(last_turn)]
