"""A dense table of threads, one to a line, for the overview and for a watched program's runs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from textual import events
from textual.content import Content
from textual.message import Message

from backedge.base.text import one_line
from backedge.model import Thread
from backedge.model.ages import age_of
from backedge.model.wording import dollars, short_id, time_taken
from backedge.tui.styles import ACCENT, BAD, INFO, KEY, MUTED, NAME, STATUS, WARNING, styled
from backedge.tui.widgets.lines import LineWidget
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

if TYPE_CHECKING:
    from backedge.index.filters import SummaryOrder
    from backedge.index.summary import ThreadSummary

_MARGIN = 3
"""The columns for a row's mark and status."""
_LEAST_TEXT = 12
"""The room that a text needs. A column of a higher rank leaves it more."""


class ThreadLine(NamedTuple):
    thread: Thread
    summary: "ThreadSummary | None" = None
    is_bad: bool = False
    phase: str = ""
    """A live run's, in place of the stored status."""
    doing: str = ""
    """What a live run is doing, in place of its answer."""

    @property
    def name(self) -> str:
        """The id by which the user knows it. Commands take it too."""
        name = self.thread.program_thread_id or self.thread.id
        return one_line(name) if len(name) <= 24 else short_id(name)


@dataclass(frozen=True)
class _Column:
    title: str
    cell: Callable[[ThreadLine], Content]
    width: int = 0
    """0 for text, which shares the room that the others leave."""
    order: "SummaryOrder | None" = None
    rank: int = 0
    """Those of the highest rank go first when room is short."""


def _figure(spell: Callable[["ThreadSummary"], object], style: str = "") -> Callable[[ThreadLine], Content]:
    return lambda line: styled((str((line.summary and spell(line.summary)) or ""), style))


def _input(line: ThreadLine) -> Content:
    return styled(one_line(line.summary.input if line.summary else line.thread.title))


def _answer(line: ThreadLine) -> Content:
    if line.doing or not (summary := line.summary):
        return styled((line.doing, BAD if line.phase == "failed" else MUTED))
    failures = (each.said for each in reversed(summary.problems) if each.kind == "failure")
    if failure := summary.status == "failed" and next(failures, ""):
        return styled((one_line(failure), BAD))
    return styled((summary.asks, WARNING)) if summary.asks else styled((one_line(summary.answer), MUTED))


def _test(line: ThreadLine) -> Content:
    return styled((one_line(line.thread.origin.partition("::")[2]), MUTED))


def _flags(line: ThreadLine) -> Content:
    errors, findings = (line.summary.errors, len(line.summary.findings)) if line.summary else (0, 0)
    return styled((f"✗{min(errors, 99)}" * bool(errors), BAD), (f"!{findings}" * bool(findings), WARNING))


def _age(line: ThreadLine) -> Content:
    return styled((age_of(line.thread.updated_at) if line.thread.updated_at else "", MUTED))


_COLUMNS = (
    _Column("test", _test, rank=2),
    _Column("input", _input),
    _Column("answer", _answer, rank=1),
    _Column("✗ !", _flags, 5, rank=2),
    _Column("steps", _figure(lambda each: f"{each.steps:,}"), 6, "steps", rank=4),
    _Column("time", _figure(lambda each: time_taken(each.seconds)), 8, "seconds", rank=5),
    _Column("tokens", _figure(lambda each: each.tokens and f"{each.tokens:,}"), 9, "tokens", rank=6),
    _Column("cost", _figure(lambda each: dollars(each.cost)), 8, "cost", rank=3),
    _Column("age", _age, 4, "newest", rank=2),
)


class ThreadTable(RowView):
    """Its `heading` is a widget of its own, for the owner to place above it or to leave out."""

    def __init__(self, choose: Callable[[ThreadLine], object], *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.heading = TableHeading(self)
        self.order: SummaryOrder = "newest"
        self._choose = choose
        self._lines_by_id: dict[str, ThreadLine] = {}
        self._filled: list[_Column] = []

    @property
    def line(self) -> ThreadLine | None:
        """The thread under the cursor."""
        return self._lines_by_id.get(key) if isinstance(key := self.current and self.current.key, str) else None

    def show(
        self, lines: Sequence[ThreadLine], marks: Mapping[str | None, str], first: Iterable[Row], last: Iterable[Row]
    ) -> None:
        """`marks` holds a character for some threads, by id. `first` and `last` are rows around the threads."""
        self._lines_by_id = {each.thread.id: each for each in lines}
        width = max((Content(each.name).cell_length for each in lines), default=0)
        name = _Column("thread", lambda line: styled((line.name, INFO)), min(max(width, 7), 24), "id")
        self._filled = [name, *(column for column in _COLUMNS if any(map(column.cell, lines)))]
        rows = [*first, *(self._row(each, marks.get(each.thread.id, " ")) for each in lines), *last]
        self.set_rows(lambda: rows)
        self.heading.repaint()

    def columns(self, width: int) -> list[tuple[_Column, int]]:
        """Returns the columns that fit a width, each with its own. The one that sorts the table always fits."""
        kept = self._filled.copy()
        for column in sorted(kept, key=lambda each: -each.rank):
            needed = _MARGIN + sum((each.width or _LEAST_TEXT + 2 * column.rank) + 1 for each in kept)
            if needed > width and column.rank and column.order != self.order:
                kept.remove(column)
        spare = width - _MARGIN - sum(each.width + 1 for each in kept)
        share = max(spare // max(sum(not each.width for each in kept), 1), 1)
        return [(each, each.width or share) for each in kept]

    def _row(self, line: ThreadLine, mark: str) -> Row:
        lay_out = partial(self._lay_out, line, mark)
        return Row(Content(), line.thread.id, action=partial(self._choose, line), lay_out=lay_out)

    def _lay_out(self, line: ThreadLine, mark: str, width: int) -> list[Content]:
        phase = line.phase or line.thread.status
        status = STATUS["failed" if line.is_bad and phase == "finished" else phase]
        cells = (_fitted(column.cell(line), column, room) for column, room in self.columns(width))
        return [styled((mark, NAME if mark == "›" else ACCENT), status, " ", *cells)]


class TableHeading(LineWidget):
    DEFAULT_CSS = "TableHeading { height: 1; }"

    @dataclass
    class Chosen(Message):
        """A column's title was clicked."""

        order: "SummaryOrder"

    def __init__(self, table: ThreadTable) -> None:
        super().__init__()
        self._table = table

    def line_at(self, y: int) -> Content:
        order = self._table.order
        arrow = "▲" if order in ("oldest", "id") else "▼"
        sorting = "newest" if order == "oldest" else order
        titles = (
            _fitted(styled((each.title + arrow, KEY) if each.order == sorting else (each.title, MUTED)), each, room)
            for each, room in self._table.columns(self.size.width - 2)
        )
        return styled(" " * (_MARGIN + 1), *titles)

    def on_click(self, event: events.Click) -> None:
        x = event.x - _MARGIN - 1
        for column, room in self._table.columns(self.size.width - 2):
            if 0 <= x <= room and column.order:
                is_reversed = column.order == self._table.order == "newest"
                self.post_message(self.Chosen("oldest" if is_reversed else column.order))
            x -= room + 1


def _fitted(cell: Content, column: _Column, room: int) -> Content:
    """Figures stand at the right of their column, and text at the left."""
    if column.width and column.order != "id":
        return styled(" " * (room - cell.cell_length), cell, " ")
    return styled(cell.truncate(room, ellipsis=True, pad=True), " ")
