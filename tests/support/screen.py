"""Drives the real app, on a real runner, with Textual's Pilot.

async with open_screen("example:rag") as screen:
    await screen.press("enter")
    await screen.until(lambda view: view.phase == "paused")
    assert "paused" in screen.text()
"""

import asyncio
from contextlib import asynccontextmanager

from backedge.model import ABSENT
from backedge.session import Session, run_session
from backedge.tui.app import BackedgeApp
from backedge.tui.opening import Opening

PATIENCE = 60


class WatchedApp(BackedgeApp):
    """Keeps every notice, and says when it has painted."""

    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        self.notices = []
        self.changed = asyncio.Event()

    def notify(self, message, **options):
        self.notices.append(message)
        self.changed.set()
        super().notify(message, **options)

    def post_display_hook(self):
        self.changed.set()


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
        strips = self.app.screen._compositor.render_strips()
        if widget is not None:
            region = widget.region
            strips = [strip.crop(region.x, region.right) for strip in strips[region.y : region.bottom]]
        return "\n".join(strip.text.rstrip() for strip in strips)

    async def press(self, *keys):
        """Each key is carried out, and its view painted, before the next. A run that it starts goes on."""
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def type(self, text):
        await self.pilot.press(*text)

    async def click(self, text, within=None):
        """Click where a text stands on screen."""
        origin = within.region.offset if within else (0, 0)
        y, line = next((y, line) for y, line in enumerate(self.text(within).splitlines()) if text in line)
        await self.pilot.click(offset=(origin[0] + line.index(text), origin[1] + y))
        await self.settle()

    async def settle(self):
        if not self.app._exit:
            await asyncio.wrap_future(self.app.state.settled())
            await self.pilot.pause()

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
        await self.pilot.pause()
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


@asynccontextmanager
async def open_screen(target="example:rag", *, size=(80, 24), thread_id=None, input=ABSENT, delay=0, **options):
    """`target` may be a whole `Session`. `options` are those of `run_session`. Runs are not paced unless asked."""
    session = target if isinstance(target, Session) else run_session(target, **options)
    app = WatchedApp(session, opening=Opening(thread_id, input, delay))
    async with app.run_test(size=size) as pilot:
        screen = Screen(app, pilot)
        await screen.until(lambda view: view.loading.state != "loading")
        yield screen
        screen.check_notices()
