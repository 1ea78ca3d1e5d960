"""A scrolling tree of rows with a cursor. Its cost follows the viewport, whatever the rows hold."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import ClassVar, Literal

from textual import events
from textual.actions import SkipAction
from textual.binding import Binding, BindingType
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from backedge.model import ABSENT
from backedge.model.wording import path_text
from backedge.tui.styles import INFO, styled
from backedge.tui.widgets.lines import LineWidget
from backedge.tui.widgets.rows import Address, Placed, Row, filled, flatten, wrap

Spot = tuple[int, int]
"""A row's index, and a line within it. Scrolling by these never needs the height of rows that are out of view."""

_WHEEL_LINES = 3
_CACHED_ROWS = 512
_SCROLLBAR, _NO_SCROLLBAR = [styled((glyph, "$foreground 50%")) for glyph in "│┃"], Content(" ")


class RowView(LineWidget, can_focus=True):
    DEFAULT_CSS = "RowView { height: 1fr; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "move(-1)", "Up", id="rows.up", tooltip="Move up a row"),
        Binding("down", "move(1)", "Down", id="rows.down", tooltip="Move down a row"),
        Binding("pageup", "page(-1)", "Page up", id="rows.page_up", tooltip="Move up a page"),
        Binding("pagedown", "page(1)", "Page down", id="rows.page_down", tooltip="Move down a page"),
        Binding("enter", "activate", "Open", id="rows.open", tooltip="Unfold the row, or show its value in full"),
    ]

    FILLS_ROOM: ClassVar[bool] = False
    """Rows that the user has not folded unfold by themselves while there is room."""
    TINTS_FIRST_LINE_ONLY: ClassVar[bool] = False
    """Of the row under the cursor, which may be a page of text."""

    class CursorMoved(Message):
        pass

    def __init__(self, *, has_cursor: bool = True, id: str | None = None) -> None:
        """With no cursor, the keys scroll, as in a page of text."""
        super().__init__(id=id)
        self._has_cursor = has_cursor
        self.cursor_style: Literal["", "focused", "idle"] = ""
        """How the cursor looks in a list that is moved from another widget."""
        self._source: Callable[[], Iterable[Row]] = tuple
        self._placed: list[Placed] = []
        self._indexes: dict[Address, int] = {}
        self._chosen: dict[Address, bool] = {}
        self._cursor: int | None = None
        self._wanted: Address | None = None
        self._top: Spot = (0, 0)
        self._is_tree = False
        self._wrapped: LRUCache[tuple[Placed, int], list[Content]] = LRUCache(_CACHED_ROWS)
        self._frame: tuple[Size, list[Spot]] | None = None
        """What is in view, and at what size. A size may come and go between two paints."""
        self._thumb = range(0)
        """The lines that the scrollbar's thumb covers. It has none where all is in view."""
        self._painted_size = Size()

    @property
    def current(self) -> Row | None:
        """The row under the cursor."""
        return None if self._cursor is None else self._placed[self._cursor].row

    @property
    def address(self) -> Address:
        """That of the row under the cursor."""
        return () if self._cursor is None else self._placed[self._cursor].address

    def set_rows(self, source: Callable[[], Iterable[Row]]) -> None:
        """Rows keep their folding, the cursor and the scroll position by their keys."""
        top = self._placed[self._top[0]].address if self._placed else None
        self._source = source
        self._placed = flatten(source(), self._chosen)
        self._is_tree = any(each.row.children for each in self._placed)
        self._wrapped.clear()
        if self.FILLS_ROOM:
            self._placed = filled(self._placed, self._chosen, self.size.height, lambda each: len(self._wrap(each)))
        indexes = self._indexes = {each.address: index for index, each in enumerate(self._placed)}
        self._cursor = self._nearest_shown(self._wanted or ())
        self._scroll_to_spot((indexes[top], self._top[1]) if top in indexes and self._top != (0, 0) else (0, 0))
        if self.parent and self.parent.styles.is_auto_height:
            self.refresh(layout=True)

    def move_to(self, index: int) -> None:
        """Put the cursor on a row and bring it into view. A negative index counts from the end."""
        if not self._placed:
            return
        index = max(len(self._placed) + index, 0) if index < 0 else min(index, len(self._placed) - 1)
        self.point_at(self._placed[index].address)
        self.post_message(self.CursorMoved())

    def point_at(self, address: Address) -> None:
        """Like `move_to`, but tells nobody. For a row that is folded away, it takes the one that holds it."""
        self._cursor, self._wanted = self._nearest_shown(address), address
        if (index := self._cursor) is not None:
            last_line = (index, len(self._lines(index)) - 1)
            self._scroll_to_spot(min((index, 0), max(self._top, self._back(last_line, self.size.height - 1))))

    def lines_needed(self, width: int, *, at_most: int) -> int:
        return min(sum(len(wrap(each, width - 2, self._is_tree)) for each in self._placed[:at_most]), at_most)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self.lines_needed(width, at_most=viewport.height)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Not left to the resize event, which may come after the first paint at the new size.
        if self.size != self._painted_size:
            self._painted_size = self.size
            self._scroll_to_spot(self._top)
        return super().render_lines(crop)

    def line_at(self, y: int) -> Content:
        frame = self._visible_spots()
        width = self._frame[0].width if self._frame else 0
        if y >= len(frame):
            return Content()
        index, line = frame[y]
        text = self._wrap(self._placed[index], width)[line].truncate(max(width - 2, 0), pad=True)
        bar = _SCROLLBAR[y in self._thumb] if self._thumb else _NO_SCROLLBAR
        if index != self._cursor or self.cursor_style == "idle":
            return styled(" ", text, bar)
        if line and self.TINTS_FIRST_LINE_ONLY:
            return styled(("▌", INFO), text, bar)
        tint = "on $primary 20%" if self.has_focus or self.cursor_style == "focused" else "on $foreground 7%"
        return styled(styled(("▌", INFO), text).stylize_before(tint), bar)

    def action_move(self, by: int) -> None:
        frame = self._visible_spots()
        if not self._has_cursor:
            return self._scroll_by(by)
        if not frame:
            return self.move_to(self._cursor or 0)
        if self._cursor is None or not frame[0][0] <= self._cursor <= frame[-1][0]:
            return self.move_to(frame[0][0])
        edge = (self._cursor, len(self._lines(self._cursor)) - 1 if by > 0 else 0)
        # A row that is taller than the view is read to its end first.
        return self.move_to(max(self._cursor + by, 0)) if edge in frame else self._scroll_by(by)

    def action_page(self, by: int) -> None:
        before = self._top
        self._scroll_by(by * max(self.size.height - 1, 1))
        if self._has_cursor and self._placed:
            self._cursor = self._top[0] if self._top != before or by < 0 else len(self._placed) - 1
            self._wanted = self._placed[self._cursor].address
            self.post_message(self.CursorMoved())

    def action_activate(self) -> None:
        row = self.current
        if row and row.action:
            row.action()
        elif row and row.children:
            self.action_fold()
        elif row and row.value is not ABSENT:
            from backedge.tui.dialogs.viewer import Viewer  # It is itself made of rows.

            self.app.push_screen(Viewer(path_text(row.path) or "Value", row.value))
        else:
            raise SkipAction

    def action_fold(self) -> None:
        if (index := self._cursor) is not None and (placed := self._placed[index]).row.children:
            # The rows that lead here may have unfolded by themselves, and must now stay so.
            self._chosen |= {placed.address[:length]: True for length in range(1, len(placed.address))}
            self._chosen[placed.address] = not placed.is_open
            self.set_rows(self._source)
            self.move_to(index)

    def on_click(self, event: events.Click) -> None:
        offset, frame = event.get_content_offset(self), self._visible_spots()
        if offset is None or offset.y >= len(frame):
            return
        if offset.x == self.size.width - 1 and self._thumb:
            self._scroll_to_spot((offset.y * (len(self._placed) - 1) // max(self.size.height - 1, 1), 0))
        elif self._has_cursor:
            index = frame[offset.y][0]
            row, is_second_click = self._placed[index].row, index == self._cursor
            self.move_to(index)
            if row.children or (is_second_click and (row.action or row.value is not ABSENT)):
                self.action_activate()

    def on_mouse_scroll_down(self) -> None:
        self._scroll_by(_WHEEL_LINES)

    def on_mouse_scroll_up(self) -> None:
        self._scroll_by(-_WHEEL_LINES)

    def _nearest_shown(self, address: Address) -> int | None:
        holders = (address[:length] for length in range(len(address), 0, -1))
        return next((self._indexes[holder] for holder in holders if holder in self._indexes), None)

    def _lines(self, index: int) -> list[Content]:
        return self._wrap(self._placed[index])

    def _wrap(self, placed: Placed, width: int | None = None) -> list[Content]:
        key = (placed, self.size.width if width is None else width)
        if (lines := self._wrapped.get(key)) is None:
            lines = self._wrapped[key] = wrap(placed, key[1] - 2, self._is_tree)
        return lines

    def _spots_from(self, start: Spot) -> Iterator[Spot]:
        for index in range(start[0], len(self._placed)):
            for line in range(start[1] if index == start[0] else 0, len(self._lines(index))):
                yield (index, line)

    def _visible_spots(self) -> list[Spot]:
        size = self.size
        if self._frame is None or self._frame[0] != size:
            self._frame = size, list(islice(self._spots_from(self._top), size.height))
            self._thumb = self._thumb_beside(self._frame[1], size.height)
        return self._frame[1]

    def _back(self, spot: Spot, lines: int) -> Spot:
        index, line = spot[0], spot[1] - lines
        while line < 0 < index:
            index -= 1
            line += len(self._lines(index))
        return (index, max(line, 0))

    @property
    def _last_spot(self) -> Spot:
        return (len(self._placed) - 1, len(self._lines(len(self._placed) - 1)) - 1)

    def _scroll_by(self, lines: int) -> None:
        ahead = list(islice(self._spots_from(self._top), max(lines, 0) + 1))
        self._scroll_to_spot(ahead[-1] if lines > 0 and ahead else self._back(self._top, max(-lines, 0)))

    def _scroll_to_spot(self, spot: Spot) -> None:
        self._top, self._frame = (0, 0), None
        if self._placed and self.size.height and spot != (0, 0):
            spot = (spot[0], min(spot[1], len(self._lines(spot[0])) - 1))
            self._top = min(spot, self._back(self._last_spot, self.size.height - 1))
        self.repaint()

    def _thumb_beside(self, frame: list[Spot], height: int) -> range:
        if not frame or (frame[0] == (0, 0) and frame[-1] == self._last_spot):
            return range(0)
        count = len(self._placed)
        length = min(max(height * (frame[-1][0] - frame[0][0] + 1) // count, 1), max(height - 1, 1))
        start = height - length if frame[-1] == self._last_spot else min(height * frame[0][0] // count, height - length)
        return range(start, start + length)
