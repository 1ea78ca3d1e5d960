"""Drawing line by line, and only the lines that changed. That keeps scrubbing quick, over SSH above all."""

from collections.abc import Iterable
from functools import lru_cache, partial
from typing import Self

from rich.color import Color
from rich.segment import Segment, Segments
from rich.style import Style
from textual.content import Content, Span
from textual.geometry import Region, Size
from textual.scrollbar import ScrollBarRender
from textual.strip import Strip
from textual.style import Style as VisualStyle
from textual.widget import Widget

_PLAIN = Color.default()


class LineWidget(Widget):
    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        self._due: dict[int, Content] = {}
        """The lines that `repaint` has found to differ, so that they are not built twice."""
        self._due_size = Size()
        super().__init__(id=id, classes=classes)
        self._painted: dict[int, Content] = {}
        self._canvas: tuple[int, VisualStyle, str] = (0, VisualStyle(), "")
        """The width, the style and the theme of the frame that is being painted."""

    def line_at(self, y: int) -> Content:
        raise NotImplementedError

    def repaint(self) -> None:
        """Call this when `line_at` may give something new."""
        lines = enumerate(map(self.line_at, range(self.size.height)))
        self._due = {y: line for y, line in lines if y not in self._painted or not self._painted[y].is_same(line)}
        self._due_size = self.size
        refresh_rows(self, self._due)

    def refresh(self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False) -> Self:
        if not regions:
            self._due = {}
        return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)

    def render_lines(self, crop: Region) -> list[Strip]:
        size = self.size
        self._canvas = size.width, self.visual_style, self.app.theme
        if size != self._due_size:
            self._due = {}
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        line = self._painted[y] = self._due.pop(y) if y in self._due else self.line_at(y)
        return _strip(line.plain, tuple(line.spans), *self._canvas)


@lru_cache(maxsize=1024)
def _strip(text: str, spans: tuple[Span, ...], width: int, base: VisualStyle, theme: str) -> Strip:
    """Textual's own way gives each segment a style of its own, for selecting text, and takes several times as long."""
    pieces = Content(text, list(spans)).render(end="", parse_style=partial(_parsed, theme))
    segments = (Segment(piece, _rich_style(base, style)) for piece, style in pieces if piece)
    return Strip(Segment.simplify(segments)).adjust_cell_length(width, base.rich_style)


@lru_cache(maxsize=256)
def _parsed(theme: str, style: str | VisualStyle) -> VisualStyle:
    """`theme` is the one in use, whose colours the style may name."""
    return VisualStyle.parse(style) if isinstance(style, str) else style


@lru_cache(maxsize=1024)
def _rich_style(base: VisualStyle, style: VisualStyle) -> Style:
    return (base + style).rich_style


def refresh_rows(widget: Widget, rows: Iterable[int]) -> None:
    if not (size := widget.size):
        widget.refresh()
    elif regions := [Region(0, y, size.width, 1) for y in rows]:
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
