from collections.abc import Iterator, Sequence

from backedge.findings.chat import invalid_calls, message_line, read_message, read_messages
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import Scene, written
from backedge.model import Change, Finding, Value
from backedge.model.messages import is_conversation
from backedge.model.values import shared_start


@Rule(
    "orphan-tool-call",
    Topic.AGENTS,
    what="A conversation went on past a tool call with no result, or holds a result with no call.",
    fix="Keep each call and its result together.",
    not_reported="a call that waits for approval or ends the run; one that is mended before the model replies",
    unwatched="whole",
)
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
                node, message, evidence, fix=fix, about=[channel, about], shared=True, clue=written(channel)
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
