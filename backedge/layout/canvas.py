"""Paints any row of a drawing under a run's marks: its lines, then their labels, then the nodes."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from backedge.layout import glyphs
from backedge.layout.drawing import (
    DOWN,
    LEFT,
    RIGHT,
    STATUS_WIDTH,
    UP,
    Box,
    Drawing,
    Kind,
    Label,
    Pass,
    Point,
    Route,
    Wires,
)
from backedge.layout.glyphs import Role
from backedge.model.topology import EdgeKey, NodePath

_EDGE_ROLES = (Role.BACK_EDGE, Role.EDGE, Role.OTHER, Role.TAKEN, Role.TAKEN_BACK, Role.LIT, Role.LIT_BACK)
"""From the faintest to the strongest. Where edges share a cell, the strongest shows."""


@dataclass(frozen=True)
class GraphMarks:
    """What a run adds to the drawing of a graph. Marks change how it is painted, not where anything is."""

    visits: Mapping[NodePath, int] = field(default_factory=dict)
    """In how many steps each node has run."""
    fanned: Mapping[NodePath, int] = field(default_factory=dict)
    """The tasks that a node ran side by side: in the step shown, or else the most so far. Only if several."""
    current: Set[NodePath] = frozenset()
    """The nodes of the step being shown."""
    running: Mapping[NodePath, int] = field(default_factory=dict)
    """How many tasks each node is running now."""
    upcoming: Set[NodePath] = frozenset()
    waiting: Set[NodePath] = frozenset()
    """Interrupted, and waiting for an answer."""
    failed: Set[NodePath] = frozenset()
    flagged: Set[NodePath] = frozenset()
    """Named by a finding."""
    breakpoints: Set[NodePath] = frozenset()
    hooks: Mapping[NodePath, int] = field(default_factory=dict)
    """How much middleware is folded into each node. Unlike the other marks, this changes the layout."""
    taken: Mapping[EdgeKey, int] = field(default_factory=dict)
    """How often each edge has been taken, the lit ones included."""
    lit: Set[EdgeKey] = frozenset()
    """The edges by which the run leaves the step being shown."""
    other: Set[EdgeKey] = frozenset()
    """The edges of a second path, for comparison."""

    @property
    def long_counts(self) -> set[NodePath]:
        """The nodes whose counts do not fit the two columns that every form keeps for them."""
        fanned = {path for path, tasks in (*self.fanned.items(), *self.running.items()) if tasks > 9}
        return fanned | {path for path, visits in self.visits.items() if visits > 99}


class Span(NamedTuple):
    text: str
    role: Role = Role.BLANK
    fill: Role | None = None
    """The status of the node whose label this is part of."""
    cursor: bool = False


_BLANK = Span(" ")


class Canvas:
    def __init__(self, drawing: Drawing) -> None:
        self.drawing = drawing
        self.boxes = {box.path: box for box in drawing.boxes}
        self.routes = {route.key: route for route in drawing.routes}
        self._wires = Wires(drawing.routes)
        self._heads: defaultdict[int, dict[int, int]] = defaultdict(dict)
        for (x, y), heading in (route.head for route in drawing.routes):
            self._heads[y][x] = heading
        self._tips = {route.corners[-1] for route in drawing.routes}
        self._boxes_by_row: defaultdict[int, list[Box]] = defaultdict(list)
        for box in drawing.boxes:
            for y in range(box.rect.y, box.rect.bottom + 1):
                self._boxes_by_row[y].append(box)
        self._labels_by_row: defaultdict[int, list[Label]] = defaultdict(list)
        for label in drawing.labels:
            self._labels_by_row[label.rect.y].append(label)

    def box_at(self, x: int, y: int) -> Box | None:
        """The innermost node at a cell."""
        return next((box for box in reversed(self._boxes_by_row.get(y, [])) if box.rect.contains(x, y)), None)

    def row(
        self,
        y: int,
        left: int,
        width: int,
        marks: GraphMarks,
        cursor: NodePath | None = None,
        pulse: Collection[Point] = (),
    ) -> list[Span]:
        """Exactly `width` columns from column `left`, which may lie outside the drawing."""
        cells: dict[int, Span] = {}
        for box in self._boxes_by_row.get(y, ()):
            cells.update(_node_cells(box, y, marks, box.path == cursor))
        heads = dict(self._heads.get(y, {}))
        for x, passes in sorted(self._wires.row(y).items()):
            if x not in cells:
                cells[x] = _stroke(passes, heads.get(x), marks)
            elif x in heads:
                heads[x + 1] = heads[x]  # The node's counts push the arrowhead aside.
            elif (x, y) not in self._tips and cells[x].text in "─│":
                cells[x] = _socket(cells[x], passes, marks)
        cells.update((x, Span(glyphs.PULSE, Role.PULSE)) for x, row in pulse if row == y and cells[x].fill is None)
        for label in self._labels_by_row.get(y, ()):
            cells.update(self._label_cells(label, marks))
        if not cells and width > 0:
            return [Span(" " * width, *_BLANK[1:])]
        shown = [cells.get(x, _BLANK) for x in range(left, left + width + 1)]
        # Either end may cut through a wide character, whose second column is the empty string.
        for half, rest in ((0, 0), (width - 1, width)):
            if not shown[rest].text:
                shown[half] = shown[half]._replace(text=" ")
        runs = groupby(shown[:width], lambda cell: cell[1:])
        return [Span("".join(cell.text for cell in alike), *look) for look, alike in runs]

    def text(self, marks: GraphMarks) -> str:
        rows = (self.row(y, 0, self.drawing.width, marks) for y in range(self.drawing.height))
        return "\n".join("".join(span.text for span in row).rstrip() for row in rows)

    def _label_cells(self, label: Label, marks: GraphMarks) -> Iterator[tuple[int, Span]]:
        role = _strongest([self.routes[key] for key in label.keys], marks)
        text: Sequence[str] = label.text
        if not text:
            times = sum(marks.taken.get(key, 0) for key in label.keys)
            count = _number(times) if times else ""
            text = glyphs.RETURN + " " * (0 < len(count) < label.rect.width - 1) + count
        elif role in (Role.EDGE, Role.BACK_EDGE):
            role = Role.LABEL
        start = label.rect.x + max(label.rect.width - len(text), 0) // 2
        padded = (" ", *text, " ") if label.inline else text
        return ((x, Span(cell, role)) for x, cell in enumerate(padded, start - label.inline))


def _stroke(passes: list[Pass], head: int | None, marks: GraphMarks) -> Span:
    if head is None and not any(each.turns for each in passes):
        # At a crossing one line runs on and the other breaks, so that it cannot pass for a join.
        ways = [[each for each in passes if each.side in sides] for sides in ((UP, DOWN), (LEFT, RIGHT))]
        passes = max(filter(None, ways), key=lambda way: any(_is_taken(each.route.key, marks) for each in way))
    routes = [each.route for each in passes]
    role = _strongest(routes, marks)
    taken = [route for route in routes if _is_taken(route.key, marks)]
    is_other = any(route.key in marks.other for route in routes)
    if head is not None:
        compared = glyphs.SHARED_HEADS if taken else glyphs.OTHER_HEADS
        return Span((compared if is_other else glyphs.TAKEN_HEADS if taken else glyphs.UNTAKEN_HEADS)[head], role)
    glyph = glyphs.line(*_arms(passes, marks))
    if is_other and not taken:
        glyph = glyph.translate(glyphs.DOUBLE)
    elif all(route.edge.observed for route in taken or routes):
        glyph = glyph.translate(glyphs.DOTTED)
    elif all(route.edge.conditional for route in routes):
        glyph = glyph.translate(glyphs.DASHED)
    return Span(glyph, role)


def _socket(frame: Span, passes: list[Pass], marks: GraphMarks) -> Span:
    """The cell of a frame from which edges leave."""
    rim = (1, 1, 0, 0) if frame.text == "│" else (0, 0, 1, 1)
    return frame._replace(text=glyphs.line(*map(max, rim, _arms(passes, marks))))


def _arms(passes: list[Pass], marks: GraphMarks) -> list[int]:
    arms = [0, 0, 0, 0]
    for each in passes:
        arms[each.side] = max(arms[each.side], 1 + _is_taken(each.route.key, marks))
    return arms


def _is_taken(key: EdgeKey, marks: GraphMarks) -> bool:
    return key in marks.taken or key in marks.lit


def _strongest(routes: list[Route], marks: GraphMarks) -> Role:
    def role(route: Route) -> Role:
        if route.key in marks.lit:
            return Role.LIT_BACK if route.back else Role.LIT
        if route.key in marks.taken:
            return Role.TAKEN_BACK if route.back else Role.TAKEN
        return Role.OTHER if route.key in marks.other else Role.BACK_EDGE if route.back else Role.EDGE

    return max(map(role, routes), key=_EDGE_ROLES.index)


def _node_cells(box: Box, y: int, marks: GraphMarks, selected: bool) -> Iterator[tuple[int, Span]]:
    status, rect, title = _status(box, marks), box.rect, box.title
    # A fill would spill over half a cell of a frame's border, so only bare nodes have one.
    fill = None if box.framed or box.kind is Kind.TERMINAL else status
    if box.kind is Kind.TERMINAL or box.bracketed:
        first, last = "()" if box.kind is Kind.TERMINAL else "[]"
        yield from _spans(rect.x, first + " " * (rect.width - 2) + last, status, fill)
    elif not box.framed:
        yield from _spans(rect.x, " " * (title.right + 2 - rect.x), status, fill)
    elif rect.y < y < rect.bottom:
        yield from ((x, Span("│", status)) for x in (rect.x, rect.right))
    else:
        first, last = "╭╮" if y == rect.y else "╰╯"
        yield from _spans(rect.x, first + "─" * (rect.width - 2) + last, status)
    if y == title.y:
        start = title.x if box.kind is Kind.TERMINAL else title.x + STATUS_WIDTH
        yield title.x, Span(glyphs.STATUS.get(status, ""), status, fill)
        yield from ((x, Span(cell, status, fill, selected)) for x, cell in enumerate(box.name, start))
        if box.is_subgraph:
            yield title.right, Span(glyphs.OPEN if box.kind is Kind.OPEN else glyphs.CLOSED, status, fill)
    if y == rect.y and box.kind is not Kind.TERMINAL:
        yield from _mark_cells(box, marks, status, fill)


def _mark_cells(box: Box, marks: GraphMarks, status: Role, fill: Role | None) -> Iterator[tuple[int, Span]]:
    """The breakpoint and the badges: on the top of a frame, or on either side of a bare title."""
    rect = box.rect
    if _is_in(box, marks.breakpoints):
        yield rect.x + (box.framed or box.bracketed), Span(glyphs.BREAKPOINT, Role.BREAKPOINT, fill)
    tasks = marks.running.get(box.path) or marks.fanned.get(box.path, 0)
    room = rect.width - 4 if box.framed else rect.right - box.title.right - box.bracketed
    if text := badges(marks.visits.get(box.path, 0), tasks, _is_in(box, marks.flagged), room - 1):
        text = f" {text} "[: room + box.framed]
        for x, span in _spans(rect.right - len(text) if box.framed else box.title.right + 1, text, status, fill):
            yield x, span._replace(role=Role.FLAG) if span.text == glyphs.FLAG else span


def badges(visits: int, tasks: int, flagged: bool, width: int) -> str:
    """What a node shows of its run, in `width` columns. A count is rounded down or left out, and never wrong."""
    flag = glyphs.FLAG * flagged
    laps = glyphs.VISITS + _number(visits) if visits > 1 else ""
    fan = glyphs.TASKS + _number(tasks) if tasks > 1 else ""
    brief = glyphs.TASKS if fan else laps[1:]
    fullest_first = (" ".join(filter(None, (laps, fan, flag))), (fan or laps) + flag, brief + flag, flag, "")
    return next(text for text in fullest_first if len(text) <= width)


def _number(count: int) -> str:
    return str(count) if count < 1000 else f"{count // 1000}k"


def _status(box: Box, marks: GraphMarks) -> Role:
    most_urgent_first = (
        (marks.failed, Role.FAILED),
        (marks.waiting, Role.WAITING),
        (marks.running, Role.RUNNING),
        (marks.current, Role.CURRENT),
        (marks.upcoming, Role.UPCOMING),
    )
    for paths, status in most_urgent_first:
        if _is_in(box, paths):
            return status
    if box.kind is Kind.TERMINAL:
        return Role.TERMINAL
    return Role.VISITED if marks.visits.get(box.path) else Role.IDLE


def _is_in(box: Box, paths: Collection[NodePath]) -> bool:
    """A closed subgraph takes on the marks of the nodes that it hides."""
    if box.kind is Kind.CLOSED:
        return any(path[: len(box.path)] == box.path for path in paths)
    return box.path in paths


def _spans(start: int, text: str, role: Role, fill: Role | None = None) -> Iterator[tuple[int, Span]]:
    return ((x, Span(character, role, fill)) for x, character in enumerate(text, start))
