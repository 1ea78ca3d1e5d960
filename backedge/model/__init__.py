"""Plain, typed, immutable data. Imports neither Textual nor LangGraph."""

from backedge.model.topology import END, START, Edge, Link, Topology

__all__ = ["END", "START", "Edge", "Link", "Topology"]
