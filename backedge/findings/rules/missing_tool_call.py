import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from backedge.base.text import one_line
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene
from backedge.history.requests import tool_name
from backedge.model import Call, Finding, Message
from backedge.model.providers import REASONING, how_cut, requires_call
from backedge.model.values import at
from backedge.model.wording import node_name

_JSON = re.compile(r'\{\s*"')


class _Miss(NamedTuple):
    finding: Finding
    call: Call
    others: int
    """How many requests in other words have made the call. One may be a reworded retry, and more are a batch."""
    may_be_retried: bool = False


class _Misses(tuple[_Miss, ...]):
    """The replies that lacked their call, and that no retry has made up for yet."""


@Rule(
    "missing-tool-call",
    Topic.AGENTS,
    what="A request required a tool call, as structured output does, and the reply has none. If the run then fails "
    "on a `None`, the finding says so.",
    fix="Check the reply and ask again, or use a model that honours tool_choice. For structured output, "
    'try method="json_schema".',
    not_reported="a retry or a fallback that made the call, or that got JSON; a tool that the provider ran; "
    "a reply that was cut",
)
def missing_tool_call(scene: Scene) -> Iterator[Finding]:
    earlier = () if scene.begins_run else scene.recall(_Misses)
    misses = {miss.finding.key: miss for each in earlier for miss in each}
    made = Counter[str]()
    for call in scene.model_calls:
        if call.reply and not call.reply[0].tool_calls and _lacks_call(call):
            finding = _finding(scene, call)
            misses[finding.key] = _Miss(finding, call, made[call.task_id])
        elif call.reply:
            made[call.task_id] += bool(call.reply[0].tool_calls)
            misses = {key: left for key, miss in misses.items() if (left := _after(scene, call, miss))}
    if not misses:
        return
    scene.remember(_Misses(misses.values()))
    standing = [miss for miss in misses.values() if not miss.may_be_retried]
    if failed := scene.step.checkpoint.failed:
        error = str(scene.failure.message if scene.failure else failed[0].error)
        yield from (_linked(miss.finding, failed[0].node, error) for miss in standing)
    elif scene.has_stopped and not scene.step.entry.ns:
        yield from (miss.finding for miss in standing)


def _lacks_call(call: Call) -> bool:
    """A tool that the provider runs itself shows only among the reply's blocks."""
    if not requires_call(call.settings.parameters or {}) or how_cut(call.stop_reason):
        return False
    return all(at(block, ("type",)) in ("text", *REASONING) for block in call.blocks)


def _after(scene: Scene, call: Call, miss: _Miss) -> _Miss | None:
    """Returns what is left of a miss after a later call. A task that ran beside it had other work to do."""
    first, reply = miss.call, call.reply[0]
    is_sibling = miss.finding.checkpoint_id == scene.step.id and call.task_id != first.task_id
    if is_sibling or call.started_at < first.started_at + first.seconds:
        return miss
    if not reply.tool_calls:  # The node may have asked for JSON in its place.
        return None if call.task_id == first.task_id and _JSON.search(reply.text) else miss
    offered = set(map(tool_name, first.settings.tools))
    if offered and not any(each.name in offered for each in reply.tool_calls):
        return miss
    if call.node != first.node or _words(first.prompt[-1:]) <= _words(call.prompt):
        return None
    return miss._replace(others=miss.others + 1, may_be_retried=not miss.others)


def _words(messages: Iterable[Message]) -> set[str]:
    return {word for each in messages for word in re.findall(r"\w+", each.text.lower())}


def _finding(scene: Scene, call: Call) -> Finding:
    tools = [*map(tool_name, call.settings.tools)]
    wanted = one_line(tools[0]) if len(tools) == 1 else "a tool"
    return scene.finding(
        call.node,
        f"The model in {node_name(call.node)} was required to call {wanted}, and its reply has no call.",
        [f"its reply: {one_line(call.reply[0].text, 120) or 'nothing'}"],
        clue=CALLS,
    )


def _linked(finding: Finding, node: str, error: str) -> Finding:
    if "NoneType" not in error:
        return finding
    message = f"{finding.message} Parsing such a reply gives None, and {node_name(node)} then failed on a None."
    return replace(finding, message=message, evidence=(*finding.evidence, f"error: {one_line(error)}"))
