"""Drives the real app, on real graphs, with Textual's Pilot.

async with open_screen("example:rag") as screen:
    await screen.press("enter")
    await screen.until(lambda view: view.phase == "paused")
    assert "paused" in screen.text()
"""

import asyncio
import os
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from textual import events
from textual.binding import Binding
from textual.keys import key_to_character

from backedge.drivers.inprocess import InProcessDriver
from backedge.model import ABSENT
from backedge.service.opening import run_session
from backedge.service.session import Session
from backedge.tui.app import BackedgeApp
from backedge.tui.dialogs.asking import AskingDialog
from backedge.tui.features import FEATURES
from backedge.tui.opening import Opening
from backedge.tui.textual_private import screen_lines
from backedge.tui.typeahead import after_queue_of
from support.asking import session_on
from support.warm import IS_COLD

PATIENCE = 60


class WatchedApp(BackedgeApp):
    """Keeps every notice, and says when it has painted."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.notices, self.animation_level = [], "none"
        self.changed, self.closed = asyncio.Event(), asyncio.Event()

    def notify(self, message, **options):
        self.notices.append(message)
        self.changed.set()
        super().notify(message, **options)

    def exit(self, *args, **kwargs):
        self.closed.set()
        super().exit(*args, **kwargs)

    def post_display_hook(self):
        self.changed.set()


def key_event(key):
    name = {" ": "space", ",": "comma"}.get(key) or next(iter(Binding.make_bindings([(key, "")]))).key
    return events.Key(name, key if len(key) == 1 else key_to_character(name))


class Screen:
    def __init__(self, app, pilot):
        self.app, self.pilot, self.bench, self.notices = app, pilot, app.bench, app.notices
        self.bench.painted.subscribe(app, lambda _: app.changed.set(), immediate=True)

    @property
    def view(self):
        return self.bench.view

    @property
    def dialog(self):
        """The open dialog, or None."""
        return None if self.app.screen is self.bench else self.app.screen

    def text(self, widget=None):
        """What a person sees: the whole screen, or one widget's part of it."""
        strips = screen_lines(self.app.screen)
        if widget is not None:
            region = widget.region
            strips = [strip.crop(region.x, region.right) for strip in strips[region.y : region.bottom]]
        return "\n".join(strip.text.rstrip() for strip in strips)

    def words(self):
        """The open dialog's text, whatever its wrapping."""
        return " ".join(self.text(self.dialog.query_one("#frame")).translate({ord("│"): " ", ord("┃"): " "}).split())

    async def press(self, *keys):
        """Each key is carried out, and its view painted, before the next. A run that it starts goes on."""
        for key in keys:
            await self.burst(key)

    async def burst(self, *keys):
        """Sends keys all at once, as a fast typist or a slow link does. A pasted text is an `events.Paste`."""
        for event in [key if isinstance(key, events.Event) else key_event(key) for key in keys]:
            self.app.typeahead.put(event)
        await self.settle()

    async def type(self, text):
        await self.burst(*text)

    async def click(self, text, within=None, times=1):
        """Click where a text stands on screen."""
        origin = within.region.offset if within else (0, 0)
        y, line = next((y, line) for y, line in enumerate(self.text(within).splitlines()) if text in line)
        await self.pilot.click(offset=(origin[0] + line.index(text), origin[1] + y), times=times)
        await self.settle()

    async def settle(self):
        """Waits until what has been asked for so far is on screen."""
        await self._unless_closed(self._settle())

    async def _settle(self):
        await after_queue_of(self.app)
        await self.app.typeahead.delivered()
        await self.bench.catch_up()
        await asyncio.wrap_future(self.app.state.settled())
        await self._painted()

    async def _painted(self):
        # Pilot's plain pause waits for the whole process to idle, which a live run never lets it do.
        for _ in range(2):
            await self.app.typeahead.drain()
            screen, refreshed = self.app.screen, asyncio.get_running_loop().create_future()
            busy = [each for each in screen.walk_children() if each.message_queue_size or not each.is_mounted]
            await asyncio.gather(*map(after_queue_of, busy))
            screen.call_after_refresh(refreshed.set_result, None)
            await asyncio.wait([refreshed], timeout=0.5)  # A screen that closes meanwhile never calls back.

    async def _unless_closed(self, work):
        waits = [asyncio.ensure_future(work), asyncio.ensure_future(self.app.closed.wait())]
        done, pending = await asyncio.wait(waits, timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)
        for each in pending:
            each.cancel()
        assert done, f"Gave up waiting. Notices: {self.notices}"
        for each in done:
            each.result()

    async def until(self, holds):
        """Wait for a view that satisfies `holds`, and return it."""
        try:
            async with asyncio.timeout(PATIENCE):
                while not holds(self.view):
                    self.app.changed.clear()
                    await self.app.changed.wait()
                    self.check_notices()
        except TimeoutError:
            raise AssertionError(f"Gave up waiting. Notices: {self.notices}\n{self.text()}") from None
        await self._painted()
        return self.view

    async def until_phase(self, phase):
        return await self.until(lambda view: view.phase == phase)

    async def until_text(self, text):
        await self.until(lambda _: text in self.text())

    async def until_dialog(self, kind):
        await self.until(lambda _: isinstance(self.dialog, kind) and self.dialog.is_mounted)
        return self.dialog

    def check_notices(self):
        faults = [notice for notice in self.notices if "Internal error" in notice]
        assert not faults, faults[0]


def example_session(name, **options):
    """Hosts a bundled graph in this process, which starts at once but cannot reload. A cold run uses a real host."""
    session = run_session(f"example:{name}", **options)
    if IS_COLD:
        return session
    return Session(session.source, InProcessDriver(session.program), session.program, session.showcase)


def session_of(source):
    """Hosts the `graph` of some source in this process, or in a real host in a cold run."""
    if IS_COLD:
        path = Path(os.environ["BACKEDGE_HOME"]).with_name("hosted.py")
        path.write_text(source)
        return run_session(f"{path}:graph")
    names = {"__name__": __name__}
    exec(source, names)
    return session_on(names["graph"])


@asynccontextmanager
async def open_screen(
    target=None,
    *,
    size=(80, 24),
    thread_id=None,
    input=ABSENT,
    delay=0,
    features=FEATURES,
    moment=0,
    loaded=True,
    **options,
):
    """`target` may be a whole `Session`; by default it is the bundled agent, hosted in this process.

    `options` are those of `run_session`. Runs are not paced unless asked.

    A question takes keys as soon as it is drawn, unless it is given a `moment`.
    """
    target = target or example_session("rag", **options)
    session = target if isinstance(target, Session) else run_session(target, **options)
    app = WatchedApp(session, opening=Opening(thread_id, input, delay), features=features)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(AskingDialog, "MOMENT", moment)
        async with app.run_test(size=size) as pilot:
            screen = Screen(app, pilot)
            await screen.until(lambda view: view.loading.state != "loading" or not loaded)
            yield screen
            screen.check_notices()
