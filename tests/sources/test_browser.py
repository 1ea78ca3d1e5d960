"""The thread browser, and export, on the real screen."""

import pytest

from backedge.service.session import Session
from backedge.sources.address import open_database
from backedge.tui.features.exporting import ExportDialog
from backedge.tui.overview.screen import OverviewScreen
from support.databases import put_aged, steps_of, stock_saver
from support.screen import open_screen


@pytest.fixture
def saver(tmp_path):
    with stock_saver(tmp_path / "production.db") as saver:
        for days in range(60):
            put_aged(saver, f"day-{days:02}", days + 0.5, paused=days == 55)
        yield saver


@pytest.fixture
def session(saver, tmp_path):
    return Session(open_database(str(tmp_path / "production.db")))


async def test_it_pages_sorts_and_filters(session):
    async with open_screen(session) as screen:
        await screen.until_text("production.db · 60 threads")
        await screen.press(*["pagedown"] * 8)
        await screen.until_text("day-5")
        await screen.press("pagedown", "pagedown")
        await screen.until_text("day-59")
        await screen.click("age▼")
        await screen.until(lambda _: "age▲" in screen.text() and "▌ ✓ day-59" in screen.text())
        await screen.press("a")
        await screen.until_text("No threads match.")
        await screen.press("a", "a")
        await screen.until_text("─ 7 threads")
        await screen.press("slash", "-", "0", "3", "enter")
        await screen.until_text("─ 1 thread ")
        await screen.press("enter")
        await screen.until(lambda view: view.thread_id == "day-03")


async def test_the_inbox_follows_a_live_writer_and_keeps_its_place(session, saver):
    async with open_screen(session, size=(140, 40)) as screen:
        await screen.until_dialog(OverviewScreen)
        await screen.press("s")
        await screen.until(lambda _: "ask asks: ok?" in screen.text() and "─ 1 thread " in screen.text())
        put_aged(saver, "[bold]fresh", 0, paused=True)
        await screen.until_text("[bold]fresh")
        await screen.press("enter")
        await screen.until(lambda view: view.thread_id == "day-55")
        await screen.press("t")
        await screen.until_text("2 threads")
        await screen.pilot.resize_terminal(40, 10)
        await screen.press("slash", "x", "escape")
        await screen.until_text("61 threads")


async def test_export_from_the_palette(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with open_screen(session, thread_id="day-01") as screen:
        await screen.until(lambda view: view.step)
        for outcome in ("Wrote 1 checkpoint", "already exists"):
            screen.bench.action_command("threads.export")
            await screen.until_dialog(ExportDialog)
            await screen.press("enter")
            await screen.until(lambda _, said=outcome: said in " ".join([*screen.notices, *screen.text().split()]))
    assert steps_of(tmp_path / "thread-day-01.db", "day-01")[0].values == {"log": ["day-01"]}
