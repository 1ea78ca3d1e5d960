"""The base of every widget that draws itself line by line."""

from textual.content import Content
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget


class LineWidget(Widget):
    ALLOW_SELECT = False
    DEFAULT_CSS = "LineWidget { text-wrap: nowrap; text-overflow: clip; }"

    def line_at(self, y: int) -> Content:
        raise NotImplementedError

    def render_line(self, y: int) -> Strip:
        width, style = self.size.width, self.visual_style
        strips = Visual.to_strips(self, self.line_at(y), width, 1, style, apply_selection=False)
        return (strips[0] if strips else Strip([])).adjust_cell_length(width, style.rich_style)
