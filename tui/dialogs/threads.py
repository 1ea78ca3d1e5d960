"""Browses a source's threads, to open one. Filtered to paused ones, it is an inbox."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import ClassVar, TypeVar, get_args

from textual import events, on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Input

from backedge.base.text import one_line, plural
from backedge.errors import BackedgeError
from backedge.model import Interrupt, Status, Thread, ThreadQuery
from backedge.model.wording import headline, node_list
from backedge.sources.base import Source
from backedge.sources.database import default_order
from backedge.sources.listing import Listing
from backedge.sources.tables import Order
from backedge.tui.dialogs.base import Dialog
from backedge.tui.styles import INFO, MUTED, STRONG, WARNING, joined, status, styled
from backedge.tui.widgets.key_bar import Hint, KeyBar
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row, note

_Choice = TypeVar("_Choice")
_STATUS_WIDTH = 14
_POLL_SECONDS = 0.5
_REST_PER_READ = 4
"""Following a busy database waits this many times as long as it read, to leave the database to its writer."""
_MORE = "more"
_STATUSES: tuple[Status | None, ...] = (None, "paused", "failed", "unfinished", "cut", "finished")
_AGES = {
    "any age": (None, None),
    "last hour": (timedelta(hours=1), None),
    "last day": (timedelta(days=1), None),
    "last week": (timedelta(weeks=1), None),
    "over a week": (None, timedelta(weeks=1)),
}
_ORDERS = {"newest": "newest first", "oldest": "oldest first", "id": "by id", None: "order"}


@dataclass(frozen=True)
class Filters:
    text: str = ""
    status: Status | None = None
    age: str = "any age"
    order: Order | None = None
    """None leaves it to the source."""

    def query(self) -> ThreadQuery:
        newer, older = (datetime.now(UTC) - span if span else None for span in _AGES[self.age])
        return ThreadQuery(self.text, self.status, newer, older, self.order or "newest")


class ThreadsDialog(Dialog[str]):
    """Its result is a thread's id."""

    DEFAULT_CSS = "ThreadsDialog Input { display: none; margin: 0 1; }"
    AUTO_FOCUS = "RowView"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "find"),
        Binding("s", "next_status"),
        Binding("a", "next_age"),
        Binding("o", "next_order"),
        Binding("down", "leave_input"),
        Binding("q", "app.quit", id="app.quit"),
    ]

    def __init__(self, source: Source, shown: str | None, filters: Filters) -> None:
        super().__init__(f"Threads · {source.label}", [Hint("enter", "open"), Hint("down", "move")])
        self.filters = filters
        self._source, self._shown = source, shown
        self._listing: Listing | None = None
        self._pages = 1
        self._wants_more = asyncio.Event()
        self._filter_bar = KeyBar()
        self._line = Input(filters.text, placeholder="A part of the thread's id", compact=True)
        self._list = RowView()

    def compose_body(self) -> ComposeResult:
        yield self._filter_bar
        yield self._line
        yield self._list

    def on_mount(self) -> None:
        self._apply(self.filters)

    def action_find(self) -> None:
        self._line.display = True
        self._line.focus()

    @on(Input.Submitted)
    def action_leave_input(self) -> None:
        self.set_focus(self._list)
        self._line.display = False

    def action_cancel(self) -> None:
        if self._line.has_focus:
            self._line.value = ""
            self.action_leave_input()
        else:
            super().action_cancel()

    def action_next_status(self) -> None:
        self._apply(replace(self.filters, status=_after(self.filters.status, _STATUSES)))

    def action_next_age(self) -> None:
        self._apply(replace(self.filters, age=_after(self.filters.age, list(_AGES))))

    def action_next_order(self) -> None:
        self._apply(replace(self.filters, order=_after(self.filters.order or "newest", get_args(Order))))

    def on_input_changed(self, message: Input.Changed) -> None:
        if message.value.strip() != self.filters.text:
            self._apply(replace(self.filters, text=message.value.strip()))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if isinstance(event.widget, KeyBar):  # A click there presses a key, which the input must not take.
            self.action_leave_input()

    def on_row_view_cursor_moved(self) -> None:
        if (row := self._list.current) and row.key == _MORE:
            self._read_more()

    def _read_more(self) -> None:
        if self._listing:
            self._pages = self._listing.pages + 1
            self._wants_more.set()

    def _apply(self, filters: Filters) -> None:
        self.filters, self._listing, self._pages = filters, None, 1
        self._paint_filters()
        self._list.set_rows(lambda: [Row(styled(("Reading…", MUTED)))])
        self._follow()

    @work(exclusive=True)
    async def _follow(self) -> None:
        while True:
            began = time.monotonic()
            self._wants_more.clear()
            try:
                await self._read()
                self.show_error("")
            except BackedgeError as error:
                self.show_error(str(error))
                if self._listing is None:
                    self._list.set_rows(tuple)
            with suppress(TimeoutError):
                async with asyncio.timeout(max(_POLL_SECONDS, (time.monotonic() - began) * _REST_PER_READ)):
                    await self._wants_more.wait()

    async def _read(self) -> None:
        if self.filters.order is None:
            self.filters = replace(self.filters, order=await asyncio.to_thread(default_order, self._source))
        before = self._listing
        listing = before or Listing(self.filters.query())
        self._listing = listing = await asyncio.to_thread(listing.updated, self._source, self._pages)
        if listing is before:
            return
        was_on_more = (row := self._list.current) and row.key == _MORE
        self._list.set_rows(partial(self._rows, listing))
        if before and was_on_more:
            self._list.move_to(len(before.threads))
        elif before is None or self._list.current is None:
            self._list.move_to(0)
        self._paint_filters()

    def _paint_filters(self) -> None:
        filters = self.filters
        self._filter_bar.set_hints(
            [
                Hint("s", filters.status or "any status", "Filter by status; paused is the inbox"),
                Hint("slash", f"id has {one_line(filters.text, 16)}" if filters.text else "any id", "Filter by id"),
                Hint("a", filters.age, "Filter by age"),
                Hint("o", _ORDERS[filters.order], "Change the order"),
            ]
        )
        if listing := self._listing:
            count = plural(len(listing.threads), "thread")
            self.query_one("#frame").border_subtitle = styled(f"the first {count}" if listing.cursor else count)

    def _rows(self, listing: Listing) -> Iterator[Row]:
        if not listing.threads:
            yield note(_why_empty(self.filters))
        for thread in listing.threads:
            text = partial(_describe, thread, listing.waiting.get(thread.id, ()), is_shown=thread.id == self._shown)
            yield Row(
                text, key=("thread", thread.id), lines=5, hang=_STATUS_WIDTH, action=partial(self.finish, thread.id)
            )
        if listing.cursor:
            yield Row(styled(("… more threads", MUTED)), key=_MORE, action=self._read_more)


def _after(current: _Choice, choices: Sequence[_Choice]) -> _Choice:
    return choices[(choices.index(current) + 1) % len(choices)]


def _why_empty(filters: Filters) -> str:
    if filters == Filters(order=filters.order):
        return "No threads are stored yet."
    is_inbox = filters == Filters(status="paused", order=filters.order)
    return "Nothing waits for a person." if is_inbox else "No threads match."


def _describe(thread: Thread, waiting: Sequence[Interrupt], *, is_shown: bool) -> Content:
    facts = [
        (one_line(thread.id, 40) + (" (shown)" if is_shown else ""), INFO),
        (_age(thread.updated_at), MUTED),
        (plural(thread.checkpoints, "checkpoint"), MUTED),
        (f"next: {one_line(node_list(thread.next), 40)}" if thread.next and not waiting else "", MUTED),
        (one_line(thread.target or "", 40), MUTED),
    ]
    title = (one_line(thread.title or thread.id, 70), STRONG)
    text = styled(status(thread.status).truncate(_STATUS_WIDTH, pad=True), title, "\n", joined(facts))
    if not waiting:
        return text
    others = f" (and {len(waiting) - 1} more)" if len(waiting) > 1 else ""
    return styled(
        text, "\n", (f"{one_line(waiting[0].node, 30)} asks: ", WARNING), headline(waiting[0].value, 60), others
    )


def _age(moment: datetime | None) -> str:
    if moment is None:
        return ""
    seconds = (datetime.now(UTC) - moment.astimezone(UTC)).total_seconds()
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"
