from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile

from backedge.base.text import plural
from backedge.findings.chat import message_line, read_message, read_messages
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.model import START, Finding, Message, Value
from backedge.model.messages import is_conversation
from backedge.model.values import shared_start
from backedge.model.wording import who

_OPENING = 20
"""A system prompt is looked for among this many of a conversation's first messages."""


@Rule(
    "repeated-messages",
    Topic.AGENTS,
    what="The system prompt, or the conversation so far, was appended again under new ids.",
    fix="Give only new messages, or keep their ids.",
    not_reported='a person who says "yes" twice; a system reminder that first came after a reply',
    unwatched="whole",
)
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
            (f"again: {message_line(each)}" for each in repeats),
            fix=fix,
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
