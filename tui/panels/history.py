"""The history pane: every checkpoint of the thread, as a tree of branches that the mouse can scrub."""

from textual import events
from textual.content import Content
from textual.geometry import Size

from backedge.text import one_line, plural
from backedge.tui.ink import MUTED, ink
from backedge.tui.panels.history_tracks import Tracks
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.view import View
from backedge.tui.widgets.lines import LineWidget, retitle

_Line = int | str
"""What a line of the pane shows: a branch's index, or `names`, `numbers` or `overview`."""


class HistoryPane(LineWidget, can_focus=True):
    DEFAULT_CSS = """
    HistoryPane {
        height: auto;
        padding: 0 1;
        &.-zoomed { height: 1fr; }
    }
    """

    def __init__(self, cursor: Cursor) -> None:
        super().__init__(classes="panel")
        self._cursor = cursor
        self._tracks = Tracks(View(""), 0, 0)
        self._dragged: _Line | None = None

    def show(self, view: View) -> None:
        before = self._tracks.view
        self._tracks = self._window(view)
        retitle(self, ink("History"), _subtitle(view))
        if len(view.branches) != len(before.branches):
            self.refresh(layout=True)
        else:
            self.repaint()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if self.screen.has_class("-short"):
            return 2
        return max(3, min(len(self._tracks.view.branches) + 2, viewport.height // 7))

    def line_at(self, y: int) -> Content:
        if self._tracks.width != self.size.width:
            self._tracks = self._window(self._tracks.view)
        tracks = self._tracks
        if not tracks.view.line:
            return ink(("No checkpoints yet.", MUTED)) if y == self.size.height // 2 else Content()
        line = self._line(y)
        if isinstance(line, int):
            return tracks.track(line)
        return {"names": tracks.names, "numbers": tracks.numbers, "overview": tracks.overview}.get(line, Content)()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if (offset := event.get_content_offset(self)) is not None and self._tracks.view.line:
            self._dragged = self._line(offset.y)
            self.capture_mouse()
            self._seek(offset.x)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._dragged is not None:
            self._seek(event.get_content_offset_capture(self).x)

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def on_mouse_release(self) -> None:
        self._dragged = None

    def on_mouse_scroll_down(self) -> None:
        self._cursor.scrub(1)

    def on_mouse_scroll_up(self) -> None:
        self._cursor.scrub(-1)

    def _window(self, view: View) -> Tracks:
        width = self.size.width
        return Tracks.around_cursor(view, width, self._tracks.first) if view.line else Tracks(view, width, 0)

    def _line(self, y: int) -> _Line:
        view, height = self._tracks.view, self.size.height
        count = min(len(view.branches), max(height - 1, 1))
        top = min(max(view.branch - count // 2, 0), len(view.branches) - count)
        lines: list[_Line] = [*range(top, top + count), "names"]
        if len(lines) < height and not self._tracks.shows_all:
            lines.append("overview")
        if len(lines) < height:
            lines.insert(0, "numbers")
        return lines[y] if y < len(lines) else ""

    def _seek(self, x: int) -> None:
        tracks, line = self._tracks, self._dragged
        if line == "overview":
            self._cursor.seek(max(round(x * (len(tracks.view.line) - 1) / max(tracks.width - 1, 1)), 0))
        else:
            position = tracks.position_at(x)
            # A checkpoint that the shown branch shares is no reason to leave it.
            shared = isinstance(line, int) and tracks.is_shared(line, position)
            self._cursor.seek(position, line if isinstance(line, int) and not shared else None)


def _subtitle(view: View) -> Content | None:
    if not view.line:
        return None
    parts = [f"{view.position + 1:,} of {plural(len(view.line), 'checkpoint')}"]
    if len(view.branches) > 1:
        reason = one_line(view.reasons[view.branch], 30)
        parts.insert(0, f"[ ] branch {view.branch + 1} of {len(view.branches)}: {reason}")
    if view.live and not view.following:
        parts.append("End follows the run")
    return ink(" · ".join(parts))
