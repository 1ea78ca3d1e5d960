"""Two threads side by side, aligned, from where they part."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, zip_longest
from typing import ClassVar, NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from backedge.base.text import one_line, plural
from backedge.history.diff import TextDelta, diff_words
from backedge.history.thread import History
from backedge.index.alignment import Aligned, Beat, align
from backedge.sources.base import Source
from backedge.tui.dialogs.base import Dialog
from backedge.tui.styles import BAD, FAINT, GOOD, INFO, MUTED, STRONG, cut_lines, styled
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row, note

_BRIEF_LINES = 4
_CONTEXT = 30
"""How much of a long text is shown before its first difference."""
_SIDES = (("removed", BAD, "on $error 22%"), ("added", GOOD, "on $success 22%"))


class Place(NamedTuple):
    """A thread to open, and the step to show in it."""

    thread_id: str
    checkpoint_id: str | None = None


class SideBySide(Dialog[Place]):
    DEFAULT_CSS = """
    SideBySide > #frame { max-width: 100%; height: 100%; background: $background; }
    SideBySide #names { height: 1; }
    """
    AUTO_FOCUS = "#steps"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "next_difference(1)"),
        Binding("N", "next_difference(-1)"),
        Binding("left", "open(0)"),
        Binding("right", "open(1)"),
        Binding("q", "app.quit", id="app.quit"),
    ]

    def __init__(self, source: Source, left: str, right: str) -> None:
        hints = [
            Hint("enter", "unfold"),
            Hint("n", "next difference"),
            Hint("left", "open left"),
            Hint("right", "open right"),
        ]
        super().__init__("Side by side", hints)
        self._source, self._thread_ids = source, (left, right)
        self._names, self._list = RowView(has_cursor=False, id="names"), RowView(id="steps")
        self._names.can_focus = False
        self._pairs: Sequence[Aligned] = ()
        self._unfolded: set[int] = set()
        """The steps that are shown whole, and the stretches of equal steps that are shown, by their first index."""
        self._stretches: set[int] = set()

    def compose_body(self) -> ComposeResult:
        yield from (self._names, self._list)

    @work(exclusive=True)
    async def on_mount(self) -> None:
        self._list.set_rows(lambda: [note("Reading…")])
        with self.showing_errors():
            names, self._pairs = await asyncio.to_thread(self._read)
            heading = [[styled((name, f"bold {style}"))] for name, (_, style, _) in zip(names, _SIDES, strict=True)]
            self._names.set_rows(lambda: [Row(Content(), lay_out=partial(_columns, heading, " "))])
            self._list.set_rows(self._rows)
            first = next((index for index, pair in enumerate(self._pairs) if not pair.is_same), None)
            differing = sum(not pair.is_same for pair in self._pairs)
            verdict = f"{differing:,} of {plural(len(self._pairs), 'step')} differ" if differing else "no step differs"
            self.query_one("#frame").border_subtitle = styled(verdict)
            self._list.point_at((first or 0,))

    def action_next_difference(self, by: int) -> None:
        ahead = range(self._index + by, len(self._pairs) if by > 0 else -1, by)
        if (index := next((each for each in ahead if not self._pairs[each].is_same), None)) is not None:
            self._list.point_at((index,))

    def action_open(self, side: int) -> None:
        """Where that thread has no step beside the other's, it opens at its last one before."""
        earlier = (beat for pair in reversed(self._pairs[: self._index + 1]) if (beat := pair[side]))
        self.finish(Place(self._thread_ids[side], next((beat.checkpoint_id for beat in earlier), None)))

    @property
    def _index(self) -> int:
        return key if isinstance(key := self._list.current and self._list.current.key, int) else 0

    def _read(self) -> tuple[list[str], list[Aligned]]:
        histories = [History.open(self._source, each) for each in self._thread_ids]
        own_ids = (each.launch and each.launch.program_thread_id for each in histories)
        names = [one_line(f"{own} · {id_}" if own else id_) for own, id_ in zip(own_ids, self._thread_ids, strict=True)]
        return names, align(*histories)

    def _rows(self) -> Iterator[Row]:
        """A stretch of equal steps is folded, but for the last one before a difference."""
        for is_same, alike in groupby(range(len(self._pairs)), lambda index: self._pairs[index].is_same):
            indexes = list(alike)
            if is_same and len(indexes) > 2 and indexes[0] not in self._stretches:
                text = styled((f"… {plural(len(indexes) - 1, 'step')} the same", MUTED))
                yield Row(text, indexes[0], action=partial(self._toggle, self._stretches, indexes[0]))
                del indexes[:-1]
            for index in indexes:
                lay_out = partial(_pair_lines, self._pairs[index], index in self._unfolded)
                yield Row(Content(), index, action=partial(self._toggle, self._unfolded, index), lay_out=lay_out)

    def _toggle(self, chosen: set[int], index: int) -> None:
        chosen ^= {index}
        self._list.set_rows(self._rows)


def _pair_lines(pair: Aligned, is_whole: bool, width: int) -> list[Content]:
    room, sides = max((width - 3) // 2, 4), []
    for beat, text in zip(pair, _texts(pair, is_whole), strict=True):
        lines = styled(_label(beat, pair.is_same), text).wrap(room) if beat else []
        sides.append(lines if is_whole else cut_lines(lines, 1 if pair.is_same else _BRIEF_LINES, room))
    return _columns(sides, "=" if pair.is_same else "≠" if all(pair) else "<" if pair.left else ">", width)


def _label(beat: Beat, is_same: bool) -> Content:
    return styled((f"{beat.step} ", MUTED), (f"{one_line(beat.who, 40)} ", MUTED if is_same else f"{STRONG} {INFO}"))


def _texts(pair: Aligned, is_whole: bool) -> Iterator[Content]:
    """Marks the words that differ, unless most do. In brief, a text starts just before its first difference."""
    old, new = ((beat.text if is_whole else beat.text.replace("\n", "↵")) if beat else "" for beat in pair)
    spans = diff_words(old, new) if old and new and not pair.is_same else []
    if 4 * sum(len(each.text) for each in spans if each.kind == "same") < len(old) + len(new):
        yield from (styled((text, MUTED if pair.is_same else "")) for text in (old, new))
        return
    if spans and not is_whole and spans[0].kind == "same" and len(spans[0].text) > 2 * _CONTEXT:
        spans[0] = TextDelta("same", f"…{spans[0].text[-_CONTEXT:]}")
    for kind, colour, tint in _SIDES:
        own = (each for each in spans if each.kind in ("same", kind))
        yield styled(*((each.text, f"bold {colour} {tint}" if each.kind == kind else "") for each in own))


def _columns(sides: Sequence[Sequence[Content]], sign: str, width: int) -> list[Content]:
    room = max((width - 3) // 2, 4)
    return [
        styled(
            left.truncate(room, ellipsis=True, pad=True),
            (" │ ", FAINT) if number or sign == " " else (f" {sign} ", MUTED if sign == "=" else STRONG),
            right.truncate(room, ellipsis=True),
        )
        for number, (left, right) in enumerate(zip_longest(*sides, fillvalue=Content()))
    ]
