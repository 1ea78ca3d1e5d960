"""Drawing line by line, and only the lines that changed. That keeps scrubbing quick, over SSH above all."""

from collections.abc import Iterable

from rich.color import Color
from rich.segment import Segment, Segments
from rich.style import Style
from textual.content import Content
from textual.geometry import Region
from textual.scrollbar import ScrollBarRender
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget

_PLAIN = Color.default()


class LineWidget(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "LineWidget { text-wrap: nowrap; text-overflow: clip; }"

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._painted: dict[int, Content] = {}

    def line_at(self, y: int) -> Content:
        raise NotImplementedError

    def repaint(self) -> None:
        """Call this when `line_at` may give something new."""
        rows = range(self.size.height)
        refresh_rows(self, [y for y in rows if y not in self._painted or not self._painted[y].is_same(self.line_at(y))])

    def render_line(self, y: int) -> Strip:
        width, style = self.size.width, self.visual_style
        self._painted[y] = line = self.line_at(y)
        strips = Visual.to_strips(self, line, width, 1, style, apply_selection=False)
        return (strips[0] if strips else Strip([])).adjust_cell_length(width, style.rich_style)


def refresh_rows(widget: Widget, rows: Iterable[int]) -> None:
    if not widget.size:
        widget.refresh()
    elif regions := [Region(0, y, widget.size.width, 1) for y in rows]:
        widget.refresh(*regions)


class ThinScrollBar(ScrollBarRender):
    """Draws Textual's scrollbars as a `RowView` draws its own: by shape, which needs no colour."""

    @classmethod
    def render_bar(
        cls,
        size: int = 25,
        virtual_size: float = 50,
        window_size: float = 20,
        position: float = 0,
        thickness: int = 1,
        vertical: bool = True,
        back_color: Color = _PLAIN,
        bar_color: Color = _PLAIN,
    ) -> Segments:
        length = max(round(size * window_size / max(virtual_size, window_size, 1)), 1)
        start = round((size - length) * position / max(virtual_size - window_size, 1))
        thumb, track = "┃│" if vertical else "━─"

        def cell(at: int) -> Segment:
            action = "scroll_up" if at < start else "grab" if at < start + length else "scroll_down"
            meta = {"@mouse.down" if action == "grab" else "@mouse.up": action}
            return Segment(thumb if action == "grab" else track, Style(color=bar_color, bgcolor=back_color, meta=meta))

        return (
            Segments(map(cell, range(size)), new_lines=True)
            if vertical
            else Segments([*map(cell, range(size)), Segment.line()])
        )
