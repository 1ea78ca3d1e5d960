"""A finished layout: where every node, edge and label is. It knows nothing of a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from backedge.layout.names import Cells
from backedge.model.topology import Edge, EdgeKey, NodePath

Point = tuple[int, int]
"""A cell as (x, y)."""

UP, DOWN, LEFT, RIGHT = range(4)

STATUS_WIDTH = 2
"""The columns of a title before the name: the status and a space."""


@dataclass(frozen=True)
class Density:
    """A density at which a graph can be drawn."""

    boxed: bool
    """Whether nodes are boxes of three rows, or labels of one."""
    gutter: int
    """The columns between neighbours in a layer."""
    stem: int
    """The rows that an edge runs straight before it may turn."""
    label_rows: int
    """The rows kept for labels above a layer. With none, labels go wherever there is room."""
    lead: int
    tail: int
    """With `lead`, the columns on each side of a title. Without a box, they hold the breakpoint and the counts."""
    name_width: int = 44


ROOMY = Density(boxed=True, gutter=2, stem=1, label_rows=1, lead=3, tail=3)
BOXED = Density(boxed=True, gutter=1, stem=0, label_rows=1, lead=2, tail=2)
AIRY = Density(boxed=False, gutter=1, stem=0, label_rows=1, lead=2, tail=5)
COMPACT = Density(boxed=False, gutter=0, stem=0, label_rows=0, lead=1, tail=3)

FORMS = (ROOMY, BOXED, AIRY, COMPACT)
"""Every form, roomiest first."""


class Rect(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def right(self) -> int:
        """The last column."""
        return self.x + self.width - 1

    @property
    def bottom(self) -> int:
        """The last row."""
        return self.y + self.height - 1

    def contains(self, x: int, y: int) -> bool:
        return self.x <= x <= self.right and self.y <= y <= self.bottom

    def moved(self, dx: int, dy: int) -> Rect:
        return self._replace(x=self.x + dx, y=self.y + dy)


class Kind(Enum):
    PLAIN = auto()
    TERMINAL = auto()
    """START or END: a name in brackets, with no marks."""
    CLOSED = auto()
    """A subgraph that hides its nodes."""
    OPEN = auto()
    """A subgraph that shows its nodes."""


@dataclass(frozen=True)
class Box:
    """A node."""

    path: NodePath
    kind: Kind
    name: Cells
    rect: Rect
    title: Rect
    """Where the status, the name and a subgraph's toggle are. It is centred on the node's axis."""
    bracketed: bool = False
    """It has no frame, and is wider than its title because many edges meet it."""

    @property
    def framed(self) -> bool:
        return self.rect.height > 1

    @property
    def is_subgraph(self) -> bool:
        return self.kind in (Kind.CLOSED, Kind.OPEN)

    def is_on_toggle(self, x: int, y: int) -> bool:
        """One cell is a small target, so the cells on either side count too."""
        return self.is_subgraph and y == self.title.y and abs(x - self.title.right) <= 1

    def moved(self, dx: int, dy: int) -> Box:
        return replace(self, rect=self.rect.moved(dx, dy), title=self.title.moved(dx, dy))


@dataclass(frozen=True)
class Route:
    """An edge. Routes may share a stretch where they leave one node, or where they reach one."""

    key: EdgeKey
    edge: Edge
    back: bool
    corners: tuple[Point, ...]
    """A cell of the source, each turn, and a cell of the target."""

    def cells(self) -> Iterator[Point]:
        """Every cell between the two nodes, from the source to the arrowhead."""
        for (x, y), end in pairwise(self.corners):
            dx, dy = (end[0] > x) - (end[0] < x), (end[1] > y) - (end[1] < y)
            while (x, y) != end:
                x, y = x + dx, y + dy
                if (x, y) != self.corners[-1]:
                    yield x, y

    @property
    def head(self) -> tuple[Point, int]:
        """The cell of the arrowhead, and the way that it points."""
        (from_x, from_y), (x, y) = self.corners[-2:]
        if x == from_x:
            return ((x, y - 1), DOWN) if y > from_y else ((x, y + 1), UP)
        return ((x - 1, y), RIGHT) if x > from_x else ((x + 1, y), LEFT)

    def moved(self, dx: int, dy: int) -> Route:
        return replace(self, corners=tuple((x + dx, y + dy) for x, y in self.corners))


@dataclass(frozen=True)
class Label:
    """The words on an edge or, with no text, the room for the count of the back-edges that share a lane."""

    keys: tuple[EdgeKey, ...]
    text: Cells
    rect: Rect
    inline: bool
    """Whether it interrupts a horizontal line, and so needs a space at each end."""

    def moved(self, dx: int, dy: int) -> Label:
        return replace(self, rect=self.rect.moved(dx, dy))


@dataclass(frozen=True)
class Drawing:
    form: Density
    width: int = 0
    height: int = 0
    axis: int = 0
    """The column of the spine."""
    boxes: tuple[Box, ...] = ()
    """In reading order, with the nodes of an open subgraph straight after it."""
    routes: tuple[Route, ...] = ()
    labels: tuple[Label, ...] = ()
    wrapped: bool = False
    """Whether nodes that belong side by side are on different rows, for want of width."""
    dense: bool = False
    """Whether it, or a subgraph, has too many edges to draw, and so has only those in focus."""


class Pass(NamedTuple):
    """One half of a route's way through a cell."""

    route: Route
    side: int
    turns: bool


class Wires:
    """Finds the routes in each cell. A row is worked out when it is first asked for, as most are never seen."""

    def __init__(self, routes: Iterable[Route]) -> None:
        self._stretches: defaultdict[int, list[tuple[Route, Point, Point]]] = defaultdict(list)
        self._rows: dict[int, dict[int, list[Pass]]] = {}
        for route in routes:
            for ends in pairwise(route.corners):
                stretch = (route, min(ends), max(ends))
                for y in range(stretch[1][1], stretch[2][1] + 1):
                    self._stretches[y].append(stretch)

    def row(self, y: int) -> dict[int, list[Pass]]:
        if y not in self._rows:
            cells: defaultdict[int, list[Pass]] = defaultdict(list)
            for route, (left, top), (right, bottom) in self._stretches.get(y, ()):
                if left == right:
                    cells[left] += _passes(route, y > top, y < bottom, UP, DOWN)
                else:
                    for x in range(left, right + 1):
                        cells[x] += _passes(route, x > left, x < right, LEFT, RIGHT)
            self._rows[y] = dict(cells)
        return self._rows[y]


def _passes(route: Route, before: bool, after: bool, side_before: int, side_after: int) -> list[Pass]:
    if before and after:
        return [Pass(route, side_before, False), Pass(route, side_after, False)]
    return [Pass(route, side_before if before else side_after, True)]
