"""The screen's client of the service. It publishes a view whenever something has changed."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Protocol, TypeVar

from backedge.errors import BackedgeError
from backedge.history.prices import Prices
from backedge.model.copies import Copy
from backedge.model.notice import Notice
from backedge.model.protocol import (
    Ability,
    Began,
    Breakpoint,
    Ended,
    Event,
    Fork,
    Held,
    Output,
    Refused,
    Reply,
    Stored,
    TerminalWanted,
)
from backedge.model.verdicts import Blocked, Trial
from backedge.model.wording import NOT_RUN
from backedge.project.error_log import message_of
from backedge.service.branching import ForkPlan
from backedge.service.session import News, Session
from backedge.service.watching import why_nothing_ran
from backedge.tui.state.control import ScreenControl
from backedge.tui.state.cursor import Cursor
from backedge.tui.state.mailbox import Mailbox
from backedge.tui.state.player import Player
from backedge.tui.state.presenter import Presenter
from backedge.tui.state.runs import RunChooser
from backedge.tui.state.totals import Totals
from backedge.tui.state.view import View, Watched

if TYPE_CHECKING:
    from backedge.tui.state.terminal import ProgramTerminal

_DIGEST_SECONDS = 15
"""How long a fork's dialog waits for a reload and for the digests of the tools."""
_Result = TypeVar("_Result")
_FRAME_SECONDS = 1 / 10
"""A fast run is shown no more often than this. Frames are skipped; steps never are."""
_POLL_SECONDS = 0.25
_STACK_SECONDS = 5
_LIVE_BACKLOG = 10
_FEW_STEPS, _READING_SECONDS = 100, 0.03
"""So few new steps are read before a view is made, for up to this long, so that its conversation is up to date."""
_QUIET_SECONDS = 0.3
"""The scan waits this long after a key, so that it never competes with scrubbing."""


class Client(Protocol):
    """The screen. It is called from another thread than its own, and must return at once."""

    def show_view(self, view: View) -> None: ...

    def show_notice(self, notice: Notice) -> None: ...

    def lend_terminal(self) -> None:
        """A node called `breakpoint()`: answer with `grant_terminal`."""


class ScreenState:
    """All that the screen knows, kept on a thread of its own and published as views.

    Any thread may call its methods, and the intents of its parts.
    """

    def __init__(self, session: Session, prices: Prices | None = None) -> None:
        self.prices = prices or {}
        self._session = session
        self._client: Client | None = None
        self._mailbox = Mailbox(self._report)
        self.totals = Totals(self._mailbox, self.prices)
        self.cursor = Cursor(self._mailbox, self.totals)
        self.control = ScreenControl(self._mailbox, session, self.cursor)
        self.runs = RunChooser(self._mailbox, session, self.cursor)
        self.player = Player(self._mailbox, session, self.cursor, self.totals)
        self._presenter = Presenter(session, self.cursor, self.control, self.totals)
        self._terminal: ProgramTerminal | None = None
        self.view = self._view()
        self._settling: list[Future[View]] = []
        self._terminal_returned = threading.Event()
        self._revision: Hashable = None
        self._unread = self._unshown = False
        self._shown_at = self._polled_at = 0.0
        self._last_error = ""

    def open_terminal(self, columns: int, rows: int) -> "ProgramTerminal":
        """Gives a watched program its terminal. Call this before `start`."""
        from backedge.tui.state.terminal import ProgramTerminal  # The emulator is slow to import.

        self._terminal = ProgramTerminal(self._mailbox, self._session, columns, rows)
        return self._terminal

    def start(self, client: Client, breakpoints: tuple[Breakpoint, ...] = ()) -> None:
        self._client = client
        self._session.start(wake=self._wake)
        self._session.control.set_breakpoints(breakpoints)
        self._mailbox.start(self._after_jobs)

    def close(self) -> None:
        self._client = None
        self._mailbox.close()
        self._session.close()

    def read(self, job: Callable[[], _Result]) -> Awaitable[_Result]:
        """Runs a job that reads the database, after every intent so far. It is for a thread with an event loop."""
        future: Future[_Result] = Future()

        def answer() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(job())
                except Exception as error:  # It is raised to whoever asked.
                    future.set_exception(error)

        self._mailbox.post(answer, by_user=True)
        return asyncio.wrap_future(future)

    def settled(self) -> Future[View]:
        """Gives the view, once every intent so far has been carried out."""
        future: Future[View] = Future()
        self._mailbox.post(partial(self._settling.append, future), by_user=True)
        return future

    async def plan_fork(self, checkpoint_id: str) -> ForkPlan:
        """Plans a fork, and checks its tools if the host answers in time."""

        def plan() -> ForkPlan:
            if (thread_id := self.cursor.thread_id) is None:
                raise BackedgeError("There is no thread to fork.")
            return self._session.plan_fork(thread_id, checkpoint_id, leaf_id=self.cursor.line[-1].entry.id)

        if (planned := await self.read(plan)).tools:
            with suppress(TimeoutError):
                asking = self._request(partial(self._session.control.digest_tools, planned))
                planned = planned.knowing((await asyncio.wait_for(asking, _DIGEST_SECONDS)).bases)
                await asyncio.wrap_future(self.settled())  # The view must know that the source has been reloaded.
        return planned

    async def preview_edit(self, thread_id: str, fork: Fork) -> Reply:
        return await self._request(partial(self._session.control.preview_edit, thread_id, fork))

    async def list_store(self) -> Reply:
        return await self._request(self._session.control.list_store)

    async def list_stacks(self, thread_id: str) -> Reply:
        asking = self._request(partial(self._session.control.list_stacks, thread_id))
        try:
            return await asyncio.wait_for(asking, _STACK_SECONDS)
        except TimeoutError:
            return Reply(0, error="The program does not answer. A node may be holding Python's lock in native code.")

    async def try_call(self, trial: Trial) -> Reply:
        return await self._request(partial(self._session.control.try_call, trial))

    def grant_terminal(self, device: str | None) -> threading.Event:
        """The event is set when pdb has finished with the terminal, or its process has ended."""
        self._mailbox.post(partial(self._session.control.grant_terminal, device), by_user=True)
        return self._terminal_returned

    def freeze(self, frozen: bool) -> None:
        """Stops or continues the graph's process, as Ctrl+Z and `fg` do. It has done so when this returns."""
        self._session.control.freeze(frozen)

    async def _request(self, send: Callable[[], Future[Reply]]) -> Reply:
        """Makes a request on the session's thread, and waits for the driver's reply."""
        try:
            return await asyncio.wrap_future(await self.read(send))
        except Exception as error:  # Whoever asked must learn that no reply will come.
            return Reply(0, error=message_of(error))

    def _wake(self, event: Event) -> None:
        # Whoever stepped, answered or asked is waiting for these, so they do not wait for the next frame.
        is_echo = isinstance(event, Output) and self._terminal is not None and self._terminal.awaits_echo
        self._mailbox.wake(by_user=is_echo or isinstance(event, Held | Ended | Refused | Reply | TerminalWanted))

    def _after_jobs(self, by_user: bool) -> float:
        self._take_events()
        if self.player.advance(self._session.control.delay):
            self._unshown = True
            by_user |= (
                bool(self._session.control.delay) or not self.player.direction
            )  # Only at full speed are frames skipped.
        now = time.monotonic()
        if now - self._polled_at >= _POLL_SECONDS:
            self._polled_at = now
            self._poll()
        if by_user or ((self._unshown or self._unread) and now - self._shown_at >= _FRAME_SECONDS):
            self._publish()
        return min(self._do_idle_work(now), self.player.seconds_to_wait(self._session.control.delay))

    def _do_idle_work(self, now: float) -> float:
        """Returns how long to wait for a job."""
        if self.control.live and self.totals.backlog > _LIVE_BACKLOG and self._unread:
            self._mailbox.sleep(2 * _FRAME_SECONDS)  # The run outpaces the scan, and needs the processor more.
            return 0
        if self.totals.backlog and now - self._mailbox.last_intent >= _QUIET_SECONDS:
            self.totals.read_one()
            self._unshown |= not self.totals.backlog
            return 0
        return _FRAME_SECONDS if self._unshown or self._unread or self.totals.backlog else _POLL_SECONDS

    def _take_events(self) -> None:
        events = self._session.poll()
        for event in events:
            self._apply(event)
        if warnings := [each.text for each in events if isinstance(each, Notice) and each.severity == "warning"]:
            self._notify(Notice("\n".join(warnings), "warning"))

    def _apply(self, event: News) -> None:
        self._unshown = True
        self._unread |= isinstance(event, Stored | Held | Ended | Refused)
        match event:
            case Notice(severity="information" | "error"):
                self._notify(event)
            case Refused(message):
                self._notify(Notice(message, "warning" if message == NOT_RUN else "error"))
                self.cursor.seek(self.cursor.position)  # There is no new branch to follow.
            case Ended(ending, noted=False) if ending.failure:
                self._notify(Notice(ending.failure.message, "error"))
            case Blocked(message):
                self._notify(Notice(message, "error"))
            case Copy(thread_id):
                self.cursor.show(self._session.threads.get(thread_id))
            case Began(thread_id):
                self.runs.note_beginning(thread_id)
            case Output(text):
                (self._terminal or self._presenter.console).write(text)
            case TerminalWanted(True) if client := self._client:
                self._terminal_returned = threading.Event()
                client.lend_terminal()
            case TerminalWanted(False):
                self._terminal_returned.set()

    def _poll(self) -> None:
        """Notices other writers, edits to the user's source, and that a node has run for another second."""
        self._unshown |= self._session.check_files()
        if live := self.control.live:
            self._unshown |= live.elapsed(time.time()) != self.view.elapsed
        if self.cursor.history and (revision := self.cursor.history.source.revision()) != self._revision:
            self._revision, self._unread = revision, True

    def _publish(self) -> None:
        unread, self._unread, self._unshown = self._unread, False, False
        try:
            if unread:
                self.cursor.refresh()
            self.control.release_cursor()
            self.runs.catch_up()
            if self.totals.backlog <= _FEW_STEPS:
                self.totals.read_for(_READING_SECONDS)
            self.view = self._view()
            self._unshown = self._presenter.is_behind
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

    def _view(self) -> View:
        session, watched = self._session, None
        state = session.state
        if Ability.TYPE in state.abilities:
            runs = tuple(session.control.newest_runs())
            why = "" if runs or state.exit_status is None else why_nothing_ran(session)
            watched = Watched(runs, self.runs.follows_newest, state.processes, state.exit_status, why)
        playing, stopped_by = self.player.direction, self.player.stopped_by
        picture = self._terminal.picture if self._terminal else None
        return replace(self._presenter.view(), watched=watched, picture=picture, playing=playing, stopped_by=stopped_by)

    def _notify(self, notice: Notice) -> None:
        if client := self._client:
            client.show_notice(notice)

    def _report(self, error: Exception) -> None:
        if (text := message_of(error)) != self._last_error:
            self._last_error = text
            self._notify(Notice(text, "error"))
