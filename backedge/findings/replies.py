"""What several rules ask about a model's reply: whether it is recent, and whether anything came after it."""

from typing import NamedTuple

from backedge.findings.chat import read_message
from backedge.findings.scene import Scene
from backedge.model import ABSENT, Change, Value
from backedge.model.notes import Delivery

_RECENT = 20


class Said(NamedTuple):
    """The text of one reply."""

    node: str
    text: str
    delivery: Delivery | None


class _Recent(tuple[Said, ...]):
    pass


def recent_replies(scene: Scene) -> tuple[Said, ...]:
    """Returns the run's last replies that have text, as far as this step. A rule must call it at every step."""
    calls = (call for call in scene.model_calls if call.reply and call.reply[0].text.strip())
    new = [Said(call.node, call.reply[0].text.strip(), call.delivery) for call in calls]
    earlier = [] if scene.begins_run else scene.recall(_Recent)
    if not new and len(earlier) == 1:
        return scene.remember(earlier[0])
    replies = [*dict.fromkeys(said for each in earlier for said in each)][-_RECENT:] + new
    return scene.remember(_Recent(replies)) if replies else ()


def goes_beyond(scene: Scene, text: str) -> bool:
    """Says whether the step produced anything but a reply with this text, a raised counter or a node's name."""
    return any(_is_new(scene, change, text) for change in scene.step.changes if change.effect != "unchanged")


def _is_new(scene: Scene, change: Change, text: str) -> bool:
    before, after = change.before, change.after
    added = scene.trail.added.get(change.channel)
    if message := read_message(added[-1] if added else after):
        return (message.role, message.text, message.tool_calls) != ("ai", text, ())
    is_count = type(after) is int and after - 1 == (0 if before is ABSENT else before)
    return bool(after) and after is not ABSENT and after != text and not is_count and not is_label(scene, after)


def is_label(scene: Scene, value: Value) -> bool:
    """Says whether a value is a node's name, which only tells who spoke or who is next."""
    return isinstance(value, str) and (value in scene.step.nodes or scene.node(value) is not None)
