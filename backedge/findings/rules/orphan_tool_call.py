from collections.abc import Iterator, Sequence

from backedge.findings.chat import message_line, read_message, read_messages
from backedge.findings.rule import Rule, Topic
from backedge.findings.scene import CALLS, Scene, written
from backedge.model import Change, Finding, Message, Value
from backedge.model.messages import is_conversation
from backedge.model.values import shared_start
from backedge.model.wording import node_name


@Rule(
    "orphan-tool-call",
    Topic.AGENTS,
    what="A conversation went on past a tool call with no result, or holds a result with no call. "
    "So did the prompt of a model call that failed.",
    fix="Keep each tool call and its result together: add a ToolMessage for every call, or remove both.",
    not_reported="a call that waits for approval or ends the run; one that is mended before the model replies",
    unwatched="whole",
)
def orphan_tool_call(scene: Scene) -> Iterator[Finding]:
    in_the_state = [*_in_the_state(scene)]
    yield from in_the_state or _in_a_prompt(scene)


def _in_a_prompt(scene: Scene) -> Iterator[Finding]:
    for call in scene.refused_calls:
        for problem, about, evidence in _unpaired(call.prompt, 0, stopped=True):
            yield scene.finding(
                call.node,
                f"In the prompt that {node_name(call.node)} sent, though not in the state, {problem}.",
                evidence,
                fix="Keep each tool call with its result as you trim or filter, "
                'as trim_messages(…, start_on="human") does.',
                about=[about],
                clue=CALLS,
            )


def _in_the_state(scene: Scene) -> Iterator[Finding]:
    step = scene.step
    changes = {change.channel: change for change in step.changes if change.effect != "unchanged"}
    # Until a model replies or the run stops, a node may still mend the conversation.
    stopped = scene.has_stopped
    for channel, value in step.values.items():
        change = changes.get(channel)
        if not ((change or stopped) and isinstance(value, list) and is_conversation(value[-1:])):
            continue
        start = _unchecked(change) if change and not _is_handed_down(scene, channel) else _last_reply(value, len(value))
        if not any(_orphans(value, start, stopped=stopped)):
            continue
        node = (change and step.last_writer(channel)) or scene.failed_node or next(iter(step.nodes), None)
        # The stretch that was checked may lack a call that stands further back.
        for problem, about, evidence in _orphans(value, 0, stopped=stopped):
            message = f"In {channel!r}, {problem}."
            yield scene.finding(node, message, evidence, about=[channel, about], shared=True, clue=written(channel))


def _is_handed_down(scene: Scene, channel: str) -> bool:
    """A conversation that a subgraph starts with has been looked at, if it is its parent's."""
    outer = (trail.channels.get(channel) for trail in scene.outer_trails)
    return any(each and each.digest == scene.trail.channels[channel].digest for each in outer)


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
        return iter(())  # A list of results, or of drafts, is no conversation.
    return _unpaired(messages, start, stopped=stopped)


def _unpaired(messages: Sequence[Message], start: int, *, stopped: bool) -> Iterator[tuple[str, str, list[str]]]:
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
            if not call.problem:
                problem = f"the conversation went on past a call to {call.name} that has no result"
                yield problem, call.name, [place(index), place(last_turn)]
