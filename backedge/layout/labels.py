"""Finds room on the finished routes for routers' labels, and for the counts of back-edges."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice

from backedge.layout.drawing import DOWN, UP, Label, Point, Rect, Route, Wires
from backedge.layout.names import Cells, label_cells

_COUNT_WIDTHS = (4, 3)
_SEARCHED_CELLS = 48
"""How far from each end of an edge its label may stand."""
_NEAR_CELLS = 10
_SHORT_LABEL = 6


class Labeller:
    """A label stands on or beside a stretch that is its edge's alone, so it cannot be read as another's."""

    def __init__(self, routes: Sequence[Route], rects: Iterable[Rect], columns: range, width: int) -> None:
        """The drawing takes `columns` so far, and should grow no wider than `width`."""
        self._routes, self._wires = routes, Wires(routes)
        self._columns, self._width = columns, max(width, len(columns))
        self._heads = {route.head[0] for route in routes}
        self._filled: defaultdict[int, list[range]] = defaultdict(list)
        for rect in rects:
            self._fill(rect)

    def labels(self) -> Iterator[Label]:
        lanes: defaultdict[Point, list[Route]] = defaultdict(list)
        # Short lanes have the fewest places, so they choose first.
        for route in sorted(self._routes, key=lambda route: route.corners[0][1] - route.corners[-1][1]):
            if route.back:
                lanes[route.corners[-1]].append(route)
        for routes in lanes.values():
            cells = list(min(routes, key=lambda route: route.corners[0][1]).cells())
            middle = (cells[0][1] + cells[-1][1]) / 2
            cells.sort(key=lambda cell: abs(cell[1] - middle))
            tries = (self._place(routes, (), cells[: 2 * _SEARCHED_CELLS], room=room) for room in _COUNT_WIDTHS)
            yield from islice(filter(None, tries), 1)
        # Back-edges have the most places, so they choose last.
        for route in sorted((route for route in self._routes if route.edge.label), key=lambda route: route.back):
            yield from islice(filter(None, self._tries(route)), 1)

    def _tries(self, route: Route) -> Iterator[Label | None]:
        """A label is best whole, and near the node that chooses it."""
        backwards = replace(route, corners=route.corners[::-1])
        ends = (*islice(route.cells(), _SEARCHED_CELLS), *islice(backwards.cells(), _SEARCHED_CELLS))
        text = label_cells(route.edge.label)
        if route.back:
            yield self._place([route], text, (cell for cell in ends if cell[1] == route.corners[0][1]), may_widen=False)
            yield self._place([route], text, ends[:_NEAR_CELLS], may_widen=False)
        yield self._place([route], text, ends)
        if len(text) > _SHORT_LABEL:
            yield self._place([route], label_cells(route.edge.label, _SHORT_LABEL), ends)

    def _place(
        self, routes: list[Route], text: Cells, cells: Iterable[Point], may_widen: bool = True, room: int = 0
    ) -> Label | None:
        own = [cell for cell in dict.fromkeys(cells) if self._is_own(cell, routes)]
        found = None
        for rect, inline in self._spots(own, len(text) or room):
            columns = range(min(self._columns.start, rect.x), max(self._columns.stop, rect.right + 1))
            if (found is None and may_widen) or len(columns) <= self._width:
                found = (rect, inline, columns)
            if len(columns) <= self._width:
                break
        if found is None:
            return None
        rect, inline, self._columns = found
        self._fill(rect)
        return Label(tuple(route.key for route in routes), text, rect, inline)

    def _spots(self, own: list[Point], width: int) -> Iterator[tuple[Rect, bool]]:
        """The free places, best first: across an upright line, within a level one, or beside a line or a corner."""
        sides = {(x, y): {each.side in (UP, DOWN) for each in self._wires.row(y)[x]} for x, y in own}
        upright = [cell for cell in own if sides[cell] == {True}]
        for x, y in upright:
            left = x - (width - 1) // 2
            if (x, y) not in self._heads and self._is_blank(y, range(left - 1, left + width + 1), but=x):
                yield Rect(left, y, width, 1), False
        level = sorted((y, x) for x, y in own if sides[x, y] == {False} and (x, y) not in self._heads)
        for (y, _), group in groupby(enumerate(level), lambda item: (item[1][0], item[1][1] - item[0])):
            run = [x for _, (_, x) in group]
            if len(run) >= width + 2:
                yield Rect(run[(len(run) - width) // 2], y, width, 1), True
        for x, y in (*upright, *(cell for cell in own if len(sides[cell]) > 1)):
            # It stands further from anything else than from its own line.
            if self._is_blank(y, range(x + 1, x + width + 4)):
                yield Rect(x + 2, y, width, 1), False
            if self._is_blank(y, range(x - width - 3, x)):
                yield Rect(x - width - 1, y, width, 1), False

    def _is_own(self, cell: Point, routes: list[Route]) -> bool:
        x, y = cell
        passes = self._wires.row(y)[x]
        keys = {route.key for route in routes}
        is_covered = any(x in columns for columns in self._filled[y])
        return len(passes) == 2 * len(routes) and not is_covered and all(each.route.key in keys for each in passes)

    def _is_blank(self, y: int, columns: range, but: int | None = None) -> bool:
        wires = self._wires.row(y)
        if any(filled.start < columns.stop and columns.start < filled.stop for filled in self._filled[y]):
            return False
        return not any(x in wires for x in columns if x != but)

    def _fill(self, rect: Rect) -> None:
        for y in range(rect.y, rect.bottom + 1):
            self._filled[y].append(range(rect.x, rect.right + 1))
