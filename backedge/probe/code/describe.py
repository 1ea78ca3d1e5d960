"""Reads a compiled graph's structure into plain data.

Edges come from the builder, because `get_graph()` invents some and drops others where a route is not declared.
"""

import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any

from langgraph.channels.base import BaseChannel
from langgraph.errors import EmptyChannelError
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from backedge.model import END, START, ChannelInfo, Edge, GraphInfo, NodeInfo, SourceSpan
from backedge.model.conventions import is_state, node_name
from backedge.model.packing import pack
from backedge.model.values import to_json
from backedge.probe.code.reducers import declaration_of, ignored_reducer, reducer_name, reducer_of
from backedge.probe.code.schemas import context_schema, input_schema
from backedge.probe.code.spans import middleware_of, read, source_of, tools_of
from backedge.probe.internals import Graph, branches_of, restored
from backedge.probe.serde import plain

_MAX_NESTING = 12
_structures: weakref.WeakKeyDictionary[Graph, GraphInfo] = weakref.WeakKeyDictionary()
_packed: dict[int, bytes] = {}
"""By the `id` of a structure that is alive."""


def describe(graph: Graph) -> GraphInfo:
    """Adds the schemas for forms, which only a hosted graph has a use for."""
    info = structure_of(graph)
    return replace(info, input_schema=input_schema(graph, info.channels or {}), context_schema=context_schema(graph))


def structure_of(graph: Graph, nesting: int = 0) -> GraphInfo:
    """Looks at each graph once, however often it runs. It reads no file: `with_sources` does that."""
    if graph not in _structures:
        _structures[graph] = _read_structure(graph, nesting)
    return _structures[graph]


def with_sources(graph: GraphInfo) -> GraphInfo:
    """Reads the source of each definition in a structure."""
    return replace(
        graph,
        nodes={name: _node_with_sources(node) for name, node in graph.nodes.items()},
        channels={name: _channel_with_sources(name, each) for name, each in (graph.channels or {}).items()},
        subgraphs={name: with_sources(each) for name, each in graph.subgraphs.items()},
    )


def packed_with_sources(graph: GraphInfo) -> bytes:
    if id(graph) not in _packed:
        _packed[id(graph)] = pack(with_sources(graph))
        weakref.finalize(graph, _packed.pop, id(graph), None)
    return _packed[id(graph)]


def _node_with_sources(node: NodeInfo) -> NodeInfo:
    routers = [
        (span, reads) for each, reads in zip(node.routers, node.router_reads, strict=True) if (span := read(each))
    ]
    return replace(
        node,
        source=read(node.source),
        routers=tuple(span for span, _ in routers),
        router_reads=tuple(reads for _, reads in routers),
        tools=_read_all(node.tools),
        middleware=_read_all(node.middleware),
    )


def _read_all(spans: Mapping[str, SourceSpan]) -> dict[str, SourceSpan]:
    return {name: span for name, each in spans.items() if (span := read(each))}


def _channel_with_sources(name: str, channel: ChannelInfo) -> ChannelInfo:
    ignored = channel.ignored
    ignored = ignored and replace(ignored, declaration=declaration_of(name, read(ignored.declaration)))
    return replace(channel, ignored=ignored, reducer_source=read(channel.reducer_source))


def with_subgraph(graph: GraphInfo, path: Sequence[str], subgraph: GraphInfo) -> GraphInfo | None:
    """Returns None where the path is not one of nodes, as when a `@task` calls the subgraph."""
    node, *rest = path
    if node not in graph.nodes or len(path) > _MAX_NESTING:
        return None
    inner = (graph.subgraphs.get(node) and with_subgraph(graph.subgraphs[node], rest, subgraph)) if rest else subgraph
    return replace(graph, subgraphs={**graph.subgraphs, node: inner}) if inner else None


def is_same_code(one: GraphInfo, other: GraphInfo) -> bool:
    """Subgraphs are not compared, since running may have shown more of them."""
    return one is other or replace(one, subgraphs={}) == replace(other, subgraphs={})


def _read_structure(graph: Graph, nesting: int) -> GraphInfo:
    builder: StateGraph[Any] | None = getattr(graph, "builder", None)
    edges = _declared_edges(builder) if builder else _functional_edges(graph)
    nodes = {START: NodeInfo()} | {node_name(name): _node(graph, name) for name in graph.nodes}
    if any(edge.target == END for edge in edges):
        nodes[END] = NodeInfo()
    channels = {
        name: _channel(name, each, builder)
        for name, each in graph.channels.items()
        if is_state(name) and isinstance(each, BaseChannel)
    }
    inner = graph.get_subgraphs() if nesting < _MAX_NESTING else ()
    return GraphInfo(
        name=graph.get_name(),
        nodes=nodes,
        edges=edges,
        channels=channels,
        subgraphs={
            node_name(name): structure_of(sub, nesting + 1)
            for name, sub in inner
            if isinstance(sub, Pregel) and sub is not graph
        },
        interrupt_before=_static_breakpoints(graph, graph.interrupt_before_nodes),
        interrupt_after=_static_breakpoints(graph, graph.interrupt_after_nodes),
        validates=builder is not None and hasattr(builder.state_schema, "model_validate"),
        spellings={each: node_name(name) for name in graph.nodes for each in (f"{name}", str(name)) if each != name},
    )


def _declared_edges(builder: StateGraph[Any]) -> tuple[Edge, ...]:
    edges: dict[tuple[str, str], Edge] = {}
    for source, target in (
        *builder.edges,
        *((s, target) for sources, target in builder.waiting_edges for s in sources),
    ):
        edges[source, target] = Edge(node_name(source), node_name(target))
    for source, target, label in _conditional_links(builder):
        edge = edges.setdefault((source, target), Edge(node_name(source), node_name(target), conditional=True))
        if label and edge.conditional:
            edges[source, target] = replace(edge, label=f"{edge.label} / {label}" if edge.label else label)
    # The builder keeps edges in sets, and which edges count as leading back depends on their order.
    order = {name: index for index, name in enumerate((START, *builder.nodes, END))}
    known = [edge for edge in edges.values() if edge.source in order and edge.target in order]
    return tuple(sorted(known, key=lambda edge: (order[edge.source], order[edge.target])))


def _conditional_links(builder: StateGraph[Any]) -> Iterator[tuple[str, str, str]]:
    """(source, target, label). A router whose every key is its own target gives no labels."""
    for source, branches in builder.branches.items():
        for branch in branches.values():
            ends = branch.ends or {}
            named = any(key != target for key, target in ends.items())
            yield from ((source, target, _label(key) if named else "") for key, target in ends.items())
    for source, spec in builder.nodes.items():
        labels = spec.ends if isinstance(spec.ends, dict) else {}
        yield from ((source, target, str(labels.get(target) or "")) for target in spec.ends or ())
        if handler := getattr(spec, "error_handler_node", None):
            yield source, handler, "error"


def _label(key: object) -> str:
    return "END" if key == END else key.name if isinstance(key, Enum) else str(key)


def _functional_edges(graph: Graph) -> tuple[Edge, ...]:
    entries = [name for name, node in graph.nodes.items() if START in node.triggers]
    return tuple(edge for name in entries for edge in (Edge(START, name), Edge(name, END)))


def _node(graph: Graph, name: str) -> NodeInfo:
    node = graph.nodes[name]
    builder: StateGraph[Any] | None = getattr(graph, "builder", None)
    branches = branches_of(graph).get(name, {}).values()
    routers = [(span, branch.input_schema) for branch in branches if (span := source_of(branch.path))]
    schemas = builder.schemas if builder else {}
    return NodeInfo(
        source=source_of(node.bound) if name != START else None,
        routers=tuple(span for span, _ in routers),
        router_reads=tuple(tuple(schemas[hint]) if hint in schemas else None for _, hint in routers),
        triggers=() if builder else tuple(node.triggers),
        reads=(node.channels,) if isinstance(node.channels, str) else tuple(node.channels),
        tools=tools_of(node.bound),
        middleware=middleware_of(node.bound),
    )


def _channel(name: str, channel: BaseChannel[Any, Any, Any], builder: StateGraph[Any] | None) -> ChannelInfo:
    kind, reducer = type(channel).__name__, reducer_of(channel)
    if kind == "LastValue" and builder and (ignored := ignored_reducer(builder.schemas, name)):
        return ChannelInfo(kind, ignored=ignored)
    if reducer is None:
        # Any other kind that is not LangGraph's own decides for itself what to make of writes.
        collects = kind == "Topic" or not type(channel).__module__.startswith("langgraph.")
        return ChannelInfo(kind, kind if collects else None)
    try:
        initial = to_json(plain(restored(channel, {}, name).get()), exact=True)
    except EmptyChannelError:
        initial = None
    return ChannelInfo(kind, reducer_name(reducer), initial, reducer_source=source_of(reducer))


def _static_breakpoints(graph: Graph, nodes: Any) -> tuple[str, ...]:
    return tuple(node_name(name) for name in (graph.nodes if nodes == "*" else nodes or ()) if name != START)
