"""Applies a person's edits to a checkpoint: typed, checked, previewed, and only then stored."""

import copy
import dataclasses
import pkgutil
from collections.abc import Mapping
from typing import Any, cast

import langgraph.types
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel
from langgraph.types import Send
from pydantic import BaseModel, TypeAdapter, ValidationError

from backedge.errors import BackedgeError
from backedge.model import GraphInfo, Object, Unknown, Value, masks
from backedge.model.conventions import BRANCH, JOIN, SENDS, is_state, namespace_of, next_nodes, route_of
from backedge.model.protocol import Edit, Fork, Preview
from backedge.model.values import parts
from backedge.probe.code.failures import failure_of
from backedge.probe.code.reducers import reducer_name, reducer_of
from backedge.probe.host.factories import RunOnLoop
from backedge.probe.internals import Graph, restored
from backedge.probe.internals.hosting import as_subgraph, route_to, with_editor
from backedge.probe.serde import plain


def check_edits(
    root: Graph, info: GraphInfo, config: RunnableConfig, saved: CheckpointTuple, fork: Fork
) -> tuple[dict[str, Any], Preview]:
    """Returns the writes and their effect, or raises for an edit that the graph could not take. It stores nothing."""
    graph = _graph_at(root, info, fork)
    before = {name: value for name, value in saved.checkpoint["channel_values"].items() if is_state(name)}
    if any(type(channel).__name__ == "DeltaChannel" for channel in graph.channels.values()):
        before |= graph.get_state(_address(root, graph, config)).values
    writes, after = {}, {}
    for edit in fork.edits:
        if edit.channel not in graph.channels or not is_state(edit.channel):
            known = ", ".join(filter(is_state, graph.channels))
            raise BackedgeError(f"The state has no field {edit.channel!r}. It has: {known}.")
        masks.refuse_mask(edit.value)
        try:
            writes[edit.channel], after[edit.channel] = _reduce(graph, edit, before)
        except Exception as error:  # Constructors and reducers are the user's code.
            raise BackedgeError(f"{edit.channel}: {_explain(error)}") from error
    _check_state_model(graph, before | after, after.keys())
    level = info.at(info.path_of(namespace_of(fork.place.ns)))
    specs: Mapping[str, Any] = graph.channels
    channels = {name: restored(specs[name], before, name) for name in after}
    old = _plain({name: channel.get() for name, channel in channels.items() if channel.is_available()})
    return writes, Preview(old, _plain(writes), _plain(after), level.channels if level else None)


def store_edits(
    root: Graph,
    info: GraphInfo,
    config: RunnableConfig,
    saved: CheckpointTuple,
    fork: Fork,
    writes: Mapping[str, Any],
    run: RunOnLoop | None,
) -> RunnableConfig:
    """Returns the new checkpoint's address. The authors' routers run again: with `run`, as `ainvoke` would run them."""
    graph = _graph_at(root, info, fork)
    stored = saved.checkpoint["channel_values"]
    kept = {target for source, target in fork.routes if _chosen_by_command(graph, source, target)}
    routes = {route: None for target in kept if (route := route_to(graph, target)) in stored}
    # Writing to a complete join again changes nothing, and LangGraph would take that as time to run deferred nodes.
    joined = {route_of(channel) for channel in stored if channel.startswith(JOIN)}
    routes |= {
        BRANCH + node: None for node in next_nodes(saved.checkpoint) if node in joined and BRANCH + node not in stored
    }
    sends = [send for send in stored.get(SENDS, ()) if isinstance(send, Send) and send.node in kept]
    editor = with_editor(graph, fork.authors, {**writes, **routes}, sends)
    address = _address(root, graph, config)
    if run:
        return cast(RunnableConfig, run(editor.aupdate_state(address, None, as_node=fork.authors[0])))
    return editor.update_state(address, None, as_node=fork.authors[0])


def _plain(values: Mapping[str, Any]) -> dict[str, Value]:
    return {name: plain(value) for name, value in values.items()}


def _address(root: Graph, graph: Graph, config: RunnableConfig) -> RunnableConfig:
    return config if graph is root else merge_configs(config, as_subgraph(root))


def _graph_at(root: Graph, info: GraphInfo, fork: Fork) -> Graph:
    graph: object = root
    for node in info.path_of(namespace_of(fork.place.ns)):
        graph = dict(graph.get_subgraphs()).get(node) if isinstance(graph, Pregel) else None
    if not isinstance(graph, Pregel) or not hasattr(graph, "builder"):
        raise BackedgeError("Only the state of a StateGraph can be edited.")
    if not fork.authors or (gone := [node for node in fork.authors if node not in graph.nodes]):
        cause = f"the graph no longer has {gone[0]}, which produced it" if fork.authors else "no node produced it"
        raise BackedgeError(f"This checkpoint cannot be edited: {cause}. Choose another.")
    return graph


def _chosen_by_command(graph: Any, source: str, target: str) -> bool:
    """Says whether no edge or router of the source would lead there again."""
    builder = graph.builder
    if target not in graph.nodes or (source, target) in builder.edges:
        return False
    declared = (builder.nodes[source].ends or ()) if source in builder.nodes else ()
    return target in declared or not builder.branches.get(source)


def _reduce(graph: Graph, edit: Edit, before: Mapping[str, Any]) -> tuple[Any, Any]:
    """Returns the write that an edit stands for, and the channel's value after it."""
    spec: Any = graph.channels[edit.channel]
    value = _revive(edit.value)
    reducer = reducer_of(spec)
    # A reducer may take another type than it gives; the channel's own type describes only what it gives.
    replaces = reducer is None or edit.overwrite
    if replaces and reducer is not None and reducer_name(reducer) == "add_messages":
        value = reducer([], value)
    elif type(spec).__name__ != "Topic":
        value = typed(spec.ValueType, value, before.get(edit.channel), strict=replaces)
    write = overwrite(value) if edit.overwrite and reducer is not None else value
    channel = restored(
        spec,
        copy.deepcopy({edit.channel: before[edit.channel]}) if reducer and edit.channel in before else {},
        edit.channel,
    )
    channel.update([copy.deepcopy(write)])
    return write, channel.get()


def overwrite(value: Any) -> Any:
    if not hasattr(langgraph.types, "Overwrite"):
        raise BackedgeError(
            "to bypass a reducer takes Overwrite, which came with LangGraph 1.0. Edit through the reducer."
        )
    return langgraph.types.Overwrite(value)


def typed(annotation: Any, value: Any, current: Any, *, strict: bool) -> Any:
    """Returns `value` with the classes that the annotation names. With `strict`, another type is an error."""
    try:
        adapter = TypeAdapter(annotation)
        if current is not None:
            adapter.validate_python(current)
    except Exception:
        return value  # Pydantic cannot read the annotation, or the graph itself does not keep to it.
    try:
        built = adapter.validate_python(value)
        if _objects_in(plain(built)) > _objects_in(plain(value)):
            return built
        if strict and built != value and type(built) is not type(value):
            adapter.validate_python(value, strict=True)  # It passed only by conversion, as "3" does for an int.
    except (ValidationError, TypeError):  # LangChain's message union raises TypeError for {"role": …, "content": …}.
        if strict and value is not None:
            raise
    return value


def _objects_in(value: Value) -> int:
    held = parts(value) or ()
    return isinstance(value, Object) + sum(map(_objects_in, held.values() if isinstance(held, dict) else held))


def _check_state_model(graph: Any, values: dict[str, Any], edited: Any) -> None:
    """A Pydantic state has rules that no single annotation shows."""
    schema = graph.builder.state_schema
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        try:
            schema(**values)
        except ValidationError as error:
            if any(not problem["loc"] or problem["loc"][0] in edited for problem in error.errors()):
                raise BackedgeError(_explain(error)) from error


def _revive(value: Value) -> Any:
    """Builds the objects that an edit names. They come from the user's keyboard, and go to the user's own graph."""
    if isinstance(value, list):
        return [_revive(item) for item in value]
    if isinstance(value, dict):
        if value.keys() == {"__unknown__"}:
            value = Unknown(str(value["__unknown__"]))
        else:
            return {key: _revive(item) for key, item in value.items()}
    if isinstance(value, Unknown):
        raise ValueError(f"part of the value is not known ({value.reason}); replace that part")
    if not isinstance(value, Object):
        return value
    cls, fields = pkgutil.resolve_name(f"{value.module}:{value.name}"), _revive(value.fields)
    if not isinstance(cls, type):
        raise TypeError(f"{value.module}.{value.name} is not a class")
    if not (dataclasses.is_dataclass(cls) or hasattr(cls, "model_fields") or hasattr(cls, "_fields")):
        match fields:
            case {"value": str(text)} if hasattr(cls, "fromisoformat"):
                return cls.fromisoformat(text)
            case {"value": argument}:
                return cls(argument)
            case {"args": list(arguments)}:
                return cls(*arguments)
    return cls(**fields)


def _explain(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return failure_of(error).message
    problems = [(".".join(map(str, problem["loc"])), problem["msg"]) for problem in error.errors()[:3]]
    return "; ".join(f"{place}: {message}" if place else message for place, message in problems)
