"""The history pane: a player over the thread's steps, as a tree of branches that the mouse can scrub."""

from textual import events
from textual.content import Content
from textual.geometry import Size

from backedge.text import one_line
from backedge.tui.ink import GOOD, KEY, MUTED, ink, joined
from backedge.tui.keys import Keymap
from backedge.tui.panels.history_laps import Laps
from backedge.tui.panels.history_tracks import Tracks
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.view import View
from backedge.tui.textual_private import retitle
from backedge.tui.widgets.lines import LineWidget

_Line = int | str
"""What a line of the pane shows: a branch's index, or `laps`, `decisions` or `overview`."""

_LONG_LINE = 24
"""A branch with more checkpoints than this gets a slider."""


class HistoryPane(LineWidget, can_focus=True):
    DEFAULT_CSS = """
    HistoryPane {
        height: auto;
        padding: 0 1;
        &.-zoomed { height: 1fr; }
    }
    """

    def __init__(self, cursor: Cursor, keys: Keymap) -> None:
        super().__init__(classes="panel")
        self._cursor, self._keys = cursor, keys
        view = View("")
        self._laps = Laps(view.line, view.topology)
        self._tracks = Tracks(view, self._laps, 0)
        self._dragged: _Line | None = None

    def show(self, view: View) -> None:
        before = self._tracks.view
        if view.line is not self._laps.line or view.topology is not self._laps.topology:
            self._laps = Laps(view.line, view.topology)
        self._tracks = Tracks(view, self._laps, self.size.width, self._tracks.first)
        retitle(self, title_of(view), self._subtitle(view))
        if _height(view) != _height(before):
            self.refresh(layout=True)
        else:
            self.repaint()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        if self.screen.has_class("-short"):
            return 2
        return min(_height(self._tracks.view), max(4, viewport.height // 7))

    def line_at(self, y: int) -> Content:
        if self._tracks.width != self.size.width:
            self._tracks = Tracks(self._tracks.view, self._laps, self.size.width, self._tracks.first)
        tracks = self._tracks
        if not tracks.view.line:
            return ink(("No steps yet.", MUTED)) if y == self.size.height // 2 else Content()
        line = self._line(y)
        if isinstance(line, int):
            return tracks.track(line)
        return {"laps": tracks.laps, "decisions": tracks.decisions, "overview": tracks.overview}.get(line, Content)()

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

    def _line(self, y: int) -> _Line:
        view, height = self._tracks.view, self.size.height
        count = min(len(view.branches), max(height - 1 - (height > 3), 1))
        top = min(max(view.branch - count // 2, 0), len(view.branches) - count)
        lines: list[_Line] = [*range(top, top + count), "decisions"]
        if len(lines) < height:
            lines.insert(0, "laps")
        if len(view.line) > _LONG_LINE:
            lines.append("overview")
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

    def _subtitle(self, view: View) -> Content | None:
        parts = []
        if len(view.branches) > 1:
            keys = f"{self._keys.first('history.above')} {self._keys.first('history.below')}"
            reason = one_line(view.reasons[view.branch], 30)
            parts.append(ink((keys, KEY), f" branch {view.branch + 1} of {len(view.branches)}: {reason}"))
        if view.line and view.live and not view.following:
            parts.append(ink((self._keys.first("history.last"), KEY), " follows the run"))
        return joined(parts) or None


def title_of(view: View) -> Content:
    """The screen's one step count, and the player's state and pace."""
    if not view.line:
        return ink("History")
    entry = view.line[view.position].entry
    last = next((outline.entry.step for outline in reversed(view.line) if not outline.entry.ns), 0)
    if entry.ns:
        step = f"step {entry.step:,} in {one_line('/'.join(entry.namespace), 30)}"
    else:
        step = f"step {entry.step:,} of {last:,}" if last > 0 else f"step {entry.step:,}"
    way = view.playing or int(view.phase == "running" and view.following)
    pace = f"{view.delay:g} s a step" if view.delay else "no delay"
    return joined(["History", step, (f"{'‖▶◀'[way]} {pace}", f"bold {GOOD}" if way else MUTED)])


def _height(view: View) -> int:
    return max(len(view.branches), 1) + 2 + (len(view.line) > _LONG_LINE)
