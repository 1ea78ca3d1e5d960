"""Reads what LangChain's callbacks tell of a model call, beyond its messages, into the fields of a `Call`."""

import copy
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import ormsgpack
from langchain_core.outputs import Generation
from pydantic import BaseModel, PydanticUserError

from backedge.model.packing import pack
from backedge.model.providers import stop_reason_in, token_fields
from backedge.probe.conversations import pack_builtins
from backedge.probe.standins import safe_repr

_OF_TOOL_CALLS = ("tool_calls", "function_call")


def request_fields(
    metadata: Mapping[str, Any], invocation: Mapping[str, Any]
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """Returns the short fields, and the long ones packed."""
    given = {key: value for key, value in invocation.items() if value is not None and key != "_type"}
    tools = _packed(given.pop("tools")) if isinstance(given.get("tools"), list | tuple) else None
    provider = metadata.get("ls_provider")
    fields = {
        "provider": provider if isinstance(provider, str) else None,
        "parameters": _snapshot(given) if given else {},
    }
    return fields, {"tools": tools} if tools else {}


def reply_fields(first: Generation) -> dict[str, Any]:
    """Each of several choices repeats the usage of the whole call, so the first is enough."""
    message = getattr(first, "message", None)
    metadata = {**(first.generation_info or {}), **getattr(message, "response_metadata", {})}
    return token_fields(getattr(message, "usage_metadata", None), metadata) | {
        "stop_reason": stop_reason_in(metadata),
        "blocks": _blocks(message) if message else (),
    }


def _blocks(message: Any) -> tuple[Any, ...]:
    extras = {key: value for key, value in message.additional_kwargs.items() if value and key not in _OF_TOOL_CALLS}
    if isinstance(message.content, str) and not extras:
        return ()
    blocks = [{"type": "text", "text": message.content}] if isinstance(message.content, str) else message.content
    # Before LangChain 1 there are only the provider's blocks. A translator gets a copy, which it may change.
    with suppress(Exception):
        blocks = copy.deepcopy(message).content_blocks
    refusal = [{"type": "refusal", "refusal": extras["refusal"]}] if "refusal" in extras else []
    return tuple(_snapshot([*blocks, *refusal]))


def _packed(value: Any) -> bytes:
    try:
        return pack_builtins(value)
    except ormsgpack.MsgpackEncodeError:
        return pack(_snapshot(value))


def _snapshot(value: Any) -> Any:
    """Returns a copy in JSON's types, which later changes to the program's objects do not reach."""
    return json.loads(json.dumps(value, default=_spelled, skipkeys=True))


def _spelled(value: Any) -> Any:
    if isinstance(value, type) and issubclass(value, BaseModel):  # A response format.
        with suppress(PydanticUserError):
            return value.model_json_schema()
    return safe_repr(value, 10_000)
