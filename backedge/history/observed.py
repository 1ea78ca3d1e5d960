"""Completes a declared topology with what runs have shown. With no declaration, recovers it from them alone."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from backedge.history.timeline import Flow
from backedge.model import END, START, Link, Namespace, Topology


def observe(
    declared: Topology, flows: Sequence[Flow], reached: Mapping[Namespace, Iterable[str]], namespace: Namespace = ()
) -> Topology:
    """`reached` gives nodes that exist although no flow has run them: they failed, wait, or are next."""
    depth = len(namespace)
    here = [flow for flow in flows if flow.namespace == namespace]
    inner = dict.fromkeys(flow.namespace[depth] for flow in flows if len(flow.namespace) > depth)
    nodes = [*(node for flow in here for node in flow.nodes), *reached.get(namespace, ()), *inner]
    # A route to a node that does not exist is stored like any other, and is no edge.
    real = {*declared.nodes, *nodes}
    links: list[Link] = []
    for flow in here:
        links += [*flow.edges, *(link for link in flow.pending if link[1] in real), *((end, END) for end in flow.ends)]
    topology = declared.with_observed([START, *nodes] if here else nodes, links)
    subgraphs = dict(declared.subgraphs)
    for node in inner:
        below = [flow for flow in flows if flow.namespace[depth : depth + 1] == (node,)]
        subgraphs[node] = observe(declared.at([node]), below, reached, (*namespace, node))
    return topology if subgraphs == topology.subgraphs else replace(topology, subgraphs=subgraphs)
