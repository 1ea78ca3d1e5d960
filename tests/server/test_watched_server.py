"""`exec` and `record` on a real `langgraph dev` with its defaults, which guard its event loop and reload its code."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from backedge.model.protocol import Breakpoint
from support.cli import json_lines
from support.postgres import free_port, unavailable
from support.processes import write_graph
from support.running import RUN_ON
from support.server import LANGGRAPH, QUIET
from support.warm import backedge_command
from support.watching import watching

pytestmark = pytest.mark.cold_start
GRAPH = """
    async def second(state):
        if state["log"][0] == "fail":
            raise ValueError("asked to")
        return {{"log": [{word!r}]}}

    graph = chain(first, second).compile()
"""
READY = "Application started up in"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Returns the command that serves it, and a function that runs its graph."""
    if not LANGGRAPH.exists():
        unavailable("No Agent Server to test against: run `make server-env`")
    (folder := tmp_path / "project").mkdir()
    write_graph(folder / "app.py", GRAPH.format(word="old"))
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": {"app": "./app.py:graph"}}))
    monkeypatch.chdir(folder)
    for name, value in {**QUIET, "HOME": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    port = free_port()

    def ask(word):
        body = {"assistant_id": "app", "input": {"log": [word]}}
        with httpx.Client(transport=httpx.HTTPTransport(retries=8), trust_env=False, timeout=120) as client:
            return client.post(f"http://127.0.0.1:{port}/runs/wait", json=body).json()

    return [LANGGRAPH, "dev", "--no-browser", "--host", "127.0.0.1", "--port", port], ask


def test_exec_holds_runs_on_the_server_before_and_after_a_hot_reload(project, tmp_path):
    command, ask = project
    slow = (Breakpoint("before", ("second",), "log[0] == 'slow'"),)
    with watching(*command, breakpoints=slow) as watched, ThreadPoolExecutor() as pool:
        for starts, word in enumerate(("old", "new"), 1):
            watched.until(lambda: watched.output.count(READY) >= starts)  # noqa: B023
            held = pool.submit(ask, "slow")
            (run,) = watched.until(lambda: watched.held)
            assert (watched.steps(run)[-1].values, held.done()) == ({"log": ["slow", "first"]}, False)
            watched.debugger.proceed(run.id, RUN_ON)
            assert held.result() == {"log": ["slow", "first", word]}
            watched.until(lambda: all(each.is_over for each in watched.runs))
            assert repr(word) in watched.steps(run)[-1].graph.nodes["second"].source.text
            if word == "old":
                write_graph(tmp_path / "project" / "app.py", GRAPH.format(word="new"))
        assert [(run.ending.status, run.ending.cut) for run in watched.runs] == [("finished", "")] * 2
        assert (len({run.origin.pid for run in watched.runs}), watched.remarks) == (2, [])


def test_record_keeps_the_servers_runs_and_its_failures(project):
    command, ask = project
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(backedge_command("record", "--", *command), **pipes) as record:
        try:
            assert any(READY in line for line in record.stdout)
            assert ask("quick") == {"log": ["quick", "first", "old"]}
            assert ask("fail")["__error__"]["error"] == "ValueError"
        finally:
            record.send_signal(signal.SIGTERM)
            output = record.stdout.read()
    assert "recorded 2 runs on 2 threads: 1 finished, 1 failed." in output
    assert sorted(each["status"] for each in json_lines("threads")) == ["failed", "finished"]
