"""What takes a process of its own: stopping, crashing, reloading, pdb, and dying with the parent."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from backedge.history.continuation import continuation
from backedge.model.protocol import (
    Ended,
    GrantTerminal,
    Loaded,
    LoadFailed,
    Refused,
    Reload,
    Start,
    Stop,
    TerminalWanted,
)
from backedge.service.branching import plan_fork
from support.processes import Lifeline, in_a_process, write_graph
from support.running import STEP

HANGS = """
    import subprocess, threading

    def second(state):
        if os.path.exists({path!r}):
            line = open({path!r}, "w")
            subprocess.Popen([sys.executable, "-c", "import signal; signal.pause()"], stdout=line)
            print("hanging", end="", file=line, flush=True)
            threading.Event().wait()
        return {{"log": ["second"]}}

    graph = chain(first, second)
"""


@pytest.fixture
def hanging(tmp_path):
    with closing(Lifeline(tmp_path / "lifeline")) as lifeline:
        yield write_graph(tmp_path / "app.py", HANGS.format(path=str(lifeline.path))), lifeline


def test_stop_ends_a_hung_sync_node_and_the_thread_resumes(hanging):
    file, lifeline = hanging
    with in_a_process(file) as rig:
        rig.send(Start({"log": []}))
        assert lifeline.read() == b"hanging"
        rig.driver.send(Stop())
        assert rig.rest().ending.status == "stopped"
        assert lifeline.read() == b""
        lifeline.path.unlink()
        rig.run(continuation(rig.history))
        assert rig.values["log"] == ["first", "second"]


def test_the_host_and_its_children_die_with_the_parent(hanging):
    file, lifeline = hanging
    command = [sys.executable, "-P", "-m", "backedge", "trace", str(file), "--input", "{}"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as parent:
        assert lifeline.read() == b"hanging"
        parent.kill()
    assert lifeline.read() == b""


@pytest.mark.parametrize(
    ("death", "how"),
    [("sys.exit(3)", "exited with status 3"), ("os.abort()", "was killed by SIGABRT")],
)
def test_a_node_that_ends_the_host_is_named_and_can_be_retried(tmp_path, death, how):
    source = "def second(state):\n    {}\ngraph = chain(first, second)"
    file = write_graph(tmp_path / "app.py", source.format(death))
    with in_a_process(file) as rig:
        failure = rig.start({"log": []}).ending.failure
        assert how in failure.message
        assert failure.node == "second"
        assert rig.history.status(rig.head) == "failed"
        write_graph(file, source.format("return {'log': ['mended']}"))
        rig.run(continuation(rig.history))
        assert rig.values["log"] == ["first", "mended"]


def test_reload_runs_new_code_and_a_syntax_error_keeps_the_old(tmp_path):
    source = "def second(state):\n    return {{'log': [{}]}}\ngraph = chain(first, second)"
    file = write_graph(tmp_path / "app.py", source.format(1))
    with in_a_process(file) as rig:
        rig.start({"log": []})
        rerun = plan_fork(rig.history, rig.after("first")).fork
        for edit, event, result in [("2", Loaded, 2), ("(", LoadFailed, 2)]:
            write_graph(file, source.format(edit))
            rig.driver.send(Reload(rig.program))
            assert isinstance(rig.until(Loaded | LoadFailed), event)
            rig.run(rerun)
            assert rig.values["log"] == ["first", result]


def test_two_hosts_cannot_run_one_thread(tmp_path):
    file = write_graph(tmp_path / "app.py", "graph = chain(first)")
    with in_a_process(file) as one, in_a_process(file) as other:
        one.start({"log": []}, STEP)
        refused = other.start({"log": []})
        assert isinstance(refused, Refused)
        assert "Another Backedge" in refused.message


@pytest.mark.parametrize("ending", ["c", "q", "n\nn\nn"])
def test_breakpoint_gives_pdb_on_the_terminal(tmp_path, ending):
    source = "def second(state):\n    breakpoint()\n    return {'log': ['second']}\ngraph = chain(first, second)"
    controller, device = os.openpty()
    with in_a_process(write_graph(tmp_path / "app.py", source)) as rig:
        rig.send(Start({"log": []}))
        assert rig.until(TerminalWanted).wanted
        os.write(controller, f"p state['log'][0].upper()\n{ending}\n".encode())
        rig.driver.send(GrantTerminal(os.ttyname(device)))
        assert not rig.until(TerminalWanted).wanted
        assert rig.rest().ending.status == "finished"
    shown = b""
    while b"'FIRST'" not in shown:
        shown += os.read(controller, 4096)
    assert b"second()" in shown
    os.close(controller)
    os.close(device)


def test_a_run_that_ends_just_as_it_is_stopped_does_not_cost_the_next(tmp_path):
    with in_a_process(write_graph(tmp_path / "app.py", "graph = chain(first)")) as rig:
        hear, doomed = rig.driver._hear, rig.driver._process

        def stop_as_it_ends(process, event):
            if isinstance(event, Ended):
                rig.driver.send(Stop())
            hear(process, event)
            if isinstance(event, Ended):
                rig.send(Start({"log": []}))

        doomed._on_event = stop_as_it_ends
        assert rig.start({"log": []}).ending.status == "finished"
        assert rig.rest().ending.status == "finished"
        assert rig.values["log"] == ["first", "first"]


def test_a_reload_straight_after_a_stop_loads_once(hanging):
    file, lifeline = hanging
    with in_a_process(file) as rig:
        rig.send(Start({"log": []}))
        assert lifeline.read() == b"hanging"
        rig.driver.send(Stop())
        rig.rest()
        write_graph(file, "def second(state):\n    return {'log': ['new']}\ngraph = chain(first, second)")
        rig.driver.send(Reload(rig.program))
        rig.until(Loaded)
        assert rig.driver._successor is None, "a second load would stop the next run"
        rig.run(continuation(rig.history))
        assert rig.values["log"] == ["first", "new"]
