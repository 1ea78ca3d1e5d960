"""Chat messages, read from the shapes in which LangChain stores and accepts them."""

from dataclasses import dataclass, field, replace
from typing import Any

from backedge.model.values import Object, Value, at, json_text, parts, remembered

_NOT_SENT = ("tool_calls", "parsed")
"""Of a message's `additional_kwargs`, these repeat what it holds elsewhere."""
_ROLES = {
    **{role: role for role in ("human", "ai", "system", "tool", "function", "remove")},
    "user": "human",
    "assistant": "ai",
    "developer": "system",
    "AIMessageChunk": "ai",
}


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str | None
    name: str
    args: str
    """As JSON text."""
    problem: str | None = None
    """Why the call is invalid, if it is. No tool runs from such a call."""


@dataclass(frozen=True, slots=True)
class Message:
    role: str
    text: str
    id: str | None = None
    name: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    answers: str | None = None
    """The id of the tool call whose result this is."""
    failed: bool = False
    extra: str = field(default="", compare=False)
    """In a prompt, JSON for what `text` leaves out: content blocks, and the provider's own fields."""


def is_message(value: Value) -> bool:
    return _role(value) is not None


def is_conversation(value: Value) -> bool:
    return isinstance(value, list) and bool(value) and is_message(value[0]) and is_message(value[-1])


def as_message(value: Value) -> Message | None:
    return remembered(_message, value) if isinstance(value, (dict, Object)) else None


def _message(value: Value) -> Message | None:
    role, fields = _role(value), parts(value)
    if role is None or not isinstance(fields, dict):
        return None
    calls = [_tool_call(call) for call in _items(fields.get("tool_calls")) if isinstance(call, dict)]
    calls += [_invalid_call(call) for call in _items(fields.get("invalid_tool_calls")) if isinstance(call, dict)]
    return Message(
        role=role,
        text=content_text(fields.get("content")),
        id=_string(fields.get("id")),
        name=_string(fields.get("name")),
        tool_calls=tuple(calls),
        answers=_string(fields.get("tool_call_id")),
        failed=fields.get("status") == "error",
    )


def response_metadata(value: Value) -> dict[str, Value]:
    """Returns what a provider said of a stored reply."""
    metadata = parts(at(value, ("response_metadata",)))
    return metadata if isinstance(metadata, dict) else {}


def spoken(role: str, value: Value) -> Message:
    """Returns a call's input or output as a message. `role` is given to a value that is not one already."""
    return (as_message(value) if isinstance(value, Object) else None) or Message(role, as_text(value))


def prompt_message(value: Object) -> Message:
    """Returns a message of a prompt, with all that the model is given of it."""
    if (message := as_message(value)) is None:
        return Message("human", as_text(value))
    content, given = value.fields["content"], value.fields.get("additional_kwargs")
    own = {key: item for key, item in given.items() if item and key not in _NOT_SENT} if isinstance(given, dict) else {}
    extra = ({} if isinstance(content, str) else {"content": content}) | ({"additional_kwargs": own} if own else {})
    return replace(message, extra=json_text(extra)) if extra else message


def as_text(value: Value) -> str:
    return value if isinstance(value, str) else json_text(value)


def from_shorthand(value: Value) -> Value:
    """Spells out the two short forms that LangChain takes for a message: a person's text, and (role, content)."""
    if isinstance(value, str):
        return {"type": "human", "content": value}
    if isinstance(value, list) and len(value) == 2 and _string(value[0]) in _ROLES:
        return {"type": _ROLES[value[0]], "content": value[1]}
    return value


def _role(value: Value) -> str | None:
    fields = parts(value)
    if not isinstance(fields, dict) or "content" not in fields:
        return None
    named = _string(fields.get("role")) or _string(fields.get("type"))
    if named in _ROLES:
        return _ROLES[named]
    if not (isinstance(value, Object) and value.name.endswith(("Message", "MessageChunk"))):
        return None
    # JavaScript's savers store the class alone.
    return named or _ROLES.get(value.name.partition("Message")[0].lower())


def content_text(content: Value) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        return json_text(content)
    return "\n".join(filter(None, map(_block, content)))


def _block(block: Value) -> str:
    if not isinstance(block, dict):
        return content_text(block) if isinstance(block, str) else json_text(block)
    kind = block.get("type", "block")
    if kind in ("tool_use", "tool_call", "function_call"):
        return ""  # Repeats an entry of `tool_calls`.
    if kind in ("thinking", "reasoning") and (thought := _string(block.get(kind))):
        return f"[{kind}] {thought}"
    return block["text"] if isinstance(block.get("text"), str) else f"[{kind}]"


def _tool_call(call: dict[str, Any]) -> ToolCall:
    openai_style = call.get("function")
    details = openai_style if isinstance(openai_style, dict) else call
    args = details.get("args", details.get("arguments", {}))
    return ToolCall(_string(call.get("id")), str(details.get("name")), _string(args) or json_text(args))


def _invalid_call(call: dict[str, Any]) -> ToolCall:
    return replace(_tool_call(call), problem=_string(call.get("error")) or "its arguments did not parse")


def _string(value: Value) -> str | None:
    return value if isinstance(value, str) else None


def _items(value: Value) -> list[Value]:
    return value if isinstance(value, list) else []
