"""What makes two calls the same request."""

from operator import attrgetter

from backedge.history.calls import parsed
from backedge.history.requests import tool_name
from backedge.model import Call, Message, Value
from backedge.model.checksums import changed_secrets
from backedge.model.headers import header_counts
from backedge.model.notes import Reuse
from backedge.model.values import same
from backedge.model.verdicts import CHECKSUMS
from backedge.replays.differences import secrets_difference
from backedge.replays.earlier import as_kept_with
from backedge.replays.matchers import Matching
from backedge.replays.values import likeness, value_difference

TRANSPORT = frozenset(
    {"stream", "streaming", "stream_options", "stream_usage", "max_retries", "timeout", "default_request_timeout"}
    | {"request_timeout", "base_url", "disable_streaming", "verbose"}
)
"""The parameters that say how a request travels, and not what it asks."""

_SENT = attrgetter("role", "text", "name", "tool_calls", "answers", "failed", "extra")


def match(recorded: Call, call: Call, matching: Matching | None) -> Reuse | None:
    """Says how well a call's request matches a recorded one, as `likeness` does."""
    if len(recorded.prompt) != len(call.prompt) or (recorded.name != call.name and call.kind != "http"):
        return None
    if _changed_secrets(recorded, call, matching):
        return None
    if _is_plainly_equal(recorded, call := as_kept_with(recorded, call)):
        return "exact"
    return likeness(request_of(recorded), request_of(call), matching)


def request_difference(recorded: Call, call: Call, matching: Matching) -> str:
    lines = value_difference(request_of(recorded), request_of(as_kept_with(recorded, call)), matching)
    return lines or secrets_difference(_changed_secrets(recorded, call, matching))


def _changed_secrets(recorded: Call, call: Call, matching: Matching | None) -> list[str]:
    old, new = (each.replay.basis.get(CHECKSUMS, "").split() for each in (recorded, call))
    return changed_secrets(old, new, [*matching.made] if matching else ()) if old != new else []


def request_of(call: Call) -> Value:
    """Returns all that a call asks, in a form that reads well in a diff."""
    headers = {"headers": call.replay.headers} if call.replay.headers else {}
    if call.kind != "model":
        return {call.kind: call.name, "arguments": call.replay.arguments, **headers}
    given = {**(call.replay.arguments or {}), **(call.settings.parameters or {})}
    request = {
        "model": call.name,
        "messages": [as_sent(message) for message in call.prompt],
        # Some libraries offer them in the order of a set.
        "tools": [{tool_name(schema): schema} for schema in sorted(call.settings.tools, key=tool_name)],
        "parameters": {key: _counted(key, value) for key, value in given.items() if key not in TRANSPORT},
    }
    return request | headers


def _counted(name: str, parameter: Value) -> Value:
    """Leaves out the headers that do not count, of those that a model's call adds."""
    if not isinstance(parameter, dict) or not name.endswith(("headers", "kwargs")):
        return parameter
    return {key: _counted(key, each) for key, each in parameter.items() if "kwargs" in name or header_counts(key)}


def _is_plainly_equal(one: Call, other: Call) -> bool:
    """A quick test for the usual case, which spares a long conversation from being spelled out at each call."""
    are_models = one.kind == other.kind == "model"
    return (
        are_models
        and same(_beside_prompt(one), _beside_prompt(other))
        and [*map(_SENT, one.prompt)] == [*map(_SENT, other.prompt)]
    )


def as_sent(message: Message) -> dict[str, Value]:
    """Returns a message of a prompt as LangChain takes one."""
    calls = [{"name": each.name, "args": parsed(each.args), "id": each.id} for each in message.tool_calls]
    optional = {"name": message.name, "tool_calls": calls, "tool_call_id": message.answers}
    optional["status"] = "error" if message.failed else None
    extra = parsed(message.extra) if message.extra else {}
    given = {key: value for key, value in optional.items() if value} | (extra if isinstance(extra, dict) else {})
    return {"role": message.role, "content": message.text, **given}


def _beside_prompt(call: Call) -> list[Value]:
    return [call.name, [*call.settings.tools], call.settings.parameters, call.replay.arguments, call.replay.headers]
