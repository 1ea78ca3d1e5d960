"""A tab whose newest rows are its last."""

from textual.geometry import Region
from textual.strip import Strip

from backedge.tui.state.view import View
from backedge.tui.tabs.base import Tab


class TailTab(Tab):
    """It shows the end of new rows, until the user puts the cursor on one."""

    _has_new_rows = False

    def show(self, view: View) -> None:
        before = self._built_from
        super().show(view)
        self._has_new_rows |= self._built_from is not before and self.current is None

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._has_new_rows and self._placed:  # Only now is its size known, if it has just been opened.
            self._has_new_rows = False
            self._scroll_to_spot(self._last_spot)
        return super().render_lines(crop)
