"""Lists a source's threads, newest first, to open one."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message

from backedge.errors import BackedgeError
from backedge.explain.wording import node_list, short_id
from backedge.model import Thread, ThreadPage, ThreadQuery
from backedge.sources.base import Source
from backedge.text import one_line, plural
from backedge.tui.dialogs.base import Dialog
from backedge.tui.ink import INFO, MUTED, STRONG, ink, joined, status
from backedge.tui.widgets.key_bar import Hint
from backedge.tui.widgets.row_view import RowView
from backedge.tui.widgets.rows import Row

_STATUS_WIDTH = 14


class ThreadsDialog(Dialog[str]):
    """Its result is a thread's id."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("q", "app.quit")]

    @dataclass
    class PageRead(Message):
        page: ThreadPage | BackedgeError

    def __init__(self, source: Source, shown: str | None) -> None:
        super().__init__(f"Threads · {source.label}", [Hint("enter", "open"), Hint("down", "move")])
        self._source, self._shown = source, shown
        self._threads: list[Thread] = []
        self._more: str | None = None
        self._list = RowView()
        self._list.set_rows(lambda: [Row(ink(("Reading…", MUTED)))])

    def compose_body(self) -> ComposeResult:
        yield self._list

    def on_mount(self) -> None:
        self._read_page()

    def on_threads_dialog_page_read(self, message: PageRead) -> None:
        if isinstance(message.page, BackedgeError):
            self._list.set_rows(tuple if not self._threads else self._rows)
            self.complain(str(message.page))
            return
        first_new = len(self._threads)
        self._threads += message.page.threads
        self._more = message.page.cursor
        self._list.set_rows(self._rows)
        self._list.move_to(first_new)

    def _read_more(self) -> None:
        if self._more:  # Not while that page is on its way.
            self._read_page()

    def _read_page(self) -> None:
        query, self._more = ThreadQuery(cursor=self._more), None

        def read() -> None:
            try:
                self.post_message(self.PageRead(self._source.threads(query)))
            except BackedgeError as error:
                self.post_message(self.PageRead(error))

        self.run_worker(read, thread=True, exit_on_error=False)

    def _rows(self) -> Iterator[Row]:
        if not self._threads:
            yield Row(ink(("No threads are stored yet.", MUTED)), lines=None)
        for thread in self._threads:
            text = partial(_describe, thread, is_shown=thread.id == self._shown)
            yield Row(
                text, key=("thread", thread.id), lines=3, hang=_STATUS_WIDTH, action=partial(self.finish, thread.id)
            )
        if self._more:
            yield Row(ink(("… older threads", MUTED)), action=self._read_more)


def _describe(thread: Thread, *, is_shown: bool) -> Content:
    facts = [
        (short_id(thread.id) + (" (shown)" if is_shown else ""), INFO),
        (_age(thread.updated_at), MUTED),
        (plural(thread.checkpoints, "checkpoint"), MUTED),
        (f"next: {one_line(node_list(thread.next), 40)}" if thread.next else "", MUTED),
        (one_line(thread.target or "", 40), MUTED),
    ]
    title = (one_line(thread.title or thread.id, 70), STRONG)
    return ink(status(thread.status).truncate(_STATUS_WIDTH, pad=True), title, "\n", joined(facts))


def _age(moment: datetime | None) -> str:
    if moment is None:
        return ""
    seconds = (datetime.now(UTC) - moment.astimezone(UTC)).total_seconds()
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"
