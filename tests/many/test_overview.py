"""The overview and the side-by-side view, on the real screen."""

from contextlib import closing

import pytest

from backedge.errors import BackedgeError
from backedge.index.filter_line import parse_line
from backedge.index.filters import ThreadFilter
from backedge.index.summary import Criteria
from backedge.service.overview import Overview, Wanted
from backedge.service.session import Session
from backedge.service.watching import watch_session
from backedge.sources.address import open_database
from backedge.tui.overview.side_by_side import SideBySide
from support.cli import backedge
from support.processes import write_graph
from support.screen import open_screen
from support.shop import converse
from support.warm import python_command


def opened(db, size=(140, 40)):
    return open_screen(Session(open_database(str(db))), size=size)


async def test_a_problem_filters_the_table_and_its_thread_opens_at_the_step(shop):
    converse(shop, {"hello": "bye"})
    async with opened(shop, (80, 24)) as screen:
        await screen.until_text("20 threads · 2 failed")
        await screen.click("no such parcel", screen.dialog.query_one("#problems"), times=2)
        await screen.until_text("─ 1 thread ")
        await screen.press("enter")
        view = await screen.until(lambda view: view.thread_id == "hello" and not view.following)
        assert (view.step.nodes, view.step.entry.step) == (("tools",), 5)
        await screen.press("t")
        await screen.until_text("─ 1 thread ")
        await screen.press("escape")
        await screen.until_text("─ 20 threads")


async def test_an_edge_filters_the_table_and_the_line_says_which_threads_are_bad(shop):
    async with opened(shop) as screen:
        await screen.until_text("↺ 20")
        await screen.click("↺ 20")
        await screen.until_text("─ 18 threads")
        await screen.press("escape", "slash")
        await screen.type("bad:reward=0 is:bad")
        await screen.until(lambda _: "8 bad (reward=0)" in screen.text() and "─ 8 threads" in screen.text())
        assert "≠ called refund" in screen.text()
        await screen.type(" status:x")
        await screen.until_text("status: takes one of")


async def test_it_sorts_searches_and_follows_a_live_writer(shop):
    async with opened(shop) as screen:
        await screen.until_text("20 threads · 2 failed")
        await screen.click("steps")
        await screen.until(lambda _: "steps▼" in screen.text() and "▌ ✓ long" in screen.text())
        await screen.press("slash")
        await screen.type("[b]zebra")
        await screen.until_text("No threads match.")
        converse(shop, {"late": ["hi", "a [b]Zebra", "bye"]})
        await screen.until_text("▌ ✓ late")
        await screen.press("enter", "enter")
        view = await screen.until(lambda view: view.thread_id == "late" and not view.following)
        assert view.step.entry.step == 2


async def test_two_threads_are_shown_side_by_side_from_where_they_part(tmp_path):
    start = ["hi", "track A1"]
    db = converse(tmp_path / "two.db", {"old": [*start, "refund B1", "bye"], "new": [*start, "refund A1", "bye"]})
    async with opened(db) as screen:
        await screen.until_text("2 threads")
        await screen.press("down", "m", "up", "m")
        await screen.until_dialog(SideBySide)
        await screen.until_text("4 of 12 steps differ")
        (current,) = (" ".join(line.split()) for line in screen.text().splitlines() if "▌" in line)
        assert "8 input refund B1 ≠ 8 input refund A1" in current
        assert "5 steps the same" in screen.text()
        await screen.press("n", "n", "right")
        view = await screen.until(lambda view: view.thread_id == "new" and not view.following)
        assert (view.step.nodes, view.step.entry.step) == (("tools",), 10)


async def test_a_watched_programs_runs_are_in_the_same_table(tmp_path):
    source = "graph = chain(first).compile()\nfor word in sys.argv[1:]:\n    graph.invoke({'log': [word]})\n"
    app = write_graph(tmp_path / "app.py", source)
    backedge("record", "--", *python_command(app, "earlier"), fresh=True)
    async with open_screen(watch_session(python_command(app, "tide", "wave")), size=(140, 40)) as screen:
        runs = screen.bench.query_one("#runs")
        await screen.until(lambda _: "tide" in screen.text(runs) and "wave" in screen.text(runs))
        await screen.press("t")
        await screen.until_text("─ 2 threads")
        await screen.press("slash", "escape")
        await screen.until_text("earlier")


def test_the_page_comes_first_and_reading_can_stop_and_see_another_processs_work(shop):
    def settle():
        while overview.advance(wanted):
            pass
        return overview.sheet(wanted)

    wanted = Wanted(limit=5)
    with closing(open_database(shop)) as source, closing(Overview(source, Criteria())) as overview:
        overview.reads_all = False
        overview.advance(wanted)
        assert [each.summary for each in overview.sheet(wanted).rows] == [None] * 5
        assert ((sheet := settle()).report.threads, sheet.has_more, sheet.progress) == (5, True, (0, 0))
        overview.reads_all = True
        assert ((sheet := settle()).report.threads, sheet.progress) == (20, None)
        converse(shop, {"A1": "bye"})
        backedge("report", shop)
        assert settle().rows[0].summary.answer == "Hello."


def test_the_filter_line():
    line = parse_line('two "a=b c" tool:"my tool" trial=1 http://x is:error node: "open')
    assert line.chosen == ThreadFilter(
        grep=("two", "a=b c", "http://x", "open"), tools=("my tool",), meta=("trial=1",), errors=True
    )
    with pytest.raises(BackedgeError, match="not an age"):
        parse_line("newer:soon")
