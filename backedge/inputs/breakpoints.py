"""Reads a breakpoint from the words in which it is shown, and lists those that a graph allows."""

import ast
import difflib
import re
from collections.abc import Collection, Iterable, Iterator

from backedge.errors import BackedgeError
from backedge.model import END, START, GraphInfo, Topology
from backedge.model.protocol import Breakpoint
from backedge.model.topology import NodePath

_CONDITION = r"(?:\s+if\s+(?P<condition>.+))?"
_AT_NODE = re.compile(rf"(?P<when>before|after)\s+(?P<subject>.+?)(?:,?\s+visit\s+(?P<visit>\d{{1,9}}))?{_CONDITION}")
_ON_CHANGE = re.compile(rf"when\s+(?P<subject>.+?)\s+changes{_CONDITION}")
_BARE = re.compile(r"if\s+(?P<condition>.+)")


def simple_breakpoints(
    topology: Topology, graph: GraphInfo | None, fields: Iterable[NodePath] = ()
) -> list[Breakpoint]:
    nodes = list(_nodes(topology, ()))
    return [
        *(Breakpoint("before", node) for node in nodes),
        *(Breakpoint("after", node) for node in nodes),
        *(Breakpoint("change", channel) for channel in list(_channels(graph, ())) or fields),
    ]


def parse_breakpoint(
    text: str, topology: Topology, graph: GraphInfo | None, fields: Iterable[NodePath] = ()
) -> Breakpoint:
    """The inverse of `str`. `fields` stand in for the graph's channels where those are not known."""
    text = text.strip()
    if found := _AT_NODE.fullmatch(text):
        node = _known(found["subject"], list(_nodes(topology, ())), "node")
        visit = int(found["visit"]) if found["visit"] else None
        if visit == 0:
            raise BackedgeError("Visits count from 1.")
        return Breakpoint("before" if found["when"] == "before" else "after", node, _checked(found["condition"]), visit)
    if found := _ON_CHANGE.fullmatch(text):
        channel = _known(found["subject"], list(_channels(graph, ())) or list(fields), "field")
        return Breakpoint("change", channel, _checked(found["condition"]))
    if found := _BARE.fullmatch(text):
        return Breakpoint("condition", condition=_checked(found["condition"]))
    raise BackedgeError("A breakpoint is before NODE, after NODE, when FIELD changes, or if EXPRESSION.")


def _known(name: str, paths: Collection[NodePath], noun: str) -> NodePath:
    by_name = {"/".join(path): path for path in paths}
    if name not in by_name:
        advice = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, by_name, n=1))
        raise BackedgeError(f"The graph has no {noun} {name!r}.{advice}")
    return by_name[name]


def _checked(condition: str | None) -> str:
    try:
        ast.parse(condition or "None", mode="eval")
    except (SyntaxError, ValueError, RecursionError) as error:
        raise BackedgeError(f"The condition is not a Python expression: {getattr(error, 'msg', error)}.") from error
    return condition or ""


def _nodes(topology: Topology, namespace: NodePath) -> Iterator[NodePath]:
    for node in topology.nodes:
        if node not in (START, END):
            yield (*namespace, node)
            yield from _nodes(topology.at([node]), (*namespace, node))


def _channels(graph: GraphInfo | None, namespace: NodePath) -> Iterator[NodePath]:
    if graph:
        yield from ((*namespace, channel) for channel in graph.channels or ())
        for node, subgraph in graph.subgraphs.items():
            yield from _channels(subgraph, (*namespace, node))
