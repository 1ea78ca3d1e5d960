"""Where a run stands, in the root graph and in each subgraph that is running."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from backedge.model import GraphInfo


@dataclass(eq=False)
class Position:
    graph: GraphInfo
    checkpoint_id: str = ""
    """The stored checkpoint that the running tasks started from. Empty where this graph has stored none."""
    values: Mapping[str, Any] = field(default_factory=dict)
    """The live objects in the state."""


class Positions:
    def __init__(self) -> None:
        self.by_ns: dict[str, Position] = {}

    def values(self, ns: str) -> Mapping[str, Any]:
        position = self.by_ns.get(ns)
        return position.values if position else {}

    def graph(self, ns: str) -> GraphInfo | None:
        position = self.by_ns.get(ns)
        return position.graph if position else None
