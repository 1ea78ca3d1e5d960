from collections.abc import Iterator

from backedge.base.text import one_line
from backedge.findings.chat import FaultyReply, invalid_calls
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.model import Finding, Unknown
from backedge.model.values import id_of, same
from backedge.model.wording import node_name, preview


@Rule(
    "invalid-tool-call",
    Topic.AGENTS,
    what="A call's arguments did not parse, and nothing answered it. The error is shown.",
    fix="Answer each of a reply's invalid_tool_calls with a ToolMessage that holds the error, and call the "
    "model again.",
    not_reported="one that is answered, rewritten, removed or made again; one that was cut, which is a `cut-reply`",
    unwatched="whole",
)
def invalid_tool_call(scene: Scene) -> Iterator[Finding]:
    for reply in scene.trail.replies:
        # A call that was cut is reported by its cause. Until a model replies or the run stops, a node may mend it.
        if reply.stop_reason or not (reply.is_superseded or scene.has_stopped):
            continue
        answered = {each.answers for each in reply.following}
        retried = {call.name for each in reply.following for call in each.tool_calls}
        for call in invalid_calls(reply.value):
            name = one_line(str(call.get("name") or "a tool"))
            # A call whose very name did not parse is mended by any other.
            is_retried = call.get("name") in retried or (retried and not call.get("name"))
            if (call.get("id") and call["id"] in answered) or is_retried or not _still_stands(scene, reply):
                continue
            error = " ".join(str(call.get("error") or "the arguments are not a JSON object").split())
            yield scene.finding(
                reply.node,
                f"The model's call to {name} in {node_name(reply.node)} did not parse, so the tool did not run, "
                "and nothing told the model.",
                [f"error: {one_line(error, 400)}", f"arguments: {preview(call.get('args'), 200)}"],
                about=[name],
                clue=CALLS,
            )


def _still_stands(scene: Scene, reply: FaultyReply) -> bool:
    """A node may mend a reply by removing it, or by writing it again under its id."""
    held = scene.step.values.get(reply.channel)
    if not isinstance(held, list):
        return isinstance(held, Unknown)
    if reply.message.id:
        return any(id_of(each) == reply.message.id and invalid_calls(each) for each in reversed(held))
    return any(same(each, reply.value) for each in reversed(held))
