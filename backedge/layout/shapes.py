"""The things that a layout places: a node, or a ladder of like nodes. Each is measured from its axis."""

from dataclasses import dataclass, field

from backedge.layout.drawing import STATUS_WIDTH, Box, Density, Drawing, Kind, Point, Rect
from backedge.layout.names import Cells
from backedge.model.topology import NodePath

_TOGGLE = 2
"""The columns after the name of a subgraph: a space and the toggle."""
_RUNG = 3
"""The columns from a ladder's rail to its nodes."""


@dataclass(eq=False)
class Node:
    path: NodePath
    kind: Kind
    name: Cells
    form: Density
    inner: Drawing | None = None
    x: int = 0
    """The column of its axis, on which its title is centred."""
    y: int = 0
    left: int = field(init=False)
    right: int = field(init=False)
    height: int = field(init=False)
    widened: bool = field(init=False, default=False)

    def __post_init__(self) -> None:
        before, after = (self._title_width - 1) // 2, self._title_width // 2
        if self.kind is Kind.TERMINAL:
            self.left, self.right, self.height = before + 2, after + 2, 1
        elif inner := self.inner:
            self.left, self.right = max(before, inner.axis) + 2, max(after + 2, inner.width - inner.axis + 1)
            self.height = inner.height + 3
        else:
            self.left, self.right = before + self.form.lead, after + self.form.tail
            self.height = 3 if self.form.boxed else 1

    @property
    def _title_width(self) -> int:
        if self.kind is Kind.TERMINAL:
            return len(self.name)
        return STATUS_WIDTH + len(self.name) + _TOGGLE * (self.kind is not Kind.PLAIN)

    @property
    def box(self) -> Box:
        rect = Rect(self.x - self.left, self.y, self.left + self.right + 1, self.height)
        title = Rect(self.x - (self._title_width - 1) // 2, self.y + (self.height > 1), self._title_width, 1)
        return Box(self.path, self.kind, self.name, rect, title, bracketed=self.widened and self.height == 1)

    def widen(self, reach: int) -> None:
        """Make room for edges that meet it up to `reach` columns from its axis."""
        if reach >= min(self.left, self.right):
            self.left, self.right = max(self.left, reach) + 1, max(self.right, reach) + 1
            self.widened = True

    def place(self, x: int, y: int) -> None:
        self.x, self.y = x, y

    def side(self, direction: int) -> Point:
        """Where an edge meets its left (-1) or right (1) side."""
        box = self.box
        if direction < 0:
            return (box.rect.x, box.title.y)
        # The line runs on through the room for counts, which is blank until there are some.
        is_bare = not (box.framed or box.bracketed or self.kind is Kind.TERMINAL)
        return (box.title.right + 1 if is_bare else box.rect.right, box.title.y)


@dataclass(eq=False)
class Ladder:
    """Nodes with the same edges, listed between a rail that leads to them all and a rail that leads on."""

    nodes: dict[str, Node]
    room_before: int
    room_after: int
    """With `room_before`, the columns that labels need on each rung."""
    x: int = 0
    y: int = 0
    left: int = 0
    right: int = field(init=False)
    height: int = field(init=False)

    def __post_init__(self) -> None:
        widest = max(node.left + node.right for node in self.nodes.values())
        self.right = _RUNG + self.room_before + widest + self.room_after + 2
        self.height = sum(node.height for node in self.nodes.values()) + 1

    def widen(self, reach: int) -> None:
        self.left, self.right = max(self.left, reach), max(self.right, reach + 2)

    def place(self, x: int, y: int) -> None:
        self.x, self.y = x, y
        for node in self.nodes.values():
            node.place(x + _RUNG + self.room_before + node.left, y)
            y += node.height

    def way_in(self, name: str) -> list[Point]:
        port = self.nodes[name].side(-1)
        return [(self.x, port[1]), port]

    def way_out(self, name: str, column: int) -> list[Point]:
        """From a node down the far rail, and along the last row to a column."""
        port, rail, row = self.nodes[name].side(1), self.x + self.right, self.y + self.height - 1
        return [port, (rail, port[1]), (rail, row), (column, row)]


Shape = Node | Ladder


def width_of(shape: Shape) -> int:
    return shape.left + shape.right + 1
