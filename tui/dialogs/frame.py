"""A dialog's frame. With `height: auto` it is as tall as what it holds, and past its limit its rows scroll."""

from textual.containers import Vertical
from textual.geometry import Size

from backedge.tui.widgets.row_view import RowView

_GAP = 1
"""Blank lines under the rows, where there is room."""


class Frame(Vertical):
    @property
    def _has_relative_children_height(self) -> bool:
        """Textual would stretch the frame to the screen for the sake of rows that take what room is left."""
        return False

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        height = 0
        for placed in self.arrange(Size(width, viewport.height)).placements:
            widget = placed.widget
            if isinstance(widget, RowView) and widget.styles.is_relative_height:
                height += widget.lines_needed(width, at_most=viewport.height) + _GAP
            else:
                height += placed.region.height
            height += placed.margin.height
        return height
