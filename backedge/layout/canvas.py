"""Paints any stretch of any row of a drawing, at a cost that follows the stretch and not the graph."""

from collections import defaultdict
from itertools import groupby

from backedge.layout.drawing import Box, Drawing, Point, Route
from backedge.layout.faces import Span, node_row
from backedge.layout.marks import GraphMarks, NodePath
from backedge.layout.strokes import SOCKET, stroke


class Canvas:
    def __init__(self, drawing: Drawing) -> None:
        self.drawing = drawing
        self._boxes_by_row: defaultdict[int, list[Box]] = defaultdict(list)
        for box in drawing.boxes.values():
            for y in range(box.rect.y, box.rect.y + box.rect.height):
                self._boxes_by_row[y].append(box)

        self._strokes: dict[Point, tuple[Route, int]] = {}
        for route in drawing.routes:
            if drawing.boxes[*route.namespace, route.edge.source].framed:
                self._strokes[route.source_port] = (route, SOCKET)
            for index, cell in enumerate(route.cells):
                # At a crossing the vertical line runs on and the other breaks, so that it cannot pass for a join.
                if cell not in self._strokes or route.cells[index + 1][0] == cell[0]:
                    self._strokes[cell] = (route, index)

    def row(self, y: int, left: int, width: int, marks: GraphMarks, cursor: NodePath | None = None) -> list[Span]:
        """Exactly `width` columns from column `left`, which may lie outside the drawing."""
        cells = [Span(" ")] * width
        for box in self._boxes_by_row.get(y, ()):
            start, end = max(box.rect.x, left), min(box.rect.x + box.rect.width, left + width)
            if start < end:
                # One column more shows whether the last one holds half of a wide character.
                visible = node_row(box, y, marks, box.path == cursor)[start - box.rect.x : end - box.rect.x + 1]
                cells[start - left : end - left] = _without_halves(visible, end - start)
        for column in range(width):
            if found := self._strokes.get((left + column, y)):
                cells[column] = Span(*stroke(*found, marks))
        return [
            Span("".join(cell.text for cell in alike), *look) for look, alike in groupby(cells, lambda cell: cell[1:])
        ]

    def text(self, marks: GraphMarks) -> str:
        rows = (self.row(y, 0, self.drawing.width, marks) for y in range(self.drawing.height))
        return "\n".join("".join(span.text for span in row).rstrip() for row in rows)


def _without_halves(cells: list[Span], width: int) -> list[Span]:
    """The first `width` cells, with a space for a wide character that either end cuts through."""
    kept = cells[:width]
    if not kept[0].text:
        kept[0] = kept[0]._replace(text=" ")
    if len(cells) > width and not cells[width].text:
        kept[-1] = kept[-1]._replace(text=" ")
    return kept
