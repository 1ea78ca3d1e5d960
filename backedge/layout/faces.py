"""Chooses the glyphs and inks for each row of a node."""

from collections.abc import Collection
from typing import NamedTuple

from backedge.layout import glyphs
from backedge.layout.drawing import Box, Kind
from backedge.layout.glyphs import Ink
from backedge.layout.marks import GraphMarks, NodePath
from backedge.text import ELLIPSIS


class Span(NamedTuple):
    text: str
    ink: Ink = Ink.BLANK
    fill: Ink | None = None
    """The status of the node whose label this is part of."""
    cursor: bool = False


def node_row(box: Box, y: int, marks: GraphMarks, selected: bool) -> list[Span]:
    """One span for each column of the node."""
    status = _status(box, marks)
    rect = box.rect
    inside = rect.width - 2
    top_left, top_right, bottom_left, bottom_right = tuple(glyphs.LIGHT.corners)
    horizontal, vertical = tuple(glyphs.LIGHT.solid)
    if y != box.label.y:
        if y == rect.y:
            return _spans(top_left + horizontal * inside + top_right, status)
        if y == rect.y + rect.height - 1:
            return _spans(bottom_left + horizontal * inside + bottom_right, status)
        return [Span(vertical, status), *[Span(" ")] * inside, Span(vertical, status)]

    # A fill would spill over half a cell of a frame's border, so only bare labels have one.
    fill = None if box.framed or box.kind is Kind.TERMINAL else status
    row = _spans(" " * rect.width, status, fill)
    if rect.width > box.label.width:
        ends = vertical * 2 if box.framed else "()" if box.kind is Kind.TERMINAL else "[]"
        row[0], row[-1] = _spans(ends, status, fill)
    label = [Span(cell, status, fill, selected) for cell in box.name]
    if box.kind is not Kind.TERMINAL:
        label = _decorated(label, box, marks, status, fill)
    start = box.label.x - rect.x
    row[start : start + len(label)] = label
    return row


def _decorated(name: list[Span], box: Box, marks: GraphMarks, status: Ink, fill: Ink | None) -> list[Span]:
    stop = glyphs.BREAKPOINT if _is_in(box, marks.breakpoints) else " "
    label = [Span(glyphs.STATUS[status], status, fill), Span(stop, Ink.BREAKPOINT, fill), *name]
    if box.is_subgraph:
        label += _spans(" " + (glyphs.OPEN if box.kind is Kind.OPEN else glyphs.CLOSED), status, fill)
    if _is_in(box, marks.flagged):
        label.append(Span(glyphs.FLAG, Ink.FLAG, fill))
    tasks = marks.running.get(box.path, 0)
    sign, count = (glyphs.TASKS, tasks) if tasks > 1 else (glyphs.VISITS, marks.visits.get(box.path, 0))
    return label + _spans(tally(sign, count, box.label.width - len(label)), status, fill)


def tally(sign: str, count: int, width: int) -> str:
    """The fullest way to write a count in `width` columns. It is rounded down or visibly cut, never wrong."""
    if not count:
        return ""
    number = str(count) if count < 1000 else f"{count // 1000}k"
    return next(text for text in (f" {sign}{number}", sign + number, number, sign + ELLIPSIS) if len(text) <= width)


def _status(box: Box, marks: GraphMarks) -> Ink:
    most_urgent_first = (
        (marks.failed, Ink.FAILED),
        (marks.waiting, Ink.WAITING),
        (marks.running, Ink.RUNNING),
        (marks.current, Ink.CURRENT),
        (marks.upcoming, Ink.UPCOMING),
    )
    for paths, status in most_urgent_first:
        if _is_in(box, paths):
            return status
    if box.kind is Kind.TERMINAL:
        return Ink.TERMINAL
    return Ink.VISITED if marks.visits.get(box.path) else Ink.IDLE


def _is_in(box: Box, paths: Collection[NodePath]) -> bool:
    """A closed subgraph takes on the marks of the nodes that it hides."""
    if box.kind is Kind.CLOSED:
        return any(path[: len(box.path)] == box.path for path in paths)
    return box.path in paths


def _spans(text: str, ink: Ink, fill: Ink | None = None) -> list[Span]:
    return [Span(character, ink, fill) for character in text]
