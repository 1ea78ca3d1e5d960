import signal
import subprocess

import pytest

from backedge.history.thread import History
from backedge.model import ThreadQuery
from backedge.sources.address import open_database, prepare
from support.terminal import Terminal


def test_a_review_survives_kill_9_and_resumes_without_retrieving_again():
    with Terminal() as terminal:
        terminal.expect("factory reset")
        terminal.send("4\r")
        terminal.expect("decide later")
        terminal.process.kill()

    with Terminal() as terminal:
        terminal.expect("? waits Why is the light orange")
        terminal.send("\x1b[A" * 4 + "\r")
        terminal.expect("[a Approve]")
        terminal.send("a")
        terminal.expect("✓ finished")
        terminal.send("q")
        assert terminal.wait() == 0
        assert terminal.is_restored

    source = open_database(prepare(None))
    [thread] = source.threads(ThreadQuery()).threads
    history = History(source, thread.id)
    history.refresh()
    values = history.step(history.line[-1]).values
    source.close()
    assert (values["status"], values["retrievals"]) == ("answered", 2)


@pytest.mark.cold_start  # A forked host is no child of the screen.
def test_ctrl_z_stops_the_graph_too_and_quitting_names_the_review_that_waits():
    def states():
        listed = subprocess.check_output(["ps", "-o", "stat=", "-p", pid, "--ppid", pid], text=True)
        return [state[0] for state in listed.split()]

    with Terminal("start", "--pace", "0") as terminal:
        pid = str(terminal.process.pid)
        terminal.expect("factory reset")
        terminal.send("\r")
        terminal.expect("decide later")
        terminal.send("\x1a")
        terminal.read_until(lambda: states().count("T") >= 2, "both processes to stop")
        terminal.send("")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.expect("decide later")
        terminal.read_until(lambda: "T" not in states(), "both processes to go on")
        terminal.send("\x11")
        assert terminal.wait() == 0
        assert "A review waits on thread" in terminal.plain_output


def test_the_whole_screen_is_drawn_again_after_ctrl_z():
    with Terminal() as terminal:
        terminal.expect("factory reset")
        terminal.send("\x1a")
        state = ["ps", "-o", "stat=", "-p", str(terminal.process.pid)]
        terminal.read_until(lambda: subprocess.check_output(state).startswith(b"T"), "it to stop")
        terminal.send("")
        terminal.process.send_signal(signal.SIGCONT)
        terminal.expect("factory reset")


def test_being_terminated_restores_the_terminal():
    for number in (signal.SIGTERM, signal.SIGHUP):
        with Terminal() as terminal:
            terminal.expect("factory reset")
            terminal.process.send_signal(number)
            terminal.wait()
            assert terminal.is_restored
