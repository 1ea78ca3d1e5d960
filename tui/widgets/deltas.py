"""Rows for the differences between two values: nested parts in place, and text by word."""

from collections.abc import Callable, Iterator
from functools import cache, partial

from textual.content import Content

from backedge.base.text import ELLIPSIS
from backedge.history.diff import Delta, TextDelta, diff, diff_words
from backedge.model import ABSENT, Path, Value
from backedge.model.values import parts
from backedge.model.wording import path_text, preview
from backedge.tui.styles import BAD, GOOD, MUTED, Piece, styled
from backedge.tui.widgets.rows import Row, paged
from backedge.tui.widgets.values import TEXT_LINES, value_row, value_text

_PAGE = 12
_SHORT = 24
"""A pair of values this short shares a line."""
_COMPARED_CHARACTERS = 1500
_CONTEXT = 24
_SIDES = {"removed": ("- ", BAD, "on $error 22%"), "added": ("+ ", GOOD, "on $success 22%")}


def delta_rows(old: Value, new: Value, path: Path) -> Iterator[Row]:
    """`path` is where `new` stands in the state."""
    return paged((row for delta in diff(old, new) for row in _rows(delta, path)), _PAGE)


def both_sides(old: Value, new: Value) -> tuple[Content, Content]:
    """Two values to stand beside each other. In text, the words that differ stand out."""
    if isinstance(old, str) and isinstance(new, str) and old and new:
        spans = _word_spans(old, new)
        return _words(spans, "removed"), _words(spans, "added")
    return value_text(old, BAD), value_text(new, GOOD)


def _rows(delta: Delta, root: Path) -> Iterator[Row]:
    old, new, path = delta.old, delta.new, (*root, *delta.path)
    place = (f"{path_text(delta.place)} " if delta.path else "", MUTED)
    if ABSENT not in (old, new) and _is_short(old) and _is_short(new):
        text = styled(("~ ", MUTED), place, (preview(old), BAD), " → ", (preview(new), GOOD))
        yield Row(text, lines=2, hang=2, value=new, path=path)
    elif isinstance(old, str) and isinstance(new, str) and old and new:
        spans = cache(partial(_word_spans, old, new))
        for side, value in (("removed", old), ("added", new)):
            yield Row(
                partial(_one_side, spans, side, place), lines=TEXT_LINES, hang=2, value=value, path=path, fills="lines"
            )
    else:
        if old is not ABSENT and not (old == "" and isinstance(new, str)):
            # After a removal, the item's index belongs to another.
            holder = path[:-1] if new is ABSENT and delta.path else path
            yield value_row(styled(("- ", BAD), place), old, path=holder, in_state=False, style=BAD, hang=2)
        if new is not ABSENT:
            yield value_row(styled(("+ ", GOOD), place), new, path=path, style=GOOD, hang=2)


def _is_short(value: Value) -> bool:
    return not parts(value) and len(preview(value, _SHORT + 1)) <= _SHORT


def _word_spans(old: str, new: str) -> list[TextDelta]:
    """Compares a window that starts just before the first difference."""
    start = max(_shared_length(old, new) - _CONTEXT, 0)
    start = start if start > _CONTEXT else 0
    end = start + _COMPARED_CHARACTERS
    return [
        TextDelta("same", ELLIPSIS if start else ""),
        *diff_words(old[start:end], new[start:end]),
        TextDelta("removed", ELLIPSIS if len(old) > end else ""),
        TextDelta("added", ELLIPSIS if len(new) > end else ""),
    ]


def _shared_length(old: str, new: str) -> int:
    """By bisection, so that megabytes are compared in C."""
    low, high = 0, min(len(old), len(new))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if old[low:middle] == new[low:middle] else (low, middle - 1)
    return low


def _one_side(spans: Callable[[], list[TextDelta]], side: str, place: Piece) -> Content:
    sign, colour, _ = _SIDES[side]
    return styled((sign, colour), place, _words(spans(), side))


def _words(spans: list[TextDelta], side: str) -> Content:
    _, colour, tint = _SIDES[side]
    pieces: list[Piece] = []
    for span in spans:
        text = span.text.replace("\n", "↵")
        if span.kind == side:
            pieces.append((text, f"bold {colour} {tint}"))
        elif span.kind == "same":
            pieces.append(text if len(text) <= 3 * _CONTEXT else f"{text[:_CONTEXT]}{ELLIPSIS}{text[-_CONTEXT:]}")
    return styled(*pieces)
