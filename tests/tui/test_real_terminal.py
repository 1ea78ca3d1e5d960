import signal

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


def test_being_terminated_restores_the_terminal():
    for number in (signal.SIGTERM, signal.SIGHUP):
        with Terminal() as terminal:
            terminal.expect("factory reset")
            terminal.process.send_signal(number)
            terminal.wait()
            assert terminal.is_restored
