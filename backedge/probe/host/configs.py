"""Works out a run's config and context: as the user gave them, or as an Agent Server would complete them."""

import dataclasses
import inspect
import re
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from backedge.probe.code.schemas import context_schema
from backedge.probe.internals import Graph

_CONFIG_SCHEMA = re.compile(rb"\bconfig_schema\s*=")


def with_configurable(config: Mapping[str, Any], entries: Mapping[str, Any]) -> dict[str, Any]:
    return {**config, "configurable": {**config.get("configurable", {}), **entries}}


def mirrored(config: Mapping[str, Any], context: Any) -> tuple[Mapping[str, Any], Any]:
    """Returns the config and the context, each with the entries that only the other has."""
    if not isinstance(context, dict | None):
        return config, context
    configurable, context = config.get("configurable", {}), context or {}
    return with_configurable(config, context | configurable), configurable | context


def for_server_run(config: Mapping[str, Any], graph_id: str, thread_id: str) -> dict[str, Any]:
    """Adds the ids that a server sets. LangGraph makes `runtime.server_info` from them."""
    given = config.get("configurable", {})
    ids = {
        "graph_id": given.get("graph_id", graph_id),
        "assistant_id": given.get("assistant_id", str(uuid.uuid5(uuid.NAMESPACE_URL, graph_id))),
        "run_id": str(uuid.uuid4()),
    }
    metadata = {**(config.get("metadata") or {}), **ids}
    return with_configurable({**config, "metadata": metadata}, {**ids, "thread_id": thread_id})


def server_context(graph: Graph, context: Any) -> Any:
    """A server drops the entries that the schema lacks, and gives an empty context sooner than none."""
    if not isinstance(context, dict):
        return context
    schema = context_schema(graph) or {}
    if fields := schema.get("properties"):
        context = {name: value for name, value in context.items() if name in fields}
    # A class cannot be built without its required fields, yet a graph that never reads its context can run.
    is_class = dataclasses.is_dataclass(graph.context_schema) or hasattr(graph.context_schema, "model_fields")
    return None if not context and is_class and schema.get("required") else context


def has_config_schema(graph: Graph, users_files: Iterable[str]) -> bool:
    """Says whether the graph's nodes expect their context under `configurable`.

    LangGraph files the older `config_schema` as `context_schema` and forgets which it was given: only the source tells.
    """
    if graph.context_schema is None:
        return False
    files = set(users_files)
    with suppress(TypeError, OSError):
        files.add(inspect.getfile(graph.context_schema))
    return any(_CONFIG_SCHEMA.search(path.read_bytes()) for path in map(Path, files) if path.is_file())
