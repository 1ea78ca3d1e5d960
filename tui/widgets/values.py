"""Rows for values from a run: containers unfold, and long text is cut until Enter opens it."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Literal

from textual.content import Content

from backedge.base.text import one_line
from backedge.model import ABSENT, Path, Unknown, Value
from backedge.model.messages import is_message
from backedge.model.values import parts
from backedge.model.wording import preview
from backedge.tui.styles import INFO, MUTED, WARNING, Piece, styled
from backedge.tui.widgets.rows import Row, paged

PREVIEW_CHARACTERS = 600
TEXT_LINES = 3


def value_text(value: Value, style: str = "") -> Content:
    if value is ABSENT or isinstance(value, Unknown):
        style = MUTED if value is ABSENT else WARNING
    return styled((preview(value, PREVIEW_CHARACTERS), style))


def counted_text(label: Piece, value: Value, style: str = "") -> Content:
    """A list's length stands before its preview, which may be cut."""
    count = (f"({len(value):,}) ", MUTED) if isinstance(value, list) and len(value) > 1 else ""
    return styled(label, count, value_text(value, style))


def stale_mark(turn: int | None) -> Content:
    """Stands before a value that was last written in an earlier turn."""
    return styled((f"from turn {turn:,} ", WARNING)) if turn else Content()


def value_row(
    label: Piece,
    value: Value,
    *,
    key: Hashable = None,
    path: Path = (),
    in_state: bool = True,
    style: str = "",
    opened: bool = False,
    hang: int = 0,
) -> Row:
    """Unless the value is `in_state` at `path`, its parts have no paths of their own, and take this one."""
    held, text = parts(value), partial(counted_text, label, value, style)
    children = partial(part_rows, value, path, in_state=in_state, style=style) if held else None
    # A message reads better as its text than as its fields.
    is_text = not held or is_message(value)
    fills: Literal["lines", "children"] = "lines" if is_text else "children"
    lines = TEXT_LINES if not held else 2 if is_text else 1
    return Row(text, key, children, opened, lines, hang, value=value, path=path, fills=fills)


def part_rows(value: Value, path: Path = (), *, in_state: bool = True, style: str = "") -> Iterator[Row]:
    """One row for each key or item of a container."""
    held = parts(value) or []
    rows = (
        value_row(
            _label(key, is_index=isinstance(held, list)),
            part,
            key=("part", key if isinstance(key, str | int) else repr(key)),
            path=(*path, key) if path and in_state else path,
            in_state=in_state,
            style=style,
        )
        for key, part in (held.items() if isinstance(held, dict) else enumerate(held))
    )
    return paged(rows, total=len(held))


def _label(key: Value, *, is_index: bool) -> Piece:
    if is_index:
        return (f"[{key}] ", MUTED)
    return (f"{one_line(key, 60) if isinstance(key, str) else preview(key, 60)}: ", INFO)
