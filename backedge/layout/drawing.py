"""A finished layout: where every node and edge is. It knows nothing of a run."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from backedge.layout.forms import Form
from backedge.layout.marks import EdgeKey, NodePath
from backedge.layout.names import Cells
from backedge.model.topology import Edge

Point = tuple[int, int]
"""A cell as (x, y)."""


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    def contains(self, x: int, y: int) -> bool:
        return self.x <= x < self.x + self.width and self.y <= y < self.y + self.height


class Kind(Enum):
    PLAIN = auto()
    TERMINAL = auto()
    """START or END."""
    CLOSED = auto()
    OPEN = auto()
    """With CLOSED, a node that is a subgraph."""


@dataclass(frozen=True)
class Box:
    """A node. Its label is a status, a breakpoint, the name, a subgraph's toggle, and a tally, in that order."""

    path: NodePath
    kind: Kind
    name: Cells
    rect: Rect
    label: Rect

    @property
    def framed(self) -> bool:
        return self.rect.height > 1

    @property
    def is_subgraph(self) -> bool:
        return self.kind in (Kind.CLOSED, Kind.OPEN)

    def is_on_toggle(self, x: int, y: int) -> bool:
        """One cell is a small target, so the cells on either side count too."""
        return self.is_subgraph and y == self.label.y and abs(x - (self.label.x + LEAD + len(self.name) + 1)) <= 1


LEAD = 2
"""Columns before a name: its status, and a place for a breakpoint."""
TOGGLE = 2
"""Columns after the name of a subgraph: a space and the toggle."""


@dataclass(frozen=True)
class Route:
    """An edge. Its cells lie outside both nodes, run from source to target, and end in the arrowhead."""

    namespace: tuple[str, ...]
    edge: Edge
    back: bool
    source_port: Point
    cells: tuple[Point, ...]
    target_port: Point

    @property
    def key(self) -> EdgeKey:
        return (self.namespace, self.edge.source, self.edge.target)


@dataclass(frozen=True)
class Drawing:
    form: Form
    width: int
    height: int
    boxes: dict[NodePath, Box]
    """In reading order, with the nodes of an open subgraph straight after it."""
    routes: tuple[Route, ...]

    def box_at(self, x: int, y: int) -> Box | None:
        """The innermost node at a cell."""
        return next((box for box in reversed(self.boxes.values()) if box.rect.contains(x, y)), None)
