"""A call's request and its answer as a person edits them."""

import json
import uuid
from dataclasses import replace
from typing import Literal, NamedTuple

from backedge.errors import BackedgeError
from backedge.model import ABSENT, Answer, Call, Value, masks
from backedge.model.values import at, to_json
from backedge.model.verdicts import MODEL_FIELDS, Trial
from backedge.project.files import parse_json
from backedge.replays.requests import TRANSPORT, as_sent

Part = Literal["model", "parameters", "tools", "messages"] | int
"""A number is the index of one message."""
_REPLY = '{"content": "…", "tool_calls": [{"name": "…", "args": {}}]}'


class Text(NamedTuple):
    text: str
    is_json: bool = False


def trial_of(call: Call) -> Trial:
    """Returns a model call's request, to be sent as it was."""
    given = (call.settings.parameters or {}).items()
    parameters = {key: value for key, value in given if key not in TRANSPORT and key not in MODEL_FIELDS}
    return Trial(call.name, call.name, tuple(map(as_sent, call.prompt)), parameters, call.settings.tools)


def text_of(trial: Trial, part: Part) -> Text:
    if not isinstance(part, int):
        return Text(trial.model) if part == "model" else _as_json(getattr(trial, part))
    message = trial.messages[part]
    is_plain = isinstance(message["content"], str) and "tool_calls" not in message
    return Text(message["content"]) if is_plain else _as_json(message)


def with_text(trial: Trial, part: Part, text: str) -> Trial:
    """Raises `BackedgeError` for text that cannot be that part."""
    value: Value = parse_json(text, "This") if text_of(trial, part).is_json else text
    if part == "model":
        _check(text.strip(), "Give a model's name.")
        return replace(trial, model=text.strip())
    if part == "parameters":
        _check(isinstance(value, dict), "The parameters are a JSON object.")
        return replace(trial, parameters=value)
    if part == "tools":
        _check(isinstance(value, list), "The tools are a JSON array.")
        return replace(trial, tools=tuple(value))
    if isinstance(part, int):
        message = value if text_of(trial, part).is_json else trial.messages[part] | {"content": text}
        value = [*trial.messages[:part], message, *trial.messages[part + 1 :]]
    messages = value if isinstance(value, list) else []
    is_sound = messages and all(isinstance(each, dict) and {"role", "content"} <= each.keys() for each in messages)
    _check(is_sound, 'Each message is an object with a "role" and "content".')
    return replace(trial, messages=tuple(messages))


def answer_text(call: Call) -> Text:
    """Returns the text from which a person may write another answer to a call."""
    reply = call.reply[0] if call.reply else None
    value = call.replay.answer.value if call.replay.answer else None
    if call.kind == "model" and call.settings.tools:
        sent = as_sent(reply).get("tool_calls", ()) if reply else ()
        calls = [{"name": each["name"], "args": each["args"]} for each in sent]
        return _as_json({"content": reply.text if reply else "", "tool_calls": calls})
    if call.kind == "tool" and not isinstance(value, str | None):
        return _as_json(value)
    return Text(reply.text if reply else "")


def answer_from(call: Call, text: str) -> Answer:
    """Raises `BackedgeError` for text that cannot answer the call."""
    masks.refuse_mask(text)
    value = parse_json(text, "This") if answer_text(call).is_json else text
    if call.kind == "tool":
        return Answer(value)
    if call.kind == "http":
        recorded = (call.replay.answer and call.replay.answer.value) or {"status": 200, "headers": []}
        return Answer({**recorded, "status": recorded["status"] if recorded["status"] < 400 else 200, "body": text})
    said = value if call.settings.tools else {"content": text}
    content, calls = at(said, ("content",)), said.get("tool_calls", []) if isinstance(said, dict) else None
    are_calls = isinstance(calls, list) and all(
        isinstance(at(each, ("name",)), str) and isinstance(at(each, ("args",)), dict) for each in calls
    )
    _check(isinstance(content, str) and are_calls, f"A reply is written as {_REPLY}.")
    message = {"$": "AIMessage", "type": "ai", "content": content}
    message["tool_calls"] = [
        {"name": each["name"], "args": each["args"], "id": f"call_{uuid.uuid4().hex}"} for each in calls or ()
    ]
    if _was_parsed(call) and not calls:
        message["additional_kwargs"] = {"parsed": parse_json(content, "The call has a response format, and this reply")}
    return Answer({"generations": [{"message": message}], "llm_output": None})


def in_place_of(call: Call, tried: Call) -> Answer:
    """Returns a trial's answer, to stand for the call's. A trial had only the schema of a response format."""
    assert tried.replay.answer
    answer, reply = tried.replay.answer, tried.reply[0]
    if _was_parsed(call) and not reply.tool_calls:
        return answer_from(replace(call, settings=replace(call.settings, tools=())), reply.text)
    return answer


def _was_parsed(call: Call) -> bool:
    answer = call.replay.answer or Answer()
    generations = answer.value["generations"] if answer.value else answer.chunks
    return any(at(each, ("message", "additional_kwargs", "parsed")) not in (None, ABSENT) for each in generations)


def _as_json(value: Value) -> Text:
    return Text(json.dumps(to_json(value), indent=2, ensure_ascii=False), is_json=True)


def _check(is_sound: object, problem: str) -> None:
    if not is_sound:
        raise BackedgeError(problem)
