"""Joins a source and a driver, and publishes a view whenever something has changed."""

import itertools
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial
from typing import Protocol

from backedge.errors import BackedgeError, internal_error
from backedge.history.usage import Prices
from backedge.model.protocol import (
    Command,
    Driver,
    Ended,
    Event,
    Fork,
    GrantTerminal,
    Held,
    ListStore,
    PreviewEdit,
    Program,
    Refused,
    Reply,
    SetBreakpoints,
    Stored,
    TerminalWanted,
)
from backedge.sources.base import Source
from backedge.tui.state.code import Code
from backedge.tui.state.control import Control
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.mailbox import Mailbox
from backedge.tui.state.presenter import Presenter
from backedge.tui.state.scan import Scan
from backedge.tui.state.view import Notice, View

_FRAME_SECONDS = 1 / 10
"""A fast run is shown no more often than this. Frames are skipped; steps never are."""
_POLL_SECONDS = 0.25
_LIVE_BACKLOG = 10
_QUIET_SECONDS = 0.3
"""The scan waits this long after a key, so that it never competes with scrubbing."""


class Client(Protocol):
    """A front end. It is called from other threads than its own, and must return at once."""

    def show_view(self, view: View) -> None: ...

    def show_notice(self, notice: Notice) -> None: ...

    def lend_terminal(self) -> None:
        """A node called `breakpoint()`: answer with `grant_terminal`."""


class ScreenState:
    """Call the intents of `cursor`, `control` and `scan` from any thread; read state from views alone."""

    def __init__(
        self, source: Source, driver: Driver | None = None, program: Program | None = None, prices: Prices | None = None
    ) -> None:
        self.source = source
        self._driver = driver
        self._client: Client | None = None
        self._mailbox = Mailbox(self._report)
        self._code = Code(program, self._notify)
        self.prices = prices or {}
        self.scan = Scan(self._mailbox, self.prices)
        self.cursor = Cursor(self._mailbox, self.scan.enqueue)
        self.control = Control(self._mailbox, source, driver, self.cursor, self._code, self._notify)
        self._presenter = Presenter(source.label, self._code, self.cursor, self.control, self.scan)
        self.view = self._presenter.view()
        self._tickets = itertools.count()
        self._replies: dict[int, Future[Reply]] = {}
        self._settling: list[Future[View]] = []
        self._terminal_returned = threading.Event()
        self._revision: Hashable = None
        self._unread = self._unshown = False
        self._shown_at = self._polled_at = 0.0
        self._last_error = ""

    def start(self, client: Client) -> None:
        self._client = client
        if self._driver:
            self._driver.start(self._listen)
            self._driver.send(SetBreakpoints(()))
        self._mailbox.start(self._after_jobs)

    def close(self) -> None:
        self._client = None
        if self._driver:
            self._driver.close()
        self._mailbox.close()
        for reply in self._replies.values():
            reply.cancel()
        self.source.close()

    def settled(self) -> Future[View]:
        """The view, once every intent so far has been carried out."""
        future: Future[View] = Future()
        self._mailbox.post(partial(self._settling.append, future), by_user=True)
        return future

    def preview_edit(self, thread_id: str, fork: Fork) -> Future[Reply]:
        """What the reducers would make of a fork's edits, or why they are bad. Stores nothing."""
        return self._ask(lambda ticket: PreviewEdit(ticket, thread_id, fork))

    def list_store(self) -> Future[Reply]:
        return self._ask(ListStore)

    def grant_terminal(self, device: str | None) -> threading.Event:
        """The event is set when pdb has finished with the terminal, or its process has ended."""
        returned = self._terminal_returned
        if self._driver:
            self._driver.send(GrantTerminal(device))
        return returned

    def _ask(self, command: Callable[[int], Command]) -> Future[Reply]:
        ticket, reply = next(self._tickets), Future[Reply]()
        if self._driver is None:
            reply.set_result(Reply(ticket, error="This needs the graph's code."))
        else:
            self._replies[ticket] = reply
            self._driver.send(command(ticket))
        return reply

    def _listen(self, event: Event) -> None:
        if isinstance(event, Reply):
            if (reply := self._replies.pop(event.ticket, None)) and reply.set_running_or_notify_cancel():
                reply.set_result(event)
        elif event == TerminalWanted(False):
            self._terminal_returned.set()
        elif isinstance(event, TerminalWanted) and (client := self._client):
            self._terminal_returned = threading.Event()
            client.lend_terminal()
        else:
            # Whoever stepped or answered is waiting for these, so they do not wait for the next frame.
            self._mailbox.post(partial(self._hear, event), by_user=isinstance(event, Held | Ended | Refused))

    def _hear(self, event: Event) -> None:
        self._unshown = True
        self._unread |= isinstance(event, Stored | Held | Ended | Refused)
        self._code.hear(event)
        self.control.hear(event)

    def _after_jobs(self, by_user: bool) -> float:
        now = time.monotonic()
        if now - self._polled_at >= _POLL_SECONDS:
            self._polled_at = now
            self._poll()
        if by_user or ((self._unshown or self._unread) and now - self._shown_at >= _FRAME_SECONDS):
            self._publish()
        if self.control.live and self.scan.backlog > _LIVE_BACKLOG and self._unread:
            self._mailbox.doze(2 * _FRAME_SECONDS)  # The run outpaces the scan, and needs the processor more.
            return 0
        if self.scan.busy and now - self._mailbox.last_intent >= _QUIET_SECONDS:
            self.scan.read_one()
            self._unshown |= not self.scan.busy
            return 0
        return _FRAME_SECONDS if self._unshown or self._unread or self.scan.busy else _POLL_SECONDS

    def _poll(self) -> None:
        """Notices other writers, and edits to the user's source."""
        self._unshown |= self._code.check_files()
        if self.cursor.history and (revision := self.source.revision()) != self._revision:
            self._revision, self._unread = revision, True

    def _publish(self) -> None:
        unread, self._unread, self._unshown = self._unread, False, False
        try:
            if unread:
                self.cursor.refresh()
            self.view = self._presenter.view()
            self._last_error = ""
        except BackedgeError:
            self._unread = True  # Try again: a lock passes, and a server comes back.
            raise
        finally:
            self._shown_at = time.monotonic()
            if client := self._client:
                client.show_view(self.view)
            while self._settling:
                if (future := self._settling.pop()).set_running_or_notify_cancel():
                    future.set_result(self.view)

    def _notify(self, notice: Notice) -> None:
        if client := self._client:
            client.show_notice(notice)

    def _report(self, error: Exception) -> None:
        text = str(error) if isinstance(error, BackedgeError) else internal_error(error)
        if text != self._last_error:
            self._last_error = text
            self._notify(Notice(text, "error"))
