"""JSON Schemas for a graph's input and context, from which the screen builds forms."""

import json
import typing
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import TypeAdapter
from typing_extensions import is_typeddict

from backedge.model import ChannelInfo
from backedge.probe.internals import Graph

MESSAGES = {"type": "array", "x-messages": True}
"""Stands for a list of chat messages, whose real schema runs to a thousand lines."""


def input_schema(graph: Graph, channels: Mapping[str, ChannelInfo]) -> dict[str, Any] | None:
    builder = getattr(graph, "builder", None)
    schema = _attempt(graph.get_input_jsonschema) or (_by_field(builder.input_schema) if builder else None)
    if schema is None:
        return None
    properties = schema.get("properties", {})
    for name, field in properties.items():
        reducer = channels[name].reducer if name in channels else None
        if (
            reducer == "add_messages"
            or (name == "messages" and _may_be_messages(field))
            or (field.get("type") == "array" and 'Message"' in json.dumps(field))
        ):
            properties[name] = dict(MESSAGES)
    if builder:
        schema["required"] = _needed(schema, builder, channels)
    return _without_unused_definitions(schema)


def context_schema(graph: Graph) -> dict[str, Any] | None:
    if graph.context_schema is None:
        return None
    return _attempt(graph.get_context_jsonschema) or _by_field(graph.context_schema)


def _may_be_messages(field: dict[str, Any]) -> bool:
    """A count of messages, or a list of plain strings, takes no chat message."""
    items = field.get("items")
    return field.get("type", "array") == "array" and not (isinstance(items, dict) and items.get("type") == "string")


def _needed(schema: dict[str, Any], builder: Any, channels: Mapping[str, ChannelInfo]) -> list[str]:
    """A TypedDict state calls every key required, though nodes fill most in. A reducer's channel starts by itself."""
    if builder.input_schema is builder.state_schema and is_typeddict(builder.state_schema):
        return []
    return [name for name in schema.get("required", []) if name not in channels or channels[name].initial is None]


def _by_field(schema_type: Any) -> dict[str, Any] | None:
    """Pydantic refuses a `typing.TypedDict` on Python 3.11, and any schema that has one field of a class it lacks."""
    hints = _attempt(lambda: typing.get_type_hints(schema_type))
    if not hints:
        return None
    properties: dict[str, dict[str, Any]] = {}
    definitions: dict[str, Any] = {}
    for name, hint in hints.items():
        properties[name] = _attempt(lambda hint=hint: TypeAdapter(hint).json_schema()) or {}  # type: ignore[misc]
        definitions |= properties[name].pop("$defs", {})
    keys = getattr(schema_type, "__required_keys__", ())
    needed = [name for name in properties if name in keys]
    return {"type": "object", "properties": properties, "required": needed, "$defs": definitions}


def _without_unused_definitions(schema: dict[str, Any]) -> dict[str, Any]:
    unused = schema.pop("$defs", {})
    while used := [name for name in unused if f'"#/$defs/{name}"' in json.dumps(schema)]:
        schema.setdefault("$defs", {}).update({name: unused.pop(name) for name in used})
    return schema


def _attempt(make: Callable[[], dict[str, Any] | None]) -> dict[str, Any] | None:
    try:
        return make()
    except Exception:  # Users' types can fail in any way, and a graph runs well without a form.
        return None
