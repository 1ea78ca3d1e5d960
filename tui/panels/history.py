"""The history pane: a player over the thread's steps, as a tree of branches that the mouse can scrub."""

from typing import Literal, NamedTuple

from textual import events
from textual.content import Content
from textual.geometry import Size

from backedge.base.text import one_line
from backedge.layout.names import Cells, name_cells
from backedge.tui.keys import Keymap
from backedge.tui.panels.history_steps import Rows, Steps
from backedge.tui.panels.history_tracks import Tracks
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.view import View
from backedge.tui.styles import FAINT, GOOD, INFO, KEY, MUTED, NAME, joined, styled
from backedge.tui.textual_private import retitle
from backedge.tui.widgets.lines import LineWidget

_LONG_LINE = 24
"""A branch with more steps than this gets a slider."""


class _Line(NamedTuple):
    """What a line of the pane shows. The number is that of a branch, or of a lane."""

    kind: Literal["laps", "track", "decisions", "lane", "slider", "blank"]
    number: int = 0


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
        self._view = View("")
        self._rows = Rows(self._view)
        self._tracks = Tracks(self._view, self._rows.root, 0)
        self._lanes: list[tuple[Content, Tracks]] = []
        """The label and the steps of each lane."""
        self._dragged: _Line | None = None

    @property
    def greatest_height(self) -> int:
        """With its border, and wherever the cursor is."""
        return self._height_for(self._rows.most_lanes) + self.styles.gutter.height

    def show(self, view: View) -> None:
        height, self._view = self._height_for(len(self._lanes)), view
        if not self._rows.serves(view):
            self._rows = Rows(view)
        self._arrange()
        retitle(self, title_of(view), self._subtitle(view))
        if height != self._height_for(len(self._lanes)):
            self.refresh(layout=True)
        else:
            self.repaint()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self._height_for(len(self._lanes))

    def line_at(self, y: int) -> Content:
        if self._tracks.width != self.size.width:
            self._arrange()
        if not self._view.line:
            return styled(("No steps yet.", MUTED)) if y == self.size.height // 2 else Content()
        kind, index = self._line(y)
        if kind == "track":
            return self._tracks.track(index)
        if kind == "lane":
            label, tracks = self._lanes[index]
            return styled(label, tracks.track(0))
        return {"laps": self._tracks.laps, "decisions": self._tracks.decisions, "slider": self._slider}.get(
            kind, Content
        )()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if (offset := event.get_content_offset(self)) is not None and self._view.line:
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

    @property
    def _has_decisions(self) -> bool:
        return bool(self._view.answers or self._view.findings) or self._rows.root.has_route_labels

    def _height_for(self, lanes: int) -> int:
        root = self._rows.root
        wanted = (
            max(len(root.branches), 1) + bool(root.laps) + self._has_decisions + lanes + (len(root.line) > _LONG_LINE)
        )
        return min(wanted, 2 if self.screen.has_class("-short") else max(4, self.app.size.height // 6))

    def _arrange(self) -> None:
        view, width = self._view, self.size.width
        self._tracks = Tracks(view, self._rows.root, width, self._tracks.first)
        lanes = self._rows.lanes(view)
        names = [_lane_name(view, steps, max(width * 2 // 5, 2)) for steps in lanes]
        margin = max(map(len, names), default=0) + 1
        firsts = [tracks.first for _, tracks in self._lanes] + [0] * len(lanes)
        self._lanes = []
        for name, steps, first in zip(names, lanes, firsts, strict=False):
            tracks = Tracks(view, steps, max(width - margin, 0), first)
            label = styled(("".join(name), NAME if tracks.has_cursor else MUTED), " " * (margin - len(name)))
            self._lanes.append((label, tracks))

    def _line(self, y: int) -> _Line:
        """Where rows are short, the shown branch and the cursor's lane come first, and the slider last."""
        view, room = self._view, self.size.height
        in_lane = next((index for index, (_, tracks) in enumerate(self._lanes) if tracks.has_cursor), None)
        lane_rows = min(max(room - min(len(view.branches), 2), in_lane is not None), len(self._lanes))
        room -= lane_rows
        has_laps, has_decisions = bool(self._rows.root.laps), self._has_decisions
        tracks = _around(view.branch, len(view.branches), max(room - has_decisions - (has_laps and room > 3), 1))
        room -= len(tracks)
        lines = [
            *([_Line("laps")] if has_laps and room > has_decisions else []),
            *(_Line("track", index) for index in tracks),
            *([_Line("decisions")] if has_decisions and room > 0 else []),
            *(_Line("lane", index) for index in _around(in_lane or 0, len(self._lanes), lane_rows)),
        ]
        if len(lines) <= y == self.size.height - 1 and len(self._rows.root.line) > _LONG_LINE:
            return _Line("slider")
        return lines[y] if y < len(lines) else _Line("blank")

    def _slider(self) -> Content:
        width = self.size.width
        at = round(self._view.position * (width - 1) / max(len(self._view.line) - 1, 1))
        return styled(("╌" * at, MUTED), ("◆", INFO), ("╌" * (width - at - 1), FAINT))

    def _seek(self, x: int) -> None:
        kind, index = self._dragged or _Line("blank")
        if kind == "slider":
            self._cursor.seek(max(round(x * (len(self._view.line) - 1) / max(self.size.width - 1, 1)), 0))
            return
        if kind == "lane" and index < len(self._lanes):
            label, tracks = self._lanes[index]
            checkpoint_id = tracks.checkpoint_at(x - label.cell_length, None)
        else:
            checkpoint_id = self._tracks.checkpoint_at(x, index if kind == "track" else None)
        if checkpoint_id:
            self._cursor.go_to(checkpoint_id)

    def _subtitle(self, view: View) -> Content | None:
        parts = []
        if len(view.branches) > 1:
            keys = f"{self._keys.first('history.above')} {self._keys.first('history.below')}"
            reason = one_line(view.reasons[view.branch], 30)
            parts.append(styled((keys, KEY), f" branch {view.branch + 1} of {len(view.branches)}: {reason}"))
        if len(view.conversation.turns) > 1:
            keys = f"{self._keys.first('history.turn_before')} {self._keys.first('history.turn')}"
            parts.append(styled((keys, KEY), f" {len(view.conversation.turns):,} turns"))
        if view.line and view.live and not view.following:
            parts.append(styled((self._keys.first("history.last"), KEY), " follows the run"))
        return joined(parts) or None


def title_of(view: View) -> Content:
    """The screen's one step count, and the player's state and pace."""
    if not view.line:
        return styled("History")
    entry = view.line[view.position].entry
    last = next((outline.entry.step for outline in reversed(view.line) if not outline.entry.ns), 0)
    if entry.ns:
        step = f"step {entry.step:,} in {one_line(view.instance_name(entry), 36)}"
    else:
        step = f"step {entry.step:,} of {last:,}" if last > 0 else f"step {entry.step:,}"
    way = view.playing or int(view.phase == "running" and view.following)
    if view.is_watched and view.live and not view.playing:
        return joined(["History", step])  # A program keeps its own pace.
    pace = f"{view.delay:g} s a step" if view.delay else "no delay"
    return joined(["History", step, (f"{'‖▶◀'[way]} {pace}", f"bold {GOOD}" if way else MUTED)])


def _lane_name(view: View, steps: Steps, limit: int) -> Cells:
    return name_cells(f"› {view.instance_name(steps.line[0].entry)}" if steps.line else "›", limit)


def _around(index: int, total: int, count: int) -> range:
    """Up to `count` of `total` indexes, with `index` as near the middle as can be."""
    count = min(count, total)
    first = min(max(index - count // 2, 0), total - count)
    return range(first, first + count)
