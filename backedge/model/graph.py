"""What only a graph's code can tell: its declared edges, its reducers, its schemas and its source."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from backedge.model.topology import Edge, Topology


@dataclass(frozen=True)
class SourceSpan:
    """A function's text as it was when the graph was loaded."""

    path: str
    line: int
    text: str

    @property
    def is_users(self) -> bool:
        """False for LangGraph, LangChain and their agents. The user's own graph may be an installed package too."""
        return not re.search(r"-packages/(langchain|langgraph|deepagents)", self.path)


@dataclass(frozen=True)
class NodeInfo:
    source: SourceSpan | None = None
    routers: tuple[SourceSpan, ...] = ()
    triggers: tuple[str, ...] = ()
    """The channels that start the node. Given only for graphs with no builder, where names do not tell."""
    reads: tuple[str, ...] = ()
    """The channels that make up its input."""
    router_reads: tuple[tuple[str, ...] | None, ...] = ()
    """For each router, the channels that its type hint lets through, or None where it has no hint."""
    tools: dict[str, SourceSpan] = field(default_factory=dict)
    """The tools of a `ToolNode`, by name."""
    middleware: dict[str, SourceSpan] = field(default_factory=dict)
    """The user's functions that a library's node wraps, by name."""


@dataclass(frozen=True)
class IgnoredReducer:
    """A reducer in a channel's annotation that LangGraph does not apply."""

    name: str
    nested: bool
    """It is inside another type, such as `Optional`. Otherwise other metadata follows it."""
    declaration: SourceSpan | None = None


@dataclass(frozen=True)
class ChannelInfo:
    kind: str
    """The name of its LangGraph class, such as `LastValue`."""
    reducer: str | None = None
    initial: Any = None
    """What a reducer starts from, as JSON; None where the channel starts with no value."""
    ignored: IgnoredReducer | None = None
    reducer_source: SourceSpan | None = None


@dataclass(frozen=True)
class GraphInfo:
    name: str
    nodes: dict[str, NodeInfo] = field(default_factory=dict)
    edges: tuple[Edge, ...] = ()
    channels: dict[str, ChannelInfo] | None = None
    """The state's channels in the schema's order, or None where they are not known."""
    subgraphs: dict[str, GraphInfo] = field(default_factory=dict)
    input_schema: dict[str, Any] | None = None
    context_schema: dict[str, Any] | None = None
    interrupt_before: tuple[str, ...] = ()
    interrupt_after: tuple[str, ...] = ()
    validates: bool = False
    """Its state is a Pydantic model, which turns stored values back into their declared types."""
    spellings: dict[str, str] = field(default_factory=dict)
    """Nodes' names, by how LangGraph spells them in channels, paths and namespaces, where that differs.

    It formats a name into those, and a member of a `(str, Enum)` formats as `Step.ADD`.
    """

    @cached_property
    def topology(self) -> Topology:
        return Topology(tuple(self.nodes), self.edges, {name: sub.topology for name, sub in self.subgraphs.items()})

    def name_of(self, spelled: str) -> str:
        return self.spellings.get(spelled, spelled)

    def names_of(self, spelled: Iterable[str]) -> tuple[str, ...]:
        return tuple(map(self.name_of, spelled))

    def path_of(self, spelled: Sequence[str]) -> tuple[str, ...]:
        """Returns the real names in a path of nodes, each of which is inside the one before."""
        if not spelled:
            return ()
        node = self.name_of(spelled[0])
        return node, *(self.subgraphs[node].path_of(spelled[1:]) if node in self.subgraphs else spelled[1:])

    def at(self, namespace: Iterable[str]) -> GraphInfo | None:
        """The subgraph at a path of nodes, if it is known."""
        graph = self
        for node in namespace:
            if node not in graph.subgraphs:
                return None
            graph = graph.subgraphs[node]
        return graph
