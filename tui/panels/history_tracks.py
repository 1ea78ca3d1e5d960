"""Draws a window onto a thread's branches: a column for each position, and a track of names for each branch."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import cache
from itertools import groupby, islice

from textual.content import Content

from backedge.base.text import ELLIPSIS
from backedge.history.timeline import Branch, StepOutline
from backedge.history.wording import label
from backedge.layout.glyphs import FLAG, HOOKS, RETURN, TASKS
from backedge.layout.names import Cells, label_cells, name_cells
from backedge.model import START
from backedge.tui.panels.history_steps import Steps
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, BAD, CHOSEN, FAINT, INFO, MUTED, WARNING, styled

MARK = "▣"
LEGEND = (
    ("[ ]", "the shown step"),
    ("━━ ──", "the way to it, and the rest"),
    (RETURN, "a back-edge starts a new lap"),
    ("› ┅┅", "a run of a subgraph, in a lane of its own"),
    ("?", "a node asked a question here"),
    ("✗", "a node failed here"),
    (FLAG, "has a finding"),
    (MARK, "marked, to compare with"),
)
_NODE_WIDTH, _NAME_WIDTH = 22, 30
_DECISION_WIDTH = 16
_REASON_WIDTH = 40
_LONGEST_LINK = 12
_BARE_COLUMN = 3
_REASON_COLUMNS = 4
"""The empty columns after the last step, in which a branch can say why it began."""


class _Row:
    """A line of styled cells, which cuts off whatever falls outside it."""

    def __init__(self, width: int) -> None:
        self.cells = [(" ", "")] * width

    def put(self, x: int, text: Iterable[str], style: str = "") -> None:
        for column, cell in enumerate(text, x):
            if 0 <= column < len(self.cells):
                self.cells[column] = (cell, style)

    def is_blank(self, start: int, stop: int) -> bool:
        return start >= 0 and all(text == " " for text, _ in self.cells[start:stop])

    def content(self) -> Content:
        runs = groupby(self.cells, lambda cell: cell[1])
        return styled(*(("".join(text for text, _ in run), style) for style, run in runs))


class Tracks:
    """Positions here count the steps that are shown, and not all that are on the view's line."""

    def __init__(self, view: View, steps: Steps, width: int, first: int = 0) -> None:
        """The window moves from position `first` no further than it takes to show the cursor's neighbours."""
        self.view, self.width, self._steps = view, width, steps
        self._line, self._branches = steps.line, steps.branches
        self._at = at = steps.index_of(view.position)
        self.has_cursor = at >= 0 and steps.positions[at] == view.position
        self._flagged = frozenset(finding.checkpoint_id for finding in view.findings)
        self._column_width = cache(self._measure)
        self._names: dict[str, Cells] = {}
        last = max(len(self._line) - 1, 0) + _REASON_COLUMNS * (len(self._branches) > 1)
        ahead = last if at >= len(self._line) - 1 else at + 1
        first = max(min(first, at - 1), self._first_that_fits(ahead))
        self.first = max(min(first, at, self._first_that_fits(last)), 0)
        """The position in the leftmost column."""
        self.columns: dict[int, range] = {}
        """The cells of each position in the window. Links lie between them."""
        link = self._link_width()
        position, x = self.first, int(self.first > 0)
        while x < width:
            self.columns[position] = cells = range(x, x + self._column_width(position))
            position, x = position + 1, cells.stop + link

    def checkpoint_at(self, x: int, index: int | None) -> str | None:
        """The id of the step nearest a cell, on one branch or, where that has not begun, on the shown one."""
        position = min(
            self.columns, key=lambda at: max(self.columns[at].start - x, x - self.columns[at][-1]), default=0
        )
        branch = Branch(self._line) if index is None else self._branches[index]
        if position < branch.offset:
            branch = Branch(self._line)
        return (
            branch.outlines[min(position - branch.offset, len(branch.outlines) - 1)].entry.id
            if branch.outlines
            else None
        )

    def laps(self) -> Content:
        row, laps = _Row(self.width), self._steps.laps
        for lap in islice(laps, bisect_left(laps, self.first, key=lambda lap: lap.last), None):
            if lap.first >= self.first + len(self.columns):
                break
            start = self.columns[lap.first].start if lap.first in self.columns else -1
            stop = self.columns[lap.last].stop if lap.last in self.columns else self.width + 1
            is_shown = lap.first <= self._at <= lap.last
            row.put(start, "╭" + "─" * (stop - start - 2) + "╮", ACCENT if is_shown else FAINT)
            room = max(min(stop, self.width) - max(start, 0) - 2, 0)
            names = (f" lap {lap.number} ", f"lap {lap.number}", str(lap.number), "")
            name = next(name for name in names if len(name) <= room)
            row.put(max(start, 0) + 1 + (room > len(name) + 1), name, ACCENT if is_shown else MUTED)
        return row.content()

    def track(self, index: int) -> Content:
        branch, row = self._branches[index], _Row(self.width)
        for later in self._branches[index + 1 :]:
            if later.parent is not None and later.parent < index and later.offset - 1 in self.columns:
                row.put(self._centre(later.offset - 1), "│", FAINT)
        end = 0
        if branch.parent is not None and branch.offset - 1 in self.columns:
            later_forks = ((each.parent, each.offset) for each in self._branches[index + 1 :])
            end = self._centre(branch.offset - 1) + 1
            row.put(end - 1, "├" if (branch.parent, branch.offset) in later_forks else "╰", MUTED)
        # One more than the window holds, whose link shows that there is more.
        for position in range(self.first, self.first + len(self.columns) + 1):
            if outline := self._outline(index, position):
                name = self._name(outline)
                start = self._start(position, len(name) + 2)
                if position:
                    self._draw_link(row, range(end, start), index, position)
                self._draw_name(row, start, position, outline)
                end = start + len(name) + 2
        last = branch.offset + len(branch.outlines) - 1
        if last in self.columns and (event := branch.outlines and self._event(branch.outlines[-1])):
            row.put(end, *event)
            end += 1
        if end > self.width:
            row.put(self.width - 1, ELLIPSIS, MUTED)
        if len(self._branches) > 1:
            self._draw_reason(row, index, end)
        return row.content()

    def decisions(self) -> Content:
        """Under each step of the shown branch, the answer that it was given or the route that it chose."""
        row = _Row(self.width)
        for position in (position for position in self.columns if position < len(self._line)):
            note = self._note(self._line[position])
            start = self._start(position, len(note))
            style = "bold" if self._is_cursor(position) else MUTED if position <= self._at else FAINT
            row.put(start, note, f"italic {style}")
            if self._line[position].entry.id in self._flagged:
                row.put(start, FLAG, f"bold {WARNING}")
        return row.content()

    def _measure(self, position: int) -> int:
        outlines = filter(None, (self._outline(index, position) for index in range(len(self._branches))))
        note = self._note(self._line[position]) if position < len(self._line) else ()
        return max(_BARE_COLUMN, len(note), *(len(self._name(outline)) + 2 for outline in outlines))

    def _first_that_fits(self, last: int) -> int:
        # A cell is kept for the link from before the first step, and one for a sign after the last.
        has_sign = last < len(self._line) and self._event(self._line[last]) is not None
        first, room = last, self.width - 1 - has_sign - self._column_width(last)
        while first > 0 and (room := room - 1 - self._column_width(first - 1)) >= 0:
            first -= 1
        return first

    def _link_width(self) -> int:
        """Links stretch, so that a history that fits fills the strip."""
        branches = self._branches
        last = max((branch.offset + len(branch.outlines) - 1 for branch in branches), default=0)
        if not 0 < last < self.width // _BARE_COLUMN:
            return 1
        kept = _REASON_COLUMNS * (_BARE_COLUMN + 1) if len(branches) > 1 else 1
        spare = self.width - kept - sum(map(self._column_width, range(last + 1)))
        # Lanes are read against each other, so their links are all alike.
        is_lane = any(outline.entry.ns for outline in self._line[:1])
        return 1 if is_lane else min(max(spare // last, 1), _LONGEST_LINK)

    def _name(self, outline: StepOutline) -> Cells:
        return self._names.get(outline.entry.id) or self._names.setdefault(outline.entry.id, self._spell(outline))

    def _spell(self, outline: StepOutline) -> Cells:
        counted = (
            ("".join(name_cells(node, _NODE_WIDTH)), len(list(tasks))) for node, tasks in groupby(outline.flow.nodes)
        )
        nodes = ", ".join(name if count == 1 else f"{name} {TASKS}{count:,}" for name, count in counted)
        if outline.flow.nodes == (START,):
            number = self._steps.turns.get(outline.entry.parent_id or "")
            nodes = nodes if number is None else "input" if outline.entry.ns else f"turn {number:,}"
        elif outline.flow.nodes and outline.entry.id in self.view.folded:
            nodes = f"{HOOKS} hook"  # It shows only for the cursor, or for what befell the next node.
        is_marked = self.view.comparison is not None and self.view.comparison.other.id == outline.entry.id
        name = label_cells(f"{MARK} " * is_marked + (nodes or label(outline.entry, ())), _NAME_WIDTH)
        # A lane has no row under it, so its notes follow its names.
        note = self._note(outline) if outline.entry.ns else ()
        return (*name, " ", *note) if note[:1] == (FLAG,) else (*name, ":", " ", *note) if note else name

    def _note(self, outline: StepOutline) -> Cells:
        decision = self.view.answers.get(outline.entry.id) or self._steps.route_label(outline)
        return label_cells(f"{FLAG * (outline.entry.id in self._flagged)} {decision}".strip(), _DECISION_WIDTH)

    def _is_cursor(self, position: int) -> bool:
        return self.has_cursor and position == self._at

    def _event(self, outline: StepOutline) -> tuple[str, str] | None:
        """What befell the tasks that started from a checkpoint."""
        is_last = outline is self.view.line[-1]
        if any(task.failed for task in outline.entry.tasks) or (is_last and self.view.failure):
            return ("✗", f"bold {BAD}")
        return ("?", f"bold {WARNING}") if any(task.interrupted for task in outline.entry.tasks) else None

    def _draw_link(self, row: _Row, cells: range, index: int, position: int) -> None:
        outline = self._branches[index].outlines[position - self._branches[index].offset]
        is_shown = self._is_on_line(position, outline)
        is_past = is_shown and position <= self._at
        stroke = ("┄┅" if outline.entry.ns else "─━")[is_past]
        is_return = is_shown and position in self._steps.returns
        row.put(cells.start, stroke * len(cells), (ACCENT if is_return else INFO) if is_past else FAINT)
        before = self._outline(index, position - 1)
        sign = (before and self._event(before)) or (is_return and (RETURN, f"bold {ACCENT}"))
        if sign and cells:
            text = f" {sign[0]} " if len(cells) >= 3 else sign[0]
            row.put(cells.start + (len(cells) - len(text)) // 2, text, sign[1])

    def _draw_name(self, row: _Row, start: int, position: int, outline: StepOutline) -> None:
        name, is_shown = self._name(outline), self._is_on_line(position, outline)
        if is_shown and self._is_cursor(position):
            row.put(start, ("[", *name, "]"), CHOSEN)
        else:
            row.put(start + 1, name, "" if is_shown and position <= self._at else MUTED)
        if name[0] == MARK:
            row.put(start + 1, MARK, f"bold {ACCENT}")

    def _draw_reason(self, row: _Row, index: int, end: int) -> None:
        """Why a branch began stands where it begins or, with no room there, where it ends."""
        branch = self._branches[index]
        reason = label_cells(self.view.reasons[index], _REASON_WIDTH)
        style = f"italic {ACCENT if index == self.view.branch else FAINT}"
        fork = self._centre(branch.offset - 1) if branch.parent is not None else 0
        if branch.offset + len(branch.outlines) <= self.first:
            row.put(0, ("‹", " ", *reason), style)
        elif fork >= self.width:
            row.put(self.width - len(reason) - 2, (*reason, " ", "›"), style)
        elif row.is_blank(fork - len(reason) - 1, fork):
            row.put(fork - len(reason) - 1, reason, style)
        elif self.width - end > _BARE_COLUMN:
            row.put(end + 1, label_cells(self.view.reasons[index], min(self.width - end - 1, _REASON_WIDTH)), style)

    def _outline(self, index: int, position: int) -> StepOutline | None:
        branch = self._branches[index]
        own = position - branch.offset
        return branch.outlines[own] if 0 <= own < len(branch.outlines) else None

    def _is_on_line(self, position: int, outline: StepOutline) -> bool:
        return position < len(self._line) and self._line[position].entry.id == outline.entry.id

    def _start(self, position: int, width: int) -> int:
        """Where something of this width starts, to be centred in a position's column."""
        cells = self.columns.get(position)
        return cells.start + (len(cells) - width) // 2 if cells else self.width

    def _centre(self, position: int) -> int:
        return -1 if position < self.first else self._start(position, 1)
