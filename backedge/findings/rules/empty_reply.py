from collections.abc import Iterator
from typing import NamedTuple

from backedge.findings.chat import cut_reason, read_message
from backedge.findings.replies import goes_beyond, is_label, recent_replies
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.model import START, Finding, Value
from backedge.model.messages import response_metadata
from backedge.model.providers import REASONING, how_cut, stop_reason_in
from backedge.model.values import at, listed
from backedge.model.wording import node_name


class _Blank(NamedTuple):
    """A blank reply that nothing has followed yet."""

    finding: Finding
    text: str


class _Delivered:
    """A tool has just written a text to another key, which may well be the answer."""


@Rule(
    "empty-reply",
    Topic.AGENTS,
    what="The run ended on a reply with no text, no call and no structured response.",
    fix="Ask the model again when a reply is blank, or show the user the last reply that has text.",
    not_reported="a blank reply in the middle of a run; a run whose answer is in another key; a reply that was cut",
    unwatched="whole",
)
def empty_reply(scene: Scene) -> Iterator[Finding]:
    step, has_spoken = scene.step, bool(recent_replies(scene))
    if step.entry.ns or not step.tasks or step.nodes == (START,):
        return
    blank = scene.memory(_Blank).get(step.entry.parent_id or "")
    lasts = {channel: (added[-1], read_message(added[-1])) for channel, added in scene.trail.added.items()}
    roles = {message.role for _, message in lasts.values() if message}
    was_delivered = (step.entry.parent_id or "") in scene.memory(_Delivered)
    if ("tool" in roles and _writes_text(scene)) or (was_delivered and not roles):
        scene.remember(_Delivered())
    for channel, (reply, message) in () if was_delivered else lasts.items():
        if message and message.role == "ai" and not message.tool_calls and _says_nothing(reply, message.text):
            blank = _Blank(_finding(scene, channel, stop_reason_in(response_metadata(reply))), message.text)
    if not (roles or has_spoken or was_delivered):
        blank = _written_as_text(scene) or blank
    if blank and not goes_beyond(scene, blank.text):
        scene.remember(blank)
        if not step.next:
            yield blank.finding


def _writes_text(scene: Scene) -> bool:
    texts = (each.after for each in scene.step.changes if each.effect != "unchanged" and isinstance(each.after, str))
    return any(each.strip() and not is_label(scene, each) for each in texts)


def _written_as_text(scene: Scene) -> _Blank | None:
    """Finds a blank reply whose text a node wrote to a key, or an entrypoint returned."""
    if not (scene.model_calls and (call := scene.model_calls[-1]).reply):
        return None
    if call.reply[0].text.strip() or call.reply[0].tool_calls or call.blocks or how_cut(call.stop_reason):
        return None
    for channel, value in (write for task in scene.step.tasks for write in task.writes):
        if isinstance(value, str) and not value.strip():
            return _Blank(_finding(scene, channel, call.stop_reason), value)
    return None


def _says_nothing(reply: Value, text: str) -> bool:
    blocks = listed(at(reply, ("content",)))
    if text.strip() and not all(at(each, ("type",)) in REASONING or at(each, ("text",)) == "" for each in blocks):
        return False
    # A provider's own fields may hold audio, a refusal or a parsed object.
    extras = at(reply, ("additional_kwargs",))
    has_extras = isinstance(extras, dict) and any(value for key, value in extras.items() if key not in REASONING)
    return not has_extras and not cut_reason(reply)


def _finding(scene: Scene, channel: str, stop_reason: str | None) -> Finding:
    node = scene.step.last_writer(channel) or scene.step.nodes[-1]
    return scene.finding(
        node,
        f"The run ended on a reply from {node_name(node)} that has no text and no tool call, so its answer is blank.",
        [f"stop reason: {stop_reason or 'none given'}"],
        clue=CALLS,
    )
