"""Draws a window onto a thread's branches: a column for each position, and a track for each branch."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from textual.content import Content

from backedge.history.timeline import StepOutline
from backedge.history.wording import label
from backedge.text import one_line
from backedge.tui.ink import ACCENT, BAD, CHOSEN, FAINT, INFO, MUTED, WARNING, Piece, ink
from backedge.tui.state.view import View

_KIND_GLYPHS = {"input": "◇", "update": "✎", "fork": "↺", "unknown": "·"}
MARK = "▣"
LEGEND = (
    ("◇", "input"),
    ("● ○", "a step up to the shown one, and after it"),
    ("◉ [ ]", "the shown step"),
    ("┄•┄ ›", "a step inside a subgraph"),
    ("?", "a node asked a question from here"),
    ("✗", "a node failed from here"),
    ("✎", "edit"),
    ("↺", "fork"),
    ("!", "has a finding"),
    (MARK, "marked, to compare with"),
    ("━━ ──", "the shown branch, and others"),
)
_LABEL_CHARACTERS = 16
_BARE_COLUMN = 4
_Cell = tuple[str, str]


def name_at(view: View, position: int) -> str:
    if position >= len(view.line):
        return ""
    entry, flow = view.line[position].entry, view.line[position].flow
    return "›" * len(entry.namespace) + one_line(label(entry, flow.nodes), _LABEL_CHARACTERS)


def _column_width(view: View, position: int) -> int:
    return max(ink(name_at(view, position)).cell_length + 2, _BARE_COLUMN)


def _runs(cells: list[_Cell]) -> Content:
    return ink(*((text * len(list(run)), style) for (text, style), run in groupby(cells)))


def _first_that_fits(view: View, last: int, width: int) -> int:
    first, room = last, width - _column_width(view, last)
    while first > 0 and (room := room - _column_width(view, first - 1)) >= 0:
        first -= 1
    return first


@dataclass(frozen=True)
class Tracks:
    view: View
    width: int
    first: int
    """The position in the leftmost column."""

    @classmethod
    def around_cursor(cls, view: View, width: int, first: int) -> "Tracks":
        """Moves the window from `first` no further than it takes to show the cursor's neighbours."""
        last = len(view.line) - 1
        if len(view.branches) > 1:
            last += 3  # Room for the reasons.
        ahead = last if view.at_end else view.position + 1
        first = max(min(first, view.position - 1), _first_that_fits(view, ahead, width))
        return cls(view, width, max(min(first, view.position, _first_that_fits(view, last, width)), 0))

    @cached_property
    def columns(self) -> dict[int, range]:
        """The cells of each position in the window."""
        columns: dict[int, range] = {}
        position, x = self.first, 0
        while x < self.width:
            columns[position] = range(x, x := x + _column_width(self.view, position))
            position += 1
        return columns

    @property
    def shows_all(self) -> bool:
        last = self.columns.get(len(self.view.line) - 1)
        return self.first == 0 and last is not None and last.stop <= self.width

    def position_at(self, x: int) -> int:
        x = min(max(x, 0), self.width - 1)
        return next((position for position, cells in self.columns.items() if x in cells), self.first)

    def is_shared(self, index: int, position: int) -> bool:
        """Whether a branch's own checkpoint at a position is on the shown branch too."""
        branch = self.view.branches[index]
        own = position - branch.offset
        return 0 <= own < len(branch.outlines) and self._is_on_line(position, branch.outlines[own])

    def names(self) -> Content:
        pieces: list[Piece] = []
        for position, cells in self.columns.items():
            name = name_at(self.view, position)
            text = (f"[{name}]", CHOSEN) if position == self.view.position else (f" {name} ", self._tone(position))
            pieces.append(ink(text).truncate(len(cells), pad=True))
        return ink(*pieces).truncate(self.width, ellipsis=len(self.view.line) > max(self.columns, default=0))

    def numbers(self) -> Content:
        text = ""
        for position in self.columns:
            if position < len(self.view.line):
                number = str(self.view.line[position].entry.step)
                text = text.ljust(self._centre(position) - len(number) // 2) + number
        return ink((text, FAINT))

    def overview(self) -> Content:
        """The whole branch as a slider."""
        at = round(self.view.position * (self.width - 1) / max(len(self.view.line) - 1, 1))
        return ink(("╌" * at, MUTED), ("◆", INFO), ("╌" * (self.width - at - 1), FAINT))

    def track(self, index: int) -> Content:
        branch = self.view.branches[index]
        cells: list[_Cell] = [(" ", "")] * self.width
        self._draw_passing_forks(cells, index)
        end = branch.offset + len(branch.outlines)
        for position in self.columns:
            if max(branch.offset, 1) <= position < end:
                self._draw_link(cells, position, branch.outlines[position - branch.offset])
        # A link that leaves the window still shows that there is more.
        if branch.offset <= (beyond := max(self.columns, default=0) + 1) < end:
            self._draw_link(cells, beyond, branch.outlines[beyond - branch.offset])
        for position in self.columns:
            if branch.offset <= position < end:
                self._put(
                    cells, self._centre(position), self._glyph(position, branch.outlines[position - branch.offset])
                )
        if branch.parent is not None and branch.offset - 1 in self.columns:
            later = any((b.parent, b.offset) == (branch.parent, branch.offset) for b in self.view.branches[index + 1 :])
            self._put(cells, self._centre(branch.offset - 1), ("├" if later else "╰", MUTED))
        return self._with_reason(cells, index, end - 1)

    def _with_reason(self, cells: list[_Cell], index: int, last: int) -> Content:
        """Why a branch began stands where it begins or, with no room there, where it ends."""
        if len(self.view.branches) == 1:
            return _runs(cells)
        branch, right = self.view.branches[index], max(self.columns, default=0)
        reason = ink((one_line(self.view.reasons[index], 40), ACCENT if index == self.view.branch else MUTED))
        if last < self.first:
            return ink(("‹ ", MUTED), reason)
        if branch.offset - 1 > right:
            reason = ink(reason, (" ›", MUTED))
        fork = self._centre(branch.offset - 1) if branch.parent is not None else 0
        start = fork - reason.cell_length - 1
        if start >= 0 and all(text == " " for text, _ in cells[start:fork]):
            return ink(_runs(cells[:start]), reason, _runs(cells[fork - 1 :]))
        if last > right:
            return _runs(cells)
        return ink(_runs(cells[: self._centre(last) + 2]), reason).truncate(self.width, ellipsis=True)

    def _draw_passing_forks(self, cells: list[_Cell], index: int) -> None:
        for branch in self.view.branches[index + 1 :]:
            if branch.parent is not None and branch.parent < index and branch.offset - 1 in self.columns:
                self._put(cells, self._centre(branch.offset - 1), ("│", MUTED))

    def _draw_link(self, cells: list[_Cell], position: int, outline: StepOutline) -> None:
        is_shown = self._is_on_line(position, outline)
        stroke = ("┅" if is_shown else "┄") if outline.entry.ns else ("━" if is_shown else "─")
        style = INFO if is_shown and position <= self.view.position else FAINT
        for x in range(self._centre(position - 1) + 1, self._centre(position)):
            self._put(cells, x, (stroke, style))

    def _glyph(self, position: int, outline: StepOutline) -> _Cell:
        view, entry = self.view, outline.entry
        is_shown = self._is_on_line(position, outline)
        if view.comparison and view.comparison.other.id == entry.id:
            return (MARK, f"bold {ACCENT}")
        if any(task.failed for task in entry.tasks) or (view.failure and outline is view.line[-1]):
            return ("✗", f"bold {BAD}")
        if entry.id in self._flagged:
            return ("!", f"bold {WARNING}")
        if any(task.interrupted for task in entry.tasks):
            return ("?", f"bold {WARNING}")
        is_past = is_shown and position <= view.position
        plain = "◉" if is_shown and position == view.position else "•" if entry.ns else "●" if is_past else "○"
        return (_KIND_GLYPHS.get(entry.kind, plain), INFO if is_past else MUTED)

    @cached_property
    def _flagged(self) -> frozenset[str]:
        return frozenset(finding.checkpoint_id for finding in self.view.findings)

    def _is_on_line(self, position: int, outline: StepOutline) -> bool:
        return position < len(self.view.line) and self.view.line[position].entry.id == outline.entry.id

    def _tone(self, position: int) -> str:
        return "" if position < self.view.position else MUTED

    def _centre(self, position: int) -> int:
        if (cells := self.columns.get(position)) is None:
            return -1 if position < self.first else self.width
        return cells.start + (len(cells) - 1) // 2

    def _put(self, cells: list[_Cell], x: int, cell: _Cell) -> None:
        if 0 <= x < self.width:
            cells[x] = cell
