"""Chooses the glyph and ink for each cell of an edge."""

from backedge.layout import glyphs
from backedge.layout.drawing import Point, Route
from backedge.layout.glyphs import Ink
from backedge.layout.marks import GraphMarks

SOCKET = -1
"""Stands in for an index into a route's cells, and means the border cell that it leaves from."""

_UP, _DOWN, _LEFT, _RIGHT = range(4)
_HEADINGS = {(0, -1): _UP, (0, 1): _DOWN, (-1, 0): _LEFT, (1, 0): _RIGHT}


def stroke(route: Route, index: int, marks: GraphMarks) -> tuple[str, Ink]:
    key = route.key
    lit, other = key in marks.lit, key in marks.other
    taken = lit or key in marks.taken
    return _glyph(route, index, taken, other), _ink(route.back, lit, taken, other)


def _glyph(route: Route, index: int, taken: bool, other: bool) -> str:
    cells = route.cells
    pen = glyphs.DOUBLE if route.back else glyphs.HEAVY if taken else glyphs.LIGHT
    if index == SOCKET:
        return pen.sockets[_heading(route.source_port, cells[0])]
    if index == len(cells) - 1:
        return _heads(taken, other)[_heading(cells[index], route.target_port)]

    sides = (
        _heading(cells[index], cells[index - 1] if index else route.source_port),
        _heading(cells[index], cells[index + 1]),
    )
    vertical, horizontal = _UP in sides or _DOWN in sides, _LEFT in sides or _RIGHT in sides
    # A double line has no dashed form, so a back-edge says what kind it is where it starts.
    if route.back and index == 0 and (route.edge.conditional or route.edge.observed):
        return glyphs.DOT if route.edge.observed else glyphs.CHOICE
    if vertical and horizontal:
        return pen.corners[2 * (_UP in sides) + (_LEFT in sides)]
    if route.edge.observed and (not route.back or index % 2 == 0):
        return glyphs.DOT
    return (pen.dashed if route.edge.conditional else pen.solid)[vertical]


def _heading(start: Point, end: Point) -> int:
    return _HEADINGS[end[0] - start[0], end[1] - start[1]]


def _heads(taken: bool, other: bool) -> str:
    if other:
        return glyphs.SHARED_HEADS if taken else glyphs.OTHER_HEADS
    return glyphs.TAKEN_HEADS if taken else glyphs.UNTAKEN_HEADS


def _ink(back: bool, lit: bool, taken: bool, other: bool) -> Ink:
    if lit:
        return Ink.LIT_BACK if back else Ink.LIT
    if taken:
        return Ink.TAKEN_BACK if back else Ink.TAKEN
    if other:
        return Ink.OTHER
    return Ink.BACK_EDGE if back else Ink.EDGE
