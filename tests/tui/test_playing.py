"""The keys of the player, and the pane of a watched program."""

import re

from backedge.model import Ending, Failure
from backedge.model.protocol import Began, Breakpoint, CheckedIn, Ended, Exited, Held, Hold, Output, Type
from backedge.service.session import Session
from backedge.sources.address import open_database
from support.asking import session_on
from support.fake_driver import WATCHER, FakeDriver
from support.findings import gives, line
from support.graphs import Log
from support.screen import open_screen


async def test_one_key_goes_back_to_a_breakpoint_and_space_plays_on():
    graph = line(Log, a=gives(log=["a"]), b=gives(log=["b"]), c=gives(log=["c"]))
    async with open_screen(session_on(graph), input={}) as screen:
        await screen.until_phase("finished")
        screen.app.state.control.toggle_breakpoint(Breakpoint("after", ("a",)))
        await screen.press("backspace")
        await screen.until_text("■ breakpoint after a")
        assert screen.view.step.nodes == ("a",)
        await screen.press("space")
        view = await screen.until(lambda view: view.at_end and not view.playing)
        assert (len(view.line), view.stopped_by) == (5, "")


def watching():
    driver = FakeDriver(WATCHER)
    return driver, open_screen(Session(open_database(None), driver, command=("python", "my app.py")))


async def test_a_programs_prompt_is_shown_and_typed_into():
    driver, opened = watching()
    async with opened as screen:
        driver.emit(Output("[b]ready[/b]\r\nyou> "))
        await screen.until_text("you>")
        assert all(text in screen.text() for text in ("python 'my app.py'", "[b]ready[/b]", "Waiting for"))
        await screen.press("I", *"quit", "enter", "ctrl+d")
        assert b"".join(each.keys for each in driver.sent(Type)) == b"quit\r\x04"
        driver.emit(Exited(0))
        await screen.until_text("exited with status 0")
        assert "No process checked in" in screen.text()


async def test_runs_are_listed_and_chosen_and_a_frozen_loop_is_named():
    driver, opened = watching()
    async with opened as screen:
        driver.emit(CheckedIn(1, "1.3.6"))
        driver.emit(Began("t1", "refunds", 1, "7", run_id="1"))
        driver.emit(Ended(Ending("failed", Failure("KeyError: 'x'")), run_id="1"))
        driver.emit(Began("t2", "orders", 1, blocks_loop=True, run_id="2"))
        await screen.until_text("a hold would freeze")
        driver.emit(Held((Hold("c", ()),), run_id="2"))
        await screen.until_text("the hold freezes")
        assert re.search("✗ 7 +refunds +KeyError", screen.text())
        await screen.press("l", "down", "enter")
        assert (screen.view.thread_id, screen.view.watched.follows_newest) == ("t1", False)
        assert "thread 7" in screen.text(screen.bench.header)
        driver.emit(Began("t3", "refunds", 1, "7", run_id="3"))  # The program's id now names this one.
        await screen.until(lambda _: re.search("▶ 7 +refunds +running", screen.text()))
        assert "thread t1" in screen.text(screen.bench.header)
