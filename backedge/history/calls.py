"""The calls that tasks made: as they were noted, or else as far as stored messages tell."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from backedge.base.text import one_line
from backedge.model import ABSENT, START, Call, Message, Note, Step, Task, TaskRun, ToolCall, Value
from backedge.model.messages import as_message, as_text, is_conversation, response_metadata
from backedge.model.notes import INTERRUPTED, ModelSettings, TokenCounts
from backedge.model.providers import stop_reason_in, token_fields
from backedge.model.values import at, id_of, listed
from backedge.model.wording import headline

_GIST = 80
_COMMAND = "langgraph.types.Command"
_MARKS = {"exact": "reused", "masked": "reused, with dates or UUIDs masked", "edited": "answered by hand"}
_RECENT_MESSAGES = 200
"""A tool's result is matched with its call among this many of a conversation's last messages."""


def calls_to(step: Step) -> list[Call]:
    """Returns the calls of the tasks that produced a step."""
    return _calls(step, step.notes, step.tasks, step.before)


def calls_from(step: Step) -> list[Call]:
    """Returns the calls of the tasks that started from a step."""
    return _calls(step, step.own_notes, step.checkpoint.tasks, step.values)


def error_of(call: Call) -> str | None:
    """A tool's failure may be raised, or be returned for the model to read."""
    if call.error:
        return None if call.error == INTERRUPTED else call.error
    return next((message.text or "error" for message in call.reply if message.failed), None)


def is_http_write(call: Call) -> bool:
    return call.kind == "http" and not call.name.startswith(("GET ", "HEAD "))


def reuse_mark(call: Call) -> str:
    """Says whether a call was answered from a recording, in a run that had one."""
    reuse, why_made = call.replay.reuse, call.replay.why_made
    return _MARKS[reuse] if reuse else f"made: {why_made}" if why_made else ""


def arguments_of(call: Call) -> Value:
    if call.kind == "http":
        return call.replay.arguments
    return parsed(call.prompt[0].text if call.prompt else "")


def spelled_arguments(call: Call) -> str:
    """Returns what a call was given, as text. A model's request is too long for that, and has none."""
    if call.kind == "http":
        return "" if (body := at(call.replay.arguments, ("body",))) is ABSENT else as_text(body)
    return call.prompt[0].text if call.prompt and call.kind != "model" else ""


def result_of(call: Call) -> str:
    """Returns the text that a call gave back."""
    if call.kind == "store" and len(call.reply) > 1:  # It has a message for each hit.
        return f"[{', '.join(each.text for each in call.reply)}]"
    if not call.reply:
        return ""
    reply = call.reply[0]
    if call.kind == "http":
        return " ".join(filter(None, [reply.role.removeprefix("HTTP "), reply.text]))
    return reply.text if call.kind == "model" else _result(reply.text)


def gist(call: Call) -> str:
    """Says in a few words what came of a call."""
    reply = call.reply[0] if call.reply else Message("", call.error or "")
    if call.kind == "http":
        said = " ".join(filter(None, [reply.role.removeprefix("HTTP "), reply.text[: 4 * _GIST]]))
        return f"→ {one_line(said, _GIST)}"
    if call.kind != "model":
        return f"{headline(arguments_of(call) or '', _GIST // 2)} → {one_line(_result(reply.text), _GIST)}".strip()
    return f"→ {one_line(asked_tools(reply.tool_calls) or reply.text, _GIST)}"


def asked_tools(calls: Iterable[ToolCall]) -> str:
    """Names the tools that a reply asks for: `search ×3, read`."""
    asked = Counter(f"{'✗ invalid ' if each.problem else ''}{one_line(each.name, 40)}" for each in calls)
    return ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in asked.items())


def _result(text: str) -> str:
    """Of a `Command`, the gist is where it hands over to, or else what it tells the model."""
    if _COMMAND not in text[: 2 * len(_COMMAND)]:
        return text
    command = parsed(text)
    if isinstance(goto := at(command, ("goto",)), str):
        return f"go to {goto}"
    messages = at(command, ("update", "messages"))
    return last.text if is_conversation(messages) and (last := as_message(messages[-1])) else text


def parsed(text: str) -> Value:
    """Returns the value that a text spells as JSON, or else the text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _calls(step: Step, notes: Sequence[Note], tasks: Iterable[Task], state: Mapping[str, Value]) -> list[Call]:
    was_watched = (step.graph and step.graph.channels is not None) or any(isinstance(each, TaskRun) for each in notes)
    if (noted := [note for note in notes if isinstance(note, Call)]) or was_watched:
        return noted
    return [call for task in tasks if task.node != START for call in _infer(task, state)]


def _infer(task: Task, state: Mapping[str, Value]) -> Iterator[Call]:
    """A message that a node wrote by hand has no provider's metadata, and tells of no call."""
    for channel, written in task.writes:
        items = listed(written)
        if not is_conversation(items):
            continue
        held = state.get(channel)
        before = held[-max(_RECENT_MESSAGES, len(items)) :] if isinstance(held, list) else []
        old_ids = set(map(id_of, before)) - {None}
        for item in items:
            message = as_message(item)
            if message is None or message.id in old_ids:
                continue
            if message.role == "ai" and _is_from_a_model(item):
                yield _model_call(task, item, message)
            elif message.answers and (call := _tool_call(task, message, [*before, *items])):
                yield call


def _is_from_a_model(item: Value) -> bool:
    known = (("usage_metadata",), ("response_metadata", "model_name"), ("response_metadata", "model"))
    return any(isinstance(at(item, path), str | dict) for path in known)


def _model_call(task: Task, item: Value, reply: Message) -> Call:
    metadata = response_metadata(item)

    def said(*keys: str) -> str | None:
        return next((text for key in keys if isinstance(text := metadata.get(key), str)), None)

    return Call(
        task_id=task.id,
        node=task.node,
        kind="model",
        name=said("model_name", "model") or "model",
        started_at=0.0,
        seconds=0.0,
        reply=(reply,),
        stop_reason=stop_reason_in(metadata),
        settings=ModelSettings(said("model_provider")),
        tokens=TokenCounts(**token_fields(at(item, ("usage_metadata",)), metadata)),
        inferred=True,
    )


def _tool_call(task: Task, result: Message, conversation: Sequence[Value]) -> Call | None:
    for item in filter(_is_from_a_model, reversed(conversation)):
        for asked in message.tool_calls if (message := as_message(item)) else ():
            if asked.id == result.answers and not asked.problem:
                prompt = (Message("input", asked.args),)
                return Call(task.id, task.node, "tool", asked.name, 0.0, 0.0, prompt, (result,), inferred=True)
    return None
