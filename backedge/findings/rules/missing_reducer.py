import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from backedge.base.text import plural
from backedge.findings.chat import message_line, read_message, read_messages
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.model import START, Call, Change, Finding, Message
from backedge.model.wording import who

_REPLIES = {("human", "ai"), ("ai", "tool"), ("tool", "ai")}
_SUMMARY = re.compile(r"summar|so far|recap|condense", re.IGNORECASE)


@Rule(
    "missing-reducer",
    Topic.AGENTS,
    what="The next turn of a conversation replaced a message list that has no reducer.",
    fix="Annotated[list, add_messages]",
    not_reported="a list that is extended, trimmed, emptied, summarised or begun again; messages that another channel "
    "keeps",
    unwatched="whole",
)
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
                [
                    *(f"lost: {message_line(each)}" for each in old[-3:]),
                    *(f"now: {message_line(each)}" for each in new[:3]),
                ],
                fix=f"Declare it as {change.channel}: Annotated[list, add_messages].",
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
