"""The overview: problems, a table of threads under one filter line, and the edges that they took."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import ClassVar, get_args

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Horizontal, Vertical
from textual.widgets import Input, Static

from backedge.base.paths import is_default_store
from backedge.base.text import one_line, plural
from backedge.errors import BackedgeError
from backedge.index.contrast import Trait
from backedge.index.filter_line import parse_line, with_next
from backedge.index.filters import SummaryOrder
from backedge.model.topology import EdgeKey
from backedge.model.wording import dollars, edge_text
from backedge.project.error_log import message_of
from backedge.service.overview import PAGE, Overview, Sheet, Wanted
from backedge.sources.base import Source
from backedge.tui.dialogs.base import Dialog
from backedge.tui.overview.problems import problem_rows
from backedge.tui.overview.routes import RouteGraph
from backedge.tui.overview.side_by_side import Place, SideBySide
from backedge.tui.panels.runs import live_phases
from backedge.tui.state.view import View
from backedge.tui.styles import ACCENT, BAD, CHOSEN, KEY, MUTED, joined, styled
from backedge.tui.textual_private import retitle
from backedge.tui.widgets.key_bar import Hint, KeyBar
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row, note
from backedge.tui.widgets.thread_table import TableHeading, ThreadLine, ThreadTable

_POLL_SECONDS = 0.5
_REST_PER_READ = 4
"""Following a busy database waits this many times as long as it read, to leave the database to its writer."""
_MORE = ("more",)
_WIDE, _SHORT = 120, 16
_STATUSES = ("paused", "failed", "unfinished", "cut", "finished")
_AGES = ("1h", "1d", "1w")
_EXAMPLE = "text  tool:NAME  node:NAME  tag:TAG  KEY=VALUE  is:error  bad:KEY=VALUE"


@dataclass
class Browsing:
    """What the overview keeps while a thread is open, so that the user comes back to the same place."""

    overview: Overview
    wanted: Wanted
    sheet: Sheet | None = None
    words: str = ""
    """For the trait that is wanted."""
    marked: str | None = None
    cursors: dict[str, tuple[object, ...]] = field(default_factory=dict)


class OverviewScreen(Dialog[Place]):
    DEFAULT_CSS = """
    OverviewScreen {
        background: $background;

        & > #frame { max-width: 100%; height: 100%; border: none; background: $background; }
        #totals { height: 1; padding: 0 1; background: $panel; text-wrap: nowrap; text-overflow: ellipsis; }
        #parts { layout: grid; grid-size: 2 2; grid-columns: 1fr 28; grid-rows: 5fr 6fr; }
        #threads { column-span: 2; }
        #line { height: 1; }
        #trait { width: auto; }
        Input, Input:focus { width: 1fr; background: $background; }

        &.-wide #parts { grid-columns: 1fr 25%; grid-rows: 1fr 2fr; }
        &.-wide #threads { column-span: 1; }
        &.-wide RouteGraph { row-span: 2; }
        &.-short #parts { layout: vertical; }
        &.-short #problems, &.-short RouteGraph { display: none; }
    }
    """
    AUTO_FOCUS = "ThreadTable"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "find"),
        Binding("s", "next_status"),
        Binding("a", "next_age"),
        Binding("o", "next_order"),
        Binding("m", "mark"),
        Binding("x", "toggle_reading"),
        Binding("down", "leave_input"),
        Binding("q", "app.quit", id="app.quit"),
    ]

    def __init__(self, source: Source, browsing: Browsing, view: Callable[[], View]) -> None:
        super().__init__("")
        self._source, self._browsing, self._overview, self._view = source, browsing, browsing.overview, view
        self._has_asked = asyncio.Event()
        self._totals, self._trait = Static(id="totals"), Static(id="trait")
        self._line = Input(browsing.wanted.line, placeholder=_EXAMPLE, compact=True, select_on_focus=False)
        self._problems = RowView(id="problems").add_class("panel")
        self._graph = RouteGraph(self._choose_edge, self._paint)
        self._table = ThreadTable(self._open, id="table")
        self._panel = Vertical(id="threads", classes="panel")

    def compose_body(self) -> ComposeResult:
        yield self._totals
        with Container(id="parts"):
            yield from (self._problems, self._graph)
            with self._panel:
                yield Horizontal(self._trait, self._line, id="line")
                yield from (self._table.heading, self._table)

    def on_mount(self) -> None:
        self._line.can_focus = False  # Tab goes from panel to panel.
        self._paint()
        for each in (self._problems, self._table):
            if address := self._browsing.cursors.get(each.id or ""):
                each.call_after_refresh(each.point_at, address)
        self._follow()

    async def on_unmount(self) -> None:
        self._browsing.cursors = {each.id or "": each.address for each in (self._problems, self._table)}
        await asyncio.to_thread(self._overview.close)

    def on_resize(self, event: events.Resize) -> None:
        self.set_class(event.size.width >= _WIDE, "-wide")
        self.set_class(event.size.height < _SHORT, "-short")

    def on_descendant_focus(self) -> None:
        self._line.can_focus = self._line.has_focus
        if self._problems.has_focus and self._problems.current is None:
            self._problems.move_to(0)
        self._paint_titles()
        self._paint_hints()

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.widget is self._line:
            self.action_find()
        elif isinstance(event.widget, KeyBar) and self._line.has_focus:  # The input must not take the clicked key.
            self.action_leave_input()

    def on_input_changed(self, message: Input.Changed) -> None:
        with self.showing_errors():
            parse_line(message.value)
            self.show_error("")
            self._ask(line=message.value)

    def on_row_view_cursor_moved(self) -> None:
        if self._table.address == (_MORE,) and (sheet := self._browsing.sheet):
            self._ask(limit=2 * sheet.wanted.limit)
        self._paint_titles()

    def on_table_heading_chosen(self, message: TableHeading.Chosen) -> None:
        self._ask(order=message.order)

    def action_find(self) -> None:
        self._line.can_focus = True
        self.set_focus(self._line)
        if self._line.value and not self._line.value.endswith(" "):
            self._line.value += " "
        self._line.action_end()

    @on(Input.Submitted)
    def action_leave_input(self) -> None:
        self.set_focus(self._table)

    def action_cancel(self) -> None:
        """Undoes one thing at a time. With no thread behind it, the overview stays."""
        view = self._view()
        if self._line.has_focus:
            self._line.value = ""
            self.action_leave_input()
        elif self._browsing.wanted.trait:
            self._ask(trait=None)
        elif view.thread_id or view.abilities:
            super().action_cancel()
        else:
            self._line.value = ""

    def action_next_status(self) -> None:
        self._line.value = with_next(self._line.value, "status", _STATUSES)

    def action_next_age(self) -> None:
        self._line.value = with_next(self._line.value, "newer", _AGES)

    def action_next_order(self) -> None:
        orders = get_args(SummaryOrder)
        self._ask(order=orders[(orders.index(self._browsing.wanted.order or self._table.order) + 1) % len(orders)])

    def action_toggle_reading(self) -> None:
        if self._browsing.sheet and self._browsing.sheet.progress:
            self._overview.reads_all = not self._overview.reads_all
            self._ask()

    def action_mark(self) -> None:
        """Marks a thread or, once another is marked, shows the two side by side."""
        browsing, line = self._browsing, self._table.line
        if line and browsing.marked not in (None, line.thread.id):
            assert browsing.marked
            self.app.push_screen(SideBySide(self._source, browsing.marked, line.thread.id), self._finish_at)
        elif line:
            browsing.marked = None if browsing.marked else line.thread.id
            self._paint()

    def _finish_at(self, place: Place | None) -> None:
        if place:
            self.call_later(self.finish, place)

    async def _open_at_step(self, line: ThreadLine) -> None:
        assert line.summary
        with self.showing_errors():
            step = await asyncio.to_thread(self._overview.step_concerned, line.summary, self._browsing.wanted)
            self.finish(Place(line.thread.id, step))

    def _open(self, line: ThreadLine) -> None:
        self.call_later(self._open_at_step, line) if line.summary else self.finish(Place(line.thread.id))

    def _choose_edge(self, edge: EdgeKey) -> None:
        self._choose(("edge", *edge), edge_text(edge))

    def _choose(self, trait: Trait, words: str) -> None:
        self._browsing.words = words
        self._ask(trait=trait)
        self.set_focus(self._table)

    def _ask(self, **changes: object) -> None:
        wanted = self._browsing.wanted
        if (changed := replace(wanted, **changes)) != wanted:  # type: ignore[arg-type]
            self._browsing.wanted = changed if "limit" in changes else replace(changed, limit=PAGE)
        self._has_asked.set()
        self._paint_hints()

    @work(exclusive=True)
    async def _follow(self) -> None:
        """Reads on a thread. Making a sheet costs more as threads add up, so a long pass makes fewer."""
        browsing, due, is_behind = self._browsing, 0.0, True
        while True:
            began, has_read = time.monotonic(), False
            self._has_asked.clear()
            wanted = browsing.wanted = replace(browsing.wanted, watched=frozenset(live_phases(self._view())))
            try:
                has_read = await asyncio.to_thread(self._overview.advance, wanted)
                is_behind |= has_read
                is_asked = browsing.sheet is None or browsing.sheet.wanted != wanted
                if is_asked or (is_behind and (not has_read or time.monotonic() >= due)):
                    asked_at = time.monotonic()
                    self._show(await asyncio.to_thread(self._overview.sheet, wanted))
                    due, is_behind = time.monotonic() + (time.monotonic() - asked_at) * _REST_PER_READ, False
                elif self._view().watched:
                    self._paint()
            except Exception as error:  # A run may be live, and must not end because a listing failed.
                self.show_error(str(error) if isinstance(error, BackedgeError) else message_of(error))
                is_behind = True  # The next sheet clears it.
            if not (has_read and self._overview.is_catching_up):
                with suppress(TimeoutError):
                    async with asyncio.timeout(max(_POLL_SECONDS, (time.monotonic() - began) * _REST_PER_READ)):
                        await self._has_asked.wait()

    def _show(self, sheet: Sheet) -> None:
        before, self._browsing.sheet = self._browsing.sheet, sheet
        was_on_more = self._table.address == (_MORE,)
        if self._line.value == sheet.wanted.line:
            self.show_error("")
        self._paint()
        is_another = before and _choice(before.wanted) != _choice(sheet.wanted)
        if before and was_on_more and len(sheet.rows) > len(before.rows):
            self._table.move_to(len(before.rows))
        elif is_another or self._table.current is None:
            self._table.move_to(0)

    def _paint(self) -> None:
        browsing, view = self._browsing, self._view()
        sheet, live = browsing.sheet or Sheet(progress=(0, 0)), live_phases(view)
        self._problems.set_rows(partial(problem_rows, sheet, self._choose))
        self._graph.show_edges(sheet.edges)
        self._table.order = sheet.order
        lines = [ThreadLine(*each, *live.get(each.thread.id, ("", ""))) for each in sheet.rows]
        self._table.show(lines, {view.thread_id: "›", browsing.marked: "◆"}, (), self._last_rows(sheet))
        self._trait.update(
            styled((f" {one_line(browsing.words, 44)} " if sheet.wanted.trait else "", CHOSEN), (" / ", KEY))
        )
        self._totals.update(joined(self._facts(sheet)))
        self._paint_titles()
        self._paint_hints()

    def _last_rows(self, sheet: Sheet) -> Iterator[Row]:
        if sheet.has_more and sheet.rows:
            yield Row(styled(("   … more threads", MUTED)), key=_MORE)
        elif not sheet.rows:
            yield note("Reading…" if sheet.progress and self._overview.reads_all else _why_empty(sheet.wanted))

    def _facts(self, sheet: Sheet) -> Iterator[str | tuple[str, str]]:
        report, label = sheet.report, self._source.label
        if label.startswith("/"):
            label = (sheet.graph or "backedge") if is_default_store(Path(label)) else Path(label).name
        yield one_line(label, 40), "bold"
        if progress := sheet.progress:
            counted = f" {progress[0]:,} of {progress[1]:,}" if progress[1] else ""
            yield (f"reading{counted}…" if self._overview.reads_all else "not all are read"), ACCENT
        if report.threads or not progress:
            yield plural(report.threads, "thread")
        if sheet.bad:
            yield f"{report.bad:,} bad ({one_line(' or '.join(sheet.bad), 40)})", BAD
        yield from (f"{count:,} {status}" for status, count in report.statuses.items() if status != "finished")
        yield dollars(report.cost)
        yield plural(report.tokens, "token") if report.tokens else ""

    def _paint_titles(self) -> None:
        sheet, line = self._browsing.sheet or Sheet(), self._table.line
        retitle(self._problems, styled("Problems"), styled(("threads", MUTED)) if sheet.report.problems else None)
        retitle(self._graph, joined(["Edges taken", one_line(sheet.graph, 30)]), None)
        count = (
            f"{'the first ' * bool(sheet.progress and sheet.has_more and sheet.rows)}{plural(sheet.matching, 'thread')}"
        )
        about = [one_line(line.thread.id, 60), line.thread.status, one_line(line.thread.origin, 80)] if line else []
        caption = styled((self._graph.caption, KEY)) if self._graph.has_focus else joined(about)
        retitle(self._panel, styled(count), caption)

    def _paint_hints(self) -> None:
        browsing, view = self._browsing, self._view()
        if self._line.has_focus:
            return self.set_hints([Hint("enter", "done")], cancel="clear")
        reading = "stop reading" if self._overview.reads_all else "read all"
        hints = [
            Hint("enter", "open" if self._table.has_focus else "filter", essential=True),
            *([Hint("x", reading, essential=True)] if browsing.sheet and browsing.sheet.progress else []),
            Hint("slash", "filter", essential=True) if self._table.has_focus else Hint("down", "move"),
            Hint("tab", "panel"),
            Hint("o", "sort"),
            Hint("m", "compare with ◆" if browsing.marked else "mark", "Mark a thread, and then another to compare"),
            Hint("s", "status", "Filter by status; paused is the inbox"),
            Hint("a", "age"),
            Hint("q", "quit"),
        ]
        can_close = not browsing.wanted.trait and (view.thread_id or view.abilities)
        return self.set_hints(hints, cancel="close" if can_close else "clear")


def _choice(wanted: Wanted) -> tuple[object, ...]:
    return wanted.line.strip(), wanted.trait, wanted.order


def _why_empty(wanted: Wanted) -> str:
    line = wanted.line.strip()
    if wanted.trait or line not in ("", "status:paused"):
        return "No threads match."
    return "Nothing waits for a person." if line else "No threads are stored yet."
