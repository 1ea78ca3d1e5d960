"""Which of a watched program's runs the screen shows."""

import pytest

from backedge.model import Ending
from backedge.model.protocol import Began, Ended, Exited, Held, Hold, Output, Proceed
from backedge.service.session import Session
from backedge.sources.address import open_database
from support.fake_driver import WATCHER, FakeDriver
from support.state import viewing


@pytest.fixture
def driver():
    return FakeDriver(WATCHER)


@pytest.fixture
def viewer(driver):
    with viewing(Session(open_database(None), driver)) as viewer:
        yield viewer


def begin(driver, name):
    driver.emit(Began(name, "graph", 1, run_id=f"run {name}"))


def hold(driver, name):
    driver.emit(Held((Hold("c", ()),), run_id=f"run {name}"))


def test_it_follows_the_newest_until_one_is_chosen(driver, viewer):
    for name in "ab":
        begin(driver, name)
        assert viewer.until().thread_id == name
    viewer.state.runs.choose("a")
    viewer.until()
    begin(driver, "c")
    view = viewer.until()
    assert (view.thread_id, [run.thread_id for run in view.watched.runs]) == ("a", ["c", "b", "a"])
    viewer.state.runs.choose(None)
    assert viewer.until().thread_id == "c"


def test_a_held_run_takes_the_screen_and_keeps_it_and_is_stepped_alone(driver, viewer):
    begin(driver, "a")
    begin(driver, "b")
    hold(driver, "a")
    assert (viewer.until().thread_id, viewer.until().phase) == ("a", "held")
    begin(driver, "c")
    hold(driver, "c")
    assert viewer.until().thread_id == "a"
    viewer.state.control.go_on("step")
    driver.emit(Held((), run_id="run a"))
    assert viewer.until().thread_id == "a", "A run that is being stepped keeps the screen between its holds."
    assert [each.run_id for each in driver.sent(Proceed)] == ["run a"]
    driver.emit(Ended(Ending("finished"), run_id="run a"))
    assert viewer.until().thread_id == "c"


def test_the_programs_end_is_shown(driver, viewer):
    driver.emit(Exited(3))
    assert viewer.until().watched.exit_status == 3


def test_output_is_shown_as_a_terminal_would_with_its_prompt(driver, viewer):
    for text in ("\x1b[3", "2mready\x1b[0m\r\n\n10%\r", "100%\nyou", "> "):
        driver.emit(Output(text))
    assert viewer.until().output == ("ready", "", "100%", "you> ")
