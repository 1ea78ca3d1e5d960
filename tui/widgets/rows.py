"""Rows of a tree that is built only as far as it is open."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Literal

from textual.content import Content

from backedge.base.text import ELLIPSIS
from backedge.model import ABSENT, Path, Value
from backedge.tui.styles import ACCENT, MUTED, styled

Address = tuple[Hashable, ...]
"""The keys of a row's ancestors, then its own."""


@dataclass(frozen=True, slots=True)
class Row:
    text: Content | Callable[[], Content]
    """A function is called only if the row comes into view."""
    key: Hashable = None
    """Tells it from its siblings, so that it stays open and under the cursor from step to step. Else, its index."""
    children: Callable[[], Iterable[Row]] | None = None
    opened: bool = False
    """Until the user says otherwise."""
    lines: int | None = 1
    """Wrap to at most this many lines, and cut the rest. None never cuts."""
    hang: int = 0
    """How far its later lines are indented."""
    aside: Content | Callable[[], Content] | None = None
    """Stands at the right edge: beside the text if there is room, and else under it."""
    value: Value = ABSENT
    """What Enter opens in the viewer."""
    path: Path = ()
    """The part of the state that the row is about: a channel, then keys."""
    action: Callable[[], object] | None = None
    """What Enter does, in place of opening anything."""
    is_placeholder: bool = False
    """Once open, its children stand in its place."""
    fills: Literal["no", "lines", "children"] = "no"
    """What it may show more of, in a view that has room to spare."""
    lay_out: Callable[[int], list[Content]] | None = None
    """Gives its lines for a width, in place of its wrapped text."""


@dataclass(frozen=True, slots=True, eq=False)
class Placed:
    row: Row
    address: Address
    depth: int
    is_open: bool


def note(text: str, style: str = MUTED, key: Hashable = None) -> Row:
    """A sentence of Backedge's own, such as why there is nothing to show. It is never cut."""
    return Row(styled((text, style)), key, lines=None)


def paged(rows: Iterable[Row], size: int = 100, total: int | None = None) -> Iterator[Row]:
    """The first rows, and then one that brings more. No row past a page is built."""
    remaining = iter(rows)
    yield from islice(remaining, size)
    if (following := next(remaining, None)) is None:
        return
    left = None if total is None else total - size
    rest: list[Row] = []

    def next_page() -> list[Row]:
        # The source can be read only once, while a tree is flattened again whenever a row opens.
        if not rest:
            rest.extend(paged(chain([following], remaining), size * 2, left))
        return rest

    text = styled((f"… {left:,} more" if left else "… more", MUTED))
    yield Row(text, key="…", children=next_page, is_placeholder=True)


def flatten(rows: Iterable[Row], chosen: Mapping[Address, bool]) -> list[Placed]:
    """The rows that show, in order. `chosen` says which ones the user has opened or closed."""
    placed: list[Placed] = []
    stack: list[tuple[Iterator[tuple[int, Row]], Address, int]] = [(enumerate(rows), (), 0)]
    while stack:
        siblings, parent, depth = stack[-1]
        if (following := next(siblings, None)) is None:
            stack.pop()
            continue
        index, row = following
        address = (*parent, index if row.key is None else row.key)
        is_open = row.children is not None and chosen.get(address, row.opened)
        if not (is_open and row.is_placeholder):
            placed.append(Placed(row, address, depth, is_open))
        if is_open and row.children:
            stack.append((enumerate(row.children()), address, depth if row.is_placeholder else depth + 1))
    return placed


def filled(
    placed: list[Placed], chosen: Mapping[Address, bool], room: int, size: Callable[[Placed], int]
) -> list[Placed]:
    """Spends spare lines on text that was cut, and then on unfolding rows, the shallowest first."""
    for each in placed:
        if (room := room - size(each)) <= 0:
            return placed
    waiting = deque(sorted(placed, key=lambda each: each.row.fills != "lines"))
    while waiting and room > 0:
        old = waiting.popleft()
        row = old.row
        if row.fills == "lines" and size(old) == row.lines:
            new = [replace(old, row=replace(row, lines=size(old) + room))]
        elif row.fills == "children" and row.children and not old.is_open and old.address not in chosen:
            keyed = [
                ((*old.address, n if kid.key is None else kid.key), kid)
                for n, kid in enumerate(islice(row.children(), room + 1))
            ]
            if any(chosen.get(address) for address, _ in keyed):
                continue
            new = [replace(old, is_open=True), *(Placed(kid, address, old.depth + 1, False) for address, kid in keyed)]
        else:
            continue
        if len(new) - 1 <= room and (cost := sum(map(size, new)) - size(old)) <= room:
            index = placed.index(old)
            placed[index : index + 1], room = new, room - cost
            waiting += new[1:]
    return placed


def wrap(placed: Placed, width: int, is_tree: bool) -> list[Content]:
    """A row's lines. In a tree, rows with no children leave room for the marker too."""
    row = placed.row
    indent = min(placed.depth * (2 if width > 50 else 1), max(width // 2, 0))
    marker = ("▾ " if placed.is_open else "▸ ") if row.children else "  " if is_tree else ""
    room = max(width - indent - len(marker), 4)
    if row.lay_out:
        first, *later = row.lay_out(room)
        return [
            styled(" " * indent, (marker, MUTED), first),
            *(styled(" " * (indent + len(marker)), each) for each in later),
        ]
    text = row.text() if callable(row.text) else row.text
    head, body = (text[: row.hang], text[row.hang :]) if 0 < row.hang <= room // 2 else (Content(), text)
    room -= len(head)
    lines = body.split("\n") if row.lines == 1 else body.wrap(room)
    lines = lines or [Content()]
    if row.lines is not None and (len(lines) > row.lines or lines[0].cell_length > room):
        lines = lines[: row.lines]
        lines[-1] = styled(lines[-1].rstrip().truncate(room - 1), (ELLIPSIS, ACCENT))
    aside = row.aside() if callable(row.aside) else row.aside
    if aside and row.lines == 1 and room > aside.cell_length + 12:
        cut = lines[0].truncate(room - aside.cell_length - 1, ellipsis=True, pad=True)
        lines[0] = styled(cut, " ", aside)
    elif aside:
        if lines[-1].rstrip().cell_length + 2 + aside.cell_length > room:
            lines = [*lines, Content()]
        aside = aside.truncate(room, ellipsis=True)
        lines[-1] = styled(lines[-1].truncate(room - aside.cell_length, pad=True), aside)
    margin = " " * (indent + len(marker) + len(head))
    return [styled(" " * indent, (marker, MUTED), head, lines[0]), *(styled(margin, line) for line in lines[1:])]
