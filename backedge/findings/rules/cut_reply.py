from collections.abc import Iterator, Sequence

from backedge.base.text import ELLIPSIS, one_line
from backedge.findings.chat import FaultyReply, calls_after, invalid_calls, is_whole_reply
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.model import Call, Finding, Message
from backedge.model.providers import Cut, how_cut
from backedge.model.values import at
from backedge.model.wording import node_name

_LABEL_TOKENS = 16
"""A classifier is capped at no more tokens than this, which is the lowest cap that some providers take."""
_LABEL_WORDS = 3
_TOKEN_CHARACTERS = 8
_NO_TOOL = "No tool ran from it."
_FIXES = {
    Cut.TOKEN_LIMIT: "Allow the model more tokens or ask for less, and check why each reply stopped before using it.",
    Cut.PAUSE: "Call the model again with the paused reply as the last message, until it ends its turn.",
}


@Rule(
    "cut-reply",
    Topic.AGENTS,
    what="A reply ended at a token limit, a filter, a malformed call or another abnormal stop. "
    "It says whether a tool ran from it.",
    fix="Check why each reply stopped before using it, and retry or fail if it was cut.",
    not_reported="a whole reply later in the same task; a pause that is continued; a label of up to 16 tokens",
    unwatched="part",
)
def cut_reply(scene: Scene) -> Iterator[Finding]:
    for reply in scene.trail.replies:
        tokens = at(reply.value, ("usage_metadata", "output_tokens"))
        is_cut = reply.stop_reason and not _is_label(reply.stop_reason, reply.message, tokens)
        if is_cut and not reply.was_retried and (outcome := _outcome(scene, reply)):
            yield _cut(scene, reply.node, reply.stop_reason, reply.message, outcome)
    yield from _cut_and_not_stored(scene)


def _cut_and_not_stored(scene: Scene) -> Iterator[Finding]:
    """A node may keep only a reply's text, or fail to parse it. Then only the note of its call tells."""
    step = scene.step
    failed = {task.id for task in step.checkpoint.failed}
    calls = [*step.noted(Call), *(call for call in step.own_noted(Call) if call.task_id in failed)]
    stored = {reply.node for reply in scene.trail.replies if reply.stop_reason and reply.step == step.entry.step}
    for call in calls:
        if not (call.stop_reason and how_cut(call.stop_reason) and call.reply) or call.node in stored:
            continue
        message, later = call.reply[0], calls_after(call, calls)
        if _is_label(call.stop_reason, message, call.tokens.output_tokens) or any(map(is_whole_reply, later)):
            continue
        asked = {each.name for each in message.tool_calls}
        ran = [each.name for each in later if each.kind == "tool" and each.name in asked]
        outcome = _ran(ran) if ran else "Its call may be incomplete." if asked else _NO_TOOL
        yield _cut(scene, call.node, call.stop_reason, message, outcome)


def _cut(scene: Scene, node: str, stop_reason: str, message: Message, outcome: str) -> Finding:
    how = how_cut(stop_reason) or Cut.OTHER
    evidence = [
        f"stop reason: {one_line(stop_reason)}",
        *([f"its text ends: {_ending(message.text)}"] if message.text else []),
        *(f"its call to {one_line(call.name)} ends: {_ending(call.args)}" for call in message.tool_calls),
    ]
    text = f"The model's reply in {node_name(node)} was cut {how.value}. {outcome}"
    return scene.finding(node, text, evidence, fix=_FIXES.get(how, ""), about=[how.name, outcome], clue=CALLS)


def _outcome(scene: Scene, reply: FaultyReply) -> str | None:
    """Says whether a tool ran from a reply, or returns None while one still may."""
    if how_cut(reply.stop_reason) is Cut.PAUSE:
        return _NO_TOOL if scene.has_stopped and not reply.is_superseded else None
    invalid = {call.get("id") for call in invalid_calls(reply.value)}
    calls = {call.id: call.name for call in reply.message.tool_calls if call.id not in invalid}
    results = [each for each in reply.following if each.role == "tool" and each.answers in calls]
    if ran := [calls[each.answers] for each in results if not each.failed]:
        return _ran(ran)
    if results or (calls and scene.failed_node):
        return "Its tool call gave no result but an error."
    return _NO_TOOL if not calls or reply.is_superseded or scene.has_stopped else None


def _ran(tools: Sequence[str]) -> str:
    return f"The tool {one_line(', '.join(dict.fromkeys(tools)))} ran from it, on arguments that may be incomplete."


def _is_label(stop_reason: str, message: Message, tokens: object) -> bool:
    if how_cut(stop_reason) is not Cut.TOKEN_LIMIT or message.tool_calls or not message.text.strip():
        return False
    if isinstance(tokens, int) and tokens:
        return tokens <= _LABEL_TOKENS and len(message.text) <= tokens * _TOKEN_CHARACTERS
    return len(message.text.split()) <= _LABEL_WORDS and len(message.text) <= _LABEL_WORDS * _TOKEN_CHARACTERS


def _ending(text: str) -> str:
    return one_line(text if len(text) <= 80 else ELLIPSIS + text[-80:])
