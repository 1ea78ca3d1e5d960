"""The shape of a graph: nodes, edges, and which edges lead back."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

START = "__start__"
END = "__end__"

Link = tuple[str, str]
"""An edge by its two ends: (source, target)."""

NodePath = tuple[str, ...]
"""A node by the subgraph nodes that hold it, and then its own name."""

EdgeKey = tuple[tuple[str, ...], str, str]
"""An edge at any depth: (namespace, source, target)."""


@dataclass(frozen=True)
class Edge:
    source: str
    target: str
    conditional: bool = False
    observed: bool = False
    """Seen in a run, and not declared by the builder."""
    label: str = ""
    """What the router returns to take this edge, where its path map gives names of its own."""

    @property
    def link(self) -> Link:
        return (self.source, self.target)


@dataclass(frozen=True)
class Topology:
    """One level of a graph. There is at most one edge from one node to another."""

    nodes: tuple[str, ...] = ()
    edges: tuple[Edge, ...] = ()
    subgraphs: Mapping[str, Topology] = field(default_factory=dict)

    @cached_property
    def back_edges(self) -> frozenset[Link]:
        """The edges that close a cycle in a depth-first search from START, self-loops included."""
        targets: dict[str, list[str]] = {node: [] for node in self.nodes}
        for edge in self.edges:
            targets[edge.source].append(edge.target)
        back: set[Link] = set()
        seen: set[str] = set()
        for root in sorted(self.nodes, key=lambda node: node != START):
            if root in seen:
                continue
            seen.add(root)
            path = {root: iter(targets[root])}
            while path:
                node = next(reversed(path))
                target = next(path[node], None)
                if target is None:
                    del path[node]
                elif target in path:
                    back.add((node, target))
                elif target not in seen:
                    seen.add(target)
                    path[target] = iter(targets[target])
        return frozenset(back)

    def with_observed(self, nodes: Iterable[str], links: Iterable[Link]) -> Topology:
        """Add what a run showed. Returns this same object when nothing is new."""
        declared = {edge.link for edge in self.edges}
        new_links = [link for link in dict.fromkeys(links) if link not in declared]
        all_nodes = tuple(dict.fromkeys([*self.nodes, *nodes, *(node for link in new_links for node in link)]))
        if not new_links and len(all_nodes) == len(self.nodes):
            return self
        observed = (Edge(source, target, conditional=True, observed=True) for source, target in new_links)
        return Topology(all_nodes, (*self.edges, *observed), self.subgraphs)

    def with_subgraph(self, path: NodePath, subgraph: Topology) -> Topology:
        """Returns the topology with another subgraph at a path of nodes."""
        if not path:
            return subgraph
        inner = self.at(path[:1]).with_subgraph(path[1:], subgraph)
        return Topology(self.nodes, self.edges, {**self.subgraphs, path[0]: inner})

    def at(self, namespace: Iterable[str]) -> Topology:
        """The subgraph at a path of nodes; empty where it is not known."""
        topology = self
        for node in namespace:
            topology = topology.subgraphs.get(node, Topology())
        return topology
