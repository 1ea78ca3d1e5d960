"""Writes a graph as a Mermaid flowchart."""

from collections.abc import Iterator

from backedge.base.text import one_line
from backedge.layout.names import TERMINALS
from backedge.model.topology import Edge, Topology

_INDENT = "    "


def mermaid(topology: Topology) -> str:
    """Conditional edges are dotted. A label has the router's word, and marks back-edges and observed edges."""
    return "\n".join(["flowchart TD", *_statements(topology, "n", _INDENT)])


def _statements(topology: Topology, prefix: str, indent: str) -> Iterator[str]:
    # Names appear only in labels: as identifiers, even plain ones such as `end` would be read as syntax.
    ids = {node: f"{prefix}{index}" for index, node in enumerate(topology.nodes)}
    for node, node_id in ids.items():
        if node in TERMINALS:
            yield f'{indent}{node_id}(["{TERMINALS[node]}"])'
        elif node in topology.subgraphs:
            yield f'{indent}subgraph {node_id} ["{_escaped(node)}"]'
            yield from _statements(topology.subgraphs[node], f"{node_id}_", indent + _INDENT)
            yield f"{indent}end"
        else:
            yield f'{indent}{node_id}["{_escaped(node)}"]'
    for edge in topology.edges:
        yield f"{indent}{ids[edge.source]} {_arrow(edge, edge.link in topology.back_edges)} {ids[edge.target]}"


def _arrow(edge: Edge, back: bool) -> str:
    line = "-.->" if edge.conditional else "-->"
    notes = [note for note, applies in (("observed", edge.observed), ("back-edge", back)) if applies]
    if edge.label:
        return f'{line}|"{" ".join([_escaped(edge.label), *(f"({note})" for note in notes)])}"|'
    return f"{line}|{' '.join(notes)}|" if notes else line


def _escaped(name: str) -> str:
    """Everything that Mermaid, Markdown or HTML might act on becomes an entity code."""
    text = one_line(name) if name.strip() else ascii(name)
    return "".join(letter if letter.isalnum() or letter in " _-." else f"#{ord(letter)};" for letter in text)
