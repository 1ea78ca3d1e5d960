"""Long work shows how far it has come, and leaves no trace of that in what it prints."""

import io
import sys

import pytest

from backedge.base.progress import counted
from backedge.cli import backedge, output


class Screen(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def impatient(monkeypatch):
    for name in ("PATIENCE", "LOGS_PATIENCE", "_INTERVAL"):
        monkeypatch.setattr(output.ProgressLine, name, 0)
    monkeypatch.setattr(output, "_progress_line", output.ProgressLine())


def on_a_terminal(monkeypatch):
    screen = Screen()
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, screen)
    return screen


def left_on(screen):
    return [line.rpartition("\r\x1b[K")[2] for line in screen.getvalue().split("\n")]


@pytest.mark.parametrize(
    ("command", "doing"),
    [
        ("show hello", "Reading steps: 2 of 8"),
        ("show hello --call 1", "Reading steps: 2 of 8"),
        ("why parcel hello", "Reading steps: 2 of 8"),
        ("calls hello", "Reading steps: 2 of 8"),
        ("history hello", "Reading steps: 2 of 8"),
        ("blame hello messages", "Reading steps: 2 of 8"),
        ("export hello out.db", "Writing steps: 2 of 8"),
        ("prune --older-than 0s", "Finding idle threads: 2"),
    ],
)
def test_a_command_shows_its_progress_and_erases_it(shop, impatient, monkeypatch, tmp_path, command, doing):
    monkeypatch.chdir(tmp_path)
    screen = on_a_terminal(monkeypatch)
    backedge([*command.split(), "--db", str(shop)], standalone_mode=False)
    assert f"\r{doing}" in screen.getvalue()
    assert not any("\r" in line for line in left_on(screen))


def test_a_report_shows_the_steps_of_a_long_thread(shop, impatient, monkeypatch):
    screen = on_a_terminal(monkeypatch)
    backedge(["report", str(shop)], standalone_mode=False)
    assert "\rReading threads: 0 of " in screen.getvalue()
    assert " · Reading steps: 2 of 8" in screen.getvalue()


def test_short_work_shows_nothing(monkeypatch):
    monkeypatch.setattr(output.ProgressLine, "PATIENCE", 3_600)
    screen = on_a_terminal(monkeypatch)
    with output.showing_progress():
        assert list(counted("Counting", "abc")) == ["a", "b", "c"]
    assert screen.getvalue() == ""


def test_an_error_erases_the_line(impatient, monkeypatch):
    screen = on_a_terminal(monkeypatch)
    with pytest.raises(ZeroDivisionError), output.showing_progress():
        sum(1 / each for each in counted("Dividing", [1, 0]))
    assert screen.getvalue() == "\rDividing: 1 of 2\x1b[K\r\x1b[K"


def test_a_log_gets_plain_lines(impatient, capsys):
    with output.showing_progress():
        list(counted("Counting", "ab"))
    assert capsys.readouterr() == ("", "Counting: 1 of 2\nCounting: 2 of 2\n")
