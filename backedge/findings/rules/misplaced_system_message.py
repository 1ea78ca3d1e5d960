from collections.abc import Iterator

from backedge.findings.chat import message_line, read_messages
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.findings.trail import Trail
from backedge.model import START, Finding, Message
from backedge.model.wording import node_list, node_name


@Rule(
    "misplaced-system-message",
    Topic.FAILURES,
    what="A model refused a system message in the middle of its prompt. The finding names the step that wrote it.",
    fix="Keep system messages at the start of the prompt, and out of the state. Send a later notice as a HumanMessage.",
    not_reported="such a message where the model takes it, or where the error does not name its role",
)
def misplaced_system_message(scene: Scene) -> Iterator[Finding]:
    for call in scene.refused_calls:
        roles = [message.role for message in call.prompt]
        opening = next((index for index, role in enumerate(roles) if role != "system"), len(roles))
        if "system" not in roles[opening:] or "system" not in str(call.error).lower():
            continue
        index = roles.index("system", opening)
        writer = _writer(scene, call.prompt[index]) or f"{node_name(call.node)} added it to the prompt"
        yield scene.finding(
            call.node,
            f"The model in {node_name(call.node)} refused a system message in the middle of its prompt. {writer}.",
            [f"[{each}] {message_line(call.prompt[each])}" for each in (index - 1, index)],
            clue=CALLS,
        )


def _writer(scene: Scene, message: Message) -> str | None:
    """Says which step last added the message to a conversation, in this graph or in one around it."""
    for trail in (each for level in (scene.trail, *scene.outer_trails) for each in level.back()):
        if _adds(trail, message):
            who = "The input" if trail.nodes == (START,) else node_list(trail.nodes)
            return f"{who} wrote it to the conversation in step {trail.step}"
    return None


def _adds(trail: Trail, message: Message) -> bool:
    added = (each for values in trail.added.values() for each in read_messages(values))
    return any((each.role, each.text) == ("system", message.text) for each in added)
