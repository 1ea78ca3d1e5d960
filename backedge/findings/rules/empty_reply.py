from collections.abc import Iterator
from typing import NamedTuple

from backedge.findings.chat import cut_reason, read_message
from backedge.findings.replies import goes_beyond
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.model import START, Finding, Value
from backedge.model.messages import response_metadata
from backedge.model.providers import REASONING, stop_reason_in
from backedge.model.values import at, listed
from backedge.model.wording import node_name


class _Blank(NamedTuple):
    """A blank reply that nothing has followed yet."""

    finding: Finding
    text: str


@Rule(
    "empty-reply",
    Topic.AGENTS,
    what="The run ended on a reply with no text, no call and no structured response.",
    fix="Ask the model again when a reply is blank, or show the user the last reply that has text.",
    not_reported="a blank reply in the middle of a run; a run whose answer is in another key; a reply that was cut",
    unwatched="whole",
)
def empty_reply(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    if step.entry.ns or not step.tasks or step.nodes == (START,):
        return
    blank = scene.memory(_Blank).get(step.entry.parent_id or "")
    for channel, added in scene.trail.added.items():
        message = read_message(added[-1])
        if message and message.role == "ai" and not message.tool_calls and _says_nothing(added[-1], message.text):
            blank = _Blank(_finding(scene, channel, added[-1]), message.text)
    if blank and not goes_beyond(scene, blank.text):
        scene.remember(blank)
        if not step.next:
            yield blank.finding


def _says_nothing(reply: Value, text: str) -> bool:
    blocks = listed(at(reply, ("content",)))
    if text.strip() and not all(at(each, ("type",)) in REASONING or at(each, ("text",)) == "" for each in blocks):
        return False
    # A provider's own fields may hold audio, a refusal or a parsed object.
    extras = at(reply, ("additional_kwargs",))
    has_extras = isinstance(extras, dict) and any(value for key, value in extras.items() if key not in REASONING)
    return not has_extras and not cut_reason(reply)


def _finding(scene: Scene, channel: str, reply: Value) -> Finding:
    node = scene.step.last_writer(channel) or scene.step.nodes[-1]
    return scene.finding(
        node,
        f"The run ended on a reply from {node_name(node)} that has no text and no tool call, so its answer is blank.",
        [f"stop reason: {stop_reason_in(response_metadata(reply)) or 'none given'}"],
        clue=CALLS,
    )
