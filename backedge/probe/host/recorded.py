"""Gives a graph what a recording holds of its caller: an input, or a state that `update_state` made.

The recording's word builds no class. Where a value was an object of the user's, the graph's own annotations build it.
"""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Send

from backedge.errors import BackedgeError
from backedge.model import START, Object, Value
from backedge.model.protocol import Restore
from backedge.model.values import same
from backedge.probe.code.reducers import reducer_of
from backedge.probe.host.edits import overwrite, typed
from backedge.probe.intercept.freezing import from_stored
from backedge.probe.internals import Graph
from backedge.probe.internals.hosting import route_to, with_editor
from backedge.probe.serde import plain


def recorded_input(graph: Graph, stored: Value) -> Any:
    builder = getattr(graph, "builder", None)
    if builder and isinstance(stored, dict):
        return {name: _built(_annotation(graph, name), value, name) for name, value in stored.items()}
    return _built(builder.input_schema if builder else _annotation(graph, START), stored, "input")


def restore(graph: Graph, config: RunnableConfig, action: Restore) -> None:
    if gone := [node for node in (*action.next, *dict(action.sends)) if node not in graph.nodes]:
        raise BackedgeError(f"The recorded run went on to {gone[0]}, which this graph lacks.")
    writes: dict[str, Any] = {route_to(graph, node): None for node in action.next}
    for name in action.values.keys() & graph.channels.keys():
        value = _built(_annotation(graph, name), action.values[name], name)
        writes[name] = overwrite(value) if reducer_of(graph.channels[name]) else value
    sends = [Send(node, from_stored(argument)) for node, argument in action.sends]
    with_editor(graph, [START], writes, sends, routes=False).update_state(config, None, as_node=START)


def _annotation(graph: Graph, channel: str) -> Any:
    return getattr(graph.channels.get(channel), "ValueType", Any)


def _built(annotation: Any, stored: Value, name: str) -> Any:
    try:
        value = from_stored(stored)
    except (ValueError, TypeError, KeyError) as error:
        raise BackedgeError(f"The recorded {name} cannot be given to the graph: {error}.") from error
    is_as_recorded = not isinstance(stored, Object | list | dict) or same(plain(value), stored)
    return value if is_as_recorded else typed(annotation, value, None, strict=False)
