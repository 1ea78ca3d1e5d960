"""`backedge replay` and `trace --reuse`, as they are typed."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support import cli
from support.replaying import chain, record
from support.warm import python_command
from support.watching import write_program

APP = """
    import os, sys, urllib.request, httpx
    from langgraph.graph import START, StateGraph

    KEY = os.environ["OPENAI_API_KEY"]

    def fetch(state):
        return httpx.post(os.environ["SERVER"] + "/data", json={"topic": state["topic"] + SUFFIX}).json()

    SUFFIX = ""
    graph = StateGraph(dict).add_node(fetch).add_edge(START, "fetch").compile()

    if __name__ == "__main__":
        for topic in sys.argv[1:]:
            if topic == "outside":
                try:
                    urllib.request.urlopen(os.environ["SERVER"])
                except OSError:
                    continue
            print(graph.invoke({"topic": topic}))
"""


@pytest.fixture
def app(server, tmp_path, monkeypatch):
    """It has been recorded, on the topics "a" and "b", to run.db."""
    monkeypatch.chdir(tmp_path)
    path = write_program(tmp_path / "app.py", APP)
    cli.backedge("record", "--out", "run.db", "--", *python_command(path, "a", "b"), fresh=True)
    monkeypatch.delenv("OPENAI_API_KEY")
    return path


def replayed(*arguments, status=0):
    done = cli.backedge("replay", "--json", *arguments, status=status, fresh=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_bad_run_becomes_a_regression_test(app, server):
    threads = [each["thread_id"] for each in reversed(cli.json_lines("threads"))]
    assert cli.backedge("replay", "run.db", "app.py:graph").stdout == "2 threads: 2 same · 2 calls reused\n"
    app.write_text(app.read_text().replace('SUFFIX = ""', 'SUFFIX = "!"'))
    (result,) = cli.json_lines("replay", threads[1], "app.py:graph", status=1)
    message = "The request POST 127.0.0.1/data differs from the recorded one:\narguments.body.topic\n  - b\n  + b!"
    assert result == {
        "type": "replay",
        "thread_id": threads[1],
        "input": "b",
        "result": "diverged",
        "unchecked": [],
        "reused": 0,
        "live": 0,
        "masked": 0,
        "ran_again": [],
        "divergence": {"kind": "call", "node": "fetch", "namespace": [], "step": 1, "message": message},
    }
    commanded = cli.backedge("replay", "run.db", "--", *python_command(app, "a"), status=1, fresh=True)
    assert ("+ a!" in commanded.stdout, "Traceback" in commanded.stderr) == (True, False)
    assert len(server.requests) == 2

    app.with_name("checks.py").write_text("def ok(run):\n    return run.status == 'finished'")
    live = ["--live", "--out", "fixed.db", "--check", "checks.py:ok"]
    *_, first, second, totals = cli.json_lines("replay", "run.db", "app.py:graph", *live, status=1)
    assert [(each["input"], each["before"]["thread_id"]) for each in (first, second)] == [
        *zip("ab", threads, strict=True)
    ]
    assert (totals["pairs"], totals["after"]["passed"]) == (2, 2)
    cli.backedge("replay", "fixed.db", "app.py:graph")
    assert len(server.requests) == 4
    assert len(cli.json_lines("threads")) == 2


def test_a_command_is_paired_run_by_run_and_kept_off_the_network(app, server):
    first = cli.json_lines("threads")[-1]["thread_id"]
    assert [each["result"] for each in replayed(first, "--", *python_command(app, "b", "a"))] == ["same"]

    results = replayed("run.db", "--", *python_command(app, "b", "b"), status=1)
    assert [each["result"] for each in results] == ["diverged", "same"]
    assert "  - a\n  + b" in results[0]["divergence"]["message"]

    same, missing = replayed("run.db", "--", *python_command(app, "outside", "a"), status=3)
    assert (same["result"], missing["result"]) == ("same", "incomplete")
    assert f"127.0.0.1:{server.server_port} outside any node" in missing["unchecked"][0]["why"]
    assert len(server.requests) == 2

    port = ("--allow-port", server.server_port)
    missing, same = replayed("run.db", *port, "--", sys.executable, "-c", EXTRA, status=1)
    assert (missing["input"], missing["divergence"]["message"]) == ("a", "The command made no run like this one.")
    assert same["result"] == "same"
    assert len(server.requests) == 3


def test_threads_that_were_never_run_do_not_bury_the_first_difference(app, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    cli.backedge("record", "--out", "many.db", "--", *python_command(app, *"abcdefgh"), fresh=True)
    said = cli.backedge("replay", "many.db", "--", *python_command(app, "z"), status=1, fresh=True).stdout
    assert "  - a\n    + z" in said
    assert said.count("The command made no run like this one.") == 5
    assert "and 2 more threads that the command did not run, which --json lists\n8 threads: 8 diverged" in said


EXTRA = "import app, os, urllib.request; urllib.request.urlopen(os.environ['SERVER']); app.graph.invoke({'topic': 'b'})"


def test_an_id_that_a_command_makes_for_its_input_is_no_difference(app, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    app.write_text(app.read_text().replace('{"topic": topic}', '{"topic": str(__import__("uuid").uuid4())}'))
    command = "--", *python_command(app, "a")
    cli.backedge("record", "--out", "ids.db", *command, fresh=True)
    assert [each["result"] for each in replayed("ids.db", *command)] == ["same"]


def test_a_fixed_id_that_gives_way_to_a_new_one_is_a_difference(app, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    source, command = app.read_text(), ("--", *python_command(app, "a"))
    app.write_text(source.replace('{"topic": topic}', '{"topic": "3fa85f64-5717-4562-b3fc-2c963f66afa6"}'))
    cli.backedge("record", "--out", "ids.db", *command, fresh=True)
    app.write_text(source.replace('{"topic": topic}', '{"topic": str(__import__("uuid").uuid4())}'))
    (result,) = replayed("ids.db", *command, status=1)
    assert "3fa85f64" in result["divergence"]["message"]


def test_trace_reuses_from_the_branch_that_it_leaves():
    *steps, end = cli.json_lines("trace", "example:research")
    fork = ("trace", "example:research", "--thread", end["thread_id"], "--from", steps[1]["checkpoint_id"])
    assert "backedge: Reused" in cli.backedge(*fork, "--reuse").stderr
    calls = cli.json_lines("calls", end["thread_id"])
    assert {(each["name"], each["reused"]) for each in calls} == {
        ("scripted", True),
        ("look_up", True),
        ("research", False),
    }
    assert "tokens saved" in cli.backedge("calls", end["thread_id"]).stdout
    assert "give --from too" in cli.refusal("trace", "example:research", "--reuse")


def test_an_older_thread_says_that_it_has_no_recording(tmp_path):
    fixtures = Path(__file__).parents[1]
    old = shutil.copy(fixtures / "store" / "fixtures" / "store-1.db", tmp_path)
    assert "has no recording of its calls: it ran on a server, or under an earlier release" in cli.refusal(
        "replay", old, "example:triage"
    )
    foreign = shutil.copy(fixtures / "sources" / "fixtures" / "langgraph-0.6.db", tmp_path)
    assert "has no recording of its calls: Backedge did not watch it" in cli.refusal("replay", foreign, "--", "true")


def test_bad_input_is_refused_with_its_cause(tmp_path):
    record(chain(only=lambda _: 1))
    (tmp_path / "text.db").write_text("Not a database.")
    for arguments, cause in {
        ("t",): "Give either a TARGET",
        ("t", "app.py:graph", "--", "true"): "Give either a TARGET",
        ("t", "--mode", "sync", "--", "true"): "--mode is for a TARGET",
        ("t", "app.py:graph", "--settings", '{"k": 1}'): "--settings are for examples",
        ("t", "--", "no-such-command"): "is not a command",
        ("t", "missing.py:graph"): "missing.py",
        ("nothing", "app.py:graph"): "nothing is no file, and no thread",
        ("text.db", "app.py:graph"): "text.db",
    }.items():
        assert cause in cli.refusal("replay", *arguments, cwd=tmp_path)
    assert "made no run" in cli.backedge("replay", "t", "--", "true", status=1).stdout


def test_a_command_that_fails_before_any_run_is_bad_input():
    record(chain(only=lambda _: 1))
    said = cli.refusal("replay", "t", "--", sys.executable, "nosuch.py")
    assert "The command failed with status 2 before it ran a graph" in said
