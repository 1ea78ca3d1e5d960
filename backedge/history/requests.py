"""A model call's request: what takes up its context, and how it differs from the same agent's call before."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import NamedTuple

from backedge.history.calls import calls_from
from backedge.history.diff import Delta, diff
from backedge.history.instances import instance_of
from backedge.history.thread import History
from backedge.history.timeline import Line
from backedge.model import Call, Entry, Message, Value
from backedge.model.values import at, json_text

FORMAT_KEYS = ("response_format", "output_format", "format", "response_json_schema", "response_schema")
"""The parameters under which providers take a response format."""
TOOL_RESULTS = "tool results"
_PARTS = {"system": "system prompt", "human": "human messages", "ai": "model's replies", "tool": TOOL_RESULTS}


@dataclass(frozen=True)
class RequestChange:
    kept: int
    """How many messages the two requests share."""
    added: tuple[Message, ...]
    removed: tuple[Message, ...]
    settings: tuple[Delta, ...]
    """What differs in the tools, by their names, and in the parameters."""


class WholeCall(NamedTuple):
    call: Call
    change: RequestChange | None
    """How a model's request differs from the same node's request before."""


def read_call(history: History, line: Line, checkpoint_id: str, position: int) -> WholeCall:
    """Reads one of the calls of the tasks that started from a checkpoint."""
    step = history.step(history.timeline.outlines[checkpoint_id])
    call = calls_from(step)[position]
    earlier = call_before(history, line, step.entry, call) if call.kind == "model" and not call.inferred else None
    return WholeCall(call, change_between(earlier, call) if earlier else None)


def tool_name(schema: Value) -> str:
    names = (at(schema, path) for path in (("function", "name"), ("name",), ("toolSpec", "name"), ("type",)))
    return next((name for name in names if isinstance(name, str)), "tool")


def tool_parameters(schema: Value) -> dict[str, Value]:
    """Returns the schema of each of a tool's arguments, by its name."""
    paths = (("function", "parameters"), ("parameters",), ("input_schema",), ("toolSpec", "inputSchema", "json"))
    return next((each for path in paths if isinstance(each := at(schema, (*path, "properties")), dict)), {})


def context_of(call: Call) -> list[tuple[str, int]]:
    """Returns the characters in each part of a request, largest first. Only the provider can count their tokens."""
    sizes: Counter[str] = Counter()
    for message in call.prompt:
        size = len(message.text) + sum(len(each.name) + len(each.args) for each in message.tool_calls)
        sizes[_PARTS.get(message.role, "other messages")] += size
    sizes["tool schemas"] = _characters(call.settings.tools)
    sizes["response format"] = _characters(
        value for key, value in (call.settings.parameters or {}).items() if key in FORMAT_KEYS
    )
    return (+sizes).most_common()


def change_between(old: Call, new: Call) -> RequestChange:
    start = shared_messages(old.prompt, new.prompt)
    before, after = old.prompt[start:], new.prompt[start:]
    edits = SequenceMatcher(None, _sent(before), _sent(after)).get_opcodes()
    added = tuple(message for tag, _, _, begin, end in edits if tag != "equal" for message in after[begin:end])
    removed = tuple(message for tag, begin, end, _, _ in edits if tag != "equal" for message in before[begin:end])
    comparable = old.settings.parameters is not None and new.settings.parameters is not None
    settings = tuple(diff(_settings(old), _settings(new))) if comparable else ()
    return RequestChange(len(new.prompt) - len(added), added, removed, settings)


def shared_messages(old: Sequence[Message], new: Sequence[Message]) -> int:
    """Returns how many messages two prompts start with alike."""
    if old == new[: len(old)]:
        return len(old)
    return next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(new))


def call_before(history: History, line: Line, entry: Entry, call: Call) -> Call | None:
    """Returns the model call that the same node made last, in the same run of its graph, up to a checkpoint."""
    for outline in reversed(line):
        here = outline.entry
        ran = here.id == entry.id or any(task.node == call.node for task in here.tasks)
        if ran and here.id <= entry.id and instance_of(here) == instance_of(entry):
            earlier = [note for note in history.notes(here.id) if isinstance(note, Call) and _comes_before(note, call)]
            if earlier:
                return max(earlier, key=lambda each: each.started_at)
    return None


def _comes_before(other: Call, call: Call) -> bool:
    has_ended = other.started_at + other.seconds <= call.started_at and other.started_at < call.started_at
    return (other.kind, other.node) == ("model", call.node) and has_ended


def _sent(messages: Sequence[Message]) -> list[tuple[object, ...]]:
    """A message's id is not sent."""
    return [(each.role, each.text, each.name, each.tool_calls, each.answers) for each in messages]


def _settings(call: Call) -> dict[str, Value]:
    return {**(call.settings.parameters or {}), "tools": {tool_name(schema): schema for schema in call.settings.tools}}


def _characters(values: Iterable[Value]) -> int:
    return sum(len(json_text(value)) for value in values)
